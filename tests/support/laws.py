"""The laws that hold for every replay. Their limits are worked out here in SQL, apart from the replay's own."""

from itertools import pairwise

import numpy as np

from tracewh.replay import check
from tracewh.replay.changes import Scenario
from tracewh.replay.model import HOST, Model
from tracewh.replay.outcome import outcome, replays, scale_work

FACTORS = (0, 0.5, 1, 2)
COMPUTE = "SELECT process, event_id, $1::DOUBLE AS factor FROM replayed_work WHERE activity = 'compute'"
LIMITS = """
WITH work AS (SELECT * REPLACE (coalesce(step, -1) AS step) FROM gpu_work),
of_streams AS (
  SELECT run, trace_id, pid, step,
    sum(duration_ns) FILTER (activity <> 'communication') AS ns, -- A collective may only be waiting.
    sum(duration_ns) FILTER (activity = 'compute') AS compute_ns
  FROM work GROUP BY run, trace_id, pid, step, device, stream
),
of_steps AS (
  SELECT run, trace_id, pid, max(ns) AS chain_ns, sum(compute_ns) AS compute_ns
  FROM of_streams
  SEMI JOIN (SELECT run, trace_id, coalesce(step, -1) AS step FROM _step_flags WHERE is_typical)
    USING (run, trace_id, step)
  GROUP BY run, trace_id, pid, step
),
of_processes AS (
  SELECT run, min(chain_ns) AS chain_ns, max(compute_ns) AS compute_ns FROM of_steps GROUP BY run, trace_id, pid
),
of_runs AS (SELECT run, min(chain_ns) AS chain_ns, sum(compute_ns) AS compute_ns FROM of_processes GROUP BY run)
SELECT run, wall_ns::DOUBLE AS wall_ns, coalesce((p.compute_ns + exposed_copy_ns) / wall_ns, 0) AS busy,
  coalesce(least(chain_ns, wall_ns), 0)::DOUBLE AS chain_ns, coalesce(w.compute_ns, 0)::DOUBLE AS compute_ns
FROM (SELECT DISTINCT run_number, run FROM replayed)
JOIN run_profiles p USING (run)
LEFT JOIN of_runs w USING (run)
ORDER BY run_number"""


def broken_laws(connection):
    """The runs that were replayed, those that break each law, and those for which the replay refuses an answer."""
    model = Model(connection)
    limits = model.recording.fetch(LIMITS)
    runs, wall_ns, slack_ns = limits["run"], limits["wall_ns"], limits["wall_ns"] / 1000
    lengths = model.lengths(model.path(model.as_recorded))
    has_launches = np.bincount(model.run_of_process[model.device.process], model.device.call >= 0, len(runs)) > 0
    scaled = [_after(model, lambda scenario, f=f: scenario.scale_work(COMPUTE, [f])) for f in FACTORS]
    freed = [_after(model, change) for change in (Scenario.as_graphs, lambda scenario: scenario.scale_host(0))]
    holds = {
        "a busy GPU is not bound by the host": (limits["busy"] < 0.95) | (model.shares_pct(lengths)[HOST] < 25),
        "a change is no larger than the work": _all(
            abs(ns - wall_ns) <= limits["compute_ns"] * abs(1 - factor) + slack_ns
            for factor, found in zip(FACTORS, scaled)
            for ns in (found.low_ns, found.high_ns)
        ),
        "nor is it in the bare replay": _all(
            abs(_bare_gain_ns(model, factor)) <= limits["compute_ns"] * abs(1 - factor) + wall_ns / 100
            for factor in FACTORS
        ),
        "less work never takes longer": _all(a.after_ns <= b.after_ns + 1 for a, b in pairwise(scaled))
        & _no_point_is_later(model),
        "nothing beats the GPU's own chain": _all(found.low_ns >= limits["chain_ns"] - slack_ns for found in freed),
        "a graph takes a launch": freed[0].low_ns >= 1000,
        "no change is no gain": _all(abs(ns - wall_ns) <= 1 for ns in scaled[FACTORS.index(1)][:3]),
        "the range holds the answer": _all(
            (f.low_ns <= f.after_ns) & (f.after_ns <= f.high_ns) for f in scaled + freed
        ),
    }
    is_explained = np.array([reason is None for reason in check.trust(model, lengths).reasons])
    is_refused = ~is_explained | ~_all(~found.breaks_a_law for found in scaled + freed)
    broken = {law: list(runs[has_launches & ~is_kept]) for law, is_kept in holds.items()}
    return (
        list(runs[has_launches]),
        {law: own for law, own in broken.items() if own},
        list(runs[has_launches & is_refused]),
    )


def _after(model, change):
    change(scenario := Scenario(model))
    return outcome(scenario, 0.1)


def _all(conditions):
    return np.all(list(conditions), axis=0)


def _bare_gain_ns(model, factor):
    """Before the answer is held to the laws."""
    scale_work(model, lag := model.lag.copy(), np.where(model.device.activity == 0, factor, 1))
    return model.gain_ns(next(replays(model, lag)).time)


def _no_point_is_later(model):
    """In the bare replay, which is held to no law, with each piece of work faster by a factor of its own."""
    lag = model.lag.copy()
    scale_work(model, lag, np.random.default_rng(0).uniform(0, 1, len(model.device)))
    is_later = ~_all(replay.time <= model.time for replay in replays(model, lag))
    return np.bincount(model.run_of_process[model.process], is_later, model.recording.runs) == 0
