// Everything around the map. Users' text enters the page only through `element`, as text nodes.

const byId = (id) => document.getElementById(id);
const counted = (n, noun) => `${n.toLocaleString("en")} ${noun}${n === 1 ? "" : "s"}`;

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}
const scaleOf = (column) => (column?.scale ? ` (${column.scale})` : "");
const note = (text) => element("p", { className: "note" }, text);

function showStatus(nDrawn, nMarkers) {
  const { nRows, nPlaced } = manifest;
  const isThinned = background && Math.min(nBackground, MOST_MARKERS) < manifest.background.nRows;
  const parts = [
    counted(nPlaced, "row"),
    nRows > nPlaced && `${counted(nRows - nPlaced, "more row")} without coordinates`,
    points.length < nPlaced && `this page holds a sample of ${points.length.toLocaleString("en")}`,
    background && `over ${isThinned ? "a sample of " : ""}${counted(manifest.background.nRows, "earlier row")} in grey`,
    nDrawn < nMarkers &&
      `drawing a sample of ${nDrawn.toLocaleString("en")} of the ${counted(nMarkers, "point")} in view` +
        (state.solid ? "" : "; zoom in for more"),
    manifest.nAxes === 1 && "one axis, with the points spread out vertically",
    manifest.nAxes === 3 && !state.solid && "the first two of three axes",
  ];
  byId("status").textContent = parts.filter(Boolean).join(" · ");
}

/** The shades that get a line in the legend, each with its number of rows. */
function legendShades() {
  const { column } = state;
  if (!column) return [];
  const counts = column.colors.map(() => 0);
  points.forEach((point) => counts[shadeOf(column, point)]++);
  return [...counts.entries()].filter(([shade, count]) => count && (!column.ticks || shade === counts.length - 1));
}

function showLegend(changed) {
  const { column, hidden } = state;
  const listed = legendShades();
  const entries = listed.map(([shade, count]) => {
    const onclick = (event) => {
      if (event.detail === 2) {
        // The first click of the two has already switched this entry.
        const wasAlone = listed.length > 1 && listed.every(([other]) => hidden.has(other));
        hidden.clear();
        if (!wasAlone) column.colors.forEach((_, other) => other !== shade && hidden.add(other));
      } else if (!hidden.delete(shade)) hidden.add(shade);
      entries.forEach((entry, i) => (entry.ariaPressed = !hidden.has(listed[i][0])));
      changed();
    };
    return element(
      "button",
      { className: "entry", ariaPressed: true, onclick },
      element("span", { className: "swatch", style: `background: ${column.colors[shade]}` }),
      element("span", { className: "name" }, shortened(column.names[shade], 80)),
      element("span", { className: "count" }, count.toLocaleString("en")),
    );
  });
  const list = element("div", { className: "entries" }, ...entries);
  const hint = note("Click to hide, double-click to see alone.");
  byId("legend").replaceChildren(...(!column ? [] : column.ticks ? [...colorBar(changed), list] : [list, hint]));
  if (column?.scale) byId("legend").append(note(`Scale: ${column.scale}.`));
  if (column?.role === "check")
    byId("legend").append(note("From 0 to 1: how well the map keeps each row's true neighbours."));
}

function colorBar(changed) {
  const { column, hidden } = state;
  const max = column.colors.length - 2;
  const ends = element("div", { className: "ends" });
  const sliders = [0, max].map((value) =>
    element("input", {
      type: "range",
      min: 0,
      max,
      value,
      ariaLabel: value ? "Highest value shown" : "Lowest value shown",
    }),
  );
  const read = () => {
    const [low, high] = sliders.map((slider) => +slider.value).sort((a, b) => a - b);
    for (let shade = 0; shade <= max; shade++) shade < low || shade > high ? hidden.add(shade) : hidden.delete(shade);
    ends.replaceChildren(...[low, high].map((shade) => element("span", {}, column.names[shade])));
  };
  read();
  const style = `background: linear-gradient(to right, ${column.colors.slice(0, -1)})`;
  return [element("div", { className: "scale", style, oninput: read, onchange: changed }, ...sliders), ends];
}

/** A heading and the values of the rows that one marker stands for. */
function describe(equal, { mostLines = Infinity, width = 2000 } = {}) {
  const numbers = [...equal.slice(0, 3)].map((point) => rows[point] + 1).join(", ") + (equal.length > 3 ? ", …" : "");
  const ordered = [...new Set([state.column ?? [], columns].flat())];
  const lines = ordered.slice(0, mostLines).flatMap((column) => {
    const values = [...new Set(Array.from(equal, (point) => valueAt(column, point)))];
    const written = values
      .slice(0, 3)
      .map((text) => (!text ? "–" : column.role === "feature" ? `≈ ${text}` : shortened(text, width)));
    const more = (values.length > 3 ? ` and ${values.length - 3} more` : "") + scaleOf(column);
    const text = written.join("; ") + more;
    const className = text.length > 40 ? "long" : "";
    return [element("dt", { className }, shortened(column.name, width)), element("dd", { className }, text)];
  });
  const rest = ordered.length > mostLines ? [note(`Click for ${ordered.length - mostLines} more.`)] : [];
  return [
    equal.length > 1 ? `${counted(equal.length, "equal row")}: ${numbers}` : `Row ${numbers}`,
    element("dl", {}, ...lines),
    ...rest,
  ];
}

function showTooltip(point) {
  const [heading, ...body] = describe(equalPoints(point), { mostLines: 16, width: 140 });
  byId("tooltip").replaceChildren(element("h2", {}, heading), ...body);
  byId("tooltip").hidden = false;
}

function moveTooltip({ clientX, clientY }) {
  const tooltip = byId("tooltip");
  const frame = map.getBoundingClientRect();
  const beside = (at, size, room) => `${Math.max(0, at + 16 + size < room ? at + 16 : at - 16 - size)}px`;
  tooltip.style.left = beside(clientX - frame.left, tooltip.offsetWidth, frame.width);
  tooltip.style.top = beside(clientY - frame.top, tooltip.offsetHeight, frame.height);
}

function differenceBars(chosen) {
  const largest = differences(chosen).slice(0, 8);
  if (!largest.length) return [];
  const bars = largest.map(({ feature, size }) => {
    const length = (50 * Math.abs(size)) / Math.max(1, Math.abs(largest[0].size));
    const style = `width: ${length}%; margin-left: ${size < 0 ? 50 - length : 50}%; background: ${size < 0 ? "#0072b2" : "#d55e00"}`;
    return element(
      "div",
      { className: "difference" },
      element("span", {}, shortened(feature.name, 80)),
      element("span", { className: "bar", style }),
      element("span", { className: "count" }, (size < 0 ? "−" : "+") + Math.abs(size).toFixed(1)),
    );
  });
  const unit = note("Mean of these rows minus mean of the others, in standard deviations.");
  return [element("h2", {}, "What sets them apart"), ...bars, unit];
}

const MOST_LISTED = 100;

/** A line for each point, which opens it. */
function rowList(some, open) {
  const telling = tellingColumn();
  const colors = state.column?.colors ?? [manifest.plain];
  const lines = Array.from(some.slice(0, MOST_LISTED), (point) =>
    element(
      "button",
      { className: "row", onclick: () => open(point) },
      element("span", { className: "swatch", style: `background: ${colors[shadeOf(state.column, point)]}` }),
      element("span", {}, shortened(telling ? valueAt(telling, point) : "", 120)),
      element("span", { className: "count" }, `row ${rows[point] + 1}`),
    ),
  );
  const rest = some.length - lines.length;
  const more = rest ? [note(`The download also has the other ${counted(rest, "row")}.`)] : [];
  return [element("div", { className: "rows" }, ...lines), ...more];
}

function showSelection(title, selected, ...details) {
  byId("selection").hidden = !title;
  if (!title) return;
  byId("selection-title").textContent = title;
  byId("selection-details").replaceChildren(...details);
  byId("selection").scrollTop = 0;
  byId("download").hidden = !selected.length;
  byId("download").onclick = () => {
    const href = URL.createObjectURL(new Blob([csvOf(selected)], { type: "text/csv" }));
    element("a", { href, download: "tsne-selection.csv" }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
  };
}
