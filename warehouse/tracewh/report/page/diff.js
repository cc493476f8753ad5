"use strict";
const { diff, parts } = data;
const BARS = 12;
// A readable name is shown whole. One that is still very long is cut, and opens when it is chosen.
const causeName = Object.assign((name) => (name.length > 140 ? element("details", { className: "wrapped" }, element("summary", {}, shortName(name, 100)), name) : wrapped(name)), { isText: true });
const KERNEL_COLUMNS = [["name", "Name", causeName], ["id", "Id", Object.assign((id) => id ?? "", { isText: true })], ...CAUSE_COLUMNS.slice(1), ["full_name", "Full name"]];

function waterfall(parent, causes) {
  const shown = causes.slice(0, BARS).map((cause, i) => [data.labels[Number(IS_NARROW)][i], cause.change_ns]);
  const total = Math.round(diff.after - diff.before);
  if (causes.length > BARS) shown.push([`${number(parts.causes.count - BARS)} others`, total - shown.reduce((sum, [, ns]) => sum + ns, 0)]);
  shown.push(["in all", total]);
  const unit = unitFor(largest(shown.map(([, ns]) => ns)));
  const places = shown.map((_, i) => i);
  const colour = (color) => ({ marker: { color } });
  const figures = shown.map(([, ns], y) => ({ text: signed(duration)(ns), y, x: 1, xref: "paper", xanchor: "left", xshift: 4, showarrow: false }));
  const { barsHeight, barWidth, ...named } = namedBars(shown.map(([name]) => name), figures);
  const trace = {
    type: "waterfall", orientation: "h", width: barWidth, y: places, x: shown.map(([, ns]) => ns / unit.size), measure: places.map((i) => (i === places.length - 1 ? "total" : "relative")),
    hoverinfo: "skip",
    increasing: colour(WORSE), decreasing: colour(BETTER), totals: colour(NEUTRAL), connector: { line: { color: "#c9ced6", width: 1 } },
  };
  chart(parent, [trace], { height: 70 + barsHeight, margin: { l: 10, r: 74, t: 24, b: 10 }, xaxis: { ticksuffix: ` ${unit.name}` }, ...named });
}

document.getElementById("subtitle").textContent = data.headline;
const noise = diff.noise_pct === null ? "?" : `±${percent(diff.noise_pct)}`;
const changePct = (value, row) => signed(percent)(value ?? (row.before === 0 && row.after === 0 ? 0 : null));
if (diff.metric && diff.before !== null) tiles([
  [`${diff.metric} before`, quantity(diff.before, diff)], [`${diff.metric} after`, quantity(diff.after, diff)], ["Change", changePct(diff.change_pct, diff)],
  [`Noise between ${diff.metric === "kernel_call_ns" ? "launches" : "steps"}`, noise],
]);
main.append(...warnings(diff.warnings), ...data.pairings.map((text) => paragraph(text, "note")));
if (parts.causes.rows.length) {
  const made = section("Causes", `By ${data.level}, largest first. They add up to the change.`);
  waterfall(made, parts.causes.rows);
  table(made, parts.causes, KERNEL_COLUMNS);
  showSql(made, parts.causes.sql);
}
const counter = (value, row) => (row.unit === "%" ? percent(value) : quantity(value, row));
tableSection("Counters that moved", "Means per launch. A stall's cycles are those that a warp waits per instruction.", parts.counters, [
  ["label", "Counter"], ["before", "Before", counter], ["after", "After", counter], ["change_pct", "Change", ifAny(signed(percent))], ["name", "Kernel"],
]);
if (diff.phases.length > 1 || diff.phases.some((phase) => phase.phase !== "main" || phase.warnings.length)) {
  const made = section("Phases");
  table(made, { rows: diff.phases, count: diff.phases.length }, [
    ["phase", "Phase", plain], ["before", "Before", ifAny(duration)], ["after", "After", ifAny(duration)], ["change_pct", "Change", changePct], ["verdict", "Verdict", plain],
  ]);
  for (const phase of diff.phases.filter((one) => one.causes.count)) {
    made.append(element("h3", {}, `In the phase ${phase.phase}`));
    table(made, phase.causes, KERNEL_COLUMNS);
    showSql(made, phase.causes.sql);
  }
}
if (data.level !== "class") tableSection("Classes", "", parts.classes, CAUSE_COLUMNS);
if (data.level !== "operator") tableSection("Operators", "", parts.operators, CAUSE_COLUMNS);
tableSection("Idle time", "Per step, by cause and by what the host was in.", parts.idle, [
  ["cause", "Cause", plain], ["name", "On the host"], ["change_ns", "Change", signed(duration)], ["before_ns", "Before", duration], ["after_ns", "After", duration],
]);
tableSection("Shapes", "GPU time per step.", parts.shapes, [
  ["name", "Operator"], ["input_dims", "Shapes"], ["change_ns", "Change", signed(duration)], ["before_ns", "Before", duration], ["after_ns", "After", duration],
  ["ratio", "One call", ifAny((ratio) => `×${ratio.toFixed(2)}`)],
]);
memoryChanges();
tableSection("Metrics", "", parts.metrics, [["metric", "Metric"], ["before", "Before", quantity], ["after", "After", quantity], ["change_pct", "Change", changePct]]);
