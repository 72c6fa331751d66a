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
  lasso: false,
  labels: true,
};
let inView = []; // the coloured markers on screen, as points

const isShown = (point) => !state.hidden.has(shadeOf(state.column, point));
const equalPoints = (point) =>
  points.filter((other) => markerOf[other] === markerOf[point] && (other === point || isShown(other)));
const shortened = (text, width) => (text.length > width ? `${[...text].slice(0, width - 1).join("")}…` : text);
const paled = (color) => color.replace(/\w\w/g, (hex) => Math.round(178 + 0.3 * parseInt(hex, 16)).toString(16));
// plotly reads a subset of HTML in any text that it draws, and %{...} as a template.
const plotlyText = (text) =>
  text.replace(/[&<>%]/g, (sign) => `&#${sign.charCodeAt(0)};`).replace(/[\s\p{Cc}]+/gu, " ");

const extent = axes.map((axis, i) => {
  let low = Infinity;
  let high = -Infinity;
  for (const values of [axis, background?.[i] ?? []])
    for (let k = 0; k < values.length; k++) {
      low = Math.min(low, values[k]);
      high = Math.max(high, values[k]);
    }
  const margin = (high - low || 1) * 0.06;
  return [low - margin, high + margin];
});
let ranges = extent;
const span = ([low, high]) => high - low;
const pixelsPerUnit = () => Math.min(map.clientWidth / span(ranges[0]), map.clientHeight / span(ranges[1]));

function placeOfPixel([x, y]) {
  const offsets = [x - map.clientWidth / 2, map.clientHeight / 2 - y];
  return offsets.map((offset, axis) => (ranges[axis][0] + ranges[axis][1]) / 2 + offset / pixelsPerUnit());
}

function isOnScreen() {
  const reach = [map.clientWidth, map.clientHeight].map((pixels) => pixels / pixelsPerUnit() / 2);
  const [x, y] = ranges.map(([low, high]) => (low + high) / 2);
  return (point) =>
    state.solid || (Math.abs(axes[0][point] - x) <= reach[0] && Math.abs(axes[1][point] - y) <= reach[1]);
}

/** One point for each marker among those that pass, and how many rows each marker stands for. */
function markersOf(passes) {
  const counts = new Uint32Array(points.length);
  const firsts = [];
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
  // In 3-D each marker is a mesh. A square has two triangles, a circle dozens, and small ones look alike.
  const symbol = state.solid && points.length + nBackground > 10_000 ? "square" : "circle";
  return { ...common, ...(state.solid && { z }), marker: { symbol, line: { width: 0 }, ...marker }, ...more };
}

function positionsOf(some) {
  return axes.map((axis) => new Float32Array(some.length).map((_, i) => axis[some[i]]));
}

function markerSize(nMarkers) {
  const area = (map.clientWidth * map.clientHeight * 0.022) / nMarkers ** 0.72;
  return Math.max(1.8, Math.min(9, Math.sqrt(area))) * (state.solid ? 0.6 : 1); // plotly draws 3-D markers larger
}

/** A trace whose markers answer to the pointer: `meta` leads from each back to its point. */
const traceOf = (some, marker, more) =>
  trace(positionsOf(some), marker, { meta: { pointAt: (i) => some[i] }, ...more });

// A trace for each colour is several times faster than a colour for each point. Each colour is split over
// a few layers, so that groups that overlap look mixed.
function coloredTraces({ firsts, counts }, colors, size) {
  const affordable = Math.floor(Math.min(8, MOST_TRACES / colors.length, firsts.length / 500));
  const nLayers = state.solid ? 1 : Math.max(1, affordable);
  const batches = new Map();
  firsts.forEach((point, i) => {
    const key = Math.floor((i * nLayers) / firsts.length) * colors.length + shadeOf(state.column, point);
    if (!batches.has(key)) batches.set(key, []);
    batches.get(key).push(point);
  });
  return Array.from(batches, ([key, some]) => {
    const sizes = some.map((point) => size * Math.min(counts[markerOf[point]] ** 0.25, 4));
    // In 3-D, plotly halves sizes that are given one by one.
    const sized = sizes.some((one) => one > size) ? { size: sizes, sizeref: state.solid ? 0.5 : 1 } : { size };
    return traceOf(some, { ...sized, color: colors[key % colors.length], opacity: state.solid ? 1 : 0.85 });
  });
}

function clickedTraces(near, colors) {
  const center = traceOf([state.clicked], { color: INK, size: 11, line: { color: "#fff", width: 2 } });
  if (!near.length) return [center];
  const spokes = near.flatMap((point) => [state.clicked, point, state.clicked]);
  const color = near.map((point) => colors[shadeOf(state.column, point)]);
  return [
    traceOf(spokes, {}, { mode: "lines", line: { color: INK, width: 1 }, hoverinfo: "skip" }),
    traceOf(near, { color, size: 8, line: { color: INK, width: 1 } }),
    center,
  ];
}

function traces() {
  const isChosen = new Uint8Array(points.length).fill(state.chosen ? 0 : 1);
  state.chosen?.forEach((point) => (isChosen[point] = 1));
  const bright = markersOf((point) => isChosen[point] && isShown(point));
  const faded = state.chosen ? markersOf((point) => !isChosen[point] && isShown(point)) : { firsts: [], total: 0 };
  showStatus(bright.firsts.length + faded.firsts.length, bright.total + faded.total);

  const onScreen = isOnScreen();
  inView = bright.firsts.filter(onScreen);
  const size = markerSize(inView.length + faded.firsts.filter(onScreen).length + nBackground);
  // In 3-D, grey markers in front would hide the coloured ones.
  const muted = { color: manifest.muted, ...(state.solid ? { size: size * 0.6, opacity: 0.5 } : { size }) };
  const near = state.clicked !== null && neighbors ? neighborsOf(state.clicked) : [];
  const colors = state.column?.colors ?? [manifest.plain];
  const brightSize = state.chosen && inView.length < 200 ? Math.max(size, 7) : size;
  return [
    background ? trace(background, { ...muted, maxdisplayed: MOST_MARKERS }, { hoverinfo: "skip" }) : [],
    // Also when nothing is shown: without a trace, plotly would drop the 3-D scene.
    faded.total || !bright.total ? traceOf(faded.firsts, muted) : [],
    coloredTraces(bright, near.length ? colors.map(paled) : colors, brightSize),
    state.clicked === null ? [] : clickedTraces(near, colors),
  ].flat();
}

let camera;
function layout() {
  const margin = { l: 0, r: 0, t: 0, b: 0 };
  const font = { family: FONT, color: INK };
  const common = { width: map.clientWidth, height: map.clientHeight, margin, font, hovermode: "closest" };
  const [xaxis, yaxis, zaxis] = ranges.map((range) => ({ visible: false, showspikes: false, range: [...range] }));
  if (!state.solid) {
    const equalScale = { ...yaxis, scaleanchor: "x" };
    return { ...common, xaxis, yaxis: equalScale, dragmode: "pan", hoverdistance: 12, annotations: annotations() };
  }
  const [x, y, z] = extent.map((range) => span(range) / Math.max(...extent.map(span)));
  camera ??= { eye: { x: 0.85, y: 0.85, z: 0.55 } };
  const scene = {
    xaxis,
    yaxis,
    zaxis,
    camera,
    aspectratio: { x, y, z },
    dragmode: "orbit",
    annotations: annotations(),
  };
  return { ...common, scene };
}

async function draw() {
  document.body.ariaBusy = true;
  const config = { displayModeBar: false, scrollZoom: true, doubleClick: false, showTips: false };
  await Plotly.react(map, traces(), layout(), {
    ...config,
    plotGlPixelRatio: Math.min(2, Math.ceil(devicePixelRatio)),
  });
  document.body.ariaBusy = false;
}
