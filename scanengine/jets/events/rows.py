"""Particle rows are parsed here, since pandas and pyarrow take longer for them
(benchmarks/events.py), and neither says between which rows the events' headers stood."""

import numpy as np

from scanengine.arrays import Floats, Ints
from scanengine.compiled import inlined, jit

_NEWLINE, _RETURN, _TAB, _BLANK, _HASH, _PLUS, _MINUS, _POINT, _ZERO = b"\n\r\t #+-.0"
_E, _D, _LOWER_CASE = ord("e"), ord("d"), 32
_ONE = np.uint64(1)  # unsigned positions spare the test for negative indices
_FULL = 10**17  # one more digit still fits into 64 bits
_POWERS = np.array([float(f"1e{power}") for power in range(309)])


@jit(error_model="numpy")
def parse(
    text: Ints, pid: Ints, status: Ints, momentum: Floats, comments: Ints, restarts: Ints
) -> tuple[int, int, int, int, int]:
    """Reads rows of index, pid, status, E, px, py, pz and perhaps eta, phi, up to a faulty one.

    `text` must end with a newline. `comments` is (comment, 3): start, end, rows before it.
    `restarts` gets the rows at which the index falls back to 0. Returns the numbers of rows,
    comments, restarts and lines, and where the faulty line starts or -1.
    """
    cell = np.empty(10)
    at, rows, notes, lines = np.uint64(0), 0, 0, 0
    restarted, index = 0, 0.0
    while at < np.uint64(len(text)):
        start, cells, sound = at, 0, True
        while sound:
            at = skip_blanks(text, at)
            if text[at] == _NEWLINE or text[at] == _HASH:
                break
            cell[cells], at = number(text, at)
            sound = np.isfinite(cell[cells]) and text[at] <= _BLANK and cells < 9
            cells += 1
        if cells:
            whole = cell[1] == np.int32(cell[1]) and cell[2] == np.int32(cell[2])
            if not (sound and whole and (cells == 7 or cells == 9)):
                return rows, notes, restarted, lines, int(np.int64(start))
            if cell[0] == 0 and index > 0:
                restarts[restarted] = rows
                restarted += 1
            index, pid[rows], status[rows] = cell[0], cell[1], cell[2]
            for k in range(4):
                momentum[rows, k] = cell[3 + k]
            rows += 1
        is_comment = text[at] == _HASH and not cells
        while text[at] != _NEWLINE:
            at += _ONE
        if is_comment:
            comments[notes, 0], comments[notes, 1], comments[notes, 2] = start, at, rows
            notes += 1
        at, lines = at + _ONE, lines + 1
    return rows, notes, restarted, lines, -1


@inlined
def skip_blanks(text: Ints, at: np.uint64) -> np.uint64:
    while text[at] == _BLANK or text[at] == _TAB or text[at] == _RETURN:
        at += _ONE
    return at


@inlined
def number(text: Ints, at: np.uint64) -> tuple[float, np.uint64]:
    """Return a number or NaN, and its end. It is exact for 15 digits and exponents up to 22."""
    sign, first = _sign(text, at)
    mantissa, at, power = _digits(text, first, 0)
    if text[at] == _POINT:
        point, first = at + _ONE, first + _ONE
        mantissa, at, dropped = _digits(text, point, mantissa)
        power -= int(np.int64(at - point)) - dropped
    if at != first and (text[at] | _LOWER_CASE == _E or text[at] | _LOWER_CASE == _D):
        direction, first = _sign(text, at + _ONE)
        exponent, at, _ = _digits(text, first, 0)
        power += direction * exponent
    if at == first:
        return np.nan, at
    if power == 0:
        return float(sign * mantissa), at
    scale = _POWERS[np.uint64(min(abs(power), 308))]
    return (sign * mantissa / scale if power < 0 else sign * mantissa * scale), at


@inlined
def _sign(text: Ints, at: np.uint64) -> tuple[int, np.uint64]:
    minus = text[at] == _MINUS
    return 1 - 2 * minus, at + np.uint64(minus | (text[at] == _PLUS))


@inlined
def _digits(text: Ints, at: np.uint64, value: int) -> tuple[int, np.uint64, int]:
    """Append digits to a value. Return it, their end, and how many were too many to keep."""
    end, total = at, value
    while np.uint8(text[end] - _ZERO) < 10:
        total = 10 * total + (text[end] - _ZERO)
        end += _ONE
    if value < 10**7 and end - at <= 10:  # As nearly always, nothing can have overflowed.
        return total, end, 0
    while at < end and value < _FULL:
        value = 10 * value + (text[at] - _ZERO)
        at += _ONE
    return value, end, int(np.int64(end - at))
