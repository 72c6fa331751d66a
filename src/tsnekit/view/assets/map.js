// Draws the state with plotly.

const map = document.getElementById("map");
const hasWebGL = !!document.createElement("canvas").getContext("webgl");
const MOST_MARKERS = hasWebGL ? 100_000 : 10_000;
const MOST_TRACES = 128;
const INK = "#1c2430";
const FONT = getComputedStyle(document.body).fontFamily;

const state = {
  column: columns[manifest.color] ?? null,
  hidden: new Set(), // shades that the legend has switched off
  chosen: null, // points picked by lasso or search
  namedBy: null, // the column that a search matched, when it found few rows
  clicked: null,
  solid: axes.length === 3 && hasWebGL,
  dragmode: "pan",
  labels: true,
};
let drawnPoints = []; // for each trace, the point behind each marker
let inView = []; // the coloured markers on screen, as points

const isShown = (point) => !state.hidden.has(shadeOf(state.column, point));
const shortened = (text, width) => (text.length > width ? `${[...text].slice(0, width - 1).join("")}…` : text);
// plotly reads a subset of HTML in any text that it draws.
const plotlyText = (text) => text.replace(/[&<>]/g, (sign) => `&#${sign.charCodeAt(0)};`).replace(/\s+/g, " ");

const extent = axes.map((axis, i) => {
  let low = Infinity, high = -Infinity;
  for (const values of [axis, background?.[i] ?? []])
    for (let k = 0; k < values.length; k++) (low = Math.min(low, values[k])), (high = Math.max(high, values[k]));
  const margin = (high - low || 1) * 0.05;
  return [low - margin, high + margin];
});
let ranges = extent;
const span = ([low, high]) => high - low;
const pixelsPerUnit = () => Math.min(map.clientWidth / span(ranges[0]), map.clientHeight / span(ranges[1]));

function isOnScreen() {
  const reach = [map.clientWidth, map.clientHeight].map((pixels) => pixels / pixelsPerUnit() / 2);
  const [x, y] = ranges.map(([low, high]) => (low + high) / 2);
  return (point) => state.solid || (Math.abs(axes[0][point] - x) <= reach[0] && Math.abs(axes[1][point] - y) <= reach[1]);
}

/** One point for each marker among those that pass, and how many rows each marker stands for. */
function markersOf(passes) {
  const counts = new Uint32Array(points.length), firsts = [];
  // A map too large to draw whole spends its markers on the part in view.
  const wanted = points.length > MOST_MARKERS ? isOnScreen() : () => true;
  for (let i = 0; i < shuffled.length; i++) {
    const point = shuffled[i];
    if (wanted(point) && passes(point) && counts[markerOf[point]]++ === 0) firsts.push(point);
  }
  return { firsts: firsts.slice(0, MOST_MARKERS), total: firsts.length, counts };
}

function trace(positions, marker, more = {}) {
  const [x, y, z] = positions;
  const type = state.solid ? "scatter3d" : hasWebGL ? "scattergl" : "scatter";
  const common = { type, x, y, mode: "markers", hoverinfo: "none", showlegend: false };
  return { ...common, ...(state.solid && { z }), marker: { line: { width: 0 }, ...marker }, ...more };
}

function positionsOf(some) {
  return axes.map((axis) => new Float32Array(some.length).map((_, i) => axis[some[i]]));
}

function markerSize(nMarkers) {
  const area = (map.clientWidth * map.clientHeight * 0.03) / nMarkers ** 0.72;
  return Math.max(1.8, Math.min(9, Math.sqrt(area)));
}

function traces() {
  const isChosen = new Uint8Array(points.length).fill(state.chosen ? 0 : 1);
  state.chosen?.forEach((point) => (isChosen[point] = 1));
  const bright = markersOf((point) => isChosen[point] && isShown(point));
  const faded = state.chosen ? markersOf((point) => !isChosen[point] && isShown(point)) : { firsts: [], total: 0 };
  inView = bright.firsts.filter(isOnScreen());
  const nOthers = faded.firsts.length + (background?.[0].length ?? 0);
  const plainSize = markerSize(inView.length + nOthers);
  const size = state.chosen ? Math.max(plainSize, inView.length < 200 ? 7 : 0) : plainSize;

  const all = [];
  drawnPoints = [];
  const add = (some, marker, more) => drawnPoints.push(some) && all.push(trace(positionsOf(some), marker, more));
  const muted = { color: manifest.muted, size: plainSize };
  if (background) {
    all.push(trace(background, { ...muted, maxdisplayed: MOST_MARKERS }, { hoverinfo: "skip" }));
    drawnPoints.push([]);
  }
  if (faded.total) add(faded.firsts, muted);

  // A trace for each colour is several times faster than a colour for each point. Each colour is split over
  // a few layers, so that groups that overlap look mixed.
  const colors = state.column?.colors ?? [manifest.plain];
  const nLayers = Math.max(1, Math.min(8, Math.floor(MOST_TRACES / colors.length), bright.firsts.length >> 9));
  const batches = new Map();
  bright.firsts.forEach((point, i) => {
    const key = Math.floor((i * nLayers) / bright.firsts.length) * colors.length + shadeOf(state.column, point);
    batches.get(key)?.push(point) ?? batches.set(key, [point]);
  });
  for (const [key, some] of batches) {
    const counts = some.map((point) => bright.counts[markerOf[point]]);
    const sizes = counts.some((count) => count > 1) ? counts.map((count) => size * Math.min(count ** 0.25, 4)) : size;
    add(some, { color: colors[key % colors.length], size: sizes, opacity: state.solid ? 1 : 0.85 });
  }

  if (state.clicked !== null) {
    const near = neighbors ? neighborsOf(state.clicked) : [];
    const spokes = { mode: "lines", line: { color: INK, width: 1 }, hoverinfo: "skip" };
    if (near.length) {
      add(near.flatMap((point) => [state.clicked, point, state.clicked]), {}, spokes);
      add(near, { color: "#fff", size: 7, line: { color: INK, width: 1.5 } });
    }
    add([state.clicked], { color: INK, size: 11, line: { color: "#fff", width: 2 } });
  }
  showStatus(bright.firsts.length + faded.firsts.length, bright.total + faded.total);
  return all.length ? all : [trace(positionsOf([]), {})];
}

/** Names on the groups. Search hits, and rows that each have a name of their own, are named singly. */
function annotations() {
  const { column, chosen } = state;
  if (!state.labels) return [];
  const naming = state.namedBy ?? (column && !column.ticks && !column.nGroups ? column : null);
  const candidates = naming ? inView.slice(0, 400) : chosen ? [] : (column?.anchors ?? []).filter(isShown).filter(isOnScreen());
  const scale = pixelsPerUnit(), taken = [], placed = [], small = naming || column?.nGroups > 20 || map.clientWidth < 500;
  for (const point of candidates) {
    const text = shortened(cell(naming ?? column, point), map.clientWidth < 500 ? 20 : 36);
    const width = text.length * (small ? 6.5 : 8) + 12;
    const x = axes[0][point] * scale, y = axes[1][point] * scale;
    const isFree = (rise) => taken.every((box) => Math.abs(box.x - x) > (box.width + width) / 2 || Math.abs(box.y - y - rise) > 21);
    const rise = (naming ? [11] : state.solid ? [0] : [0, 22, -22]).find(isFree);
    if (!text || rise === undefined) continue;
    taken.push({ x, y: y + rise, width });
    placed.push({
      ...Object.fromEntries(axes.slice(0, state.solid ? 3 : 2).map((axis, i) => ["xyz"[i], axis[point]])),
      text: plotlyText(text), yshift: rise, showarrow: false, bgcolor: "#ffffffd0", borderpad: naming ? 0 : 2,
      font: { size: small ? 11 : 13, weight: naming ? 400 : 700 },
      ...(!naming && { bordercolor: column.colors[shadeOf(column, point)] }),
    });
    if (placed.length === (naming ? 50 : 100)) break;
  }
  return placed;
}

let camera;
function layout() {
  const margin = { l: 0, r: 0, t: 0, b: 0 }, font = { family: FONT, color: INK };
  const common = { width: map.clientWidth, height: map.clientHeight, margin, font, hovermode: "closest" };
  const [xaxis, yaxis, zaxis] = ranges.map((range) => ({ visible: false, showspikes: false, range: [...range] }));
  if (!state.solid) {
    const equalScale = { ...yaxis, scaleanchor: "x" };
    return { ...common, xaxis, yaxis: equalScale, dragmode: state.dragmode, hoverdistance: 12, annotations: annotations() };
  }
  const [x, y, z] = extent.map((range) => span(range) / Math.max(...extent.map(span)));
  camera ??= { eye: { x: 0.85, y: 0.85, z: 0.55 } };
  const scene = { xaxis, yaxis, zaxis, camera, aspectratio: { x, y, z }, dragmode: "orbit", annotations: annotations() };
  return { ...common, scene };
}

async function draw() {
  document.body.ariaBusy = true;
  await Plotly.react(map, traces(), layout(), { displayModeBar: false, scrollZoom: true, doubleClick: false, showTips: false });
  document.body.ariaBusy = false;
}

function zoom(factor) {
  if (state.solid) for (const axis of "xyz") camera.eye[axis] *= factor;
  else ranges = ranges.map((range) => [-1, 1].map((side) => (range[0] + range[1] + side * factor * span(range)) / 2));
}

/** The present view as a picture that stands alone, with its title and its key. */
function savePicture() {
  const { column } = state, nowhere = axes.map(() => [null]), last = column?.colors.length - 1;
  const title = { text: plotlyText(shortened(column?.name ?? "", 36)), font: { weight: 700 } };
  const keys = legendShades()
    .filter(([shade]) => !state.hidden.has(shade))
    .map(([shade]) => {
      const name = plotlyText(shortened(column.names[shade], 36));
      return trace(nowhere, { color: column.colors[shade], size: 10 }, { name, showlegend: true });
    });
  if (column?.ticks) {
    const colorscale = column.colors.slice(0, last).map((color, shade) => [shade / (last - 1), color]);
    const [tickvals, ticktext] = [0, 1].map((part) => column.ticks.map((tick) => tick[part]));
    const colorbar = { title, tickvals, ticktext, len: 0.55, thickness: 14, outlinewidth: 0 };
    keys.push(trace(nowhere, { color: [0], cmin: 0, cmax: 1, colorscale, colorbar, showscale: true }));
  }
  const heading = { text: plotlyText(manifest.title), x: 0.02, font: { size: 22, weight: 700 } };
  const subtitle = { text: document.getElementById("status").textContent, font: { size: 13 } };
  const legend = column?.ticks ? { y: 0.1 } : { title, y: 0.5 };
  const framed = { ...layout(), title: { ...heading, subtitle }, legend, showlegend: true, margin: { l: 20, r: 20, t: 90, b: 20 } };
  const size = { width: 1200, height: Math.max(800, 130 + 20 * Math.min(keys.length, 100)), scale: 2 };
  return Plotly.downloadImage({ data: [...map.data, ...keys], layout: framed }, { format: "png", filename: "tsne-map", ...size });
}
