"""An axis of a chart on an axis of matplotlib: its scale, and ticks whose labels do not touch."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import product

import numpy as np
from matplotlib import rcParams, ticker
from matplotlib.axis import Axis as Target
from matplotlib.axis import XAxis

from scanengine.arrays import Floats
from scanengine.figures.chart import Axis
from scanengine.report.drawing import text

# In units of the font size: the gap between labels, then that which will do if only one tick
# would be left; and how far a label may pass the frame.
_GAPS, _OVERHANG = (0.7, 0.1), 1.05


class InFull(ticker.Formatter):
    """Writes every tick in full, since an offset at the end of an axis is easily missed."""

    def __init__(self, log: bool) -> None:
        self._log = log

    def __call__(self, x: float, pos: int | None = None) -> str:
        return self.format_ticks([x])[0]

    def format_ticks(self, values: Sequence[float]) -> list[str]:
        largest = max(map(abs, values), default=0)
        values = [0.0 if not self._log and abs(v) < 1e-11 * largest else v for v in values]
        if not all(value == 0 or 0.99e-4 < abs(value) < 1e5 for value in values):
            return [_power(value) if value else "0" for value in values]
        labels = [f"{value:.10g}" for value in values]
        if not self._log:
            decimals = max((len(label.partition(".")[2]) for label in labels), default=0)
            labels = [f"{value:.{decimals}f}" for value in values]
        return [self.fix_minus(label) for label in labels]


def _power(value: float) -> str:
    digits, power = f"{value:.9e}".split("e")
    factor = {1.0: "", -1.0: "-"}.get(float(digits), rf"{float(digits):.10g}{{\times}}")
    return rf"${factor}10^{{{int(power)}}}$"


def apply(
    target: Target, axis: Axis, length: float, size: float, tight: bool = False, bare: bool = False
) -> None:
    """Give matplotlib's axis, of `length` points, the most ticks that fit, or none if `bare`."""
    if axis.density or bare:
        target.set_major_locator(ticker.NullLocator())
    elif axis.categories:
        target.set_major_locator(ticker.FixedLocator(range(len(axis.categories))))
    else:
        target.set_major_locator(Spaced(axis, length, size, isinstance(target, XAxis), tight))
    target.set_major_formatter(InFull(axis.log))
    wants_minor = rcParams[
        "xtick.minor.visible" if isinstance(target, XAxis) else "ytick.minor.visible"
    ]
    target.set_minor_formatter(ticker.NullFormatter())
    if not wants_minor or axis.categories or axis.density or bare:
        target.set_minor_locator(ticker.NullLocator())


class Spaced(ticker.Locator):
    """Places the most ticks whose labels do not touch, also after the limits have been changed.

    Between `tight` panels, a label must not reach that of the next panel.
    """

    def __init__(self, axis: Axis, length: float, size: float, is_x: bool, tight: bool) -> None:
        self._settings = (axis.log, axis.integer, length / size, is_x, tight)

    def __call__(self) -> Sequence[float]:
        assert self.axis
        return self.tick_values(*self.axis.get_view_interval())

    def tick_values(self, vmin: float, vmax: float) -> Sequence[float]:
        return _spaced(min(vmin, vmax), max(vmin, vmax), *self._settings)


@lru_cache(maxsize=1024)
def _spaced(
    low: float, high: float, log: bool, integer: bool, length: float, is_x: bool, tight: bool
) -> Sequence[float]:
    """Return the ticks of an axis whose `length` is in units of the font size."""
    warp = Axis(log=log).warp
    start, stop = warp([low, high])
    best: Sequence[float] = ()
    for gap, values in ((gap, v) for gap in _GAPS for v in _candidates(low, high, log, integer)):
        at = (warp(values) - start) / (stop - start) * length
        inside = np.abs(at - length / 2) <= length * (0.5 + 1e-9)
        values, at = values[inside], at[inside]
        labels = InFull(log).format_ticks(values.tolist())
        half = np.array([text.width(label, 1) if is_x else 0.9 for label in labels]) / 2
        before, after = (0.6, -0.3 if is_x else -0.65) if tight else (_OVERHANG, _OVERHANG)
        kept = (at - half > -before) & (at + half < length + after)
        values, at, half = values[kept], at[kept], half[kept]
        if (np.diff(at) - half[1:] - half[:-1] > gap).all() and len(values) <= 7:
            if len(values) > 1:
                return tuple(values.tolist())
            best = best or tuple(values.tolist())
    return best


def _candidates(low: float, high: float, log: bool, integer: bool) -> Iterator[Floats]:
    """Yield sets of round values, the best first."""
    if log and high > 4 * low:
        powers = np.arange(np.floor(np.log10(low)), np.ceil(np.log10(high)) + 1).clip(-307, 307)
        for factors in ([1, 2, 5], [1, 3]):
            yield np.outer(10**powers, factors).ravel()
        for step in (1, 2, 3, 5, 10, 20, 50, 100):
            yield 10 ** powers[powers % step == 0]
    tried = []
    for steps, count in product(([1, 2, 5, 10], [1, 2.5, 3, 4, 10]), range(6, 0, -1)):
        located = ticker.MaxNLocator(count, steps=steps, integer=integer, min_n_ticks=1)
        tried.append(np.asarray(located.tick_values(low, high), dtype=float))
        yield tried[-1]
    yield from (values[first::2] for values in tried for first in (0, 1))


def widest(axis: Axis, size: float, is_short: bool = False) -> float:
    """Return the width of the widest label that a y axis may get, in points."""
    assert axis.limits
    # A short axis has fewer ticks, but they may have more digits: 0.75 and 1.25 for 0.8 to 1.2.
    lengths = (4, 4.5, 5, 5.5, 6, 8) if is_short else (20,)
    sets = {_spaced(*axis.limits, axis.log, axis.integer, n, False, is_short) for n in lengths}
    labels = (label for values in sets for label in InFull(axis.log).format_ticks(values))
    return max((text.width(label, size) for label in labels), default=0)
