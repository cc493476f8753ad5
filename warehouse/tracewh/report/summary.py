"""One screen on where a run's time went."""

from __future__ import annotations

from collections.abc import Iterator

from tracewh.demangling import demangled
from tracewh.report import memory, serving
from tracewh.report.facts import TOP, Record
from tracewh.report.screen import Block, Drawing, Heading, Table, Text
from tracewh.report.text import count_of, duration, label_text, number, percent, quantity, size, split_id

BAR_WIDTH = 36
EIGHTHS = " ▏▎▍▌▋▊▉"
LARGE_PCT = 1.0
MOST_FINDINGS = 4
KERNEL_HEADINGS = {
    "timeline": "Top kernels, over the whole run",
    "replay": "Top kernels, each replayed alone",
    "aggregate": "Top kernels, from printed totals",
}


def blocks(facts: Record) -> Iterator[Block]:
    yield Heading(": ".join(filter(None, (facts["run"], headline(facts)))))
    yield Text(" · ".join(description(facts)))
    yield from _split(facts)
    yield from serving.blocks(facts)
    yield from memory.blocks(facts)
    if not memory.is_all_there_is(facts):
        yield from _findings(facts)
    yield from _kernels(facts)
    yield from _without_kernels(facts)
    yield from _measurements(facts["measurements"])
    yield from _caveats(facts["caveats"])


def headline(facts: Record) -> str:
    """The step, the first fix and its gain."""
    if facts["basis"] == "replay":
        return _headline_of_replays(facts)
    if facts["wall_ns"] is None or facts["basis"] != "timeline":
        return memory.headline(facts)
    kind = f"{facts['phase']} step" if facts["phase"] not in (None, "main") else "step"
    step = f"{duration(facts['wall_ns'])} {f'a {kind}' if facts['steps'] else 'in total'}."
    if limit := serving.main_limit(facts):
        step = f"{step[:-1]}, {serving.share_text(limit)}."
    if _has_caveat(facts, "time_outside_steps"):
        step = f"{step[:-1]}, but much of the trace is outside the steps."
    if _has_caveat(facts, "mixed_captures"):
        step += " That is the mean of traces that differ."
    if _has_caveat(facts, "hidden_graph_time"):
        step += " Its graphs were recorded without their kernels."
    if not (worth := worth_showing(facts)):
        return step
    first = worth[0]
    if first["gain_pct"] is None:
        return f"{step} Fix {first['finding']} first: it costs {cost_text(first)}."
    if first["gain_pct"] < LARGE_PCT:
        return f"{step} No fix gains {LARGE_PCT:g}%; look at {first['finding']}."
    gains = "may gain" if first["finding"] == "top_kernel" else "gains"
    return f"{step} Fix {first['finding']} first: that {gains} {percent(first['gain_pct'])}."


def _headline_of_replays(facts: Record) -> str:
    if not facts["kernel_total_ns"]:
        return ""
    total = f"{duration(facts['kernel_total_ns'])} of kernels, each replayed alone."
    first = next(iter(worth_showing(facts)), None)
    if not first or first["finding"] == "top_kernel":
        return total
    cost = "" if first["cost_pct"] is None else f": it costs about {first['cost_pct']:.0f}% of that"
    return f"{total} Fix {first['finding']} first{cost}."


def worth_showing(facts: Record) -> list[Record]:
    def is_worth(finding: Record) -> bool:
        is_large = finding["cost_pct"] is None or max(finding["cost_pct"], finding["gain_pct"] or 0) >= LARGE_PCT
        return is_large or finding["finding"] in ("top_kernel", "precision") or facts["basis"] == "replay"

    return list(filter(is_worth, facts["findings"]))


def description(facts: Record) -> list[str]:
    when = f"{facts['time']:%Y-%m-%d %H:%M} UTC" + " (the file's time)" * (facts["time_source"] == "file")
    is_host_only = facts["basis"] == "timeline" and facts["compute_ns"] is None and not facts["kernels"]
    is_host_only &= not _has_caveat(facts, "summary_lost")
    absent = (
        "its device work is not understood" if _has_caveat(facts, "unknown_device_work") else "no GPU work recorded"
    )
    whole, present = facts["ranks"] or 1, facts["ranks_present"] or 1  # unknown if a pruned run has lost them
    ranks = count_of(whole, "rank") if whole > 1 else ""
    parts = [
        facts["hardware"] or (absent if is_host_only else "GPU not named"),
        f"{present:,} of {ranks}" if present < whole else ranks,
        f"{count_of(facts['traces'], 'trace')} ({', '.join(facts['formats'])})",
        when,
        label_text(facts["labels"]),
    ]
    return [part for part in parts if part]


def step_title(facts: Record) -> str:
    if not facts["steps"]:
        return f"Whole trace: {duration(facts['wall_ns'])}, without steps"
    noise = f" ± {duration(facts['noise_ns'])}" if facts["noise_ns"] is not None else ""
    kind = f"{facts['phase']} step" if facts["phase"] not in (None, "main") else "step"
    steps = count_of(facts["steps"], "inferred step" if facts["step_source"] == "inferred" else "step")
    return f"Typical {kind}: {duration(facts['wall_ns'])}{noise}, from {facts['typical_steps']} of {steps}"


def split_title(facts: Record) -> str | None:
    """What the split is of, if not of the typical step."""
    if len(facts["phases"]) > 1:
        return f"All phases together, {duration(sum(part['ns'] for part in facts['split']))} a step on average"
    return "On the ranks that wait for the straggler" if any(part["is_of_others"] for part in facts["split"]) else None


def no_findings(facts: Record) -> str:
    if _has_caveat(facts, "summary_lost"):
        return "Unknown: some of the run's summaries were lost to damage. See the caveats."
    if facts["compute_ns"] is None and _has_caveat(facts, "unknown_device_work"):
        return "There are no findings, because tracewh does not understand this device's work. See the caveats."
    if facts["basis"] == "replay":
        return (
            "The counters that were collected are too few for any finding, so problems may remain. "
            "Collect them with `ncu --set full`, or on AMD GPUs, LDSBankConflict, VALUUtilization and VALUBusy."
        )
    if facts["compute_ns"] is None:
        return "Findings need a timeline of GPU work, and this run has none."
    is_hidden = _has_caveat(facts, "hidden_graph_time")
    advice = "To see more, record the kernels of the graphs" if is_hidden else "To go faster, tune the top kernels"
    return f"Nothing that tracewh looks for costs {LARGE_PCT:g}% of wall time. {advice}."


def _has_caveat(facts: Record, code: str) -> bool:
    return any(caveat["code"] == code for caveat in facts["caveats"])


def _split(facts: Record) -> Iterator[Block]:
    if facts["wall_ns"] is None or facts["basis"] != "timeline":
        return
    yield Heading(step_title(facts), "step_summary")
    yield from _phases(facts)
    if facts["compute_ns"] is None:
        return
    if title := split_title(facts):
        yield Text(f"{title}:")
    whole_ns = sum(part["ns"] for part in facts["split"])
    yield Drawing([_bar(part["name"], part["ns"], whole_ns) for part in facts["split"]])
    extras = (
        facts["launches"] and f"kernels per GPU: {number(facts['launches'])}",
        facts["peak_memory_bytes"] and f"peak memory: {size(facts['peak_memory_bytes'])}",
        efficiency_text(facts),
    )
    if any(extras):
        yield Text(" · ".join(filter(None, extras)))


def efficiency_text(facts: Record) -> str | None:
    """MFU is the wrong measure of a step that memory bounds, as it does nearly every decode step."""
    limit = serving.main_limit(facts)
    if limit and limit["bound"] == "memory":
        return f"bandwidth in {limit['phase']}: {percent(limit['bandwidth_pct'])}"
    if not facts["mfu_pct"] or (facts["phase"] == "decode" and not limit):
        return None
    least = "at least " if facts["covered_pct"] < serving.WELL_COVERED_PCT else ""
    phase = f" in {limit['phase']}" if limit else ""
    return f"MFU{phase}: {least}{percent(facts['mfu_pct'])}, with a model for {facts['covered_pct']:.0f}% of GPU time"


def _phases(facts: Record) -> Iterator[Block]:
    if len(facts["phases"]) > 1:
        rows = [
            (percent(p["share_pct"]), number(p["steps"]), duration(p["wall_ns"]), number(p["launches"]), p["phase"])
            for p in facts["phases"]
        ]
        yield Table(("share", "steps", "typical", "kernels", "phase"), rows)
    if batches := facts["batches"]:
        shown = batches if len(batches) <= TOP else [batches[i * (len(batches) - 1) // (TOP - 1)] for i in range(TOP)]
        loads = [
            (number(b["batch_size"]), number(b["steps"]), duration(b["wall_ns"]), number(b["tokens_per_s"]), b["phase"])
            for b in shown
        ]
        yield Table(("batch", "steps", "per step", "tokens/s", "phase"), loads)


def _bar(name: str, part_ns: float, wall_ns: float) -> str:
    share = part_ns / (wall_ns or 1)
    whole, eighths = divmod(round(share * BAR_WIDTH * 8), 8)
    return f"{name:21} {duration(part_ns):>8} {percent(100 * share):>6}  {'█' * whole}{EIGHTHS[eighths]}".rstrip()


def _findings(facts: Record) -> Iterator[Block]:
    large = worth_showing(facts)
    yield Heading("Findings", "findings")
    for place, finding in enumerate(large[:MOST_FINDINGS], 1):
        cost = _replay_cost_text(finding) if facts["basis"] == "replay" else f"costs {cost_text(finding)}"
        yield Text(f"{place}. {finding['finding']}: {gain_text(finding)}{cost}".removesuffix(": "))
        yield Text(f"{finding['evidence']}.", 3)
        yield Text(f"→ {finding['advice']}", 3)
    if others := large[MOST_FINDINGS:]:
        yield Text("Also: " + ", ".join(f"{finding['finding']} ({_in_short(finding)})" for finding in others))
    yield from gains_above_costs(large[:1])
    if not large:
        yield Text(no_findings(facts))


def gains_above_costs(findings: list[Record]) -> Iterator[Block]:
    if any(f["cost_pct"] is not None and (f["gain_pct"] or 0) > f["cost_pct"] + 0.1 for f in findings):
        yield Text("A gain can exceed its cost, because a fix can also save time that is blamed on something else.")


def _replay_cost_text(finding: Record) -> str:
    return "" if finding["cost_pct"] is None else f"costs about {finding['cost_pct']:.0f}% of the measured time"


def cost_text(finding: Record) -> str:
    if finding["cost_pct"] is not None:
        return f"{percent(finding['cost_pct'])} of wall time"
    return (
        "an unknown time" if finding["cost_ns"] is None else f"{duration(finding['cost_ns'])} beyond the typical steps"
    )


def gain_text(finding: Record) -> str:
    if finding["gain_pct"] is None:
        return ""
    low, high = percent(finding["low_pct"]), percent(finding["high_pct"])
    spread = f" ({low} to {high})" if finding["low_pct"] is not None and low != high else ""
    return f"predicted gain {percent(finding['gain_pct'])}{spread} {finding['change']}; "


def _in_short(finding: Record) -> str:
    rank = f"{finding['target']}, " if finding["finding"] == "straggler" and finding["target"] else ""
    if finding["gain_pct"] is None:
        return f"{rank}costs {cost_text(finding).removesuffix(' of wall time')}"
    return f"{rank}gains {percent(finding['gain_pct'])}"


def _kernels(facts: Record) -> Iterator[Block]:
    if facts["kernels"]:
        yield Heading(KERNEL_HEADINGS[facts["basis"]], "kernel_summary")
        rows = [
            (
                percent(k["share_pct"]),
                duration(k["total_ns"]),
                number(k["calls"]),
                duration(k["mean_ns"]),
                k["id"],
                split_id(k["label"])[0] if k["label"] else demangled(k["name"]),
            )
            for k in facts["kernels"]
        ]
        yield Table(("share", "total", "calls", "mean", "id", "name"), rows)
    if facts["counters"]:
        yield Heading("Measured limits", "kernel_counters")
        figures = ("compute_pct", "memory_pct", "achieved_pct")
        limits = [
            (k["limiter"] or "?", *(percent(k[f]) for f in figures), demangled(k["name"])) for k in facts["counters"]
        ]
        yield Table(("bound by", "compute", "memory", "achieved occupancy", "name"), limits)


def _without_kernels(facts: Record) -> Iterator[Block]:
    if facts["operators"]:
        yield Heading("Top operators", "operator_summary")
        rows = [
            (duration(o["self_ns"]), duration(o["gpu_ns"]), number(o["calls"]), o["name"] or "(no operator)")
            for o in facts["operators"]
        ]
        yield Table(("host self", "GPU", "calls", "name"), rows)
    elif facts["totals"] and (not facts["kernels"] or any(t["host_ns"] and t["gpu_ns"] for t in facts["totals"])):
        yield Heading("Printed totals; rows may contain each other", "totals")
        totals = [
            (
                *(duration(t["host_ns"]), duration(t["gpu_ns"]), number(t["calls"]), t["kind"]),
                (f"table {t['printed_table']}: " if t["printed_table"] else "") + t["name"],
            )
            for t in facts["totals"]
        ]
        yield Table(("host", "GPU", "calls", "kind", "name"), totals)


def _measurements(measurements: list[Record]) -> Iterator[Block]:
    if measurements:
        shown = f": {TOP} of {len(measurements):,}" * (len(measurements) > TOP)
        yield Heading(f"Measurements{shown}", "measurements")
        checks = {True: "passed", False: "FAILED", None: ""}
        rows = [
            (m["metric"], quantity(m["value"], m["unit"]), checks[m["ok"]], label_text(m["labels"]))
            for m in measurements[:TOP]
        ]
        yield Table(("metric", "value", "check", "labels"), rows)


def _caveats(caveats: list[Record]) -> Iterator[Block]:
    # Skipped flow arrows change no figure, and nearly every PyTorch trace has them.
    if shown := [caveat for caveat in caveats if caveat["code"] != "flows_skipped"]:
        yield Heading("Caveats", "caveats")
        yield from (Text(f"{caveat['severity']}: {caveat['message']}") for caveat in shown)
