"""What a store holds, read at one moment."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np
import xarray as xr

from scanengine.arrays import Bools, Floats, Ints
from scanengine.errors import InputError, suggest
from scanengine.figures import notation
from scanengine.figures.chart import Axis
from scanengine.figures.titles import Words, words_of
from scanengine.study.categories import BY_VALUE, categories
from scanengine.study.parameters import spelling

_ROWS_AT_ONCE = 1000
_DESCRIBING = {"long_name", "units"}  # the attributes from which xarray, too, labels an axis
_SUBSETS = {
    "all": "main fit",
    "length=0": "uncorrelated",
    "length=inf": "fully correlated",
    "length": "correlation length {0}",
    "events": "{1:.3g}% of the events",
    "noise": "added noise of {0}",
    "discrepancy": "{0} discrepancy",
}


@dataclass(frozen=True)
class StoredObservable:
    """An observable occupies the indices `bins` of the store's `bin` axis."""

    name: str
    bins: Ints
    x: Floats
    x_low: Floats
    x_high: Floats
    x_axis: Axis
    words: Words


@dataclass(frozen=True)
class Results:
    """This holds a store's groups by their paths, and the attributes of its root."""

    path: Path
    attrs: dict[str, Any]
    groups: dict[str, xr.Dataset]
    layouts: dict[str, Any] = field(default_factory=dict)  # The shapes of outputs, by name.
    only: Sequence[str] = ()  # The names or patterns of the observables that figures show.
    quantities: Sequence[str] = ()  # Those that the user wants in corner plots.

    def __contains__(self, group: str) -> bool:
        return group in self.groups

    def __getitem__(self, group: str) -> xr.Dataset:
        return self.groups[group]

    def below(self, group: str) -> Iterator[tuple[str, xr.Dataset]]:
        """Yield the subgroups with their names within `group`."""
        for path in sorted(self.groups):
            if path.startswith(f"{group}/"):
                yield path.removeprefix(f"{group}/"), self.groups[path]

    @cached_property
    def by_value(self) -> dict[str, "Results"]:
        """These are the results of each category that has statistics, as if it were a study."""
        views = {}
        for category in (
            categories(self["design"]) if any(BY_VALUE in k for k in self.groups) else ()
        ):
            names = {path: name for path in self.groups if (name := category.group(path))}
            groups = {name: category.own(name, self[path]) for path, name in names.items()}
            views[category.label] = replace(self, groups=groups)
        return views

    @property
    def study(self) -> dict[str, Any]:
        return dict(self.attrs.get("study", {}))

    @property
    def name(self) -> str:
        return str(self.study.get("name") or self.path.stem)

    @cached_property
    def parameters(self) -> dict[str, Axis]:
        """Each parameter has an axis over the range of the design."""
        columns = (
            self["design"][k].values.tolist() for k in ("parameter", "label", "log", "low", "high")
        )
        discrete = {*self["design"].attrs.get("whole", ()), *self["design"].attrs.get("words", ())}
        return {
            name: Axis(self.label(name, label), log, (low, high), integer=name in discrete)
            for name, label, log, low, high in zip(*columns, strict=True)
        }

    def label(self, name: str, own: str = "") -> str:
        """Return what figures call a parameter, a derived quantity or a band's constant."""
        return own if own and own != name else self._labels.get(name) or notation.symbol(name)

    def subset_label(self, name: str) -> str:
        """Return what a legend calls a variant of the posterior or of the closure tests."""
        kind, _, size = name.partition("=")
        if name == "all" or (kind in _SUBSETS and re.fullmatch(r"[\d.e+-]+%?|inf", size)):
            words = _SUBSETS.get(name) or _SUBSETS[kind]
            return words.format(size, 100 * float(size or 0) if kind == "events" else 0)
        return " + ".join(self._labels.get(g, notation.group(g)) for g in name.split("+"))

    @cached_property
    def _labels(self) -> dict[str, str]:
        return dict(self.study.get("labels", {}))

    def words(self, name: str) -> list[str]:
        """Return the values of a parameter for which 0, 1, ... stand, or none if it is a number."""
        return [spelling(word) for word in self["design"].attrs.get("words", {}).get(name, ())]

    def point(self, index: int) -> list[float | str]:
        """Return the parameters' values at a design point."""
        pairs = zip(
            map(self.words, self.parameters), self["design"]["value"].values[index], strict=True
        )
        return [words[int(number)] if words else number for words, number in pairs]

    def axes(self, quantities: Sequence[str]) -> dict[str, Axis]:
        """Return an axis for each quantity. That of a parameter spans the range of its prior."""
        axes = {name: self.parameters.get(name, Axis(self.label(name))) for name in quantities}
        for name, settings in self.study.get("parameters", {}).items():
            if name in axes and (ends := (settings.get("prior") or {}).get("range")):
                axes[name] = replace(axes[name], limits=(ends[0], ends[1]))
        return axes

    @cached_property
    def draws(self) -> dict[str, Floats]:
        """These are the posterior's draws by name, with all chains joined."""
        return {str(name): array.values.ravel() for name, array in self["posterior"].items()}

    @property
    def free(self) -> list[str]:
        """These are the parameters that the posterior varies."""
        return [name for name in self.parameters if name not in self["posterior"].attrs["fixed"]]

    @property
    def varied(self) -> list[str]:
        """These are the free parameters, followed by the derived quantities."""
        return [*self.free, *self["posterior"].attrs["derived"]]

    @cached_property
    def simulated(self) -> Floats:
        """These are the (point, bin) predictions."""
        return self["predictions"]["value"].values

    @cached_property
    def measured(self) -> tuple[Floats, Floats, Floats, Bools]:
        """These are each bin's datum, its statistical and total error, and whether it is fitted."""
        data = self["measurements"]
        total = np.sqrt(diagonal(data["covariance"]))
        return data["value"].values, data["statistical"].values, total, data["fitted"].values

    @cached_property
    def observables(self) -> list[StoredObservable]:
        """These are all observables, in the store's order."""
        table = self["predictions"]
        names, x, low, high = (table[key].values for key in ("observable", "x", "x_low", "x_high"))
        bins = {name: np.flatnonzero(names == name) for name in dict.fromkeys(names.tolist())}
        texts = {key: table[key].values for key in ("system", "x_label", "y_label")}
        tables = {name: {k: str(v[at[0]]) for k, v in texts.items()} for name, at in bins.items()}
        x = x.copy()
        for name, at in bins.items():
            if (output := self.output(name, len(at))) is None:
                continue
            if tables[name]["y_label"] in ("", name) and output.attrs.keys() & _DESCRIBING:
                tables[name]["y_label"] = heading(name, output)
            is_numbered = (x[at] == np.arange(len(at))).all() and np.isnan(low[at]).all()
            if is_numbered and output.ndim == 1:
                along = output[output.dims[0]]
                is_numeric = along.dtype.kind in "iuf" and np.isfinite(along.values).all()
                x[at] = along.values if is_numeric else x[at]
                tables[name]["x_label"] = tables[name]["x_label"] or heading(along.name, along)
        words, observables = words_of(tables, self.attrs), []
        is_log: dict[tuple[str, str], bool] = {}  # A family follows its first member.
        for name, at in bins.items():
            label = words[name].x_label or self._x_label(name, x[at], low[at])
            log = is_log.setdefault((words[name].family, label), _suits_log(x[at], low[at]))
            is_whole = bool((x[at] % 1 == 0).all() and np.isnan(low[at]).all())
            share = f"{words[name].family}: {label}"
            ends = (low[at].min(), high[at].max())
            axis = Axis(label, log and x[at].min() > 0, integer=is_whole, share=share)
            axis = replace(axis, reaches=ends) if np.isfinite(axis.warp(ends)).all() else axis
            observables.append(
                StoredObservable(name, at, x[at], low[at], high[at], axis, words[name])
            )
        return observables

    def output(self, name: str, size: int) -> xr.DataArray | None:
        """Return zeros with the shape and labels that a function gave its `size` values, if any."""
        layout = self.layouts.get(name)
        if not layout or np.prod(layout["shape"]) != size:  # `x_range` may have cut it.
            return None
        axes = self.groups.get(layout["axes"], xr.Dataset())
        axes = axes.rename({key: unquote(str(key)) for key in axes.coords if "%" in str(key)})
        zeros = np.broadcast_to(0, layout["shape"])
        return xr.DataArray(zeros, dims=layout["dims"] or None, attrs=axes.attrs).assign_coords(
            axes.coords
        )

    def _x_label(self, name: str, x: Floats, low: Floats) -> str:
        """Name an x that no table or measure names."""
        if len(dims := list(self.layouts.get(name, {}).get("dims") or [])) == 1:
            return notation.quantity(dims[0])
        if (x == np.arange(len(x))).all():
            return "bin"
        return "bin centre" if np.isfinite(low).all() else "$x$"

    @cached_property
    def shown(self) -> list[StoredObservable]:
        """These are the observables for figures: as the user lists them, or in natural order."""
        ordered = sorted(self.observables, key=lambda each: each.words.rank)
        chosen: dict[str, StoredObservable] = {}
        for key in self.only:
            own = {e.name: e for e in ordered if e.name == key or fnmatchcase(e.name, key)}
            if not own:
                names = [each.name for each in ordered]
                raise InputError("observables", f"there is no '{key}'", suggest(key, names))
            chosen |= own
        return list(chosen.values()) or ordered


def heading(name: object, labelled: xr.DataArray) -> str:
    """Write an output's or a coordinate's name and units as a table's heading would."""
    text, unit = str(labelled.attrs.get("long_name") or name), labelled.attrs.get("units")
    return f"{text} [{unit}]" if unit and not text.rstrip(")]").endswith(f" {unit}") else text


def diagonal(matrix: xr.DataArray) -> Floats:
    """Return the diagonal of a stored matrix, which need not fit in memory."""
    blocks = (slice(start, start + _ROWS_AT_ONCE) for start in range(0, len(matrix), _ROWS_AT_ONCE))
    return np.concatenate([np.diag(matrix[rows, rows].values).copy() for rows in blocks])


def _suits_log(x: Floats, low: Floats) -> bool:
    """Say whether the values span a wide range, and lie more evenly in the logarithm."""
    # A logarithmic axis cuts off a bin that starts at zero, so it must then gain much more.
    if not x.max() > (100 if (low <= 0).any() else 5) * x.min() > 0:
        return False
    linear, log = (np.std(np.diff(np.sort(v))) / np.ptp(v) for v in (x, np.log(x)))
    return bool(log < linear)
