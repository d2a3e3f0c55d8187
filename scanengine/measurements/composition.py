"""A label is accepted only if its words are known and its numbers bear it out."""

from collections.abc import Iterator, Sequence
from itertools import combinations

import numpy as np

from scanengine.arrays import Bools, Floats
from scanengine.formats.text import quoted
from scanengine.measurements import labels, magnitudes
from scanengine.measurements.questions import Question, as_yaml, setting, treatments
from scanengine.measurements.sources import UncertaintySource, quadrature
from scanengine.measurements.totals import is_statistics, is_their_sum
from scanengine.measurements.vocabulary import CAUSES, GLOBAL_CAUSES

# Along a spectrum, a relative statistical error grows by more than this. A systematic one does not.
_GROWTH = 100


def ask_about_label(
    source: UncertaintySource,
    others: Sequence[UncertaintySource],
    value: Floats,
    used: Bools,
    x_is_centrality: bool,
) -> Iterator[Question]:
    """Ask unless the label and the numbers settle how `source` correlates, beside `others`."""
    name, said = source.label, set(labels.words(source.label))
    unknown, is_systematic = labels.unknown_words(name), bool(said & {"sys", "corr", "b"})
    stat = [other for other in others if labels.words(other.label) == ("stat",)]
    found, readings = "", treatments(name)
    if source.kind == "unclear":
        found = "does not say how it correlates"
    elif source.treatment == "full":
        # The uncertainty of the geometry changes with centrality, and still moves all bins.
        spread = 1.1 if unknown else np.inf if x_is_centrality or said & GLOBAL_CAUSES else 2
        is_level = np.ptp(source.shift[used]) == 0
        spread = min(spread, 2) if is_level else spread
        if not magnitudes.is_one_fraction(source.shift, value, used, spread):
            found = "is called global, but is not one fraction of the values"
        if found and is_level:  # It may be the box that a figure draws around one.
            readings["its number is a fraction"] = setting(name, "{given_as: fraction}")
            readings["its number is a percentage"] = setting(name, "{given_as: percent}")
    elif source.kind == "other" and not is_systematic and not any(map(_is_pointwise, others)):
        found = "may hold the statistical error, as no other does"
        readings = dict(list(readings.items())[:2])
    elif source.kind == "other" and not labels.is_generic(name) and not (said & CAUSES):
        local = [s for s in others if s.treatment == "length"]
        if magnitudes.is_one_fraction(source.shift, value, used):
            found = "may be one fraction of all values, as a normalisation is"
        elif not is_systematic or (unknown and local and _exceeds(source, local, used)):
            found = "has a meaning that no rule knows"
    elif unknown and not (source.kind == "other" and is_systematic):
        found = f"has the word {quoted(unknown[0])}, which no rule knows"
    elif source.kind == "unspecified" and stat and _exceeds(source, stat, used):
        found = f"may be a total that holds {quoted(stat[0].label)}"
        readings = _holding(name, [stat[0].label])
        readings["it is a further error"] = setting(name, "length")
    if not found and is_their_sum(source, others, used):
        found = "equals the other errors in quadrature"
        readings = {"it is a further error": setting(name, source.treatment)}
    if found:
        ignored = {"it is a total, or no uncertainty of the values": setting(name, "ignore")}
        yield Question(f"{quoted(name)} {found}", readings | (ignored if others else {}))


def _is_pointwise(source: UncertaintySource) -> bool:
    return source.treatment == "uncorrelated" or source.kind in ("total", "unspecified")


def _exceeds(whole: UncertaintySource, parts: Sequence[UncertaintySource], used: Bools) -> bool:
    """Tell whether `whole` is large enough to hold `parts`, allowing for rounding."""
    return bool((quadrature(parts, len(used)) <= 1.1 * abs(whole.shift))[used].all())


def _holding(whole: str, parts: list[str]) -> dict[str, str]:
    held = {f"it holds {' and '.join(map(quoted, parts))}": parts}
    held |= {f"it holds only {quoted(part)}": [part] for part in parts if 1 < len(parts) < 8}
    held["it is a further error"] = []
    return {why: setting(whole, f"{{includes: {as_yaml(own)}}}") for why, own in held.items()}


def ask_about_a_sum(
    whole: UncertaintySource, others: Sequence[UncertaintySource], used: Bools
) -> Iterator[Question]:
    """Ask if an error whose label is that of a sum holds others, which would then count twice."""
    if "total" in whole.kind or not labels.may_be_a_sum(whole.label):
        return
    said, parts = set(labels.words(whole.label)), []
    for part in (s for s in others if "total" not in s.kind and _exceeds(whole, [s], used)):
        own = set(labels.words(part.label))
        is_alike = part.treatment == whole.treatment or "stat" in said & own
        if said & {"total", "quadrature"}:
            is_held = is_alike or (is_statistics(part) and not said & {"sys", "corr"})
        else:
            is_held = is_alike and own - {"sys"} < said - {"sys"}
        parts += [part.label] * is_held
    if parts:
        found = f"{quoted(whole.label)} may or may not include {' and '.join(map(quoted, parts))}"
        yield Question(found, _holding(whole.label, parts))


def ask_about_pairs(
    sources: Sequence[UncertaintySource], value: Floats, used: Bools, is_published: bool
) -> Iterator[Question]:
    """Ask about two errors with the same numbers, or whose labels seem to be swapped.

    A table of one's own may hold made-up data, whose `stat` and `sys` are equal on purpose.
    """
    pointwise = [s for s in sources if s.kind == "statistical"]
    for first, second in combinations(sources if is_published else pointwise, 2):
        kinds = {first.kind, second.kind}
        if "statistical" in kinds and kinds.intersection(labels.GLOBAL_KINDS):
            continue  # A scale cannot be the statistical error under another name.
        shift = first.shift[used]
        is_same = (shift == second.shift[used]).all() and len(set(shift.tolist())) > 2
        # Two percentages may well be equal, but two absolute errors are not so by chance.
        if is_same and not magnitudes.is_one_fraction(first.shift, value, used, 1.001):
            readings = {
                "one error is listed twice": setting(second.label, "ignore"),
                "they are two errors": setting(second.label, second.treatment),
            }
            found = f"{quoted(first.label)} and {quoted(second.label)} have the same numbers"
            yield Question(found, readings)
    if len(pointwise) != 1 or "uncorr" not in labels.words(pointwise[0].label):
        return
    steady = pointwise[0]
    for source in (s for s in sources if s.kind == "other" and "corr" in labels.words(s.label)):
        rows = used & (value != 0) & (source.shift != 0)
        ratio = np.abs(source.shift[rows] / value[rows])
        grows = rows.any() and ratio.max() > _GROWTH * ratio.min()
        if grows and magnitudes.is_one_fraction(steady.shift, value, used, 3):
            readings = {
                why: f"{setting(first.label, 'uncorrelated')}, {setting(second.label, 'length')}"
                for why, first, second in (
                    ("the labels are swapped", source, steady),
                    ("the labels are right", steady, source),
                )
            }
            found = f"{quoted(source.label)} grows as a statistical error does"
            yield Question(f"{found}, and {quoted(steady.label)} does not", readings)
