"""What the sizes of errors tell about their meaning. Only the rows `used` are looked at."""

from collections.abc import Iterator, Sequence
from decimal import Decimal

import numpy as np

from scanengine.arrays import Bools, Floats
from scanengine.measurements.labels import GLOBAL_KINDS
from scanengine.measurements.sources import UncertaintySource

# An error dwarfs what is this many times smaller: in most rows, or in any one.
_IN_MOST_ROWS, _IN_ONE_ROW = 3, 20
# Values scatter by their statistical error, so they are rarely all below a quarter of it.
_SCATTER = 0.25
_ROUNDING = 0.06


def dwarfs(shift: Floats, value: Floats, others: Sequence[Floats], used: Bools) -> bool:
    """Tell whether, in most rows, an error is far above both the value and the `others`."""
    scale = np.abs([value, *others]).max(axis=0)[used]
    return bool(2 * (np.abs(shift[used]) > _IN_MOST_ROWS * scale).sum() > len(scale))


def implausible(
    sources: Sequence[UncertaintySource], value: Floats, used: Bools
) -> Iterator[tuple[int, int]]:
    """Yield each source that dwarfs its values, with the row in which it does so most.

    A value that is compatible with zero is no such case: its statistical error sets the scale.
    """
    rows = np.flatnonzero(used & (value != 0))
    size = np.abs(value[rows])
    shifts = {i: np.abs(s.shift[rows]) for i, s in enumerate(sources) if s.treatment != "ignore"}
    shifts = {i: shift for i, shift in shifts.items() if (shift > size / 2).any()}
    scale = size
    for i in [i for i in shifts if sources[i].kind in ("statistical", "unspecified", "total")]:
        ratio = (shift := shifts.pop(i)) / size
        is_calm = len(rows) > 2 and ratio.all() and np.mean(ratio**-2.0) < _SCATTER**2
        could_be_percent = np.median(shift) >= 0.5
        if (is_calm and could_be_percent) or np.median(ratio) > (10 if could_be_percent else 50):
            yield i, int(rows[ratio.argmax()])
        else:
            scale = np.maximum(scale, shift)
    for i, shift in shifts.items():
        padded = np.pad(scale, 1)  # A value that crosses zero is judged by its neighbours.
        nearby = np.max([padded[:-2], scale, padded[2:]], axis=0)
        limit = 0.5 if sources[i].kind in GLOBAL_KINDS else _IN_MOST_ROWS
        if np.median(shift / scale) > limit or (shift > _IN_ONE_ROW * nearby).any():
            yield i, int(rows[(shift / scale).argmax()])


def _last_digits(numbers: Floats) -> Floats:
    exponents = [Decimal(f"{each:.6g}").normalize().as_tuple().exponent for each in numbers]
    return np.asarray(10.0 ** np.array(exponents, dtype=float))


def is_level(shift: Floats, value: Floats, errors: Sequence[Floats]) -> bool:
    """Tell whether an error is one number in all rows, though a share of the values would vary.

    That share is taken to be rounded as the table's `errors` are. Around 1, the two are the same.
    """
    rows = np.isfinite(value) & (shift != 0)
    size, value = np.abs(shift[rows]), np.abs(value[rows])
    if len(size) < 2 or np.ptp(size) or (abs(value - 1) < 0.05).all():
        return False
    numbers = np.concatenate([error[rows] for error in errors])
    step = _last_digits(numbers[np.isfinite(numbers) & (numbers != 0)]).min(initial=np.inf)
    return bool(size[0] * np.ptp(value) > step * value.mean())


def is_one_fraction(shift: Floats, value: Floats, used: Bools, spread: float = 1.05) -> bool:
    """Tell whether an error may be one fraction of all values, to its rounding and a `spread`."""
    rows = used & (value != 0) & (shift != 0)
    size, value = np.abs(shift[rows]), np.abs(value[rows])
    if not rows.any() or (size / value).max() <= spread * (size / value).min():
        return True
    half = _last_digits(size) / 2
    return bool(((size - half) / value).max() <= spread * ((size + half) / value).min())


def is_percentage(size: float, shift: Floats, value: Floats, used: Bools) -> bool:
    """Tell whether an error is `size` percent of the values."""
    rows = used & (value != 0)
    ratio = np.abs(100 * shift[rows] / value[rows] / size) if size else np.zeros(1)
    if not len(ratio):
        return False
    # Single rows are rounded to few digits.
    return bool(abs(np.median(ratio) - 1) < _ROUNDING and np.mean(abs(ratio - 1) < 0.1) > 0.75)


def find_percentage(
    size: float, sources: Sequence[UncertaintySource], value: Floats, used: Bools
) -> int | None:
    """Return the source that is `size` percent of every value, if there is one.

    A source of another kind than a normalisation must be so to three digits, in several rows.
    """
    for i, source in enumerate(sources):
        if source.kind != "statistical" and is_percentage(size, source.shift, value, used):
            exact = np.allclose(abs(source.shift[used]), abs(value[used]) * size / 100, 2e-3, 0)
            if source.kind in GLOBAL_KINDS or (exact and used.sum() > 1):
                return i
    return None


def spans_percentages(
    sizes: Sequence[float], sources: Sequence[UncertaintySource], value: Floats, used: Bools
) -> bool:
    """Tell whether each of `sizes` is roughly the percentage that some source has in some row."""
    rows = used & (value != 0)
    ratios = [np.abs(100 * s.shift[rows] / value[rows]) for s in sources if rows.any()]
    return all(any(r.min() / 1.5 <= size <= 1.5 * r.max() for r in ratios) for size in sizes)
