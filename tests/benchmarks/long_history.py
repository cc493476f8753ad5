"""100,000 runs. The summaries of 400 ingested ones are copied in turn, under new names and times; events are not."""

import random
import shutil
from datetime import timedelta

from msgspec.structs import replace

from benchmarks.many_runs import nightly, questions
from benchmarks.measure import heading, ingest, made
from samples.simulate import write_job
from tracewh.names import short_digest
from tracewh.opening import for_writing
from tracewh.store import batches, layout, log, log_files
from tracewh.store.checkpoints import CHECKPOINT_ROWS
from tracewh.store.entries import Origin, members_of, new_id
from tracewh.store.manifest import Manifest
from tracewh.store.on_disk import DiskStore

RUNS, FIRST_SLOW, MODELS = 100_000, 70_000, 200


def _models(folder):
    for number in range(2 * MODELS):
        write_job(folder / "profiles" / f"{number:06}", nightly(number, is_slow=number >= MODELS))
    ingest(folder / "profiles", folder / "models.wh")
    store = DiskStore(folder / "models.wh")
    return store, sorted(Manifest(log.fetched(store, log.current(store))).everything(), key=lambda entry: entry.run)


def _copy(model, number, first_time, batch):
    digest, time = short_digest(str(number)), first_time + timedelta(hours=number)
    origin = Origin(digest, f"/profiles/{number}.json", stamp=short_digest(digest))
    new = replace(model, run=f"{number:06}", trace_id=digest, gen=new_id(), origin=origin, time=time, batch=batch)
    return replace(new, members=members_of([new], new.run_summaries), batch_fill=1.0)


def _fill(warehouse):
    source, models = _models(warehouse.with_suffix(""))
    shutil.rmtree(warehouse, ignore_errors=True)
    layout.create(store := DiskStore(warehouse))
    chance, entries = random.Random(0), []
    for start in range(0, RUNS, batches.MOST_TRACES):
        numbers, batch = range(start, min(start + batches.MOST_TRACES, RUNS)), new_id()
        old = [models[chance.randrange(MODELS) + MODELS * (number >= FIRST_SLOW)] for number in numbers]
        new = [_copy(model, number, models[0].time, batch) for model, number in zip(old, numbers)]
        moves = [move for a, b in zip(old, new) for move in batches.moves_of(source, a, b)]
        batches.write_rows(warehouse / new[0].batch_folder, moves)
        batches.sealed(warehouse, new)
        entries += [replace(b, trace_id=a.trace_id) for a, b in zip(old, new)]  # a run's summaries name it
    for seq, start in enumerate(range(0, RUNS, CHECKPOINT_ROWS), log.current(store).head + 1):
        rows = log_files.rows_of(seq, entries[start : start + CHECKPOINT_ROWS])
        log.put(store, log.Span(seq, seq), log_files.encoded([rows]))
    for_writing(store)


def history(bench):
    heading(f"{RUNS:,} runs")
    warehouse, _ = made(bench.work / "history.wh", _fill)
    questions(warehouse, RUNS, FIRST_SLOW)
