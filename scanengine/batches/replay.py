"""Replays: stored batches are run again, to tell whether the simulator is still the same.

Hashes miss imported modules, tables and the environment, but results do not. A simulator that
repeats must give the stored sums. One that never repeats, or that runs on another processor, must
agree with them within the scatter of its batches.
"""

from collections.abc import Callable, Collection, Generator, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np

from scanengine.arrays import Bools, Floats
from scanengine.batches.messages import Point, Position
from scanengine.batches.queue import BatchQueue, MemoryTable
from scanengine.errors import InputError, RunError

_REPLAYS = 3  # Of a system. With more, a short job of slow batches might do nothing but replay.
_LOOKED_AT = 1000  # points, for the values of their parameters
_ROUNDING = 1e-6
_OTHER_ROUNDING = 1e-4  # What a solver may differ by between processors.
_NEW_BATCHES = 32  # For a comparison within errors.
_PLACES = 16  # Of two batches alone, neither lies further out, so each place gets several new ones.
_FALSE_ALARM = 1e-3
_PERMUTATIONS = 20_000
_GROSS_DEVIATIONS = 100  # Decides where too few batches are stored for a permutation test.
_MOST_COLUMNS = 500

Rows = dict[Position, Floats]


class SimulatorChanged(Exception):
    """The simulator no longer gives the stored batches. The message says how that showed."""


@contextmanager
def refusing_changes(store: Path) -> Iterator[None]:
    """Tell the user of a change that was found before anything new was stored."""
    try:
        yield
    except SimulatorChanged as change:
        fix = (
            "No new batch was kept. Undo the change (think of imported modules, tables, libraries "
            "and environment variables), or start another store with --store."
        )
        raise InputError(store, f"the simulator has changed: {change}", fix) from None


def replay(
    queue: BatchQueue,
    stored: Callable[[Position], Floats],
    processors: Collection[str],
    begun: Bools | None = None,
    shares_noise: bool = False,
) -> Iterator[BatchQueue]:
    """Yield queues to be run one after another, and raise `SimulatorChanged` on their results.

    `processors` are those that made the `stored` batches of this queue's system. If observables
    can be added, `begun` marks the stored batches, whose rows are NaN in those that they lack.
    """
    picks = pick_replays(queue.done if begun is None else begun, queue.points)
    if not picks:
        return
    first, used = yield from _run(queue, picks)
    old = {position: stored(position) for position in first}
    if begun is not None:
        old = {at: np.where(np.isnan(row), first[at], row) for at, row in old.items()}
    differing = [p for p in first if not _agree(first[p], old[p], _ROUNDING)]
    if not differing:
        return
    second, used_too = yield from _run(queue, list(first))
    repeats = all(_agree(row, first[position], _ROUNDING) for position, row in second.items())
    queue.repeats &= repeats or len(used | used_too) > 1
    if repeats and len(processors) == 1 and used | used_too == set(processors):
        point, _, batch = differing[0]
        where = f"batch {batch} of point {point} of {queue.name}"
        raise SimulatorChanged(f"{where} was run again and gave other sums")
    if not all(_agree(first[p], old[p], _OTHER_ROUNDING) for p in first):
        yield from _compare_within_errors(queue, stored, begun, shares_noise)
    if repeats:
        queue.processors.add("another")  # The stored batches will not repeat here next time either.


def differ(stored: Floats, new: Floats) -> bool:
    """Tell whether (place, column) batches lie apart from (place, batch, column) new ones.

    This is a permutation test. If nothing has changed, the stored batch of a place is as likely
    to be any of that place's batches, whatever their distribution and the columns' correlation.
    """
    rows = np.concatenate([stored[:, None], new], axis=1)
    rows = rows[..., :: -(-rows.shape[-1] // _MOST_COLUMNS)]
    floor = _OTHER_ROUNDING * np.abs(rows).max(axis=1, keepdims=True) + np.finfo(float).tiny
    pulls = (rows - rows.mean(axis=1, keepdims=True)) / (rows.std(axis=1, keepdims=True) + floor)
    places, choices = rows.shape[:2]
    picks = np.random.default_rng(0).integers(choices, size=(_PERMUTATIONS, places))
    picks[0] = 0
    # The fourth power notices a shift of one column as well as a small shift of all.
    shifts = np.sum(sum(pulls[place, picks[:, place]] for place in range(places)) ** 4, axis=1)
    # A new dependence on the parameters moves some places up and others down, which cancels there.
    distances = np.sum(pulls**2, axis=2)[np.arange(places), picks].sum(axis=1)
    if any(
        (each >= each[0] * (1 - 1e-9)).mean() <= _FALSE_ALARM / 2 for each in (shifts, distances)
    ):
        return True
    if choices**places > 6 / _FALSE_ALARM:
        return False
    scatter = rows[:, 1:].std(axis=1)
    distance = np.abs(rows[:, 0] - rows[:, 1:].mean(axis=1)) / (scatter + floor[:, 0])
    # A rare event can fill a bin that is otherwise empty, so only steady bins count.
    return bool((distance[(rows[:, 1:] != 0).all(axis=1)] > _GROSS_DEVIATIONS).any())


def _compare_within_errors(
    queue: BatchQueue, stored: Callable[[Position], Floats], begun: Bools | None, shares_noise: bool
) -> Iterator[BatchQueue]:
    """Run batches with unused seeds at the points and strata of stored ones."""
    done = queue.done if begun is None else begun
    picks = _spread(_at_one_point(done) if shares_noise else done, _PLACES)
    unused = queue.done.shape[2]
    each = -(-_NEW_BATCHES // len(picks))
    beside = {
        pick: [(*pick[:2], unused + index * each + more) for more in range(each)]
        for index, pick in enumerate(picks)
    }
    rows, _ = yield from _run(queue, [position for same in beside.values() for position in same])
    whole = [pick for pick in picks if all(position in rows for position in beside[pick])]
    new = np.array([[rows[position] for position in beside[pick]] for pick in whole])
    old = np.array([stored(pick) for pick in whole])
    known = slice(None) if begun is None else ~np.isnan(old).any(axis=0)
    if whole and differ(old[:, known], new[..., known]):
        raise SimulatorChanged(f"new batches of {queue.name} differ beyond their errors")


def pick_replays(done: Bools, points: Sequence[Point]) -> list[Position]:
    """Pick a few stored batches, and one for each named value of a parameter that those lack.

    Such a value often stands for a model with code and tables of its own.
    """

    def names(position: Position) -> set[tuple[str, str]]:
        return {each for each in points[position[0]].params.items() if isinstance(each[1], str)}

    picks = _spread(done, _REPLAYS)
    if seen := set[tuple[str, str]]().union(*map(names, picks)):
        stored = np.random.default_rng(0).permutation(np.flatnonzero(done.any(axis=(1, 2))))
        for point in stored[:_LOOKED_AT].tolist():
            stratum, batch = np.argwhere(done[point])[0].tolist()
            if not (own := names((point, stratum, batch))) <= seen:
                picks, seen = [*picks, (point, stratum, batch)], seen | own
    return picks


def _at_one_point(done: Bools) -> Bools:
    """Keep each batch of a stratum at one point alone, since `differ` needs independent places."""
    order = np.random.default_rng(0).random(done.shape) * done
    return np.asarray(done & (order == order.max(axis=0)))


def _spread(done: Bools, count: int) -> list[Position]:
    """Pick up to `count` stored batches, from all over the strata and the design."""
    stored = np.flatnonzero(done.swapaxes(0, 1))
    chosen = np.unique(np.linspace(0, len(stored) - 1, count * bool(len(stored))).round())
    strata, points, batches = np.unravel_index(
        stored[chosen.astype(int)], done.swapaxes(0, 1).shape
    )
    return list(zip(points.tolist(), strata.tolist(), batches.tolist(), strict=True))


def _run(
    queue: BatchQueue, positions: Sequence[Position]
) -> Generator[BatchQueue, None, tuple[Rows, set[str]]]:
    """Yield a queue of these batches alone. Return their rows, and the processors that ran them."""
    points, table = sorted({position[0] for position in positions}), MemoryTable()
    skipped = np.ones((len(points), len(queue.events), 1 + max(p[2] for p in positions)), bool)
    for point, stratum, batch in positions:
        skipped[points.index(point), stratum, batch] = False
    trial = replace(
        queue, points=[queue.points[point] for point in points], done=skipped,
        open_table=lambda _: table, known_failures=len(positions),
    )  # fmt: skip
    for ours, theirs in zip(trial.timings, queue.timings, strict=True):
        ours.slowest_before = theirs.slowest_ever
    yield trial
    if not table:
        failure = trial.failures[0]
        raise RunError(
            f"The simulator failed on all of the {len(positions)} batches that were to show that "
            f"it has not changed: {failure.reason}\n{failure.log}".strip()
        )
    rows = {(points[at[0]], at[1], at[2]): table[at] for at in sorted(table)}
    return rows, trial.processors


def _agree(one: Floats, other: Floats, tolerance: float) -> bool:
    return np.allclose(one, other, rtol=tolerance, atol=0, equal_nan=True)
