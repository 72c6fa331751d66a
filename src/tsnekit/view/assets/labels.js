// Names on the groups. Search hits, and rows that each have a name of their own, are named singly.

function annotations() {
  const { column, chosen } = state;
  if (!state.labels || (neighbors && state.clicked !== null)) return [];
  const naming = state.namedBy ?? (column && !column.ticks && !column.nGroups ? column : null);
  const regions = (column ?? null) === (columns[manifest.color] ?? null) ? manifest.regions : [];
  const groups = [...(column?.anchors ?? []), ...regions.map(([point, name]) => [point, Infinity, name])];
  const anchors = naming ? inView.slice(0, 400).map((point) => [point, 0]) : chosen ? [] : groups;
  const onScreen = isOnScreen();
  const scale = pixelsPerUnit();
  const taken = [];
  const placed = [];
  const small = naming || column?.nGroups > 20 || map.clientWidth < 500;
  for (const [point, radius, region] of anchors.filter(([point]) => isShown(point) && onScreen(point))) {
    const text = shortened(region ?? valueAt(naming ?? column, point), map.clientWidth < 500 ? 20 : 36);
    const width = text.length * (naming || region ? 6 : small ? 7 : 8) + 12;
    const [x, y, z] = axes.map((axis) => axis[point] * scale);
    const rivals = taken.filter(
      (box) => Math.abs(box.x - x) < (box.width + width) / 2 && !(state.solid && Math.abs(box.z - z) > 21),
    );
    const isFree = (rise) => rivals.every((box) => Math.abs(box.y - y - rise) > 21);
    const beside = radius * scale + 15; // where a label would cover its whole group
    const rise = (naming ? [13] : radius * scale > 22 ? [0, 22, -22] : [beside, -beside]).find(isFree);
    if (!text || rise === undefined) continue;
    const room = (map.clientWidth - width) / 2;
    const offset = x - (scale * (ranges[0][0] + ranges[0][1])) / 2;
    const xshift = state.solid ? 0 : Math.max(-room, Math.min(room, offset)) - offset; // keeps it on screen
    taken.push({ x: x + xshift, y: y + rise, z, width });
    placed.push({
      ...Object.fromEntries(axes.slice(0, state.solid ? 3 : 2).map((axis, i) => ["xyz"[i], axis[point]])),
      text: plotlyText(text),
      xshift,
      yshift: rise,
      showarrow: false,
      bgcolor: region ? "#ffffff90" : "#ffffffd0",
      borderpad: naming ? 0 : 2,
      font: region ? { size: 12, style: "italic" } : { size: small ? 11 : 13, weight: naming ? 400 : 700 },
      ...(!naming && !region && { bordercolor: column.colors[shadeOf(column, point)] }),
    });
    if (placed.length === (naming ? 50 : 100)) break;
  }
  return placed;
}
