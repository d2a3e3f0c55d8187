"""Sources whose meaning depends on the others in the table: totals, and errors with no label."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from scanengine.arrays import Bools
from scanengine.formats.text import quoted
from scanengine.measurements import labels
from scanengine.measurements.questions import Question, holding
from scanengine.measurements.sources import UncertaintySource, quadrature

_BARE = ((), ("sys",))  # the words of labels such as 'error' and 'sys'


def resolve(
    sources: Sequence[UncertaintySource],
    includes: Mapping[int, list[int]],
    used: Bools,
    questions: list[Question],
) -> list[UncertaintySource]:
    """Count each part of a total once. `includes` has the parts where the study lists them."""
    resolved = list(sources)
    for i in range(len(resolved)):
        if i not in includes and resolved[i].treatment != "ignore":
            resolved[i] = _by_its_numbers(resolved[i], resolved[:i] + resolved[i + 1 :], used)
    totals = [i for i, s in enumerate(resolved) if "total" in s.kind or i in includes]
    for i in sorted(totals, key=lambda i: resolved[i].kind == "total"):
        if resolved[i].treatment != "ignore":
            parts = [resolved[j] for j in includes.get(i, ())]
            parts = parts if i in includes else _parts(i, resolved, used, questions)
            resolved[i] = _beyond_its_parts(resolved[i], parts, used)
    for i, source in enumerate(resolved):
        if _stands_for_statistics(source, resolved):
            resolved[i] = replace(source, kind="statistical", treatment="uncorrelated")
    return resolved


def _adds_up(total: UncertaintySource, parts: Sequence[UncertaintySource], used: Bools) -> bool:
    size, covered = np.abs(total.shift[used]), quadrature(parts, len(used))[used]
    return bool(size.any() and (abs(size - covered) <= 0.03 * covered).all())


def is_their_sum(total: UncertaintySource, parts: Sequence[UncertaintySource], used: Bools) -> bool:
    """Tell whether the numbers alone show a total. One part of its size could be a coincidence."""
    if len(parts) < 2 or used.sum() < 3 or not _adds_up(total, parts, used):
        return False
    if any(_adds_up(total, [part], used) for part in parts):
        return False
    # Errors that keep their proportions, such as 3%, 4% and 5%, add up in all rows or in none.
    # That is too little to call one of a numbered series a total, or to say it holds statistics.
    if labels.words(total.label) not in _BARE:
        return True
    rows = used & (total.shift != 0)
    shares = np.abs([part.shift[rows] / total.shift[rows] for part in parts])
    is_unlikely = total.label[-1:].isdigit() or any(map(is_statistics, parts))
    return not is_unlikely or bool(np.ptp(shares, axis=1).max() > 1e-3)


def _by_its_numbers(
    source: UncertaintySource, others: Sequence[UncertaintySource], used: Bools
) -> UncertaintySource:
    """Recognise a total that is only called 'sys' or 'error', and a 'total' without statistics."""
    others = [other for other in others if other.treatment != "ignore"]
    if source.kind == "total" and "stat" not in labels.words(source.label):
        stat = quadrature([s for s in others if "stat" in labels.words(s.label)], len(used))
        if ((np.abs(source.shift) < 0.9 * stat) & (source.shift != 0))[used].any():
            return replace(source, kind="systematic total")
    if labels.words(source.label) in _BARE and len(others) > 1:
        causes = [s for s in others if "total" not in s.kind and labels.words(s.label) != ("stat",)]
        for parts in (causes, [s for s in causes if s.kind not in labels.GLOBAL_KINDS], others):
            if is_their_sum(source, parts, used):
                return replace(source, treatment="ignore")
    return source


def _parts(
    index: int, sources: Sequence[UncertaintySource], used: Bools, questions: list[Question]
) -> list[UncertaintySource]:
    """Return the listed sources that a total holds. A global one is often quoted beside it."""
    total = sources[index]
    parts = [s for s in sources if s is not total and s.treatment != "ignore" and s.kind != "total"]
    if total.kind != "total":
        parts = [s for s in parts if s.kind != "unspecified" and not is_statistics(s)]
    local = [s for s in parts if s.kind not in labels.GLOBAL_KINDS]
    size = np.abs(total.shift[used])
    if 3 * (size < 0.93 * quadrature(local, len(used))[used]).sum() >= max(len(size), 1):
        listed = [part.label for part in local]
        held = {"it holds them all, and is rounded": listed, "it holds none of them": []}
        for name in listed if 1 < len(listed) < 8 else ():
            held[f"it lacks {quoted(name)}"] = [other for other in listed if other != name]
        found = f"{quoted(total.label)} is smaller than the errors beside it"
        questions.append(Question(found, holding(total.label, held)))
        return local
    if len(local) == len(parts) or (size <= 1.01 * quadrature(local, len(used))[used]).all():
        return parts
    if (remark := labels.aside(total.label)) and remark[1] in labels.GLOBAL_KINDS:
        return parts if remark[0] else [s for s in parts if s.kind != remark[1]]
    if _adds_up(total, parts, used):
        return parts
    if _adds_up(total, local, used) or (size < 0.97 * quadrature(parts, len(used))[used]).any():
        return local
    names = " and ".join(quoted(s.label) for s in parts if s.kind in labels.GLOBAL_KINDS)
    held = {"it does": [s.label for s in parts], "it does not": [s.label for s in local]}
    readings = holding(total.label, held)
    questions.append(Question(f"{quoted(total.label)} may or may not include {names}", readings))
    return local


def is_statistics(source: UncertaintySource) -> bool:
    """Tell the statistical error from an uncorrelated systematic one, which has its kind."""
    said = labels.words(source.label)
    return said[:1] == ("stat",) or (source.kind == "statistical" and not {"sys", "a"} & {*said})


def _beyond_its_parts(
    total: UncertaintySource, parts: Sequence[UncertaintySource], used: Bools
) -> UncertaintySource:
    """Keep of a quoted total only what its listed parts do not account for."""
    covered = quadrature([s for s in parts if s.treatment != "ignore"], len(used))
    if not covered.any():
        return total
    rows = used if used.any() else np.ones_like(used)
    size, whole = np.abs(total.shift[rows]), covered[rows]
    # Rounding to two digits moves single rows by up to a tenth.
    if (size <= 1.1 * whole).all() and np.mean(size <= 1.01 * whole) > 0.5:
        return replace(total, treatment="ignore")
    rest = np.sqrt(np.maximum(total.shift**2 - covered**2, 0))
    return replace(total, label=f"{total.label} beyond its parts", shift=rest)


def _stands_for_statistics(source: UncertaintySource, sources: Sequence[UncertaintySource]) -> bool:
    """Tell whether a plain 'error' or 'total' holds the statistical error, as no other does.

    Smoothly correlated, it would claim that the shape of the data is known almost exactly.
    """
    by_default = source.treatment == "length" and source.shared is None
    if source.kind not in ("unspecified", "total") or not by_default:
        return False
    others = [s for s in sources if s is not source and s.treatment != "ignore"]
    listed = filter(is_statistics, others)
    return not any((other.shift * source.shift).any() for other in listed)
