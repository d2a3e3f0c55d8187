"""Whether the posterior lies among design points that have predictions.

Anywhere else the emulator extrapolates, and no hold-out can tell how well.
"""

from collections.abc import Iterator

import numpy as np
import xarray as xr

from scanengine.arrays import Bools, Floats, Ints
from scanengine.figures.page import Finding, listed
from scanengine.figures.results import Results
from scanengine.study.space import Space

_DRAWS = 1000
_MOST_OUTSIDE = 0.1  # of the posterior
_EMPTY = 7  # A region where this many points would be expected is not empty by chance.
_FALSE_ALARM = 0.01
_NEIGHBOURS = 3
_SPACINGS = 1.5  # Even in a grid, the middle of a cell lies about one spacing from any point.


def extrapolation(results: Results) -> Iterator[Finding]:
    space, design = Space.stored(results["design"]), results["design"]["value"].values
    draws = np.column_stack([results.draws[name] for name in space.names])
    rows = np.random.default_rng(0).permutation(len(draws))[:_DRAWS]
    stats = results["sample_stats"] if "sample_stats" in results else xr.Dataset()
    peak = stats["peak"].values.ravel()[rows] if "peak" in stats else np.zeros(len(rows), int)
    unit, draws = space.to_unit(design), space.to_unit(draws[rows])
    for what, known, is_whole in _patterns(results):
        sentences = list(_unsupported(space, unit[known], draws, peak, what))
        sentences = sentences or list(_between_points(space, unit, known, draws, what))
        # Single values go missing here and there, and a few neighbours would lack one by chance.
        if is_whole and (failing := failing_share(unit, known, draws)) > 0.5:
            text = (
                f"The posterior lies where the simulator fails or gave nothing: {failing:.0%} of "
                f"the design points nearest to it lack {what}."
            )
            sentences.insert(0, text)
        if sentences:
            text = " ".join([*sentences, "The emulator is untested there."])
            yield Finding("Extrapolation", text, "check")
            return
    yield Finding("Extrapolation", "The posterior lies among points with predictions.", "fine")


def _unsupported(space: Space, unit: Floats, draws: Floats, peak: Ints, what: str) -> Iterator[str]:
    """Say where many draws lie away from these points: past their ends, in a corner or in a gap."""
    if places := list(_beyond_ranges(space, unit, draws)):
        for share, place in places:
            yield (
                f"{share:.0%} of the posterior lies outside the design: no point with {what} "
                f"has {place}."
            )
        return
    share = sum(np.mean(peak == k) * void_share(unit, draws[peak == k]) for k in np.unique(peak))
    if share > _MOST_OUTSIDE:
        yield (
            f"{share:.0%} of the posterior lies outside the design, in a corner of the ranges "
            f"where no point has {what}."
        )
    elif (share := gap_share(unit, draws)) > _MOST_OUTSIDE:
        yield (
            f"{share:.0%} of the posterior lies in a gap of the design, where no point has {what}."
        )


def _between_points(
    space: Space, unit: Floats, known: Bools, draws: Floats, what: str
) -> Iterator[str]:
    """Say where many draws lie in a stretch of one parameter in which all points lack `what`."""
    for i, name in enumerate(space.names):
        edges = np.sort(unit[known, i])
        lacking, inside = (
            np.bincount(np.searchsorted(edges, each), minlength=len(edges) + 1)[1:-1]
            for each in (unit[~known, i], draws[:, i])
        )
        # This is the chance of so long a run anywhere, if values went missing at random.
        chance = unit.size * np.mean(~known) ** lacking
        is_empty = (lacking >= _EMPTY) & (chance < _FALSE_ALARM)
        for k in np.flatnonzero(is_empty & (inside > _MOST_OUTSIDE * len(draws))):
            low, high = (space.from_unit(np.full(unit.shape[1], e))[i] for e in edges[k : k + 2])
            yield (
                f"{inside[k] / len(draws):.0%} of the posterior lies at {low:.3g} < {name} < "
                f"{high:.3g}, where no point has {what}."
            )


def failing_share(unit: Floats, known: Bools, draws: Floats) -> float:
    """Return the share of the draws' nearest design points that have no prediction."""
    if known.all():
        return 0.0
    distance = np.vecdot(unit, unit) - 2 * draws @ unit.T
    return float(np.mean(~known[distance.argsort(axis=1)[:, :_NEIGHBOURS]]))


def void_share(unit: Floats, draws: Floats) -> float:
    """Return the share of the draws in an empty part of the design's box, behind a plane."""
    low, high = unit.min(axis=0), unit.max(axis=0)
    direction = np.linalg.pinv(np.atleast_2d(np.cov(unit.T))) @ (draws.mean(0) - unit.mean(0))
    even = np.random.default_rng(0).uniform(low, high, (20 * _DRAWS, len(low))) @ direction
    edge, along = (unit @ direction).max(), draws @ direction
    if np.mean(even > edge) * len(unit) < _EMPTY:
        return 0.0
    return float(np.mean(along > edge + _slack(unit) * np.ptp(unit @ direction)))


def gap_share(unit: Floats, draws: Floats) -> float:
    """Return the share of the draws that have a large empty ball around them."""
    from scipy.spatial import KDTree

    design = KDTree(unit)
    radius = design.query(draws)[0]
    spacing = np.median(design.query(unit[:: len(unit) // _DRAWS + 1], k=[2])[0])
    if not (far := radius > _SPACINGS * spacing).any():
        return 0.0
    shape = (max(4 * _DRAWS, 10 * len(unit)), unit.shape[1])
    even = np.random.default_rng(0).uniform(unit.min(axis=0), unit.max(axis=0), shape)
    # Points that crowd into a box cover little, so each counts by the volume that is nearest to it.
    effective = 1 / np.sum((np.bincount(design.query(even)[1]) / len(even)) ** 2)
    volume = KDTree(even).query_ball_point(draws[far], radius[far], return_length=True) / len(even)
    return float(np.sum(volume * effective > _EMPTY) / len(draws))


def _beyond_ranges(space: Space, unit: Floats, draws: Floats) -> Iterator[tuple[float, str]]:
    """Yield the share of the draws past each end of the design that many pass, and that end."""
    for sign, word, ends in ((-1, "<", unit.min(axis=0)), (1, ">", unit.max(axis=0))):
        past = sign * (draws - ends)
        far = np.mean(past > _slack(unit) * np.ptp(unit, axis=0) + 1e-9, axis=0)
        for i in np.flatnonzero(far > _MOST_OUTSIDE):
            yield np.mean(past[:, i] > 0), f"{space.names[i]} {word} {space.from_unit(ends)[i]:.3g}"


def _slack(unit: Floats) -> float:
    """A design stops short of its range by about one spacing, and a little more does no harm."""
    return float(np.clip(2 / len(unit), 0.02, 0.1))


def _patterns(results: Results) -> Iterator[tuple[str, Bools, bool]]:
    """Yield words for some predictions, the points that have them, and whether they are whole.

    First come the points with any prediction, then those of each observable that has fewer, and
    then those of each observable's sparsest bin.
    """
    present = results["predictions"]["value"].notnull().values
    present[results.study.get("emulator", {}).get("without_points", [])] = False
    fitted = results["measurements"]["fitted"].values
    anywhere, names = present[:, fitted].any(axis=1), dict[tuple[bool, bytes], list[str]]()
    yield "a prediction", np.asarray(anywhere), True
    for each in results.observables:
        if not (own := present[:, each.bins[fitted[each.bins]]]).any():
            continue
        some, sparsest = own.any(axis=1), own.sum(axis=0).argmin()
        if (some != anywhere).any():
            names.setdefault((True, some.tobytes()), []).append(each.name)
        if own[:, sparsest].any() and (own[:, sparsest] != some).any():
            place = f"{each.name} at x = {each.x[fitted[each.bins]][sparsest]:g}"
            names.setdefault((False, own[:, sparsest].tobytes()), []).append(place)
    for (is_whole, known), own_names in sorted(names.items(), key=lambda item: not item[0][0]):
        yield f"predictions of {listed(own_names, 3)}", np.frombuffer(known, bool), is_whole
