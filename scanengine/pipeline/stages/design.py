"""The design: read from a campaign, or grown to what the study asks. Stored points are frozen."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import xarray as xr

from scanengine.arrays import Floats
from scanengine.design.base import Arrangement, Points
from scanengine.hashes import digest
from scanengine.inputs import Simulation
from scanengine.pipeline.identity import holds_events
from scanengine.pipeline.provenance import numbers_digest
from scanengine.pipeline.run import Run
from scanengine.pipeline.stage import Groups, Stage
from scanengine.simulators.protocol import Campaign, Replay
from scanengine.study.parameters import Choice, spelling
from scanengine.study.schema import Study
from scanengine.study.space import Space
from scanstore.parameters import GRID_INDEX, coordinate

Words = Mapping[str, Sequence[Choice]]  # By parameter, in the order in which they are numbered.


class Design(Stage):
    """Chooses the design points. A point that has events never moves."""

    name, revision = "design", 1

    def presentation(self, study: Study) -> Any:
        return [parameter.label for parameter in study.parameters.values()]

    def fingerprint(self, run: Run, previous: str) -> str:
        origin, study = run.inputs.origin, run.study
        design = origin.design.identity(study) if isinstance(origin, Simulation) else origin.design
        return digest(self.revision, study.space, study.seed, design)

    def outcome(self, groups: Groups, fingerprint: str) -> str:
        return numbers_digest([groups["design"].drop_vars("origin")])  # It follows the values.

    def run(self, run: Run) -> Groups:
        origin, study = run.inputs.origin, run.study
        given = origin.simulator if isinstance(origin, Simulation) else origin
        if isinstance(given, Campaign | Replay):
            if np.less(given.design.shape, stored_points(run).values.shape).any():
                run.retract(run.records)  # It cannot shrink in place.
            _refuse_other_values(study, given.design)
            return design_group(study, given.design, ["campaign"] * len(given.design))
        assert isinstance(origin, Simulation)
        if not holds_events(run.writer.path):
            run.retract(run.records)
        stored, names = stored_points(run), study.space.names
        before = Space.stored(run.read("design")) if run.has("design") else study.space
        _refuse_other_kind(study, before, stored.values)
        # A word keeps its number in the store, wherever the study now lists it.
        as_stored, as_listed = _joined(before, study.space), _joined(study.space, before)
        listed = Points(_renumbered(stored.values, as_stored, as_listed, names), stored.origins)
        points = origin.design.grow(study, listed)
        grid = origin.design.arrangement(study, points)
        values = _renumbered(points.values, as_listed, as_stored, names)
        groups = design_group(study, values, points.origins, as_stored)
        if run.has("grid"):  # Its cells move, so it cannot grow in place.
            records = run.records
            if self.name in records:
                records[self.name] = records[self.name] | {"presentation": None}
            run.writer.withdraw(["grid"], stages=records)
        return groups | ({"grid": _grid_group(study, grid)} if grid else {})


def stored_points(run: Run) -> Points:
    """Return the (point, parameter) values, and how each point came to be in the design."""
    if not run.has("design"):
        return Points(np.empty((0, len(run.study.parameters))), [])
    design = run.read("design")
    return Points(design["value"].to_numpy(), design["origin"].to_numpy().tolist())


def design_group(
    study: Study, values: Floats, origins: list[str], words: Words | None = None
) -> Groups:
    """Return `/design` for these (point, parameter) values, which number the `words`."""
    space = replace(study.space, words=words or study.space.words)
    for name, listed in study.space.words.items():
        space = replace(space, levels={**space.levels, name: _places(listed, space.words[name])})
        # The range spans the words that the study no longer lists, too.
        i = space.names.index(name)
        space.high[i] = max(space.high[i], len(space.words[name]) - 1)
    labels = [parameter.label or name for name, parameter in study.parameters.items()]
    on_parameter = {"low": space.low, "high": space.high, "log": space.log, "label": labels}
    design = xr.Dataset(
        {"value": (("point", "parameter"), values)},
        {
            "point": np.arange(len(values)),
            "parameter": list(space.names),
            "origin": ("point", np.array(origins, dtype=np.dtypes.StringDType())),
        }
        | {name: ("parameter", column) for name, column in on_parameter.items()},
        space.attributes,
    )
    return {"design": design}


def _grid_group(study: Study, grid: Arrangement) -> xr.Dataset:
    """Return `/grid`, which holds the index of the design point in each cell."""
    coords = {}
    for (name, parameter), axis in zip(study.parameters.items(), grid.axes, strict=True):
        values = coordinate(axis, name, study.space.attributes)
        coords[name] = (name, values, {"long_name": parameter.label} if parameter.label else {})
    return xr.Dataset({GRID_INDEX: (tuple(coords), grid.points)}, coords)


def _joined(first: Space, second: Space) -> Words:
    """Return each parameter's words in the order of `first`, then those that it lacks."""
    return {
        name: list({spelling(word): word for word in (*words, *second.words[name])}.values())
        for name, words in first.words.items()
    }


def _places(words: Sequence[Choice], among: Sequence[Choice]) -> list[float]:
    texts = [spelling(word) for word in among]
    return [float(texts.index(spelling(word))) for word in words]


def _renumbered(values: Floats, old: Words, new: Words, names: Sequence[str]) -> Floats:
    values = values.copy() if old else values
    for name in old:
        column = values[:, names.index(name)]
        column[:] = np.take(_places(old[name], new[name]), column.astype(int))
    return values


def _refuse_other_kind(study: Study, before: Space, stored: Floats) -> None:
    """Refuse a change of a parameter that its stored values do not fit."""
    space, fix = study.space, "Undo the change, or start another store with --store."
    for name, column, log in zip(space.names, stored.T, space.log, strict=True):
        if log and (column <= 0).any():
            found = "a stored point is not positive on a log scale"
        elif (name in space.words) != (name in before.words):
            found = "its values were words and are now numbers, or the reverse"
        elif name in space.whole and (column % 1).any():
            found = "a stored point is not a whole number"
        else:
            continue
        raise study.error(("parameters", name), found, fix)


def _refuse_other_values(study: Study, design: Floats) -> None:
    """Refuse a finished campaign whose points do not fit a discrete parameter."""
    for (name, parameter), column in zip(study.parameters.items(), design.T, strict=True):
        if parameter.words:
            found = "a finished campaign's design holds numbers, and these values are words"
            raise study.error(("parameters", name), found, "Number them, as in values: [0, 1].")
        wrong = ~np.isin(column, parameter.levels) if parameter.values else column % 1 != 0
        if (parameter.values or parameter.integer) and wrong.any():
            found = f"the campaign has the value {column[wrong][0]:g} at point {wrong.argmax()}"
            raise study.error(("parameters", name), found, "Give the parameter a plain `range`.")
