"use strict";
// Names come from the model, so they only ever become text nodes.
const byId = (id) => document.getElementById(id);
const report = JSON.parse(byId("report").textContent);
const ROW = 24;
const LANE = 11;
const MOST_LANES = 14;

const layers = report.layers.map((layer, index) => ({ sources: [], ...layer, index, readers: [] }));
for (const layer of layers) {
  for (const source of layer.sources) layers[source].readers.push(layer.index);
  layer.text = [layer.name, layer.kind, layer.tactic, ...layer.onnx_nodes, ...layer.outputs].join("\n").toLowerCase();
}
const largest = (key) => layers.reduce((most, layer) => Math.max(most, layer[key] ?? 0), 0);
const total = (key) => (layers.some((layer) => key in layer) ? layers.reduce((sum, layer) => sum + (layer[key] ?? 0), 0) : null);
const longest = largest("ms") || 1;
let shown = layers;
let chosen = layers[0];

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  for (const child of children) made.append(child);
  return made;
}

function drawing(tag, attributes) {
  const made = document.createElementNS(byId("memory").namespaceURI, tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  return made;
}

function scaled(value, step, units) {
  if (value == null) return "";
  let unit = 0;
  for (; value >= 999.5 && unit < units.length - 1; ++unit) value /= step;
  return `${Number(value.toPrecision(3))} ${units[unit]}`;
}
const time = (ms) => scaled(ms == null ? null : ms * 1000, 1000, ["µs", "ms", "s"]);
const size = (bytes) => scaled(bytes, 1024, ["B", "KiB", "MiB", "GiB"]);
const work = (operations) => scaled(operations, 1000, ["FLOP", "kFLOP", "MFLOP", "GFLOP", "TFLOP"]);

/** Terms with their values, leaving out those that have none. */
function definitions(entries) {
  return entries
    .map(([term, values]) => [term, [values].flat().filter(Boolean)])
    .filter(([, values]) => values.length > 0)
    .map(([term, values]) => element("div", {}, element("dt", {}, term), ...values.map((value) => element("dd", {}, value))));
}

/** Gives each result a lane until its last reader, as a history graph does. Any beyond the last lane share it. */
function layOutGraph() {
  const users = new Array(MOST_LANES).fill(0);
  const busy = () => users.flatMap((count, lane) => (count > 0 ? [lane] : []));
  for (const layer of layers) {
    for (const source of layer.sources.map((index) => layers[index])) {
      if (source.readers.at(-1) === layer.index) --users[source.lane];
    }
    layer.passing = busy();
    layer.lane = users.includes(0) ? users.indexOf(0) : MOST_LANES - 1;
    if (layer.readers.length > 0) ++users[layer.lane];
  }
  document.body.style.setProperty("--graph-width", `${Math.max(48, (largest("lane") + 1) * LANE)}px`);
}

function graphCell(layer) {
  const cell = drawing("svg", { class: "graph" });
  if (shown !== layers) return cell;
  const x = (lane) => (lane + 0.5) * LANE;
  const lines = layer.passing.map((lane) => `M${x(lane)} 0V${ROW}`);
  for (const lane of new Set(layer.sources.map((index) => layers[index].lane))) {
    lines.push(`M${x(lane)} 0Q${x(lane)} ${ROW / 2} ${x(layer.lane)} ${ROW / 2}`);
  }
  if (layer.readers.length > 0) lines.push(`M${x(layer.lane)} ${ROW / 2}V${ROW}`);
  cell.append(drawing("path", { d: lines.join("") }), drawing("circle", { cx: x(layer.lane), cy: ROW / 2, r: 3.5 }));
  return cell;
}

function rowOf(layer, position) {
  const cell = (className, ...children) => element("span", { className }, ...children);
  const bar = (className, ms) => element("i", { className, style: `width: ${(100 * ms) / longest}%` });
  const ms = layer.ms ?? 0;
  const row = element(
    "div",
    { className: "row", role: "option", ariaSelected: layer === chosen, title: layer.name, style: `top: ${position * ROW}px` },
    graphCell(layer),
    cell("number", layer.index),
    cell("kind", layer.kind),
    cell("name", layer.name),
    cell("number", time(layer.ms)),
    cell("number", time(layer.floor_ms)),
    cell("times", bar("time", ms), bar("floor", Math.min(layer.floor_ms ?? 0, ms))),
  );
  row.onclick = () => choose(layer);
  return row;
}

/** Only the rows in view exist. */
function drawRows() {
  const { scrollTop, clientHeight } = byId("scroller");
  const first = Math.max(0, Math.floor(scrollTop / ROW) - 5);
  const visible = shown.slice(first, first + Math.ceil(clientHeight / ROW) + 10);
  byId("rows").replaceChildren(...visible.map((layer, offset) => rowOf(layer, first + offset)));
}

function arrange() {
  const words = byId("filter").value.toLowerCase().split(/\s+/).filter(Boolean);
  const key = { time: (layer) => layer.ms ?? 0, excess: (layer) => (layer.ms ?? 0) - (layer.floor_ms ?? 0) }[byId("order").value];
  shown = words.length > 0 || key ? layers.filter((layer) => words.every((word) => layer.text.includes(word))) : layers;
  if (key) shown.sort((a, b) => key(b) - key(a));
  byId("count").textContent = shown.length === layers.length ? layers.length : `${shown.length} of ${layers.length}`;
  byId("rows").style.height = `${shown.length * ROW}px`;
  byId("scroller").scrollTop = 0;
  drawRows();
}

function drawDetails(layer) {
  const link = (index) => element("button", { onclick: () => choose(layers[index]) }, `${index} ${layers[index].name}`);
  const operators = new Map(layer.onnx_nodes.map((node) => [node, operatorOf.get(node)]));
  const facts = definitions([
    ["Kind and result", `${layer.kind}, ${layer.data_type} ${layer.shape}`],
    ["Runs as", layer.tactic],
    ["Time", time(layer.ms) + ("floor_ms" in layer ? `, with a floor of ${time(layer.floor_ms)}` : "")],
    ["Work", [layer.operations && work(layer.operations), layer.moved_bytes && `${size(layer.moved_bytes)} read and written`]],
    ["Activations alive", size(layer.live_bytes)],
    ["Notes", layer.notes],
    [`ONNX nodes (${operators.size})`, [...operators].map(([node, operator]) => (operator ? `${operator}: ${node}` : node))],
    ["ONNX tensors", layer.outputs],
    ["Reads from", layer.sources.map(link)],
    ["Read by", layer.readers.map(link)],
  ]);
  byId("details").replaceChildren(element("h3", {}, `${layer.index} ${layer.name}`), element("dl", {}, ...facts));
}

function choose(layer) {
  if (!layer) return;
  chosen = layer;
  if (!shown.includes(layer)) {
    byId("filter").value = "";
    arrange();
  }
  const scroller = byId("scroller");
  const top = shown.indexOf(layer) * ROW;
  if (top < scroller.scrollTop || top + ROW > scroller.scrollTop + scroller.clientHeight) {
    scroller.scrollTop = top - scroller.clientHeight / 2;
  }
  for (const end of ["x1", "x2"]) byId("memory-cursor").setAttribute(end, layer.index + 0.5);
  drawRows();
  drawDetails(layer);
}

function drawMemory() {
  const peak = largest("live_bytes");
  byId("memory-section").hidden = peak === 0;
  if (peak === 0) return;
  const chart = byId("memory");
  const at = layers.findIndex((layer) => layer.live_bytes === peak);
  byId("memory-caption").textContent = `alive at each layer, from first to last; the peak is ${size(peak)} at layer ${at}`;
  chart.setAttribute("viewBox", `0 0 ${layers.length} 1`);
  const steps = layers.map((layer) => `V${1 - (0.95 * layer.live_bytes) / peak}h1`);
  byId("memory-area").setAttribute("d", `M0 1${steps.join("")}V1Z`);
  chart.onclick = (event) => {
    const { left, width } = chart.getBoundingClientRect();
    choose(layers[Math.floor(((event.clientX - left) / width) * layers.length)]);
  };
}

function drawHeader() {
  document.title = `${report.name} - Tenon`;
  byId("name").textContent = report.name;
  const inputs = report.context.tensor_states.filter((state) => state.io_mode === "input");
  const shapes = inputs.map((state) => `${state.name} [${state.context_shape}]`).join(", ");
  byId("setting").textContent = `${report.backend} ${report.precision} on ${report.device}; ${shapes}`;
  Object.assign(byId("notice"), { hidden: !report.notice, textContent: report.notice });
  const totals = definitions([
    ["Inference", time(report.median_ms)],
    ["Layers, one by one", time(total("ms"))],
    ["Their floors", time(total("floor_ms"))],
    ["Activation memory", size(report.context.device_memory_size_in_bytes)],
    ["Layers", `${layers.length}`],
    ["ONNX nodes", report.nodes && `${report.nodes.length}`],
  ]);
  byId("totals").append(...totals);
  if (!report.peak) return;
  byId("method").textContent =
    "Times are medians of runs that launch and time each layer alone. A floor is the longest of three times, each at " +
    `the best rate seen on this device: the layer's products at ${work(report.peak.operations_per_ms * 1000)}/s, its ` +
    `bytes at ${size(report.peak.bytes_per_ms * 1000)}/s, and ${time(report.peak.least_layer_ms)} for any layer. ` +
    "In a loop, the time covers all iterations and the floor one.";
}

/** Each is laid out only when opened, since a large model has megabytes of them. */
function drawSnapshots() {
  for (const key of ["bindings", "context", "refitter", "layer_outputs", "metadata"].filter((name) => name in report)) {
    const text = element("pre");
    const ontoggle = () => (text.textContent ||= JSON.stringify(report[key], null, 2));
    byId("snapshots").append(element("details", { ontoggle }, element("summary", {}, key), text));
  }
}

const operatorOf = new Map(report.nodes ?? []);
layOutGraph();
drawHeader();
drawMemory();
drawSnapshots();
arrange();
choose(chosen);
byId("filter").oninput = byId("order").onchange = arrange;
byId("scroller").onscroll = window.onresize = drawRows;
byId("scroller").onkeydown = (event) => {
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (!step) return;
  event.preventDefault();
  choose(shown[shown.indexOf(chosen) + step]);
};
