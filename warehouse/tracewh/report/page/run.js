"use strict";
const { run, parts } = data;
const hasSplit = run.basis === "timeline" && run.compute_ns !== null;
const capital = (text) => text[0].toUpperCase() + text.slice(1);
const sentence = (code) => capital(code).replace("_off", "-off").replaceAll("_", " ");

// So that a filter finds a kernel by its class in these tables too.
const classes = new Map(parts.kernels.rows.map((kernel) => [kernel.name, kernel.class]));
for (const row of [parts.counters, parts.stalls, parts.lines, parts.roofline].flatMap((part) => part.rows)) row.class = classes.get(row.name);

const SPLIT = [["compute_ns", "compute", "compute"], ["exposed_comm_ns", "communication", "exposed communication"], ["exposed_copy_ns", "copy", "exposed copies"], ["idle_ns", "idle", "idle"]];

function overview() {
  document.getElementById("subtitle").textContent = data.description.join(" · ");
  if (data.headline) main.append(paragraph(data.headline.replaceAll("_", " "), "headline"));
  const serious = parts.caveats.rows.filter((caveat) => ["warning", "loss"].includes(caveat.severity));
  serious.sort((a, b) => (b.code === "failed_check") - (a.code === "failed_check") || (b.severity === "loss") - (a.severity === "loss"));
  main.append(...warnings(serious.slice(0, 3).map((caveat) => caveat.message)));
  if (serious.length > 3) main.append(paragraph(`And ${serious.length - 3} more, under Caveats.`, "warning"));
  tiles([
    run.basis === "timeline" && run.wall_ns !== null && [run.steps ? "Typical step, wall time" : "Whole trace, wall time", duration(run.wall_ns)],
    ...parts.split.rows.filter((part) => part.share_pct >= 0.05).map((part) => [capital(part.name), percent(part.share_pct)]),
    run.kernel_total_ns && [run.basis === "replay" ? "Kernel time, replayed" : "Kernel time, from totals", duration(run.kernel_total_ns)],
    run.kernel_total_ns && ["Distinct kernels", number(parts.kernels.count)],
  ].filter(Boolean));
  const extras = [
    parts.split.count && `Shares of wall time${data.split_title ? `. ${data.split_title}` : ""}`, data.mfu,
    run.launches && `${number(Math.round(run.launches))} kernels per ${run.steps ? "step and " : ""}GPU`, run.peak_memory_bytes && `Peak memory: ${bytes(run.peak_memory_bytes)}`,
  ];
  main.append(paragraph(extras.filter(Boolean).join(" · "), "note"));
}

function findings() {
  const rows = parts.findings.rows;
  const isLarge = (finding) => data.worth_showing.includes(finding.finding);
  const made = section("Findings", rows.some(isLarge) ? "What to do, ranked by the gain in a replay, or where there is none, by cost. These gains overlap, so they do not add up." : data.no_findings);
  for (const finding of rows.filter(isLarge)) {
    const meter = element("div", { className: "meter" }, element("div", { style: `width: ${finding.gain_pct ?? finding.cost_pct ?? 0}%` }));
    const gain = finding.gain_pct !== null && paragraph(`A replay ${finding.change} gains ${percent(finding.gain_pct)} of the job's time. It costs ${percent(finding.cost_pct)} now.`, "gain");
    const words = [element("b", {}, sentence(finding.finding)), paragraph(`→ ${finding.advice}`), gain, paragraph(`${capital(finding.evidence)}.`, "note")];
    const share = finding.gain_pct ?? finding.cost_pct;
    const cost = share === null ? duration(finding.cost_ns) : percent(share);
    made.append(element("div", { className: "finding" }, element("div", { className: "cost" }, cost, meter), element("div", {}, ...words)));
  }
  const small = rows.filter((finding) => !isLarge(finding)).map((f) => `${f.finding.replaceAll("_", " ")} ${percent(f.cost_pct)}`);
  if (small.length) made.append(paragraph(`Under 1%: ${small.join(", ")}.`, "note"));
  showSql(made, parts.findings.sql);
}

function whatIfs() {
  if (!parts.timeline.count) return;
  const { whatif } = data;
  const made = section("Plan", "The best change, then the best on top of that, each by replaying the run.");
  if (!whatif) return made.append(paragraph("tracewh whatif, and the report of this run alone, replay the findings on top of each other.", "note"));
  if (whatif.reason) return made.append(paragraph(`Cannot tell: ${whatif.reason}.`, "warning"));
  const rows = whatif.plan;
  const range = (low, row) => (low === null || duration(low) === duration(row.high_ns) ? "" : `${duration(low)} to ${duration(row.high_ns)}`);
  if (rows.length) table(made, { rows, count: rows.length }, [
    ["change", "Change", wrapped], ["gain_pct", "Gain so far", percent], ["after_ns", "Step afterwards", duration], ["low_ns", "Range", range], ["flags", "tracewh whatif", wrapped],
  ]);
  made.append(paragraph(rows.length ? data.model_check : `No finding wins anything in a replay. ${data.model_check}`, "note"), ...warnings(whatif.warnings));
}

function limits() {
  if (!parts.limits.count) return;
  const made = section("Limits", "The floor is the least time that a step's work needs at the GPU's peaks. Weights are matrix products and experts, and the cache is attention.");
  parts.limits.rows.forEach((limit, place) => {
    made.append(paragraph(`A ${limit.phase} step takes ${duration(limit.wall_ns)}. ${data.limit_texts[place]}`));
    const rows = parts.floors.rows.filter((row) => row.phase === limit.phase && row.time_ns)
      .map((row) => ({ ...row, above_ns: row.floor_ns === null ? null : row.time_ns - row.floor_ns }));
    table(made, { rows, count: rows.length }, [["part", "Part", plain], ["time_ns", "Takes", duration], ["floor_ns", "Floor", duration], ["above_ns", "Above it", duration], ["covered_pct", "Modelled", ifAny(percent)]]);
  });
  showSql(made, parts.limits.sql, parts.floors.sql);
}

function phases() {
  if (parts.phases.count < 2 && !parts.batches.count) return;
  const made = section("Phases", "Steps that launch different work are never averaged together.");
  const rate = ["tokens_per_s", "Tokens a second", ifAny((value) => number(Math.round(value)))];
  table(made, parts.phases, [["phase", "Phase", plain], ["share_pct", "Share of time", percent], ["steps", "Steps", number], ["wall_ns", "Typical step", duration], ["launches", "Kernels", number], rate]);
  if (parts.batches.count > 1 || parts.batches.rows.some((row) => row.floor_ns !== null)) {
    const unit = unitFor(largest(parts.batches.rows.map((row) => row.wall_ns)));
    const traces = [...new Set(parts.batches.rows.map((row) => row.phase))].flatMap((phase) => {
      const own = parts.batches.rows.filter((row) => row.phase === phase);
      const curve = (name, key, rows) => ({ name: chartText(name), x: rows.map((row) => row.batch_size), y: rows.map((row) => row[key] / unit.size), mode: "lines+markers" });
      const floored = own.filter((row) => row.floor_ns !== null);
      const floor = { ...curve(`${phase}, floor`, "floor_ns", floored), line: { dash: "dash" }, marker: { symbol: "diamond-open" } };
      return [curve(phase, "wall_ns", own), ...(floored.length ? [floor] : [])];
    });
    chart(made, traces, { showlegend: true, xaxis: { title: { text: "batch size" } }, yaxis: { title: { text: "time per step" }, ticksuffix: ` ${unit.name}`, rangemode: "tozero" } });
  }
  if (parts.batches.count) table(made, parts.batches, [["phase", "Phase", plain], ["batch_size", "Batch", number], ["steps", "Steps", number], ["wall_ns", "Per step", duration], ["floor_ns", "Floor", duration], rate]);
  showSql(made, ...[parts.phases, parts.batches].filter((part) => part.count).map((part) => part.sql));
}

function splitChart(parent, rows, names) {
  const unit = unitFor(largest(rows.map((row) => row.wall_ns)));
  const columns = hasSplit ? SPLIT : [["wall_ns", "latency", "wall time"]];
  const lying = rows.length <= 16;
  const figures = rows.map((row, y) => ({ text: ` ${duration(row.wall_ns)}`, x: row.wall_ns / unit.size, y, xanchor: "left", showarrow: false }));
  const { barsHeight, barWidth, ...named } = namedBars(names, figures);
  const traces = columns.map(([key, colour, name]) => ({
    type: "bar", name, orientation: lying ? "h" : "v", width: lying ? barWidth : 0.8, marker: { color: COLOURS[colour] }, hoverinfo: "text",
    [lying ? "y" : "x"]: rows.map((_, i) => i), [lying ? "x" : "y"]: rows.map((row) => row[key] / unit.size),
    hovertext: rows.map((row, i) => hoverText(names[i], `${name}: ${duration(row[key])} of ${duration(row.wall_ns)}`)),
  }));
  const ticks = rows.map((_, i) => i).filter((i) => i % Math.ceil(rows.length / (IS_NARROW ? 3 : 10)) === 0);
  const rowAxis = { tickvals: ticks, ticktext: ticks.map((i) => `${chartText(names[i], IS_NARROW ? 18 : 40)} `), showgrid: false, zeroline: false };
  const timeAxis = { ticksuffix: ` ${unit.name}` };
  const axes = lying ? { xaxis: timeAxis, ...named } : { xaxis: rowAxis, yaxis: timeAxis };
  const legend = { orientation: "h", x: 0, xref: "container", y: 1, yref: "container", yanchor: "top", traceorder: "normal" };
  const top = IS_NARROW ? 90 : 34;
  chart(parent, traces, { barmode: "stack", showlegend: true, legend, margin: { l: 10, r: 10, t: top, b: 10 }, height: top + (lying ? 46 + barsHeight : 286), ...axes });
  if (!lying) table(parent, { rows: rows.map((row, i) => ({ ...row, label: names[i] })), count: rows.length }, [
    ["label", "", plain], ["wall_ns", "Wall time", duration], ...SPLIT.map(([key, , name]) => [key, capital(name), duration]),
  ]);
}

function steps() {
  const rows = parts.steps.rows;
  if (!rows.length || run.basis !== "timeline") return;
  const cut = parts.steps.count > rows.length ? ` The first ${number(rows.length)} steps.` : "";
  const skewNs = rows.reduce((sum, row) => sum + row.skew_ns, 0);
  const skew = skewNs ? ` The ranks started at different times; their wait in the first collective, ${duration(skewNs)} on average, is left out here and shown in the timeline.` : "";
  const made = section("Steps", `${data.step_title}.${parts.ranks.count > 1 ? " Means over the processes." : ""}${skew}${cut}`);
  const name = (row) => (row.step === null ? "whole trace" : `step ${row.step}`) + [row.flag?.replace("_", "-"), parts.phases.count > 1 && row.phase].filter(Boolean).map((word) => ` (${word})`).join("");
  splitChart(made, rows, rows.map(name));
  showSql(made, parts.steps.sql);
}

function ranks() {
  const rows = parts.ranks.rows;
  if (rows.length < 2 || run.basis !== "timeline") return;
  const made = section("Ranks", "A typical step of each. The slow rank is the one that communicates least: the others wait for it.");
  const name = (row) => (row.rank === null ? `process ${row.pid}` : `rank ${row.rank}`) + (row.is_straggler ? " (straggler)" : "");
  splitChart(made, rows, rows.map(name));
  showSql(made, parts.ranks.sql);
}

function timeline() {
  const [lanes, gaps] = [parts.timeline.rows, parts.gaps];
  if (!lanes.length) return;
  const more = lanes.length === 8 ? " At most eight GPUs are shown." : "";
  const made = section("Timeline", `How busy each GPU was, from the start of its first step, over a strip of the critical path. Drag to zoom.${more}`);
  const bounds = parts.bounds.rows.filter((row) => row.share_pct >= 1).map((row) => `${row.bound} ${percent(row.share_pct)}`);
  if (bounds.length) made.append(paragraph(`The critical path of typical steps is ${bounds.join(", ")}.`));
  const show = drawTimeline(made, lanes, gaps.rows);
  if (gaps.rows.length) {
    made.append(element("h3", {}, "Longest idle gaps"), paragraph("Choose one to see it above.", "note"));
    table(made, gaps, [
      ["duration_ns", "Idle", duration], ["meaning", "Why", wrapped], ["host_activity", "The host was in", wrapped], ["next_name", "Next on the GPU"],
      ["step", "Step", plain], ["rank", "Rank", plain], ["device", "GPU", plain],
    ], (gap) => gap.lane !== null && show(gap));
  }
  showSql(made, parts.timeline.sql, ...[gaps, parts.bounds].filter((part) => part.count).map((part) => part.sql));
}

function tables() {
  const [name, count] = [["name", "Name"], ["calls", "Calls", number]];
  // An operator without GPU work launched nothing, if GPU work was recorded at all.
  const orZero = (format) => (value) => format(value ?? 0);
  tableSection("Operators", "GPU work counts for the innermost operator around its launch.", parts.operators, [
    name, ["share_pct", "Share of GPU", orZero(percent)], ["gpu_ns", "GPU", orZero(duration)], ["backward_gpu_ns", "Its backward pass", orZero(duration)],
    ["self_ns", "Host self", ifAny(duration)], ["calls", "Calls", ifAny(number)],
  ]);
  tableSection("Counters", "Measured by the hardware, as shares of its peak.", parts.counters, [
    name, ["limiter", "Limiter", plain], ["compute_pct", "Compute", percent], ["memory_pct", "Memory", percent], ["achieved_pct", "Measured occupancy", percent], ["total_ns", "Total", duration], count,
  ]);
  tableSection("Other totals", "As printed, each with all that it calls. Rows may contain each other, so they do not add up.", parts.totals, [name, ["printed_table", "Table", plain], ["kind", "Kind", plain], ["gpu_ns", "GPU time", ifAny(duration)], ["host_ns", "Host (CPU) time", ifAny(duration)], count]);
  tableSection("Measurements", "", parts.measurements, [
    ["labels", "Labels", labelText], ["metric", "Metric", plain], ["value", "Value", quantity], ["ok", "Its own check", known((ok) => (ok ? "passed" : "FAILED"))],
  ]);
}

function caveats() {
  const made = section("Caveats", parts.caveats.rows.length ? "" : "Nothing was repaired, dropped or found missing.");
  for (const { severity, message } of parts.caveats.rows) made.append(paragraph(`${sentence(severity)}: ${message}`, severity === "info" ? "info" : "warning"));
  showSql(made, parts.caveats.sql);
}

function absent() {
  if (data.absent.length) section("Not in this run").append(...data.absent.map(([name, why]) => element("p", {}, element("b", {}, `${name}. `), why)));
}

[overview, findings, whatIfs, limits, phases, steps, ranks, timeline, measuredRoofline, roofline, stalls, sourceLines, flameGraph, memory, kernels, tables, occupancy, absent, caveats].forEach((draw) => draw());
