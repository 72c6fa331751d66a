// Plays what view/player.py's `film` holds, and tells the KL curve which frame is showing.

const INK = "#1c2430";
const PLAY_MS = 7000;
const MARGIN = 16;

function unpack(text, Type) {
  const letters = atob(text);
  const bytes = new Uint8Array(letters.length);
  for (let i = 0; i < bytes.length; i++) bytes[i] = letters.charCodeAt(i);
  return new Type(bytes.buffer);
}

function element(tag, text, background) {
  const made = Object.assign(document.createElement(tag), { textContent: text });
  made.style.background = background ?? "";
  return made;
}

function legendItems({ legend, colors }) {
  if (!legend) return [];
  const chips = legend.used
    .filter((shade) => !legend.ticks.length || shade === colors.length - 1)
    .map((shade) => {
      const chip = element("span", legend.names[shade]);
      chip.prepend(element("i", "", colors[shade]));
      return chip;
    });
  const bar = element("i", "", `linear-gradient(to right, ${colors.slice(0, -1)})`);
  bar.className = "scale";
  const scale = legend.ticks.length ? [element("span", legend.names[0]), bar, element("span", legend.names.at(-2))] : [];
  return [element("b", legend.title), ...scale, ...chips];
}

// In random order, or the last group of a sorted file would cover the others.
function drawingOrder(n) {
  const order = Uint32Array.from({ length: n }, (_, i) => i);
  for (let i = n - 1, seed = 1; i > 0; i--) {
    const j = (seed = (seed * 48271) % 2147483647) % (i + 1);
    [order[i], order[j]] = [order[j], order[i]];
  }
  return order;
}

export default function ({ data, parentElement, setTriggerValue }) {
  const figure = parentElement.querySelector("figure");
  const [canvas, tip, legend, button, slider, status] = ["canvas", ".tip", ".legend", "button", "input", "output"].map(
    (selector) => figure.querySelector(selector),
  );
  const places = unpack(data.places, Int16Array);
  const shades = unpack(data.shades, Uint8Array);
  const rows = unpack(data.rows, Uint32Array);
  const [n, last, picking] = [rows.length, data.steps.length - 1, "picked" in data];
  const [xs, ys, order] = [new Float32Array(n), new Float32Array(n), drawingOrder(n)];
  const pen = canvas.getContext("2d");
  let position = last; // between frames while it plays
  let animation = null;
  let drawnSize = "";

  function locate(width, height) {
    const before = Math.floor(position);
    const blend = position - before;
    xs.fill(width / 2);
    ys.fill(height / 2);
    for (const [frame, share] of blend ? [[before, 1 - blend], [before + 1, blend]] : [[before, 1]]) {
      const [wide, tall] = data.sides[frame].map((side) => side / Math.max(...data.sides[frame]) || 1e-9);
      const scale = (share * Math.min((width - 2 * MARGIN) / wide, (height - 2 * MARGIN) / tall)) / 65000;
      for (let i = 0; i < n; i++) {
        xs[i] += scale * places[2 * frame * n + i];
        ys[i] -= scale * places[(2 * frame + 1) * n + i];
      }
    }
  }

  function dot(i, radius, color = data.colors[shades[i]]) {
    pen.fillStyle = color;
    // So small a square looks like a circle, and is drawn several times faster.
    if (radius < 1.5) return pen.fillRect(xs[i] - radius, ys[i] - radius, 2 * radius, 2 * radius);
    pen.beginPath();
    pen.arc(xs[i], ys[i], radius, 0, 2 * Math.PI);
    pen.fill();
  }

  function drawSpokes(radius) {
    data.partners.forEach((partner, k) => {
      pen.globalAlpha = Math.min(1, 0.08 + data.weights[k]);
      Object.assign(pen, { strokeStyle: INK, lineWidth: 0.5 + 1.5 * data.weights[k] });
      pen.beginPath();
      pen.moveTo(xs[data.picked], ys[data.picked]);
      pen.lineTo(xs[partner], ys[partner]);
      pen.stroke();
    });
    pen.globalAlpha = 1;
    for (const partner of data.partners) dot(partner, radius);
    dot(data.picked, 6.5, "#fff");
    dot(data.picked, 4.5, "#cc2244");
  }

  function draw() {
    const [width, height] = [canvas.clientWidth, canvas.clientHeight];
    drawnSize = `${width} ${height}`;
    Object.assign(canvas, { width: width * devicePixelRatio, height: height * devicePixelRatio });
    pen.scale(devicePixelRatio, devicePixelRatio);
    locate(width, height);
    const radius = Math.max(0.5, Math.min(4.5, Math.sqrt((width * height * 0.022) / n ** 0.72) / 2));
    pen.globalAlpha = picking ? 0.3 : 0.85;
    for (const i of order) dot(i, radius);
    if (picking) return drawSpokes(Math.max(radius, 2));
    const frame = Math.round(position);
    const across = Math.max(...data.sides[frame]);
    const size = across < 1e5 ? Number(across.toPrecision(2)) : across.toExponential(0);
    status.value = `Step ${data.steps[frame]} of ${data.steps[last]}, ${size} units across`;
    slider.value = frame;
    dispatchEvent(new CustomEvent("tsnekit-frame", { detail: frame }));
  }

  function pause() {
    cancelAnimationFrame(animation);
    animation = null;
    button.textContent = "Play";
  }

  function play() {
    const [from, began] = [position < last ? position : 0, performance.now()];
    const framesPerMs = Math.max(last, 20) / PLAY_MS;
    const advance = () => {
      position = Math.min(last, from + (performance.now() - began) * framesPerMs);
      draw();
      if (position < last) animation = requestAnimationFrame(advance);
      else pause();
    };
    button.textContent = "Pause";
    advance();
  }

  function pointAt({ offsetX, offsetY }) {
    let [nearest, least] = [null, 20 ** 2];
    for (let i = 0; i < n; i++) {
      const squared = (xs[i] - offsetX) ** 2 + (ys[i] - offsetY) ** 2;
      if (squared < least) [nearest, least] = [i, squared];
    }
    return nearest;
  }

  // This function runs again on the same elements whenever the data changes.
  figure.retire?.();
  figure.classList.toggle("picking", picking);
  legend.replaceChildren(...legendItems(data));
  slider.max = last;
  button.onclick = () => (animation === null ? play() : pause());
  slider.oninput = () => {
    pause();
    position = slider.valueAsNumber;
    draw();
  };
  canvas.onpointermove = (event) => {
    const i = pointAt(event);
    tip.textContent = i === null ? "" : `Row ${rows[i]}${data.legend ? `: ${data.legend.names[shades[i]]}` : ""}`;
  };
  canvas.onpointerleave = () => (tip.textContent = "");
  canvas.onclick = (event) => picking && pointAt(event) !== null && setTriggerValue("row", rows[pointAt(event)]);
  const resizing = new ResizeObserver(() => drawnSize === `${canvas.clientWidth} ${canvas.clientHeight}` || draw());
  resizing.observe(canvas);
  draw();
  figure.retire = () => {
    pause();
    resizing.disconnect();
  };
  return figure.retire;
}
