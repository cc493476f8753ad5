"use strict";
const { versions } = data;
const nameOf = (row) => `${row.run}${row.is_best ? " (best)" : ""}`;
const colourOf = (row) => (row.is_best ? BETTER : COLOURS.compute);
const hoverOf = (row) => hoverText(nameOf(row), duration(row.call_ns), row.limiter && `limiter: ${row.limiter}`, row.top_stall && `top stall: ${row.top_stall}`);
versions.forEach((row, i) => (row.number = i + 1));

function timeChart(parent) {
  const unit = unitFor(largest(versions.map((row) => row.call_ns)));
  const { barsHeight, barWidth, ...named } = namedBars(versions.map((row) => `${row.number}. ${nameOf(row)}`));
  const bars = {
    type: "bar", orientation: "h", width: barWidth, y: versions.map((_, i) => i), x: versions.map((row) => row.call_ns / unit.size), marker: { color: versions.map(colourOf) },
    text: versions.map((row) => chartText([duration(row.call_ns), row.limiter, row.top_stall].filter(Boolean).join(" · "))), textposition: "auto",
    hovertext: versions.map(hoverOf), hoverinfo: "text",
  };
  chart(parent, [bars], { height: 70 + barsHeight, xaxis: { ticksuffix: ` ${unit.name}` }, ...named });
}

// The versions in their order, numbered as in the table.
const path = (rows, x, y) => ({
  mode: "lines+markers+text", x: rows.map(x), y: rows.map(y), text: rows.map((row) => String(row.number)), textposition: "top center", showlegend: false,
  line: { color: "#c9ced6", width: 1.5 }, marker: { size: 11, color: rows.map(colourOf) }, hovertext: rows.map(hoverOf), hoverinfo: "text", cliponaxis: false,
});

function rooflinePath(rows) {
  const missing = rows.length < versions.length ? " A version is left out if its FLOP were not counted, or it uses tensor cores." : "";
  const made = section("Roofline", `FLOP of fp32 and fp64 instructions, and bytes of device memory.${missing}`);
  const roofed = rows.filter((row) => row.peak_flop_per_s && row.peak_bytes_per_s);
  const isNear = (a, b) => ["peak_flop_per_s", "peak_bytes_per_s"].every((key) => Math.abs(a[key] / b[key] - 1) < 0.1);
  const ridge = (row) => row.peak_flop_per_s / row.peak_bytes_per_s;
  const span = [...rows.map((row) => row.flop_per_byte), ...roofed.map(ridge)];
  const roofs = roofed.filter((row) => roofed.find((other) => isNear(row, other)) === row).map((row) => {
    const x = [Math.min(...span) / 3, ridge(row), Math.max(...span) * 3];
    const y = x.map((intensity) => Math.min(row.peak_flop_per_s, intensity * row.peak_bytes_per_s) / 1e12);
    return { name: `peak of version ${row.number}`, x, y, mode: "lines", line: { width: 1.5, dash: "dot" }, hoverinfo: "skip" };
  });
  chart(made, [path(rows, (row) => row.flop_per_byte, (row) => row.flop_per_s / 1e12), ...roofs], {
    height: 420, showlegend: true, xaxis: { type: "log", dtick: 1, title: { text: "FLOP per byte" } }, yaxis: flopAxis(),
  });
}

function peakPath(rows) {
  const made = section("Shares of the peaks", "The busiest memory unit against the busiest compute unit. The roofs are at 100%.");
  const axis = (text) => ({ range: [0, 105], ticksuffix: "%", title: { text } });
  chart(made, [path(rows, (row) => row.memory_pct, (row) => row.compute_pct)], { height: 380, xaxis: axis("Memory"), yaxis: axis("Compute") });
}

document.getElementById("subtitle").textContent = data.headline;
main.append(...warnings(data.warnings));
const overview = section("Versions", "The time of one launch. Each change is against the version before.");
timeChart(overview);
table(overview, { rows: versions.map((row) => ({ ...row, run: nameOf(row) })), count: versions.length }, [
  ["number", "No.", number], ["run", "Version"], ["call_ns", "A launch", duration], ["spread_ns", "Spread", duration], ["change_pct", "Change", ifAny(signed(percent))],
  ["limiter", "Limiter", plain], ["top_stall", "Top stall", plain], ["compute_pct", "Compute", percent], ["memory_pct", "Memory", percent],
  ["achieved_pct", "Occupancy", percent], ["registers", "Registers", number], ["launches", "Launches", number], ["short_name", "Kernel"],
]);
const withFlop = versions.filter((row) => row.flop_per_byte > 0 && row.flop_per_s > 0);
if (withFlop.length) rooflinePath(withFlop);
const withShares = versions.filter((row) => row.compute_pct !== null && row.memory_pct !== null);
if (withShares.length) peakPath(withShares);
