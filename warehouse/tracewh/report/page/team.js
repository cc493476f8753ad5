"use strict";
// The page across all jobs of a site.
const [ROWS_SHOWN, JOBS_SHOWN] = [100, 6];
const reportOf = new Map(data.counted.rows.map((row) => [row.job, row.link]));
const gpus = known((count) => (count > 0 && count < 0.005 ? "<0.01" : count.toFixed(2)));
const jobLinks = asText((jobs) => wrapping(
  ...jobs.slice(0, JOBS_SHOWN).flatMap((job, i) => [i ? ", " : "", link(job, reportOf.get(job))]),
  jobs.length > JOBS_SHOWN && element("span", { title: jobs.slice(JOBS_SHOWN).join(", ") }, ` and ${jobs.length - JOBS_SHOWN} more`)));

function ranking(title, note, name, columns) {
  const made = section(title, note);
  if (data[name].rows.length) rememberedTable(made, name, data[name], columns, ROWS_SHOWN);
  else made.append(paragraph("There are none."));
  showSql(made, data[name].sql);
  return made;
}

document.getElementById("subtitle").textContent = data.origin;
main.append(paragraph(
  "Each job counts once, with its latest run, and in proportion to its GPUs. A profile does not say for how long its job runs, " +
  "so all are taken to run all the time: what takes a quarter of the time of a job on 8 GPUs costs 2 GPUs. All models of GPU count alike.", "info"));
tiles([["Jobs", number(data.counted.count)], ["Their GPUs", number(data.counted.rows.reduce((sum, row) => sum + row.gpus, 0))]]);
ranking("Findings", "A gain is that of the jobs in which the fix was replayed. The gains of different findings do not add up.", "findings", [
  ["finding", "Finding", plain], ["cost_gpus", "Costs, in GPUs", gpus], ["cost_share_pct", "Of all GPUs", percent],
  ["gain_gpus", "A fix frees, in GPUs", gpus], ["jobs", "Jobs", jobLinks],
]);
ranking("Kernels", "In a typical step of each job's main phase. Kernels that overlap each count in full, and a collective's time includes its waiting.", "kernels", [
  ["name", "Kernel"], ["gpus", "Occupies, in GPUs", gpus], ["share_pct", "Of all GPUs", percent], ["class", "Class", plain], ["jobs", "Jobs", jobLinks],
]);
const basis = ranking("Runs that count", "Ranks that were not captured are taken to be like those that were. The SQL on this page counts all jobs of the warehouse, whatever the site was written for.", "counted", [
  ["job", "Job", wrappedText], ["gpus", "GPUs", number], ["run", "Run", asText((run, row) => wrapping(link(run, row.link)))],
  ["time", "Time", minute], ["hardware", "Hardware", wrappedText],
]);
if (data.left_out.length) basis.append(paragraph(`Left out, as they have no timeline of GPU work: ${data.left_out.join(", ")}.`, "note"));
