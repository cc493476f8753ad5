"use strict";
// Labels that would overprint go on different lines.
function changeMarks({ points, changes, is_more_better }, x) {
  const [lines, room] = [[], points.length / (IS_NARROW ? 4 : 16)];
  return changes.map((change) => {
    const place = points.findIndex((point) => point.run === change.run);
    const line = [...lines, -Infinity].findIndex((last) => place - last >= room);
    lines[line] = place;
    const color = change.after > change.before === is_more_better ? BETTER : WORSE;
    const text = signed(percent)(change.change_pct) + (change.is_recent ? "?" : "");
    return {
      line,
      shape: { type: "line", x0: x[place], x1: x[place], yref: "paper", y0: 0, y1: 1, line: { color, width: 1, dash: "dot" } },
      label: { text, x: x[place], y: 1, yref: "paper", yanchor: "bottom", yshift: 15 * line, showarrow: false, font: { color } },
    };
  });
}

function historyChart(parent, series) {
  const { key, points, levels, spikes } = series;
  const most = largest(levels);
  const unit = { ns: unitFor(most), byte: byteUnit(most) }[key.unit] ?? { size: 1, name: chartText(key.unit ?? "") };
  // Runs with one time, as when their files were copied together, would hide each other on an axis of dates.
  const isDated = new Set(points.map((point) => point.time)).size === points.length;
  const x = points.map((point, i) => (isDated ? point.time : i + 1));
  const spiked = new Set(spikes);
  const dots = [["run", "circle", false], ["spike", "x", true]].map(([name, symbol, isSpike]) => {
    const own = points.map((point, i) => ({ ...point, x: x[i] })).filter((point) => spiked.has(point.run) === isSpike);
    return {
      name, x: own.map((point) => point.x), y: own.map((point) => point.value / unit.size), customdata: own.map((point) => point.run), mode: "markers",
      marker: { size: points.length > 300 ? 4 : 8, color: COLOURS.compute, symbol }, hoverinfo: "text",
      hovertext: own.map((point) => hoverText(`${point.run}: ${quantity(point.value, key)}`, labelText(point.labels))),
    };
  });
  const level = { name: "level", x, y: levels.map((value) => value / unit.size), mode: "lines", line: { shape: "hv", color: NEUTRAL, width: 1.5 }, hoverinfo: "skip" };
  const marks = changeMarks(series, x);
  const place = chart(parent, [...dots.filter((trace) => trace.x.length), level], {
    shapes: marks.map((mark) => mark.shape), annotations: marks.map((mark) => mark.label), showlegend: true,
    margin: { l: 10, r: 40, t: 54 + 15 * largest(marks.map((mark) => mark.line)), b: 10 },
    legend: { orientation: "h", x: 0, xref: "container", y: 1, yref: "container", yanchor: "top" },
    xaxis: isDated ? {} : { title: { text: "run, in order" } }, yaxis: { ticksuffix: ` ${unit.name}` },
  });
  if (data.reports) place.on("plotly_click", ({ points: [point] }) => location.assign(data.reports[point.customdata]));
}

function runsOf(parent, { key, points }) {
  const rows = points.map((point) => ({ ...point, unit: key.unit })).reverse();
  const name = Object.assign((run) => (data.reports ? link(run, data.reports[run]) : run), { isText: true });
  const list = parent.appendChild(element("details", {}, element("summary", {}, "Runs")));
  table(list, { rows, count: rows.length }, [["run", "Run", name], ["time", "Time", plain], ["value", key.metric, quantity], ["labels", "Labels", labelList]], null, 200);
}

// For a page of one series, whose heading is that series' title already.
const untitledSection = (note) => main.appendChild(element("section", {}, paragraph(note, "note")));

const selection = data.selection ? `Only runs with ${data.selection}. ` : "";
document.getElementById("subtitle").textContent = `${selection}A series never mixes jobs, hardware, rank counts or bases. ${data.remark}`;
for (const series of data.series) {
  const made = series.title === data.title ? untitledSection(series.text) : section(series.title, series.text);
  made.append(...warnings(series.warnings));
  historyChart(made, series);
  for (const change of series.changes) {
    made.append(element("h3", {}, change.text), ...change.remarks.map((text) => paragraph(text)), ...warnings(change.warnings.filter((text) => !text.includes("--time"))));
    if (change.link) made.append(element("p", {}, link(`The diff of ${change.diff_runs.join(" and ")}`, change.link)));
    if (change.causes.rows.length) table(made, change.causes, CAUSE_COLUMNS);
  }
  runsOf(made, series);
  showSql(made, series.sql);
}
