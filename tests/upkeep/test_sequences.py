"""Random sequences of commands, damage and repair, against a plain model of what must exist.

TRACEWH_SEQUENCES sets how many seeds are tried on each back end.
"""

import copy
import itertools
import json
import os
import random
from contextlib import suppress
from dataclasses import dataclass, field

import pytest

import tracewh
from samples.simulate import Job, write_job
from support import rows
from support.jobs import night
from support.places import InBucket, on_both

STEPS = 22
WATCHED = ("kernel_summary", "findings", "queue_summary")


@dataclass
class Trace:
    """What a warehouse must know of one rank of a job."""

    run: str
    labels: dict
    is_cut_off: bool
    has_events: bool = True
    lost: set = field(default_factory=set)


def kernel_ns(events):
    return sum(round(1000 * event["dur"]) for event in events if event["cat"] == "kernel")


class World:
    """A warehouse and its backup. A model of each maps (job, rank) to a Trace."""

    def __init__(self, places, folder, seed):
        self.chance, self.folder, self.numbers = random.Random(seed), folder, itertools.count()
        self.main, self.backup = places(), places()
        self.models = {self.main: {}, self.backup: {}}
        self.model = self.models[self.main]
        self.texts, self.totals, self.findings, self.sizes, self.seen_lost = {}, {}, {}, {}, {}

    # The commands

    def ingest_job(self):
        job, ranks = next(self.numbers), self.chance.choice([1, 3])
        plan = Job(steps=3, ranks=ranks, sync_each_kernel=True, noise=0.02, seed=job, time=night(job))
        written = write_job(self.folder / "made" / str(job), plan)
        for rank, file in enumerate(sorted(written.iterdir()) if ranks > 1 else [written]):
            trace = json.loads(file.read_text())
            events = trace.pop("traceEvents")
            first = events[: 2 * len(events) // 3]
            cut_off = json.dumps({**trace, "traceEvents": first}).removesuffix("]}") + ", {"
            self.texts[job, rank] = {False: json.dumps({**trace, "traceEvents": events}), True: cut_off}
            self.totals[job, rank] = {False: kernel_ns(events), True: kernel_ns(first)}
        self.sizes[job] = ranks
        self._ingest([(job, rank) for rank in range(min(ranks, 2))], f"run{job}", self.chance.random() < 0.5)

    def ingest_more(self):
        """A rank that is late, the whole file of one that was cut off, or events that were pruned."""
        job, run = self._a_run()
        key = job, self.chance.randrange(self.sizes[job])
        if (old := self.model.get(key)) and old.has_events and not old.is_cut_off:
            key = next((k for k in run if run[k].is_cut_off or not run[k].has_events), (job, self.sizes[job] - 1))
        self._ingest([key], next(iter(run.values())).run, False)

    def label(self):
        _, run = self._a_run()
        name = next(iter(run.values())).run
        key, text = self.chance.choice("ab"), self.chance.choice([None, str(next(self.numbers))])
        new_name = self.chance.choice([None, f"renamed{next(self.numbers)}"])
        self.main.open().label(name, {key: text} if text else {}, unset=[] if text else [key], rename=new_name)
        for trace in run.values():
            trace.run = new_name or name
            trace.labels = {k: v for k, v in (trace.labels | {key: text}).items() if v}

    def prune(self):
        job, run = self._a_run()
        self.main.open().prune("now", where={"job": job})
        for trace in run.values():
            trace.has_events = False

    def remove(self):
        job, run = self._a_run()
        self.main.open().remove(where={"job": job})
        for key in run:
            del self.model[key]

    def refresh(self):
        self.main.open().refresh()

    def back_up(self):
        self._copy(self.main, self.backup, {job for job, _ in self.model})

    def restore(self):
        if jobs := sorted({job for job, _ in self.models[self.backup]}):
            job = self.chance.choice(jobs)
            self._copy(self.backup, self.main, {job}, where={"job": job})

    def damage(self):
        warehouse = self.main.open()
        query = (
            "SELECT labels['job']::INT, labels['rank']::INT, folder, 'batches/' || batch, run_summaries FROM _manifest"
        )
        stored = {(job, rank): rest for job, rank, *rest in rows(warehouse, query)}
        key = self.chance.choice(sorted(stored))
        folder, batch, _ = stored[key]
        patterns = [
            "log/*",
            f"{batch}/*",
            f"{batch}/{self.chance.choice(WATCHED)}-*",
            f"{folder}/*",
            f"{folder}/events*",
        ]
        names = next(filter(None, map(self.main.find, self.chance.sample(patterns, len(patterns)))))
        name, how = self.chance.choice(names), self.chance.choice(["flip", "truncate", "delete"])
        print("   ", how, name)
        if isinstance(self.main, InBucket) and name in self.main.cached() and self.chance.random() < 0.3:
            self.main.harm_cached(name, how, self.chance.random())
            assert warehouse.verify(set_aside=True).ok
            return
        self.main.harm(name, how, 0.1 + 0.8 * self.chance.random())
        self.chance.choice([self.main.forget, lambda: None])()
        with suppress(tracewh.TracewhError):  # what a worried user may try first
            self.chance.choice([warehouse.refresh, lambda: None])()
        found = warehouse.verify(set_aside=True)
        assert found.remaining == []
        if self._note_damage(name, key, stored):
            assert found.lost

    def damage_backup(self):
        """In a trace that the warehouse has as well, so the next copy mends it."""
        query = "SELECT labels['job']::INT, labels['rank']::INT, folder FROM _manifest WHERE NOT is_pruned ORDER BY ALL"
        self.back_up()
        shared = [folder for *key, folder in rows(self.backup.open(), query) if self._is_whole_in_main(tuple(key))]
        if shared:
            self.backup.harm(f"{self.chance.choice(shared)}/events.parquet", self.chance.choice(["flip", "delete"]))
            self.back_up()
            assert self.backup.open().verify().ok

    # The model

    def _a_run(self):
        job = self.chance.choice(sorted({job for job, _ in self.model}))
        return job, self._run(self.model, job)

    def _run(self, model, job):
        return {key: trace for key, trace in model.items() if key[0] == job}

    def _is_whole_in_main(self, key):
        ours, theirs = (self._run(model, key[0]) for model in self.models.values())
        is_same = key in ours and ours[key].is_cut_off == theirs[key].is_cut_off
        return is_same and ours[key].has_events and all(trace.has_events for trace in theirs.values())

    def _ingest(self, keys, run, cuts_last):
        for key in keys:
            is_cut_off, old = cuts_last and key == keys[-1], self.model.get(key)
            file = self.folder / "profiles" / f"{key[0]}-{key[1]}.json"
            file.parent.mkdir(exist_ok=True)
            file.write_text(self.texts[key][is_cut_off])
            labels = {"job": str(key[0]), "rank": str(key[1])}
            report = self.main.open().ingest(file, run=run, labels=labels, replace=True, jobs=1)
            others_are_pruned = any(not t.has_events for k, t in self._run(self.model, key[0]).items() if k != key)
            changes_members = not old or old.is_cut_off != is_cut_off
            assert report.ok != (others_are_pruned and changes_members), report.refused
            if report.ok:
                self.model[key] = Trace(run, old.labels if old else labels, is_cut_off, lost=old.lost if old else set())

    def _note_damage(self, name, key, stored):
        """Returns whether something that the model watches is lost."""
        folder, _, file = name.rpartition("/")
        if name.startswith("traces") and file in ("events.parquet", "record.json.gz"):
            if all(trace.has_events for trace in self._run(self.model, key[0]).values()):
                del self.model[key]
            else:
                self.model[key].has_events = False
            return True
        summary = file.rpartition("-")[0]
        hit = [k for k, (_, batch, _) in stored.items() if batch == folder and not self.model[k].has_events]
        for job in {job for job, _ in hit}:
            for trace in self._run(self.model, job).values():
                trace.lost = trace.lost | {summary}
        return summary == "kernel_summary" and any("kernel_summary" not in self.seen_lost.get(k, ()) for k in hit)

    def _copy(self, source, target, jobs, **options):
        is_complete, model = True, self.models[target]
        for job in jobs:
            theirs, ours = (self._run(self.models[side], job) for side in (source, target))
            run = self._copied(theirs, ours, source is self.main)
            members = [{(key, trace.is_cut_off) for key, trace in one.items()} for one in (run, theirs, ours)]
            is_pruned = [not all(trace.has_events for trace in one.values()) for one in (theirs, ours)]
            has_summaries = members[0] == members[2] if is_pruned[1] else is_pruned[0] and members[0] == members[1]
            if has_summaries or all(trace.has_events for trace in run.values()):
                model |= run
            else:
                is_complete = False
        try:
            source.open().copy(target.location, **options)
            assert is_complete
        except tracewh.TracewhError as error:
            assert not is_complete and "a pruned run would gain or lose traces" in str(error)

    def _copied(self, theirs, ours, is_newer):
        """Only the warehouse is ever edited, so its words are the later ones."""
        run = copy.deepcopy(ours)
        for key, trace in copy.deepcopy(theirs).items():
            old = run.get(key)
            if not old or (old.is_cut_off, not old.has_events) > (trace.is_cut_off, not trace.has_events):
                run[key] = trace
            if old:
                run[key].labels = trace.labels if is_newer else old.labels
                run[key].lost = trace.lost | old.lost  # what may be lost; `check` demands a caveat for what is
        name = next(iter((theirs if is_newer or not ours else ours).values())).run
        for trace in run.values():
            trace.run = name
        return run

    # The check

    def check(self, place):
        def read(connection):
            queries = (
                "SELECT trace_id, labels['job']::INT, labels['rank']::INT, run, labels, is_pruned FROM stored_traces",
                "SELECT trace_id, sum(duration_ns) FROM kernels GROUP BY ALL",
                "SELECT trace_id, sum(total_ns) FROM kernel_summary GROUP BY ALL",
                "SELECT run, list_sort(list((finding, round(cost_ns)))) FROM findings GROUP BY ALL",
                "SELECT run, message FROM caveats WHERE code = 'summary_lost'",
            )
            return [connection.execute(query).fetchall() for query in queries]

        model = self.models[place]
        stored, *others = place.open().read(read)
        events, summed, findings, losses = map(dict, others)
        assert sorted(row[1:3] for row in stored) == sorted(model)
        for trace_id, *key, run, labels, is_pruned in stored:
            trace, total = model[key := tuple(key)], self.totals[key][model[key].is_cut_off]
            members = frozenset((k, t.is_cut_off) for k, t in self._run(model, key[0]).items())
            lost = {name for name in WATCHED if f" {name}" in losses.get(run, "")}
            assert (run, labels, is_pruned) == (trace.run, trace.labels, not trace.has_events)
            assert lost <= set().union(*(t.lost for t in self._run(model, key[0]).values()))
            assert events.get(trace_id) == (total if trace.has_events else None)
            assert summed.get(trace_id) == total or ("kernel_summary" in lost and trace_id not in summed)
            expected = self.findings.setdefault(members, findings[run])
            assert findings[run] == ([("not_computed", None)] if "findings" in lost else expected)
            if place is self.main:
                self.seen_lost[key] = lost


WEIGHTS = {
    **{World.ingest_job: 2, World.ingest_more: 4, World.label: 3, World.prune: 3, World.remove: 1, World.refresh: 1},
    **{World.back_up: 3, World.restore: 2, World.damage: 5, World.damage_backup: 1},
}


@on_both
@pytest.mark.parametrize("seed", range(int(os.environ.get("TRACEWH_SEQUENCES", 2))))
def test_nothing_that_was_still_there_is_lost(places, tmp_path, seed, request, monkeypatch):
    if seed % 2:
        monkeypatch.setattr("tracewh.build.sources.LARGE_FILE_EVENTS", 0)  # as for large runs
    world = World(places, tmp_path, f"{seed} {request.node.callspec.params['places']}")
    for _ in range(STEPS):
        (step,) = world.chance.choices(list(WEIGHTS), WEIGHTS.values()) if world.model else [World.ingest_job]
        print(step.__name__)
        step(world)
        world.check(world.main)
        if step in (World.back_up, World.damage_backup):
            world.check(world.backup)
    assert world.main.open().verify().problems == []
