"""Sources of uncertainty: their signed sizes, and how they correlate."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from scanengine.arrays import Floats
from scanengine.formats.series import parse_shift
from scanengine.measurements.labels import Kind, kind_of
from scanengine.study.observables import SourceSettings

# q-hat paper (arXiv:2102.11337), eq. 14
LENGTH = 0.2
EXPONENT = 1.9

Treatment = Literal["uncorrelated", "full", "length", "ignore", "matrix"]
_TREATMENTS: dict[Kind, Treatment] = {
    "statistical": "uncorrelated",
    "normalisation": "full",
    "luminosity": "full",
}


@dataclass(frozen=True)
class UncertaintySource:
    """A source of uncertainty, of which one standard deviation moves the values by `shift`.

    `length` is a fraction of the span of x. Sources with one `shared` name act as one. Left as
    None, that is decided by kind: a luminosity is shared, and nothing else.
    """

    label: str
    shift: Floats
    kind: Kind
    treatment: Treatment
    length: float = LENGTH
    exponent: float = EXPONENT
    shared: str | None = None


def symmetrise(plus: Floats, minus: Floats) -> Floats:
    """Return the mean of the two magnitudes, with the sign of the upward shift.

    A missing side counts as zero. Columns without any negative entry are magnitudes.
    """
    plus, minus = np.where(np.isfinite(plus), plus, 0), np.where(np.isfinite(minus), minus, 0)
    if (plus > 0).all():
        return (plus + np.abs(minus)) / 2
    signed = (plus < 0).any() or (minus < 0).any()
    downward = (plus < 0) | (signed & (plus == 0) & (minus > 0))
    size = (np.abs(plus) + np.abs(minus)) / 2
    return np.asarray(np.where(downward, -size, size))


def sized(size: str, value: Floats) -> Floats:
    """Return the shifts of a `size` such as '0.1' or '4%'. A missing value has none."""
    shift = np.array([parse_shift(size, each) for each in value], dtype=float)
    return np.where(np.isnan(shift), 0, shift)


def make_source(label: str, shift: Floats) -> UncertaintySource:
    """Give a source the treatment that its label calls for."""
    kind = kind_of(label)
    return UncertaintySource(label, shift, kind, _TREATMENTS.get(kind, "length"))


def override(source: UncertaintySource, settings: SourceSettings) -> UncertaintySource:
    """Apply a study's settings. A source given a treatment is shared only if they say so."""
    treatment = settings.treatment or ("length" if settings.length or settings.exponent else None)
    if treatment is None and not settings.shared:
        return source
    return replace(
        source,
        treatment=treatment or "full",
        length=settings.length or LENGTH,
        exponent=settings.exponent or EXPONENT,
        shared=settings.shared or "",
    )


def quadrature(sources: Sequence[UncertaintySource], bins: int) -> Floats:
    """Add the sources in quadrature, for each of the `bins` bins."""
    return np.sqrt(sum((source.shift**2 for source in sources), np.zeros(bins)))
