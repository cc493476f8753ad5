"use strict";
// The front page of a site: regressions, jobs and runs, narrowed by job and by label.
const [RUNS_SHOWN, REGRESSIONS_SHOWN, MOST_CHOICES] = [100, 20, 100];
const LABEL = "label.";
const runNamed = new Map(data.runs.map((run) => [run.run, run]));
const isPressing = (entry) => ["open", "recent"].includes(entry.state);
const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;

// A filter is named as in the address: job, or label.KEY.
const chosenFilters = () => [...new URLSearchParams(location.search)].filter(([name]) => name === "job" || name.startsWith(LABEL));
const valueOf = (run, name) => (name === "job" ? run.job : run.labels[name.slice(LABEL.length)]);

function filters() {
  const values = new Map([["job", new Set(data.runs.map((run) => run.job).filter(Boolean))]]);
  const add = (name, value) => values.set(name, (values.get(name) ?? new Set()).add(value));
  for (const [key, value] of data.runs.flatMap((run) => Object.entries(run.labels)).sort()) if (key !== "job") add(LABEL + key, value);
  // An old link may name a value that no run has any more. It is shown, so that it can be taken away.
  for (const [name, value] of chosenFilters()) add(name, value);
  return [...values].filter(([name, own]) => own.size <= MOST_CHOICES || name === "job" || inAddress(name) !== null).map(([name, own]) => {
    const sorted = [...own].sort();
    const choice = element("select", { autocomplete: "off" }, ...["(any)", ...sorted].map((text) => element("option", {}, text)));
    choice.selectedIndex = sorted.indexOf(inAddress(name)) + 1;
    choice.onchange = () => {
      putInAddress(name, sorted[choice.selectedIndex - 1] ?? null, true);
      drawLists();
    };
    return element("label", {}, `${name.replace(LABEL, "")} `, choice);
  });
}

function stateText({ state, day, later_runs, mended_run }) {
  if (state === "recent") return `Rose on ${day}. It is too recent to tell a regression from a spike.`;
  if (state === "open") return `Open since ${day}, with ${counted(later_runs, "run")} after the first.`;
  return `From ${day}. ${state === "mended" ? `Mended by ${mended_run}.` : "Accepted."}`;
}

function regression(entry) {
  const causes = entry.causes.map(([change, name]) => element("p", {}, `${change}: `, element("code", { title: name }, shortName(name, 100))));
  const size = element("div", {}, element("div", { className: "cost" }, signed(percent)(entry.change_pct)), entry.state);
  return element("div", { className: `finding regression ${entry.state}` }, size, element("div", {},
    element("p", {}, element("b", {}, entry.job), `: ${entry.size}${entry.hardware ? `, on ${entry.hardware}` : ""}`),
    ...causes, ...entry.remarks.map((text) => paragraph(text)), ...warnings(entry.warnings), paragraph(stateText(entry), "note"),
    element("p", {}, labelList(entry.labels)),
    element("p", {}, entry.diff && link("Diff", entry.diff), link("History", entry.history), link(`First run: ${entry.run}`, entry.report))));
}

function folded(name, title, entries) {
  const made = element("details", { className: "settled", open: inAddress(name) !== null }, element("summary", {}, title), ...entries.map(regression));
  // Not on the toggle event, which may come only after a link inside was followed.
  made.firstChild.addEventListener("click", () => putInAddress(name, made.open ? null : "shown"));
  return made;
}

function drawRegressions(entries, jobs) {
  const [pressing, settled] = [entries.filter(isPressing), entries.filter((entry) => !isPressing(entry))];
  const unjudged = jobs.filter((job) => !job.is_judged).length;
  const open = pressing.filter((entry) => entry.state === "open").length;
  const verdict = pressing.length ? `${counted(open, "open regression")} and ${counted(pressing.length - open, "recent rise")}, the newest and largest first.` : "No open regression and no recent rise.";
  const caveat = unjudged ? ` Too short or too noisy to tell: ${number(unjudged)} of the ${number(jobs.length)} histories below.` : "";
  lists.regressions.replaceChildren(paragraph(verdict + caveat, "note"), ...pressing.slice(0, REGRESSIONS_SHOWN).map(regression));
  lists.regressions.append(...jobs.flatMap((job) => job.blind_spots.map((text) => paragraph(`${job.job}: ${text}`))));
  const older = pressing.slice(REGRESSIONS_SHOWN);
  if (older.length) lists.regressions.append(folded("older", `${number(older.length)} more`, older));
  if (settled.length) lists.regressions.append(folded("settled", `${number(settled.length)} accepted or mended`, settled));
}

// Both columns sort by the gain. A finding without a replay follows those that have one, by its cost.
const withMerit = (run) => ({ ...run, merit: run.finding === null ? null : (run.gain_pct ?? (run.cost_pct ?? 0) - 1000) });
const gainText = (run) => (run.gain_pct !== null ? percent(run.gain_pct) : run.cost_pct !== null ? `? (costs ${percent(run.cost_pct)})` : "");
const GAIN_COLUMNS = [["merit", "First finding", (merit, run) => plain(run.finding)], ["merit", "Would gain", (merit, run) => gainText(run)]];
const metricText = (run) => `${run.main_metric}${run.batch_size === null ? "" : ` (${run.phase}, batch ${number(run.batch_size)})`}`;
const METRIC_COLUMN = ["value", "Main metric", ifAny((value, run) => wrapping(quantity(value, run), element("div", { className: "note" }, metricText(run))))];
const ranksText = (run) => (run.ranks === 1 ? "" : `${run.ranks_present < run.ranks ? `${run.ranks_present} of ` : ""}${number(run.ranks)} ranks`);
const HARDWARE_COLUMN = ["machine", "Hardware", wrappedText];
const listed = (run) => ({ ...withMerit(run), machine: [run.hardware, ranksText(run)].filter(Boolean).join(", ") || null });

function drawJobs(jobs) {
  const rows = jobs.map((job) => ({ ...listed(runNamed.get(job.runs.at(-1))), job: job.job, history: job }));
  const historyCell = (job) => wrapping(job.text, ...job.others.flatMap(([metric, to]) => [". See also ", link(metric, to)]));
  lists.jobs.replaceChildren();
  rememberedTable(lists.jobs, "jobs", rows.map((row) => ({ ...row, count: row.history.runs.length })), [
    ["job", "Job", asText((job, { history }) => wrapping(history.link ? link(job, history.link) : job))],
    ["count", "History", asText((count, row) => historyCell(row.history))],
    ["time", "Latest run", asText((time, run) => wrapping(link(run.run, run.link), element("div", { className: "note" }, time.slice(0, 10))))],
    METRIC_COLUMN, ...GAIN_COLUMNS, HARDWARE_COLUMN,
  ], RUNS_SHOWN, "-Would gain");
}

function drawRuns(runs) {
  lists.runs.replaceChildren();
  rememberedTable(lists.runs, "runs", runs.map(listed), [
    ["run", "Run", asText((name, run) => wrapping(link(name, run.link)))], ["time", "Time", minute],
    METRIC_COLUMN, ...GAIN_COLUMNS, HARDWARE_COLUMN, ["labels", "Labels", labelList],
  ], RUNS_SHOWN, "-Would gain");
}

let drawnFor = null;

function drawLists() {
  const chosen = chosenFilters();
  const isChosen = (name) => runNamed.has(name) && chosen.every(([filter, value]) => valueOf(runNamed.get(name), filter) === value);
  const jobs = data.jobs.filter((job) => runNamed.has(job.runs.at(-1)) && job.runs.some(isChosen));
  const entries = data.regressions.filter((entry) => isChosen(entry.run));
  drawRegressions(entries, jobs);
  const hidden = data.regressions.filter(isPressing).length - entries.filter(isPressing).length;
  if (hidden) lists.regressions.append(paragraph(`The filters hide ${number(hidden)} more, open or recent.`, "note"));
  drawJobs(jobs);
  drawRuns(data.runs.filter((run) => isChosen(run.run)));
  drawnFor = String(chosen);
}

function draw() {
  filterBar.replaceChildren(...filters());
  drawLists();
}

document.getElementById("subtitle").textContent = data.origin;
const filterBar = main.appendChild(element("div", { className: "filters" }));
const listIn = (title, note) => section(title, note).appendChild(element("div", {}));
const lists = {
  regressions: listIn("Regressions"),
  jobs: listIn("Jobs", "Each with its latest run. A job has a row for each kind of hardware and number of ranks."),
  runs: listIn("Runs", "A gain is the share of the job's time that a replay saves with the first finding fixed."),
};
// A link to a part of the page is a step in the history too, and changes no filter.
addEventListener("popstate", () => String(chosenFilters()) === drawnFor || draw());
draw();
