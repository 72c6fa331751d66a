// Draws what view/player.py's `curve` holds, with a dot at the frame that the player shows.

const [LEFT, RIGHT, TOP, BOTTOM] = [40, 10, 10, 20];
const BLUE = "#0072b2";

const written = (value) => (value < 1e4 ? String(Number(value.toPrecision(3))) : value.toExponential(0));

function shape(tag, attributes, text = "") {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.textContent = text;
  return made;
}

/** From 0 to a round number, or in powers of ten for a run that blows up. */
function verticalScale(values) {
  const most = Math.max(...values, 0.01);
  if (most > 20) {
    const decades = 2 * Math.ceil(Math.log10(most) / 2 + 0.5);
    return { ticks: [0.1, 10 ** (decades / 2 - 1), 10 ** (decades - 1)], share: (v) => Math.log10(Math.max(v, 0.1) * 10) / decades };
  }
  const step = [0.005, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5].find((size) => most / size <= 4);
  const count = Math.ceil(most / step);
  return { ticks: Array.from({ length: count + 1 }, (_, i) => i * step), share: (v) => v / (count * step) };
}

export default function ({ data: { steps, values, earlySteps }, parentElement }) {
  const figure = parentElement.querySelector("figure");
  const [svg, reading] = [figure.querySelector("svg"), figure.querySelector("output")];
  const known = [...steps.keys()].filter((frame) => values[frame] !== null);
  const { ticks, share } = verticalScale(known.map((frame) => values[frame]));
  let shown = steps.length - 1;

  function draw() {
    const [right, bottom] = [Math.max(svg.clientWidth - RIGHT, LEFT), svg.clientHeight - BOTTOM];
    const x = (step) => LEFT + (right - LEFT) * Math.min(1, step / steps.at(-1));
    const y = (value) => bottom - (bottom - TOP) * share(value);
    const points = known.map((frame) => `${x(steps[frame])},${y(values[frame])}`).join(" ");
    const value = values[shown];
    svg.replaceChildren(
      shape("rect", { x: LEFT, y: TOP, width: x(earlySteps) - LEFT, height: Math.max(bottom - TOP, 0), fill: "#e8f1f8" }),
      ...ticks.flatMap((tick) => [
        shape("line", { x1: LEFT, x2: right, y1: y(tick), y2: y(tick), stroke: "#e1e4e8" }),
        shape("text", { x: LEFT - 6, y: y(tick) + 4, "text-anchor": "end" }, written(tick)),
      ]),
      shape("text", { x: LEFT, y: bottom + 16 }, earlySteps ? "Shaded: early exaggeration" : ""),
      shape("text", { x: right, y: bottom + 16, "text-anchor": "end" }, `step ${steps.at(-1)}`),
      shape("polyline", { points, fill: "none", stroke: BLUE, "stroke-width": 2, "stroke-linejoin": "round" }),
      value === null ? "" : shape("circle", { cx: x(steps[shown]), cy: y(value), r: 5, fill: BLUE, stroke: "#fff" }),
    );
    reading.value = value === null ? "beyond measure" : written(Math.max(value, 0));
  }

  function follow({ detail }) {
    shown = Math.min(detail, steps.length - 1);
    draw();
  }

  // This function runs again on the same elements whenever the data changes.
  figure.retire?.();
  const resizing = new ResizeObserver(draw);
  resizing.observe(svg);
  addEventListener("tsnekit-frame", follow);
  draw();
  figure.retire = () => {
    resizing.disconnect();
    removeEventListener("tsnekit-frame", follow);
  };
  return figure.retire;
}
