// The page's data, and the questions asked of it. A "point" is a place among the rows that the page holds.

const manifest = JSON.parse(document.getElementById("manifest").textContent);
const blocks = document.querySelectorAll("script[data-kind]");
const ARRAYS = { uint8: Uint8Array, uint16: Uint16Array, uint32: Uint32Array, float32: Float32Array };

async function unpack(index) {
  const text = atob(blocks[index].textContent);
  const packed = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) packed[i] = text.charCodeAt(i);
  const content = new Response(new Response(packed).body.pipeThrough(new DecompressionStream("deflate")));
  const Kind = ARRAYS[blocks[index].dataset.kind];
  if (!Kind) return content.json();
  const planes = new Uint8Array(await content.arrayBuffer());
  const width = Kind.BYTES_PER_ELEMENT;
  const length = planes.length / width;
  const bytes = new Uint8Array(planes.length);
  for (let byte = 0; byte < width; byte++)
    for (let i = 0; i < length; i++) bytes[i * width + byte] = planes[byte * length + i];
  return new Kind(bytes.buffer);
}

async function load(column) {
  if (column.shades.length) return;
  [column.codes, column.labels, column.shades] = await Promise.all(
    [column.codes, column.labels, column.shades].map(unpack),
  );
}

const { columns } = manifest;
const carried = columns.filter((column) => column.role !== "feature");
const features = columns.filter((column) => column.role === "feature");
const unpackAll = (indices) => Promise.all(indices.map(unpack));
const [rows, markerOf, ...axes] = await unpackAll([manifest.rows, manifest.marker, ...manifest.axes]);
const background = manifest.background && (await unpackAll(manifest.background.axes));
const nBackground = background?.[0].length ?? 0;
const points = new Uint32Array(rows.length).map((_, point) => point);
let neighbors = null;

// Drawn in file order, the last group of a sorted file would cover the others. Any start of this order is a sample.
const shuffled = points.slice();
for (let i = shuffled.length - 1, seed = 1; i > 0; i--) {
  seed = (seed * 48271) % 2147483647;
  const j = seed % (i + 1);
  const moved = shuffled[j];
  shuffled[j] = shuffled[i];
  shuffled[i] = moved;
}

const valueAt = (column, point) => column.labels[column.codes[point]];
const shadeOf = (column, point) => (column ? column.shades[column.codes[point]] : 0);

function neighborsOf(point) {
  const width = neighbors.length / points.length;
  return [...neighbors.subarray(point * width, (point + 1) * width)].filter(Boolean).map((stored) => stored - 1);
}

/** A test of lower-case text: whether it contains each word of the query, in any order. */
function holdsWords(query) {
  const words = query.toLowerCase().split(/\s+/);
  return (text) => words.every((word) => text.includes(word));
}

/** The points with a value that equals the query or a sentence that holds its words; failing that, any value that does. */
function search(query, candidates) {
  const wanted = query.toLowerCase();
  const row = /^row (\d+)$/.exec(wanted);
  const searched = carried.filter((column) => column.role === "column");
  const holds = holdsWords(query);
  const isWordy = /\p{L}/u.test(wanted) && !row;
  const isSentence = (text) => text.split(" ", 4).length === 4;
  const closely = (text) => text === wanted || (isWordy && holds(text) && isSentence(text));
  for (const matches of [closely, (text) => text.includes(wanted), holds]) {
    const hits = searched.map((column) =>
      (column.lower ??= column.labels.map((text) => text.toLowerCase())).map(matches),
    );
    const found = candidates.filter(
      (point) => searched.some((column, i) => hits[i][column.codes[point]]) || (row && rows[point] + 1 === +row[1]),
    );
    if (found.length) return found;
  }
  return [];
}

let telling;
/** The carried column that says most about a single row: the one with the most text in its different values. */
function tellingColumn() {
  const amount = ({ labels }) => labels.reduce((sum, text) => sum + text.length, 0);
  const worded = carried.filter((column) => !column.ticks);
  return (telling ??= worded.sort((a, b) => amount(b) - amount(a))[0]);
}

/** The points within an outline: those from which a ray to the right crosses it an odd number of times. */
function inside(corners) {
  const [xs, ys] = [0, 1].map((axis) => Float64Array.from(corners, (corner) => corner[axis]));
  const [left, right, bottom, top] = [xs, ys].flatMap((values) => [Math.min(...values), Math.max(...values)]);
  return points.filter((point) => {
    const x = axes[0][point];
    const y = axes[1][point];
    if (x < left || x > right || y < bottom || y > top) return false;
    let odd = false;
    for (let i = 0, j = xs.length - 1; i < xs.length; j = i++)
      if (ys[i] > y !== ys[j] > y && x < xs[i] + ((xs[j] - xs[i]) * (y - ys[i])) / (ys[j] - ys[i])) odd = !odd;
    return odd;
  });
}

/** The count, mean and variance of a feature over some points. */
function moments(feature, some) {
  const counts = new Uint32Array(feature.labels.length);
  for (let i = 0; i < some.length; i++) counts[feature.codes[some[i]]]++;
  counts[0] = 0;
  const total = (term) => counts.reduce((sum, count, code) => sum + count * term(+feature.labels[code]), 0);
  const n = total(() => 1);
  const mean = total((value) => value) / n;
  return { n, mean, variance: total((value) => (value - mean) ** 2) / n };
}

/** Each feature's mean over `chosen` minus its mean over the rest, in standard deviations; largest first. */
function differences(chosen) {
  return features
    .map((feature) => {
      const all = (feature.moments ??= moments(feature, points));
      const own = moments(feature, chosen);
      const gap = own.n < all.n ? ((own.mean - all.mean) * all.n) / (all.n - own.n) : NaN;
      return { feature, size: gap / Math.sqrt(all.variance) };
    })
    .filter(({ size }) => Number.isFinite(size))
    .sort((a, b) => Math.abs(b.size) - Math.abs(a.size));
}

function csvField(text) {
  const isFormula =
    /^\s*([=@]|[+-].*[\p{L}\p{N}])/su.test(text) && !/^\s*[+-]([\d., ]+(e[+-]?\d+)?%?|inf)$/i.test(text);
  const safe = isFormula ? `'${text}` : text;
  // Semicolons and tabs too, since a spreadsheet may split there and start a field with what follows.
  return /[",;\t\r\n]/.test(safe) ? `"${safe.replaceAll('"', '""')}"` : safe;
}

function csvOf(chosen) {
  const own = axes.slice(0, manifest.nAxes);
  const taken = carried.map((column) => column.name);
  const free = (name) => (taken.includes(name) ? free(`${name}_`) : name);
  const header = [free("row"), ...own.map((_, axis) => free(`tsne${axis}`)), ...taken].map(csvField);
  const lines = Array.from(chosen, (point) =>
    [
      rows[point] + 1,
      ...own.map((axis) => +axis[point].toPrecision(7)),
      ...carried.map((column) => csvField(valueAt(column, point))),
    ].join(),
  );
  return `\ufeff${header.join()}\r\n${lines.join("\r\n")}\r\n`; // without the mark, Excel misreads UTF-8
}
