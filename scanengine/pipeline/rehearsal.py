"""`scan submit --dry-run`: the driver adopts a stand-in for the store, and says what is left."""

import os
import shutil
from collections.abc import Iterator, Sequence
from math import prod
from pathlib import Path
from tempfile import TemporaryDirectory

from scanengine.batches.pilot import PILOT_BATCHES
from scanengine.batches.replay import pick_replays
from scanengine.cluster.cluster import Cluster
from scanengine.errors import InputError, RunError
from scanengine.inputs import Inputs
from scanengine.pipeline import driver
from scanengine.pipeline.admission import refuse_ignored_seed, shows_use_of_seed
from scanengine.pipeline.plan import SIMULATE
from scanengine.pipeline.revisions import refuse_other_revisions
from scanengine.pipeline.run import Run
from scanengine.pipeline.session import driving
from scanengine.pipeline.stage import Stage
from scanengine.pipeline.stored_batches import StoredBatches
from scanstore import attributes, damaged
from scanstore.integrity import describe


def rehearse(
    inputs: Inputs, store: Path, stages: Sequence[Stage], accept_edits: bool, redo: Sequence[Stage]
) -> list[str]:
    """Return lines on what a submission would do, or raise the error that would refuse it."""
    lines = [f"Store: {store}", f"Stages: {', '.join(stage.name for stage in stages)}"]
    is_there = store.is_file() or (store.is_dir() and any(store.iterdir()))
    before = attributes(store)["stages"] if is_there else {}
    if is_there and (lost := damaged(store)):
        lines.append(f"Damage: {describe(lost)}")
    with TemporaryDirectory(prefix="scan-dry-run-") as folder:
        stand_in = Path(folder, store.name).resolve()
        if is_there:  # Files are only ever replaced, so nothing is written through these links.
            shutil.copytree(store, stand_in, copy_function=os.symlink)
            for root, _, _ in os.walk(stand_in):
                Path(root).chmod(0o700)
        try:
            with driving(inputs, stand_in, Cluster(), quiet=True) as run:
                driver.adopt(run, stages, accept_edits, redo)
                pending = [stage.name for stage in driver.pending(run, stages)]
                stale = [name for name in before if name in pending or name not in run.records]
                lines.append(f"Stale: {', '.join(stale) or 'nothing'}")
                lines.append(f"To compute: {', '.join(pending) or 'nothing'}")
                return [*lines, *_tasks(run, SIMULATE.name in pending)]
        except (InputError, RunError) as error:
            texts = (text.replace(str(stand_in), str(store)) for text in error.args)
            raise type(error)(*texts) from None


def _tasks(run: Run, simulates: bool) -> Iterator[str]:
    if (batches := StoredBatches.of(run)) is None:
        points = run.read("design").sizes["point"]
        yield f"Tasks: 0 batches to run; {points} points are read from files"
        return
    simulation, done = batches.simulation, [batches.done(system) for system in batches.systems]
    for system, mask in zip(batches.systems, done, strict=True):
        if simulates and (mask.all() or shows_use_of_seed(mask)):
            refuse_ignored_seed(batches, system)
    points = max(len(batches.values), simulation.design.total(run.study))
    total = sum(map(prod, simulation.shapes(points).values()))
    recounts = sum(int(t.recountable.sum()) for t in map(batches.counted, batches.systems) if t)
    left = total - sum(int(mask.sum()) for mask in done) - recounts
    yield f"Tasks: {left} batches to run, of {total} in all"
    if recounts:
        yield f"Kept events: those of {recounts} batches to count again"
    if not (simulates and batches.count_missing() > recounts):
        return
    refuse_other_revisions(run)
    if media := sum(len(table.missing()) for table in map(batches.media, batches.systems) if table):
        yield f"Media: {media} to prepare"
    new = [s for s in batches.systems if len(s.strata) > 1 and not run.has(batches.group(s))]
    if new and simulation.sampling.optimise:
        count = PILOT_BATCHES * sum(len(system.strata) for system in new)
        yield f"Pilot: {count} batches, which are not kept"
    picks = map(pick_replays, done, map(batches.points, batches.systems))
    if left and (replays := sum(map(len, picks))):
        yield f"Replay: {replays} stored batches run again, and other sums would be refused"
