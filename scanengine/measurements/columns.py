"""From a table's labelled errors to one column for each source, in the value's units."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from functools import cache

import numpy as np

from scanengine.arrays import Bools, Floats
from scanengine.formats.hepdata.common import distinct, squeeze
from scanengine.formats.series import Faults, Form, Series, Uncertainty
from scanengine.formats.text import quoted
from scanengine.measurements import labels
from scanengine.measurements.sources import symmetrise
from scanengine.measurements.vocabulary import RESCALES, SORTS, spell
from scanengine.study.observables import GivenAs, SourceSettings


@dataclass
class Column:
    """One source as the table gives it, under the `labels` of one error or of its two sides.

    `bare` marks the rows whose cells have no percent sign.
    """

    name: str
    labels: tuple[str, ...]
    plus: Floats
    minus: Floats
    bare: Bools
    form: Form
    faults: Faults = field(default_factory=dict)
    line: int | None = None
    has_whole_sides: bool = False  # One of its two sides is an asymmetric error by itself.

    @classmethod
    def of(cls, error: Uncertainty, name: str) -> "Column":
        """Return the column of a single error, whose source is called `name`."""
        bare = np.ones(len(error.plus), dtype=bool)
        bare[list(error.percentages)] = False
        sides = error.plus, error.minus
        # Some old records end each row's label with its downward side, as in 'sys,-0.21'.
        if (side := re.fullmatch(r"(.*),(-\d*\.\d+(e-\d+)?)", name)) and error.form == "hepdata":
            name, sides = side[1], (error.plus, np.sign(error.plus) * float(side[2]))
        return cls(name, (error.label,), *sides, bare, error.form, error.faults, error.line)

    def shift(self, value: Floats, given_as: GivenAs = "absolute") -> Floats:
        """Return the signed size of the source in the units of `value`."""
        if given_as == "bounds":
            upper, lower = self.plus, self.minus if len(self.labels) > 1 else self.plus
            return symmetrise(np.abs(upper - value), np.abs(lower - value))
        shift = symmetrise(self.plus, self.minus)
        if given_as == "variance":
            return np.sqrt(np.abs(shift))
        if given_as == "absolute":
            return shift
        fraction = shift / 100 if given_as == "percent" else shift
        return np.where(self.bare, np.nan_to_num(fraction * value), shift)

    def encloses(self, value: Floats, used: Bools) -> bool:
        """Tell whether two sides lie around each value, as the ends of its error bar would."""
        if len(self.labels) < 2 or not used.any():
            return False
        lower, value, upper = self.minus[used], value[used], self.plus[used]
        # Signed shifts lie around zero, and so around any value that is compatible with it.
        return bool(((lower < value) & (value < upper)).all() and np.mean(lower * upper > 0) > 0.5)


def matching(names: Sequence[Sequence[str]], key: str) -> list[int]:
    """Return the sources of which one name is `key`, or else matches it as a pattern."""
    for agree in (str.__eq__, _alike, lambda name, key: fnmatchcase(squeeze(name), squeeze(key))):
        if found := [i for i, own in enumerate(names) if any(agree(name, key) for name in own)]:
            return found
    return []


def _alike(name: str, key: str) -> bool:
    return squeeze(name) == squeeze(key)


def neighbouring_errors(table: Sequence[Series], chosen: Series) -> list[Uncertainty]:
    """Return the errors that a HEPData table lists as variables of their own.

    Those that follow the `chosen` variable may be its errors, and a global one may stand anywhere.
    """
    axes = [axis for axis in chosen.axes[1:] if labels.names_an_error(axis.name)]
    found = [Uncertainty(axis.name, axis.value, -axis.value, "neighbour") for axis in axes]
    follows, value = False, chosen.value
    for other in table:
        is_error = other is not chosen and labels.names_an_error(other.name)
        follows = other is chosen or (follows and is_error)
        if not is_error or len(other.value) != len(value):
            continue
        side = labels.side_of(name := labels.without_unit(other.name))
        is_sure = follows and not other.errors and labels.is_generic(side.stem if side else name)
        if not other.errors:
            shift = other.value
        elif np.isin(np.nan_to_num(other.value), (0, 1)).all():  # Only a box around 1 is relative.
            sizes = [symmetrise(error.plus, error.minus) for error in other.errors]
            shift = np.hypot.reduce(sizes) * np.where(other.value == 1, value, 1)
        else:
            continue
        if follows or labels.kind_of(name) in labels.GLOBAL_KINDS:
            form: Form = "hepdata" if is_sure else "neighbour"
            found.append(Uncertainty(other.name, shift, -shift, form))
    own = [error.label for error in chosen.errors]
    names = distinct([*own, *(error.label for error in found)])[len(own) :]
    return [replace(error, label=name) for error, name in zip(found, names, strict=True)]


def gather(series: Series, settings: Mapping[str, SourceSettings]) -> list[Column]:
    """Join the errors that are one source. One that the study names by its label stays alone."""
    errors = [error for error in series.errors if not _is_remark(error)]
    columns = list(map(Column.of, errors, _names(errors, series.name)))
    named = {squeeze(key): chosen for key, chosen in settings.items()}
    joined: list[Column] = []
    for column in columns:
        for i, earlier in enumerate(joined):
            if len(earlier.labels) == 1 and (both := _join(earlier, column, named)):
                joined[i] = both
                break
        else:
            joined.append(column)
    return joined


def _names(errors: Sequence[Uncertainty], title: str) -> list[str]:
    """Name the sources. A plain table's columns may repeat the name and unit of the value."""
    names = [labels.without_unit(error.label) for error in errors]
    if any(error.form != "plain" for error in errors):
        return names
    short = [labels.split_unit(name, title)[0] or name for name in names]
    if labels.split_unit(title, title)[0].lower() not in ("y", "value"):
        short = [labels.without_name(name, title) for name in short]
    # A word that `stat` shares with every other error, as in 'raa_stat', is a name and no cause.
    for word in labels.unknown_words(short[0]) if len(short) > 1 else ():
        rest = [labels.without_name(name, word) for name in short]
        is_shared = all(map(str.__ne__, rest, short)) and ("stat",) in map(labels.words, rest)
        if is_shared and not RESCALES.match(word):
            short = rest
    return [new if short.count(new) == 1 else old for new, old in zip(short, names, strict=True)]


def may_be_no_error(column: Column, columns: Sequence[Column], value: Floats, used: Bools) -> bool:
    """Tell whether a plain table's column is not named as an error, or as one of another column."""
    if not (column.labels[0].strip() and labels.sounds_uncertain(column.name)):
        return True
    values = [other for other in columns if not labels.sounds_uncertain(other.name)]
    if any(labels.without_name(column.name, other.name) != column.name for other in values):
        return True
    said = set(spell(column.name))
    if "total" not in said or said & {"error", "sigma", *SORTS - {"total"}}:
        return False
    # A 'total' that is not called an error may be a total yield, or the sum of other columns.
    size, value = column.shift(value)[used], value[used]
    parts = sum(other.plus[used] for other in values)
    errors = [c for c in columns if c is not column and labels.sounds_uncertain(c.name)]
    most = sum(abs(symmetrise(other.plus, other.minus)[used]) for other in errors)
    is_large = np.mean(size > np.maximum(value / 2, 1.1 * most)) > 0.5
    is_yield = (value >= 0).all() and (is_large if errors else (size > value).all())
    is_bare = column.bare[used].all() and not labels.says_percent(column.labels[0])
    is_sum = np.allclose(size, parts, 0.01, 0)
    return labels.words(column.name) != ("total",) or bool(is_bare and (is_yield or is_sum))


def lone_number(column: Column, columns: Sequence[Column]) -> int:
    """Return the number that ends a name such as 'err2' or 'err_95', unless it counts a series."""
    stems = [other.name.rstrip("0123456789").rstrip(" _") for other in columns]
    match = re.fullmatch(r"(\D*[^\d _])(2|[ _]?9\d)", column.name)
    if not match or column.form != "plain" or stems.count(match[1]) > 1:
        return 0
    return int(match[2].strip(" _")) if labels.is_generic(column.name) else 0


def _is_remark(error: Uncertainty) -> bool:
    """Tell whether this is a plain table's column of words."""
    has_numbers = error.form != "plain" or error.percentages or np.isfinite(error.plus).any()
    return not (has_numbers or error.has_signs or labels.sounds_uncertain(error.label))


def _join(first: Column, second: Column, named: Mapping[str, SourceSettings]) -> Column | None:
    for upper, lower in ((first, second), (second, first)):
        chosen = named.get(squeeze(upper.labels[0]))
        if chosen and chosen.other_side and _alike(chosen.other_side, lower.labels[0]):
            return _two_sided(upper.name, upper, lower)
    if named and any(squeeze(column.labels[0]) in named for column in (first, second)):
        return None
    one, other = labels.side_of(first.name), labels.side_of(second.name)
    if one and other:
        if one.is_upper == other.is_upper or _spelling(one.stem) != _spelling(other.stem):
            return None
        return _two_sided(one.stem, *((first, second) if one.is_upper else (second, first)))
    if first.form != "hepdata":
        return None
    is_repeat = second.labels[0] == f"{first.labels[0]}_2"
    if is_repeat and all((column.plus == -column.minus).all() for column in (first, second)):
        if (first.plus > 0).all() and (second.plus < 0).all():
            return _two_sided(first.name, first, second)
    elif _spelling(first.name) == _spelling(second.name) and not (first.plus * second.plus).any():
        # Some rows spell the label in another way.
        sides = {"plus": first.plus + second.plus, "minus": first.minus + second.minus}
        faults, bare = {**first.faults, **second.faults}, first.bare & second.bare
        return replace(first, plus=sides["plus"], minus=sides["minus"], bare=bare, faults=faults)
    return None


@cache
def _spelling(label: str) -> tuple[str, ...]:
    return *labels.words(label), *re.findall(r"\d+", label)


def _two_sided(name: str, upper: Column, lower: Column) -> Column:
    plus, minus, is_whole = upper.plus, lower.plus, False
    both, faults = (*upper.labels, *lower.labels), {**upper.faults, **lower.faults}
    if upper.form in ("plain", "jetscape"):  # These have one number in a cell.
        for column in (c for c in (upper, lower) if np.isnan(c.plus).all() and not c.faults):
            fault = f"the column {quoted(column.labels[0])} is empty", "Fill it in, if only with 0."
            faults |= dict.fromkeys(range(len(plus)), fault)
    else:
        sides = [(c.plus, c.minus) for c in (upper, lower)]
        plus, minus = (np.where(abs(down) > abs(up), down, up) for up, down in sides)
        is_whole = any(((abs(up * down) > 0) & (abs(up) != abs(down))).any() for up, down in sides)
    if labels.says_percent(both[0]) or labels.says_percent(both[1]):
        for row in np.flatnonzero((upper.bare != lower.bare) & (plus * minus != 0)).tolist():
            faults[row] = f"only one side of {quoted(name)} has a percent sign", "Give both one."
    bare = upper.bare & lower.bare
    return Column(name, both, plus, minus, bare, upper.form, faults, upper.line, is_whole)
