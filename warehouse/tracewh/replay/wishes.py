"""The changes that a user asks for, by name, and how each is made to a model."""

from __future__ import annotations

import math
import shlex
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import duckdb

from tracewh.errors import UsageError
from tracewh.names import nearest
from tracewh.replay import margins
from tracewh.replay.changes import Scenario
from tracewh.replay.estimates import Estimator
from tracewh.replay.mends import MENDS
from tracewh.replay.recording import WORK

Factors = Mapping[str, float] | Iterable[str] | str
MOST_FACTOR = 1000
SETUPS = ("gpu", "dtype", "ranks")
KERNELS = "(SELECT run, trace_id, event_id, class, readable_name FROM kernels)"
OF_WORK = f"{WORK.format(factor='$2')} LEFT JOIN {KERNELS} USING (run, trace_id, event_id) WHERE"
RANGES = """SELECT process, start_ns, end_ns
    FROM replayed_events e
    LEFT JOIN (SELECT DISTINCT process, tid, true AS feeds FROM replayed_calls) USING (process, tid)
    WHERE kind IN ('annotation', 'operator', 'python', 'other', 'runtime_call', 'overhead') AND regexp_matches(name, $1)
    -- Another thread's ranges hold up no launch, unless they are all that there is.
    QUALIFY feeds OR count(feeds) OVER (PARTITION BY process) = 0"""
MAY_WAIT = "(FROM replayed_calls WHERE class IN ('sync', 'copy', 'alloc', 'module_load'))"
NAMED_SYNCS = f"""SELECT process, event_id FROM {MAY_WAIT}
    WHERE regexp_matches(concat(name, ' in ' || op_name), $1) OR regexp_matches(name, $1)
    UNION
    SELECT c.process, c.event_id FROM {MAY_WAIT} c
    ASOF JOIN (
      SELECT process, tid, start_ns, max(end_ns) OVER (PARTITION BY process, tid ORDER BY start_ns) AS end_ns
      FROM replayed_events WHERE kind IN ('annotation', 'operator', 'python') AND regexp_matches(name, $1)
    ) r ON r.process = c.process AND r.tid = c.tid AND c.start_ns >= r.start_ns
    WHERE c.start_ns < r.end_ns"""
NAMES = {
    "kernel": "SELECT coalesce(short_name, name) FROM kernels GROUP BY 1 ORDER BY sum(duration_ns) DESC",
    "class": "SELECT class FROM kernels GROUP BY 1 ORDER BY sum(duration_ns) DESC",
    "range": """SELECT regexp_replace(name, '#?\\d+$', '') FROM events
        WHERE kind IN ('annotation', 'operator', 'python')
        GROUP BY 1 ORDER BY bool_or(kind = 'annotation') DESC, sum(duration_ns) DESC""",
    "no-sync": """SELECT concat(name, ' in ' || op_name) FROM replayed_calls
        SEMI JOIN blocking_calls USING (run, trace_id, event_id) GROUP BY 1 ORDER BY sum(duration_ns) DESC""",
    "fix": f"SELECT finding FROM findings WHERE finding IN {tuple(MENDS)} ORDER BY position",
    "fix-rank": "SELECT DISTINCT rank::VARCHAR FROM replayed ORDER BY 1",
}


@dataclass(frozen=True)
class Wish:
    flag: str
    target: str = ""
    factor: float | None = None
    estimator: Estimator | None = field(default=None, compare=False)
    """For another GPU, precision or number of ranks. `prediction.py` applies what it gives."""

    @property
    def margin(self) -> float:
        return margins.of_finding(self.target) if self.flag == "fix" else margins.of_flag(self.flag, self.target)

    @property
    def order(self) -> int:
        """Wishes are applied in one order, however they were given."""
        return ("kernel", "class", "range", "host", "no-sync", "graphs", "fix-rank", "fix", *SETUPS).index(self.flag)

    @property
    def flags(self) -> str:
        value = "=".join(filter(None, (self.target, "" if self.factor is None else f"{self.factor:.3g}")))
        return f"--{self.flag} {shlex.quote(value)}" if value else f"--{self.flag}"

    @property
    def words(self) -> str:
        times = f"×{self.factor:g}" if self.factor is not None else ""
        return {
            "kernel": f"the time of kernels like {self.target} {times}",
            "class": f"the time of {self.target} {times}",
            "range": f"host time in {self.target} {times}",
            "host": f"all host time {times}",
            "no-sync": f"without syncs like {self.target}",
            "fix": f"{self.target} fixed",
            "gpu": f"on {self.target}",
            "dtype": f"in {self.target}",
            "ranks": f"on {self.target} {'rank' if self.target == '1' else 'ranks'}",
            "graphs": "each step as one graph",
            "fix-rank": f"rank {self.target} as fast as the others",
        }[self.flag]

    def apply(self, scenario: Scenario, connection: duckdb.DuckDBPyConnection) -> None:
        try:
            matched = self._matched(scenario)
        except duckdb.InvalidInputException as error:
            raise UsageError(f"--{self.flag} {self.target}: {str(error).partition(': ')[2].splitlines()[0]}") from None
        if not matched and self.flag == "fix" and self.target not in MENDS:
            raise UsageError(f"--fix {self.target}: no replay can fix that finding; it takes {', '.join(MENDS)}")
        if not matched:
            known = [name[:80] for (name,) in connection.execute(NAMES[self.flag]).fetchall() if name]
            others = f"; there are {', '.join(known[:6])}" if known else "; the run has none"
            advice = ": it takes two or more ranks" if self.flag == "fix-rank" and len(known) < 2 else others
            raise UsageError(f"--{self.flag} {self.target} matches nothing{nearest(self.target, known) or advice}")

    def _matched(self, scenario: Scenario) -> int:
        given: list[Any] = [self.target, self.factor]
        if self.flag == "kernel":
            named = "regexp_matches(name, $1) OR regexp_matches(readable_name, $1) OR kernel_id(name) = $1"
            return scenario.scale_work(f"{OF_WORK} {named}", given)
        if self.flag == "class":
            return scenario.scale_work(f"{OF_WORK} $1 IN (activity, class)", given)
        if self.flag == "range":
            return scenario.scale_ranges(self.factor or 0, RANGES, given[:1])
        if self.flag == "no-sync":
            return scenario.remove_syncs(NAMED_SYNCS, given[:1])
        if self.flag == "fix":
            found = scenario.model.recording.fetch(NAMES["fix"])["finding"]
            if self.target in found:
                MENDS[self.target][1](scenario)
            return int(self.target in found)
        if self.flag == "fix-rank":
            return scenario.mend(
                "SELECT coalesce(rank = $1::INTEGER, false) AS is_slow FROM replayed ORDER BY process", given[:1]
            )
        scenario.as_graphs() if self.flag == "graphs" else scenario.scale_host(self.factor or 0)
        return 1


def wishes(
    kernels: Factors, classes: Factors, ranges: Factors, host: float | None, no_sync: Iterable[str] | str,
    graphs: bool, fix_rank: Iterable[int] | int | None, fix: Iterable[str] | str = (),
) -> list[Wish]:  # fmt: skip
    scaled = (("kernel", kernels), ("class", classes), ("range", ranges))
    ranks = [] if fix_rank is None else [fix_rank] if isinstance(fix_rank, int) else fix_rank
    asked = [
        *(
            Wish(flag, target, _factor(factor, flag))
            for flag, given in scaled
            for target, factor in _pairs(given, flag)
        ),
        *([] if host is None else [Wish("host", "", _factor(host, "host"))]),
        *(Wish("no-sync", pattern) for pattern in ([no_sync] if isinstance(no_sync, str) else no_sync)),
        *([Wish("graphs")] if graphs else []),
        *(Wish("fix-rank", str(int(rank))) for rank in ranks),
        *(Wish("fix", finding) for finding in ([fix] if isinstance(fix, str) else fix)),
    ]
    return list(dict.fromkeys(asked))


def _pairs(given: Factors, flag: str) -> Iterable[tuple[str, Any]]:
    if isinstance(given, Mapping):
        return given.items()
    parts = [text.rpartition("=") for text in ([given] if isinstance(given, str) else given)]
    if not all(target for target, _, _ in parts):
        raise UsageError(f"--{flag} takes a name and a factor, such as gemm=0.5 for twice as fast")
    return [(target, factor) for target, _, factor in parts]


def _factor(value: Any, flag: str) -> float:
    try:
        factor = float(value)
    except ValueError:
        factor = math.nan
    if not 0 <= factor <= MOST_FACTOR:
        raise UsageError(
            f"the factor of --{flag} multiplies a time, so it must be a number from 0 to {MOST_FACTOR}, not {value}"
        )
    return factor
