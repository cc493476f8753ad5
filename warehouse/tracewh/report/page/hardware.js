"use strict";
// Where a busy GPU's time and memory go: the roofline, the flame graph, and the owners of the peak.
const shortDims = (dims) => (dims ?? "").replace(/(,\[\])+\]$/, "]");

function rooflineChart(parent, rows, words) {
  const span = rows.map((row) => row.flop_per_byte);
  // Far enough left of each roof's ridge for its slope to span a power of ten, so that the axis has a tick.
  const ridges = rows.filter((row) => row.peak_flop_per_s && row.peak_bytes_per_s).map((row) => row.peak_flop_per_s / row.peak_bytes_per_s / 5);
  const [low, high] = [Math.min(...span, ...ridges, 1) / 2, Math.max(...span, 1000) * 2];
  const roofs = [...new Map(rows.filter((row) => row.peak_flop_per_s).map((row) => [row.unit, row])).values()].map((row) => {
    const x = [low, Math.max(low, Math.min(high, row.peak_flop_per_s / row.peak_bytes_per_s)), high];
    const y = x.map((intensity) => Math.min(row.peak_flop_per_s, intensity * row.peak_bytes_per_s) / 1e12);
    return { name: `${chartText(row.unit)} peak`, x, y, mode: "lines", line: { width: 1.5, dash: "dot" }, hoverinfo: "skip" };
  });
  const most = largest(rows.map((row) => row.gpu_ns));
  const dots = [...new Set(rows.map((row) => row.family))].map((family) => {
    const own = rows.filter((row) => row.family === family);
    return {
      name: chartText(family), mode: "markers", x: own.map((row) => row.flop_per_byte), y: own.map((row) => row.tflop_per_s),
      marker: { size: own.map((row) => 6 + 20 * Math.sqrt(row.gpu_ns / most)), opacity: 0.7 }, hoverinfo: "text",
      hovertext: own.map((row) => hoverText(row.name, ...words(row))),
    };
  });
  chart(parent, [...dots, ...roofs], {
    height: 380, showlegend: true, xaxis: { type: "log", dtick: 1, title: { text: "FLOP per byte" } },
    yaxis: flopAxis(),
  });
}

function roofline() {
  const part = data.parts.roofline;
  if (!part.rows.length) return;
  const placed = part.rows.filter((row) => row.flop_per_byte > 0 && row.tflop_per_s > 0);
  const note = placed.length ? "One dot per operator and shape; the larger, the more time it takes." : "How near each comes to the peak that bounds it.";
  const made = section("Roofline", `${data.mfu ? `${data.mfu}. ` : ""}${note}`);
  if (placed.length) rooflineChart(made, placed, (row) => [shortDims(row.input_dims), `${duration(row.gpu_ns)}, ${percent(row.peak_pct)} of its peak`]);
  table(made, part, [
    ["name", data.run.basis === "replay" ? "Kernel" : "Operator"], ["input_dims", "Shapes"], ["unit", "Type", plain], ["bound", "Bound", plain], ["peak_pct", "Of its peak", percent],
    ["recoverable_ns", "To be won", duration], ["gpu_ns", "GPU", duration], ["calls", "Calls", number], ["note", "Note", plain],
  ]);
  showSql(made, part.sql);
}

// Each item is a path of names, with its own time; a node's time is that of all below it.
function treeOf(items) {
  const root = { name: "all", ns: 0, children: new Map() };
  for (const [path, ns] of items) {
    let node = root;
    root.ns += ns;
    for (const name of path) {
      if (!node.children.has(name)) node.children.set(name, { name, ns: 0, children: new Map(), parent: node });
      node = node.children.get(name);
      node.ns += ns;
    }
  }
  return root;
}

function moduleTree(rows) {
  const inside = new Map();
  const parentOf = (path) => path.slice(0, Math.max(path.lastIndexOf("/"), 0));
  for (const row of rows) inside.set(parentOf(row.path), (inside.get(parentOf(row.path)) ?? 0) + row.gpu_ns);
  return treeOf(rows.map((row) => [row.path.split("/"), row.gpu_ns - (inside.get(row.path) ?? 0)]));
}

function drawFlame(place, root, top = root) {
  const words = (node) => `${node.name}: ${duration(node.ns)}, ${percent((100 * node.ns) / root.ns)}`;
  function frame(node, whole, depth) {
    const zoom = () => {
      drawFlame(place, root, node === top ? (node.parent ?? node) : node);
      place.querySelector("button").focus();
    };
    const bar = element("button", { title: words(node), ariaLabel: words(node), onclick: zoom, className: `depth-${depth % 3}` }, words(node));
    const children = [...node.children.values()].filter((child) => child.ns > top.ns / 300).sort((a, b) => b.ns - a.ns);
    return element("div", { style: `width: ${(100 * node.ns) / whole}%` }, bar, element("div", { className: "frames" }, ...children.map((child) => frame(child, node.ns, depth + 1))));
  }
  place.replaceChildren(frame(top, top.ns, 0));
}

function flameGraph() {
  const { modules, sources } = data.parts;
  if (!modules.rows.length && !sources.rows.length) return;
  const made = section("Flame graph", "GPU time, with backward work under its forward code. Choose a frame to widen it, and again to go back.");
  const lines = sources.rows.map((row) => [row.function === null && row.line === null ? [row.file] : [row.file, `${row.function}, line ${row.line}`], row.gpu_ns]);
  for (const [title, tree] of [["By module", moduleTree(modules.rows)], ["By source line", treeOf(lines)]]) {
    if (!tree.ns) continue;
    made.append(element("h3", {}, title));
    drawFlame(made.appendChild(element("div", { className: "flame" })), tree);
  }
  showSql(made, ...[modules, sources].filter((part) => part.rows.length).map((part) => part.sql));
}

function occupancy() {
  const rows = data.parts.occupancy.rows;
  if (!rows.length) return;
  const measured = rows.filter((row) => row.achieved_pct !== null);
  const made = section("Occupancy", `One dot per kernel and launch shape${measured.length ? ", and a diamond for what was measured" : ""}. Low occupancy alone is no fault: the best matrix products have it.`);
  const hover = (row) => hoverText(
    row.name, `${percent(row.share_pct)} of kernel time`, `${number(row.blocks)} blocks of ${number(row.threads)} threads, ${number(row.waves)} waves`,
    `theoretical ${percent(row.theoretical_pct)}, limited by ${row.limiter}`, row.achieved_pct !== null && `measured ${percent(row.achieved_pct)}`);
  const traces = [...new Set(rows.map((row) => row.class))].map((name) => {
    const own = rows.filter((row) => row.class === name);
    return {
      name: chartText(name), mode: "markers", marker: { size: 11, opacity: 0.75 }, hoverinfo: "text", hovertext: own.map(hover), cliponaxis: false,
      x: own.map((row) => row.theoretical_pct), y: own.map((row) => row.share_pct),
    };
  });
  if (measured.length) traces.push({
    name: "measured", mode: "markers", marker: { size: 11, symbol: "diamond-open", color: NEUTRAL }, hoverinfo: "text", hovertext: measured.map(hover), cliponaxis: false,
    x: measured.map((row) => row.achieved_pct), y: measured.map((row) => row.share_pct),
  });
  chart(made, traces, {
    showlegend: true, xaxis: { title: { text: measured.length ? "occupancy, theoretical and measured" : "theoretical occupancy" }, range: [0, 103], ticksuffix: "%" },
    yaxis: { title: { text: "share of kernel time", standoff: 10 }, ticksuffix: "%", rangemode: "tozero" },
  });
  showSql(made, data.parts.occupancy.sql);
}
