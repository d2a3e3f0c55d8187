"""A label is accepted only if it names one treatment, and its numbers bear that out."""

import re
from collections.abc import Iterator, Sequence
from itertools import combinations

import numpy as np

from scanengine.arrays import Bools
from scanengine.formats.series import Series
from scanengine.formats.text import quoted
from scanengine.measurements import labels, magnitudes
from scanengine.measurements.questions import Question, holding, setting, treatments
from scanengine.measurements.sources import UncertaintySource, quadrature
from scanengine.measurements.totals import is_statistics, is_their_sum
from scanengine.measurements.vocabulary import CAUSES, GLOBAL_CAUSES, RESCALES

# Along a spectrum, a relative statistical error grows by more than this. A systematic one does not.
_GROWTH = 100
_CENTRALITY = re.compile(r"cent|part|coll|mult|percentile", re.IGNORECASE)
_PLUS = re.compile(
    r"[+&\u2295]|\\oplus|(?<![a-z])(?:and|plus|with|incl(?!usive)[a-z]*)(?![a-z])", re.I
)
_WHOLE = frozenset(("total", "quadrature", "all", "everything", "whole", "complete", "comb", "net"))
_EDITION = re.compile(
    r"(?<![a-z])(old(er)?|new(er)?|prev[a-z]*|prel[a-z]*|final(?!\W*state)|orig[a-z]*|alt[a-z]*"
    r"|updated?|revised|latest|copy|backup|bak|raw|pub(lished)?|paper|draft|te?mp|test|conservative"
    r"|sym(m[a-z]*)?|(v|ver|version|rev) ?\d+|(19|20)\d\d)(?![a-z\d])|(?<=[a-z])(?-i:Old|New)\b",
    re.IGNORECASE,
)
# The plus of a collision system, as in p+Pb, adds nothing.
_SYSTEM = re.compile(r"(?<![a-z])([pdo]|he|cu|xe|au|pb) ?\+ ?([pou]|al|cu|xe|au|pb)(?![a-z])", re.I)


def ask_about_label(
    source: UncertaintySource, others: Sequence[UncertaintySource], series: Series, used: Bools
) -> Iterator[Question]:
    """Ask unless the label and the numbers settle how `source` correlates, beside `others`."""
    name, said, value = source.label, set(labels.words(source.label)), series.value
    unknown, is_systematic = labels.unknown_words(name), bool(said & {"sys", "corr", "b"})
    stat = [other for other in others if labels.words(other.label) == ("stat",)]
    has_pointwise = any(
        s.treatment == "uncorrelated" or s.kind in ("total", "unspecified") for s in others
    )
    found, readings = "", treatments(name)
    if source.kind == "unclear":
        found = "does not say how it correlates"
    elif source.treatment == "full":
        # The uncertainty of the geometry changes with centrality, and still moves all bins.
        is_sure = said & {*GLOBAL_CAUSES, "fullcorr"} or not series.is_published
        is_sure = is_sure or any(_CENTRALITY.search(axis.name) for axis in series.axes)
        is_mixed = (unknown or said & CAUSES) and "fullcorr" not in said
        spread = 1.1 if is_mixed else np.inf if is_sure else 2
        varies = np.ptp(source.shift[used]) > 0  # The rules on units have judged a constant.
        if varies and not magnitudes.is_one_fraction(source.shift, value, used, spread):
            found = "is called global, but is not one fraction of the values"
    elif source.kind == "other" and not is_systematic and not has_pointwise:
        found = "may hold the statistical error, as no other does"
        readings = dict(list(readings.items())[:2])
    elif source.kind == "other" and not labels.is_generic(name) and not (said & CAUSES):
        if not is_systematic:
            found = "has a meaning that no rule knows"
        elif series.is_published and magnitudes.is_one_fraction(source.shift, value, used):
            found = "may be one fraction of all values, as a normalisation is"
    elif unknown and not (source.kind == "other" and is_systematic):
        # The only statistical error stays that, whatever particle or sample its label names.
        is_alone = is_statistics(source) and not any(map(is_statistics, others))
        if not (is_alone and "stat" in said) or any(map(RESCALES.match, unknown)):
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


def _exceeds(whole: UncertaintySource, parts: Sequence[UncertaintySource], used: Bools) -> bool:
    """Tell whether `whole` is large enough to hold `parts`, allowing for rounding."""
    return bool((quadrature(parts, len(used)) <= 1.1 * abs(whole.shift))[used].all())


def _holding(whole: str, parts: list[str]) -> dict[str, str]:
    held = {f"it holds {' and '.join(map(quoted, parts))}": parts}
    held |= {f"it holds only {quoted(part)}": [part] for part in parts if 1 < len(parts) < 8}
    return holding(whole, held | {"it is a further error": []})


def ask_about_a_sum(
    whole: UncertaintySource, others: Sequence[UncertaintySource], used: Bools
) -> Iterator[Question]:
    """Ask if an error whose label is that of a sum holds others, which would then count twice."""
    said, parts = set(labels.words(whole.label)), []
    is_sum = bool(said & _WHOLE) or labels.words(whole.label) == ("sys", "full")
    if "total" in whole.kind or not (is_sum or _PLUS.search(_SYSTEM.sub("", whole.label))):
        return
    for part in (s for s in others if "total" not in s.kind and _exceeds(whole, [s], used)):
        own = set(labels.words(part.label))
        is_alike = part.treatment == whole.treatment or "stat" in said & own
        if is_sum:
            is_held = is_alike or (is_statistics(part) and not said & {"sys", "corr"})
        else:
            is_held = is_alike and own - {"sys"} < said - {"sys"}
        parts += [part.label] * is_held
    if parts:
        found = f"{quoted(whole.label)} may or may not include {' and '.join(map(quoted, parts))}"
        yield Question(found, _holding(whole.label, parts))


def _why_one(
    first: UncertaintySource, second: UncertaintySource, series: Series, used: Bools
) -> str:
    """Say why two sources may be one error that is listed twice, or else return ''."""
    names, kinds = (first.label, second.label), {first.kind, second.kind}
    stems = tuple(_EDITION.sub(" ", name) for name in names)
    if stems != names and labels.words(stems[0]) == labels.words(stems[1]):
        return "may be two versions of one error"
    one, other = first.shift[used], second.shift[used]
    if "statistical" in kinds and kinds.intersection(labels.GLOBAL_KINDS):
        return ""  # A scale cannot be the statistical error under another name.
    is_same, is_near = (one == other).all(), False
    if not series.is_published:
        # Made-up data may have equal `stat` and `sys`. An unknown word may mark a small revision.
        is_same &= kinds == {"statistical"}
        added = set(labels.words(names[0])) ^ set(labels.words(names[1]))
        if added and added in (set(labels.unknown_words(name)) for name in names):
            is_near = bool((abs(one - other) <= abs(one) / 4).all())
    # Two percentages may well be equal, but two absolute errors are not so by chance.
    if (is_same or is_near) and len(set(one.tolist())) > 2:
        is_flat = magnitudes.is_one_fraction(first.shift, series.value, used, 1.001)
        return "" if is_flat else f"have {'the same' if is_same else 'similar'} numbers"
    return ""


def ask_about_pairs(
    sources: Sequence[UncertaintySource], series: Series, used: Bools
) -> Iterator[Question]:
    """Ask about two errors that may be one, or whose labels seem to be swapped."""
    for first, second in combinations(sources, 2):
        if found := _why_one(first, second, series, used):
            readings = {
                f"only {quoted(kept.label)} counts": setting(dropped.label, "ignore")
                for kept, dropped in ((first, second), (second, first))
            }
            readings["they are two errors"] = setting(second.label, second.treatment)
            yield Question(f"{quoted(first.label)} and {quoted(second.label)} {found}", readings)
    pointwise, value = [s for s in sources if s.kind == "statistical"], series.value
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
