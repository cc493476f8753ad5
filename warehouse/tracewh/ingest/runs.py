"""Choose the run of a capture that was given none."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from datetime import timedelta

from tracewh.store.entries import Entry, Key
from tracewh.store.manifest import Manifest

# Collectives keep the ranks of a job within moments of each other. The rest is for their hosts' clocks.
SAME_JOB_WITHIN = timedelta(minutes=5)
WRONG_CLOCK_WITHIN = timedelta(hours=1)
NAMES_AT_ONCE = 64


def job_keys(entry: Entry) -> list[Key]:
    return [entry.of_job.key(hours) for hours in (-1, 0, 1)] if entry.of_job else []


class RunNames:
    def __init__(self, manifest: Manifest, new: Collection[Entry]) -> None:
        self._manifest = manifest
        self._is_taken: dict[str, bool] = {}
        self._suffixes: Counter[str] = Counter()
        self._made: set[str] = set()
        self._jobs: defaultdict[str, dict[str, dict[int | None, Entry]]] = defaultdict(dict)
        ranks = Counter((entry.of_job.job, entry.rank) for entry in new if entry.of_job)
        self._rank_counts = Counter(job for job, _ in ranks)
        self._with_repeats = {job for (job, _), count in ranks.items() if count > 1}
        for key in dict.fromkeys(key for entry in new for key in job_keys(entry)):
            for entry in manifest.find(*key):
                self.add(entry)

    def add(self, entry: Entry) -> None:
        self._is_taken[entry.run] = True
        if entry.of_job and not entry.is_pruned:  # no trace can join a pruned run
            self._jobs[entry.of_job.job].setdefault(entry.run, {})[entry.rank] = entry

    def is_fresh(self, name: str) -> bool:
        return name in self._made

    def has_other_ranks(self, entry: Entry) -> bool:
        return entry.of_job is not None and self._rank_counts[entry.of_job.job] > 1

    def look_up(self, names: Collection[str]) -> None:
        if unknown := set(names) - self._is_taken.keys():
            stored = self._manifest.stored_runs(unknown)
            self._is_taken |= {name: name in stored for name in unknown}

    def fresh(self, wanted: str) -> str:
        name = next(name for name in self._candidates(wanted) if not self._is_taken[name])
        self._made.add(name)
        return name

    def of_job(self, entry: Entry) -> str | None:
        """The run of this trace's job that still lacks its rank, and is nearest in time."""
        runs = self._jobs[entry.of_job.job] if entry.of_job else {}
        others = [next(iter(ranks.values())) for ranks in runs.values() if entry.rank not in ranks]
        fitting = [other for other in others if self._are_of_one_job(entry, other)]
        return min(fitting, key=lambda other: abs(other.time - entry.time)).run if fitting else None

    def _are_of_one_job(self, entry: Entry, other: Entry) -> bool:
        one, two = entry.of_job, other.of_job
        assert one and two
        same_gpus = one.hardware == two.hardware or not (one.hardware and two.hardware)
        apart = abs(one.began - two.began) if one.began and two.began else timedelta()
        # Ranks that come together, none of them twice, are believed despite a wrong clock or mixed GPUs.
        if other.run in self._made and one.job not in self._with_repeats:
            return apart <= (WRONG_CLOCK_WITHIN if same_gpus else SAME_JOB_WITHIN)
        return same_gpus and apart <= SAME_JOB_WITHIN

    def _candidates(self, wanted: str) -> Iterator[str]:
        while True:
            number = self._suffixes[wanted]
            name = f"{wanted}-{number + 1}" if number else wanted
            if name not in self._is_taken:
                ahead = range(number + 1, 8 * number + NAMES_AT_ONCE) if number else ()
                self.look_up([name, *(f"{wanted}-{later}" for later in ahead)])
            yield name
            self._suffixes[wanted] += 1
