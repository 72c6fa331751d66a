// Draws the map as early as possible, then loads the rest and connects the controls.

let waiting;
let pressedAt = null;
function redraw(delay = 0) {
  clearTimeout(waiting);
  document.body.ariaBusy = true;
  byId("tooltip").hidden = true;
  // A redraw in the middle of a drag would throw the map back to where the drag began.
  waiting = setTimeout(() => (pressedAt ? redraw(100) : draw()), delay);
}

function showChoice() {
  const { clicked } = state;
  const chosen = state.chosen?.filter(isShown);
  if (clicked !== null) {
    const equal = equalPoints(clicked);
    const [title, ...values] = describe(equal);
    const near = neighbors ? neighborsOf(clicked) : [];
    const heading = `Lines lead to its ${counted(near.length, "nearest neighbour")} in the original data.`;
    showSelection(title, equal, ...values, ...(near.length ? [note(heading), ...rowList(near, click)] : []));
  } else if (chosen) {
    showSelection(
      `${counted(chosen.length, "row")} ${byId("search").value ? "found" : "selected"}`,
      chosen,
      ...differenceBars(chosen),
      ...rowList(chosen, click),
    );
  } else showSelection(null);
  redraw();
}

function click(point) {
  state.clicked = point === state.clicked ? null : point;
  showChoice();
}

function choose(chosen, query = "") {
  if (!query) byId("search").value = "";
  const holdsQuery = (column) => holdsWords(query)(valueAt(column, chosen[0]).toLowerCase());
  const namedBy = query && chosen.length && chosen.length <= 50 ? carried.find(holdsQuery) : null;
  Object.assign(state, { chosen, namedBy, clicked: null });
  showChoice();
}

function onFilter() {
  state.clicked = null;
  showChoice();
}

function setTool(changes) {
  Object.assign(state, changes);
  if (state.solid) [state.lasso, ranges] = [false, extent];
  const pressed = { pan: !state.lasso, lasso: state.lasso, solid: state.solid, labels: state.labels };
  for (const id in pressed) byId(id).ariaPressed = pressed[id];
  byId("outline").classList.toggle("active", state.lasso);
  redraw();
}

function zoom(factor) {
  if (state.solid) for (const axis of "xyz") camera.eye[axis] *= factor;
  else ranges = ranges.map((range) => [-1, 1].map((side) => (range[0] + range[1] + side * factor * span(range)) / 2));
  redraw();
}

function connectMap() {
  const pointOf = ({ points: [marker] }) => marker.data.meta?.pointAt(marker.pointNumber);
  let pointer = {};
  let hovered;
  const frame = map.parentElement;
  frame.addEventListener("pointermove", (event) => moveTooltip((pointer = event)), true);
  frame.addEventListener("pointerleave", () => (byId("tooltip").hidden = true));
  map.addEventListener("wheel", () => state.solid || redraw(300), true);
  map.addEventListener("pointerdown", (event) => (pressedAt = event.button ? null : (pointer = event)), true);
  addEventListener("pointercancel", () => (pressedAt = null), true);
  addEventListener(
    "pointerup",
    ({ clientX, clientY }) => {
      // plotly reports a turn of a 3-D map as many clicks, so there they are told from drags here.
      const stayed = pressedAt && Math.hypot(clientX - pressedAt.clientX, clientY - pressedAt.clientY) < 4;
      pressedAt = null;
      if (state.solid && stayed && hovered !== undefined) click(hovered);
    },
    true,
  );
  map.on("plotly_click", (event) => state.solid || click(pointOf(event)));
  map.on("plotly_hover", (event) => {
    if ((hovered = pointOf(event)) === undefined) return;
    showTooltip(hovered);
    moveTooltip(pointer);
  });
  map.on("plotly_unhover", () => {
    hovered = undefined;
    byId("tooltip").hidden = true;
  });
  map.on("plotly_relayout", (change) => {
    camera = change["scene.camera"] ?? camera;
    if (!("xaxis.range[0]" in change || "yaxis.range[0]" in change)) return;
    ranges = [map.layout.xaxis.range, map.layout.yaxis.range];
    redraw(200);
  });
  new ResizeObserver(() => {
    if (map.layout.width !== map.clientWidth || map.layout.height !== map.clientHeight) redraw(100);
  }).observe(map);
}

// plotly's own lasso repaints every marker at each move, and knows neither equal rows nor those left undrawn.
function connectLasso() {
  const sheet = byId("outline");
  let corners = null;
  const show = () => sheet.firstElementChild.setAttribute("points", corners?.join(" ") ?? "");
  sheet.onpointerdown = (event) => {
    sheet.setPointerCapture(event.pointerId);
    corners = [[event.offsetX, event.offsetY]];
  };
  sheet.onpointermove = (event) => corners?.push([event.offsetX, event.offsetY]) && show();
  sheet.onpointerup = sheet.onpointercancel = () => {
    if (corners) choose(corners.length > 2 ? inside(corners.map(placeOfPixel)).filter(isShown) : null);
    corners = null;
    show();
  };
  // Zoom and hover go on working under the sheet.
  sheet.onwheel = sheet.onmousemove = (event) => {
    event.preventDefault();
    if (!corners) map.querySelector(".nsewdrag")?.dispatchEvent(new event.constructor(event.type, event));
  };
}

function connectControls() {
  const groups = { column: "Columns", check: "Checks", feature: "Features" };
  byId("color").append(element("option", { value: -1 }, "Nothing"));
  for (const [role, label] of Object.entries(groups)) {
    const options = columns.flatMap((column, value) =>
      column.role === role ? element("option", { value }, shortened(column.name, 80)) : [],
    );
    if (options.length) byId("color").append(element("optgroup", { label }, ...options));
  }
  byId("color").value = manifest.color ?? -1;
  byId("color").onchange = ({ target }) => {
    Object.assign(state, { column: columns[target.value] ?? null, hidden: new Set() });
    showLegend(onFilter);
    showChoice();
  };
  showLegend(onFilter);

  let typing;
  byId("search").oninput = ({ target }) => {
    clearTimeout(typing);
    document.body.ariaBusy = true;
    const query = target.value.trim();
    typing = setTimeout(() => choose(query ? search(query, points) : null, query), 250);
  };
  const clicks = {
    pan: () => setTool({ lasso: false }),
    lasso: () => setTool({ lasso: true, solid: false }),
    solid: () => setTool({ solid: !state.solid }),
    labels: () => setTool({ labels: !state.labels }),
    "zoom-in": () => zoom(0.6),
    "zoom-out": () => zoom(1 / 0.6),
    reset: () => {
      [ranges, camera] = [extent, undefined];
      redraw();
    },
    picture: savePicture,
    // From a row that was opened in a selection's list, the way leads back to that list.
    clear: () => (state.chosen && state.clicked !== null ? click(null) : choose(null)),
  };
  for (const id in clicks) byId(id).onclick = clicks[id];
  addEventListener("keydown", ({ key }) => key === "Escape" && choose(null));
  for (const part of document.querySelectorAll("[inert]")) part.inert = false;
}

byId("solid").hidden = !state.solid;
if (state.column) await load(state.column);
await draw();
await Promise.all(columns.map(load));
if (manifest.neighbors !== null) neighbors = await unpack(manifest.neighbors);
connectMap();
connectLasso();
connectControls();
document.body.dataset.ready = "true";
