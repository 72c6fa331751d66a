// The present view as a picture that stands alone, with its title and its key.

function savePicture() {
  const { column } = state;
  const nowhere = axes.map(() => [null]);
  const last = column?.colors.length - 1;
  const title = { text: plotlyText(shortened(column?.name ?? "", 36) + scaleOf(column)), font: { weight: 700 } };
  const keys = legendShades()
    .filter(([shade]) => !state.hidden.has(shade))
    .map(([shade]) => {
      const name = plotlyText(shortened(column.names[shade], 36));
      return trace(nowhere, { color: column.colors[shade], size: 10 }, { name, showlegend: true });
    });
  if (column?.ticks) {
    const colorscale = column.colors.slice(0, last).map((color, shade) => [shade / (last - 1), color]);
    const [tickvals, ticktext] = [0, 1].map((part) => column.ticks.map((tick) => tick[part]));
    const colorbar = {
      title: { ...title, side: "right" },
      tickvals,
      ticktext,
      len: 0.55,
      thickness: 14,
      outlinewidth: 0,
    };
    keys.push(trace(nowhere, { color: [0], cmin: 0, cmax: 1, colorscale, colorbar, showscale: true }));
  }
  const heading = { text: plotlyText(manifest.title), x: 0.02, font: { size: 22, weight: 700 } };
  const subtitle = { text: document.getElementById("status").textContent, font: { size: 13 } };
  const legend = column?.ticks ? { y: 0.1 } : { title, y: 0.5 };
  const framed = {
    ...layout(),
    title: { ...heading, subtitle },
    legend,
    showlegend: true,
    margin: { l: 20, r: 20, t: 90, b: 20 },
  };
  const size = { width: 1200, height: Math.max(800, 130 + 20 * Math.min(keys.length, 100)), scale: 2 };
  return Plotly.downloadImage(
    { data: [...map.data, ...keys], layout: framed },
    { format: "png", filename: "tsne-map", ...size },
  );
}
