// Draws the map as early as possible, then loads the rest and connects the controls.

let waiting;
function redraw(delay = 0) {
  clearTimeout(waiting);
  document.body.ariaBusy = true;
  byId("tooltip").hidden = true;
  waiting = setTimeout(draw, delay);
}

function showChoice() {
  const { clicked } = state, chosen = state.chosen?.filter(isShown);
  if (clicked !== null) {
    const equal = equalPoints(clicked).filter(isShown), [title, ...values] = describe(equal);
    const near = neighbors ? neighborsOf(clicked).length : 0;
    const lines = near ? [note(`Lines lead to its ${counted(near, "nearest neighbour")} in the original data.`)] : [];
    showSelection(title, equal, ...lines, ...values);
  } else if (chosen) {
    showSelection(`${counted(chosen.length, "row")} ${byId("search").value ? "found" : "selected"}`, chosen, ...differenceBars(chosen));
  } else showSelection(null);
  redraw();
}

function choose(chosen, query = "") {
  if (!query) byId("search").value = "";
  const holdsQuery = (column) => cell(column, chosen[0]).toLowerCase().includes(query.toLowerCase());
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
  if (state.solid) [state.dragmode, ranges] = ["pan", extent];
  const pressed = { pan: state.dragmode === "pan", lasso: state.dragmode === "lasso", solid: state.solid, labels: state.labels };
  for (const id in pressed) byId(id).ariaPressed = pressed[id];
  redraw();
}

function connectMap() {
  const pointOf = ({ points: [marker] }) => drawnPoints[marker.curveNumber]?.[marker.pointNumber];
  let pointer = {}, pressedAt = {}, hovered;
  // Clicks are told from drags here, since plotly reports a turn of a 3-D map as many clicks.
  const listen = (type, listener) => map.addEventListener(type, listener, { capture: true });
  listen("pointermove", (event) => moveTooltip((pointer = event)));
  listen("pointerdown", (event) => (pointer = pressedAt = event));
  listen("pointerleave", () => (byId("tooltip").hidden = true));
  const click = (point) => {
    state.clicked = point === state.clicked ? null : point;
    showChoice();
  };
  listen("pointerup", ({ clientX, clientY }) => {
    const stayed = Math.hypot(clientX - pressedAt.clientX, clientY - pressedAt.clientY) < 4;
    if (state.solid && stayed && hovered !== undefined) click(hovered);
  });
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
  // plotly knows only the markers that are drawn; the outline also takes in equal rows and those left out.
  map.on("plotly_selected", (event) => {
    const { x, y } = event?.lassoPoints ?? {};
    if (!x) return;
    const [left, right, bottom, top] = [x, y].flatMap((corners) => [Math.min(...corners), Math.max(...corners)]);
    const isNear = (point) => axes[0][point] >= left && axes[0][point] <= right && axes[1][point] >= bottom && axes[1][point] <= top;
    choose(points.filter((point) => isNear(point) && isShown(point) && insidePolygon(x, y, point)));
  });
  map.on("plotly_relayout", (change) => {
    camera = change["scene.camera"] ?? camera;
    if (!("xaxis.range[0]" in change || "yaxis.range[0]" in change)) return;
    ranges = [map.layout.xaxis.range, map.layout.yaxis.range];
    redraw(200);
  });
  let width = map.clientWidth, height = map.clientHeight;
  new ResizeObserver(() => {
    if (width !== map.clientWidth || height !== map.clientHeight) redraw(100);
    [width, height] = [map.clientWidth, map.clientHeight];
  }).observe(map);
}

function connectControls() {
  const groups = { column: "Columns", check: "Checks", feature: "Features" };
  byId("color").append(element("option", { value: -1 }, "Nothing"));
  for (const [role, label] of Object.entries(groups)) {
    const options = columns.flatMap((column, value) => (column.role === role ? element("option", { value }, shortened(column.name, 80)) : []));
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
    pan: () => setTool({ dragmode: "pan" }),
    lasso: () => setTool({ dragmode: "lasso", solid: false }),
    solid: () => setTool({ solid: !state.solid }),
    labels: () => setTool({ labels: !state.labels }),
    "zoom-in": () => (zoom(0.6), redraw()),
    "zoom-out": () => (zoom(1 / 0.6), redraw()),
    reset: () => (([ranges, camera] = [extent, undefined]), redraw()),
    picture: savePicture,
    clear: () => choose(null),
  };
  for (const id in clicks) byId(id).onclick = clicks[id];
  document.onkeydown = ({ key }) => key === "Escape" && choose(null);
  byId("solid").hidden = !state.solid;
  for (const part of document.querySelectorAll("[inert]")) part.inert = false;
}

if (state.column) await load(state.column);
await draw();
await Promise.all(columns.map(load));
if (manifest.neighbors !== null) neighbors = await unpack(manifest.neighbors);
connectMap();
connectControls();
document.body.dataset.ready = "true";
