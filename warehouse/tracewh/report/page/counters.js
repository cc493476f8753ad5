"use strict";
// What hardware counters measured: the roofline of kernels, their stalls and their source lines.
const MOST_CHARTED_KERNELS = 12;
const ofKernel = (part, name) => data.parts[part].rows.filter((row) => row.name === name);

// Every measured kernel has a place here, also one that does no floating-point arithmetic.
function peaksChart(parent, rows) {
  const most = largest(rows.map((row) => row.total_ns)) || 1;
  const dots = [...new Set(rows.map((row) => row.limiter))].map((limiter) => {
    const own = rows.filter((row) => row.limiter === limiter);
    return {
      name: chartText(`limiter: ${limiter ?? "unknown"}`), mode: "markers", x: own.map((row) => row.memory_pct), y: own.map((row) => row.compute_pct),
      marker: { size: own.map((row) => 6 + 20 * Math.sqrt(row.total_ns / most)), opacity: 0.7 }, hoverinfo: "text", cliponaxis: false,
      hovertext: own.map((row) => hoverText(row.name, `${duration(row.total_ns)}: compute ${percent(row.compute_pct)}, memory ${percent(row.memory_pct)}`)),
    };
  });
  const roof = { name: "peaks", x: [0, 100, 100], y: [100, 100, 0], mode: "lines", line: { width: 1.5, dash: "dot", color: NEUTRAL }, hoverinfo: "skip" };
  const axis = (text) => ({ title: { text, standoff: 10 }, range: [0, 103], ticksuffix: "%" });
  chart(parent, [...dots, roof], { showlegend: true, xaxis: axis("busiest memory unit, of its peak"), yaxis: axis("busiest compute unit, of its peak") });
}

function measuredRoofline() {
  const { measured_roofline: placed, counters } = data.parts;
  const rated = counters.rows.filter((row) => row.compute_pct !== null && row.memory_pct !== null);
  if (!placed.rows.length && !rated.length) return;
  const made = section("Roofline of measured kernels", "One dot per kernel; the larger, the more time it takes.", "Measured kernels");
  if (placed.rows.length) {
    made.append(paragraph("Counted fp32 and fp64 arithmetic against the traffic of device memory, under the peaks at the replay's clocks.", "note"));
    const words = (row) => [`${duration(row.gpu_ns)}, ${number(row.tflop_per_s)} TFLOP/s, ${number(row.flop_per_byte)} FLOP per byte`];
    rooflineChart(made, placed.rows.map((row) => ({ ...row, family: `${row.unit} kernels` })), words);
  }
  const unplaced = rated.filter((row) => !ofKernel("measured_roofline", row.name).length);
  if (unplaced.length) made.append(paragraph(`No FLOP per byte for ${unplaced.length} of ${rated.length} kernels: that takes fp32 or fp64 arithmetic outside tensor cores, in a report or raw page of ncu --set full. Their distance from the peaks is below.`, "note"));
  if (rated.length) peaksChart(made, rated);
  showSql(made, placed.sql, counters.sql);
}

function stalls() {
  const part = data.parts.stalls;
  if (!part.rows.length) return;
  const made = section("Stalls", "What a kernel's warps waited for, as shares of their cycles. Reasons under 2% are left out.");
  const names = [...new Set(part.rows.map((row) => row.name))].slice(0, MOST_CHARTED_KERNELS);
  const charted = part.rows.filter((row) => names.includes(row.name));
  // A name that is too long even so keeps its id, which tells it from others that begin alike.
  const label = (name) => [shortName(name, IS_NARROW ? 62 : 130), ...ofKernel("kernels", name).map((kernel) => `[${kernel.id}]`)].join(" ");
  const { barsHeight, barWidth, ...named } = namedBars(names.map(label));
  const traces = [...new Set(charted.map((row) => row.reason))].map((reason) => {
    const own = charted.filter((row) => row.reason === reason);
    return {
      type: "bar", orientation: "h", width: barWidth, name: chartText(reason), x: own.map((row) => row.share_pct), y: own.map((row) => names.indexOf(row.name)),
      hoverinfo: "text", hovertext: own.map((row) => hoverText(row.name, `${reason}: ${percent(row.share_pct)}`, row.meaning)),
    };
  });
  chart(made, traces, {
    barmode: "stack", showlegend: true, height: (IS_NARROW ? 220 : 120) + barsHeight, xaxis: { range: [0, 100], ticksuffix: "%" }, ...named,
  });
  table(made, part, [["name", "Kernel"], ...STALL_COLUMNS]);
  showSql(made, part.sql);
}

const STALL_COLUMNS = [["reason", "Stall", plain], ["share_pct", "Share", percent], ["meaning", "Waiting for", plain]];
const sourcePlace = Object.assign((file, row) => (file === null ? "(no line)" : `${file.split(/[\\/]/).at(-1)}:${row.line}`), { isText: true });
const LINE_COLUMNS = [
  ["file", "Line", sourcePlace], ["source", "Source", plain], ["share_pct", "Samples", percent], ["top_stall", "Top stall", plain],
  ["excess_shared_wavefronts", "Excess shared wavefronts", ifAny(number)], ["excess_global_sectors", "Excess global sectors", ifAny(number)],
];

function sourceLines() {
  const { lines } = data.parts;
  const note = "Where each kernel's warps were when sampled. A warp waits at the line that uses a value, which may come after the line that loads it. Excess wavefronts are bank conflicts, and excess sectors are uncoalesced accesses.";
  const names = new Set(lines.rows.map((row) => row.name));
  tableSection("Source lines", note, lines, [...(names.size > 1 || data.parts.kernels.count > 1 ? [["name", "Kernel"]] : []), ...LINE_COLUMNS]);
}
