"""The uncertainties whose size a table states in words, in a title, qualifier or description."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from enum import StrEnum
from typing import NamedTuple

import numpy as np

from scanengine.arrays import Bools, Floats
from scanengine.formats.series import Series
from scanengine.measurements import magnitudes
from scanengine.measurements.labels import split_remark, words
from scanengine.measurements.questions import Question, setting, treatments
from scanengine.measurements.sentences import NUMBER, Sentence, percentages, plain, sentences
from scanengine.measurements.sources import UncertaintySource, make_source, override, sized
from scanengine.measurements.vocabulary import CAUSES, GLOBAL, GLOBAL_CAUSES, NAMED_FRACTION, spell
from scanengine.study.observables import SourceSettings

_DECIMAL = (
    r"(?<![\d.-])(?:\d+(?:\.\d+)? ?(?:(?:x|times|\*|cdot) ?10|e) ?- ?\d+|\d*\.\d+)(?![\d.]*\d| ?%)"
)
_ABSOLUTE = re.compile(
    rf"({_DECIMAL}) (?:[a-z]+ ){{0,3}}?(?<![gtm]ev )(?:uncertainty|error)\b"
    rf"|(?:unc\w+|errors?) (?:of|is|are) (?:about )?(?:\u00b1 )?({_DECIMAL})|{NAMED_FRACTION}"
)
_OF_ADDING = re.compile(r"should|must|needs?|affect|amounts?|coming|arising|resulting|originating")
_EXPERIMENT = re.compile(r"\b(STAR|PHENIX|BRAHMS|PHOBOS|ALICE|ATLAS|CMS|LHCb|NA\d\d|WA\d\d)\b")
_SCOPE = r"for (?!all|clarity|each|th(e|is) (data|t)|(the )?(pp |p p )?(ref|lumi|taa|norm)\b)"
_NAMES = {"lumi": "luminosity", "taa": "TAA", "br": "branching ratio", "beam": "beam"}


class Doubt(StrEnum):
    """What a statement leaves open, in the words of the question."""

    UNIT = "has no percent sign"
    SIZES = "has several sizes"
    LISTED = "may be part of the listed errors"
    SCOPE = "may not apply to this column"
    CORRELATION = "does not say how it correlates"
    MEANING = "may speak of a further uncertainty"


class Statement(NamedTuple):
    """Words that give the `sizes` of an uncertainty in percent. `doubt` says what is open."""

    label: str
    text: str
    sizes: tuple[float, ...]
    is_global: bool
    doubt: Doubt | None = None
    may_sum_up: bool = False  # It may just give the size of the listed errors.


def read(series: Series) -> tuple[list[Statement], list[Sentence]]:
    """Return all that a table says about uncertainties: what has a size, and the other remarks."""
    found, others, notes = [], [], []
    for name, value in series.qualifiers:
        if statement := _in_qualifier(name, value):
            found.append(statement)
        elif value.strip(" %") != "0":
            notes.append(f"{name}: {value}")
    prose = {
        "qualifier": notes,
        "title": [series.name],
        "description": [series.description or ""],
        "label": list(dict.fromkeys(split_remark(error.label)[1] for error in series.errors)),
        "record": [series.comment],
    }
    for place, texts in prose.items():
        own: list[Statement] = []
        is_own = place == "description" and not series.is_published
        for sentence in (s for text in texts if text for s in sentences(text, is_own)):
            # A record's comment is mostly an abstract, whose results have errors of their own.
            if place != "record" or _is_about_tables(sentence):
                stated = [] if sentence.is_within else list(_in_sentence(sentence, place, is_own))
                own += stated
                others += [] if stated else [sentence]
        for count, each in enumerate(own, 1):
            found.append(each._replace(label=f"{each.label} ({place}{f' {count}' * (count > 1)})"))
    return found, others


def is_from_prose(label: str) -> bool:
    """Tell whether this is the label that a statement in running text is given."""
    return bool(re.search(r"\((description|title|qualifier|label|record)( \d+)?\)$", label))


def _is_about_tables(sentence: Sentence) -> bool:
    is_result = re.search(r"\d\W*\W(stat|syst?)\b", plain(sentence.text))
    is_sized = sentence.sizes and sentence.says("sys")
    has_term = sentence.is_global or sentence.says("(un|full)?corr|ptp|not (incl|shown)")
    return sentence.says("error|sys") and bool(is_sized or has_term) and not is_result


def _in_qualifier(name: str, value: str) -> Statement | None:
    said = set(spell(name))
    if not (said & {"error", "sys", "stat", "global", "norm"} or said >= {"type", "c"}):
        return None
    title, text = plain(name), plain(value)
    if len(re.findall(r"[a-z]{3,}", text)) > 3:
        return None
    sizes = percentages(text if "%" in text else text + "%")
    if not sizes and re.fullmatch(rf"{NUMBER} ?- ?{NUMBER} ?%?", text):
        sizes = tuple(map(float, re.findall(NUMBER, text)))
    is_global = bool(GLOBAL & {*said, *spell(value)}) or said >= {"type", "c"}
    doubts = {
        Doubt.UNIT: "%" not in text and not re.search(r"(?<![\d ]) ?[\[(]? ?%", title),
        Doubt.SIZES: len(sizes) > 1,
        Doubt.CORRELATION: bool(said & {"uncorr", "ptp"}),
        Doubt.LISTED: not is_global,
    }
    label = re.sub(r"(?i)\s*[\[(]\W*(%|pct)\W*[\])]$|\s*\[.*\]$", "", name)
    doubt = next(filter(doubts.get, doubts), None)
    return Statement(label, f"{name}: {value}", sizes, is_global, doubt) if sizes else None


def _in_sentence(sentence: Sentence, place: str, is_own: bool) -> Iterator[Statement]:
    causes = GLOBAL.intersection(sentence.words) - {"global", "norm", "fullcorr"}
    name, is_global = "luminosity" if causes == {"lumi"} else "global", sentence.is_global
    is_apart = sentence.is_apart or sentence.says("also|separately")
    # By custom, what is called global is quoted beside the errors and not within them.
    by_custom = sentence.says("global|type c") and not sentence.says("incl|represents?|due to")
    is_named = place != "description" or sentence.says("error|sys")
    is_odd = sentence.says(
        r"uncorr|ptp|only|model|qcd|cancels?|(at|up) (most|to)|than|below|type b|part(ial)?ly"
        r"|part of|into account|(?<!be )(?<!in )quadrature"
    )
    is_of_others = sentence.says(_SCOPE) or (_EXPERIMENT.search(sentence.text) and not is_own)
    is_plain = is_named and not is_odd and all(map(_OF_ADDING.match, sentence.unread))
    # Each of several sizes may have a cause of its own, as in 'luminosity (2%) and TAA (5%)'.
    named = [word for word in sentence.words if word in GLOBAL_CAUSES]
    is_paired = 1 < len(set(named)) == len(named) == len(sentence.sizes)
    is_paired &= not sentence.says(r"or|between|rang\w+|var\w+|total")
    doubts = {
        Doubt.SIZES: len(sentence.sizes) > 1 and not is_paired,
        Doubt.CORRELATION: is_apart and not (is_global and is_plain),
        Doubt.MEANING: not (is_global and is_plain),
        Doubt.SCOPE: place == "record" or (place == "description" and bool(is_of_others)),
        Doubt.LISTED: place == "description" and not (is_apart or by_custom),
    }
    if sentence.sizes:
        may_sum_up = is_plain and CAUSES.isdisjoint(sentence.words)
        may_sum_up &= not (is_global or is_apart or sentence.says("corr|ref"))
        doubt = next(filter(doubts.get, doubts), None)
        each = [(name, sentence.sizes)]
        if is_paired:
            each = [(_NAMES[c], (size,)) for c, size in zip(named, sentence.sizes, strict=True)]
        for label, sizes in each:
            yield Statement(label, sentence.text, sizes, is_global, doubt, may_sum_up)
    for match in _ABSOLUTE.finditer(plain(sentence.text)):
        size = re.sub(r"(x|times|\*|cdot)10", "e", match[match.lastindex or 0].replace(" ", ""))
        yield Statement(name, sentence.text, (float(size),), is_global, Doubt.UNIT)


def add(
    statement: Statement,
    chosen: SourceSettings,
    sources: list[UncertaintySource],
    added: Sequence[UncertaintySource],
    value: Floats,
    used: Bools,
) -> Question | None:
    """Append a stated uncertainty to `sources`, unless it is one of them or of the study's `added`.

    Return the question that it raises, if any.
    """
    sizes, doubt = statement.sizes, statement.doubt
    shift = sized(chosen.size or f"{sizes[0]}{'%' * (doubt != Doubt.UNIT)}", value)
    source = replace(make_source(statement.label, shift), treatment="full")
    if not chosen.size and chosen.treatment != "ignore":
        if _is_listed(statement, sources, added, value, used):
            return None
        others = [s for s in sources if s.kind == source.kind and s.treatment == "full"]
        if is_from_prose(statement.label) and (others or added):
            doubt = doubt or Doubt.LISTED
        elif doubt == Doubt.LISTED and statement.is_global and not added:
            # An error that is smaller than the stated one in some row does not hold it.
            holders = (s for s in sources if s.treatment != "ignore")
            holders = (s for s in holders if words(s.label) != ("stat",))
            is_held = any((abs(s.shift) >= 0.8 * abs(shift))[used].all() for s in holders)
            doubt = doubt if is_held else None
    sources.append(override(source, chosen))
    is_settled = chosen.has_treatment and len(sizes) == 1 and doubt != Doubt.UNIT
    if not doubt or chosen.size or chosen.treatment == "ignore" or is_settled or not used.any():
        return None
    return Question(f'the table says "{statement.text}", which {doubt}', _readings(statement))


def _is_listed(
    statement: Statement,
    sources: list[UncertaintySource],
    added: Sequence[UncertaintySource],
    value: Floats,
    used: Bools,
) -> bool:
    """Tell whether a source has the stated size. If so, that one becomes fully correlated."""
    known, sizes = [*sources, *added], statement.sizes
    if statement.doubt == Doubt.UNIT:
        return any(np.allclose(abs(s.shift[used]), sizes[0], atol=0) for s in known)
    summed_up = [s for s in known if s.kind != "statistical" or "sys" not in statement.text.lower()]
    if statement.may_sum_up and magnitudes.spans_percentages(sizes, summed_up, value, used):
        return True
    is_global = statement.is_global and len(sizes) == 1
    same = [magnitudes.find_percentage(size, known, value, used) for size in sizes]
    for i in (i for i in same if i is not None and i < len(sources) and is_global):
        if sources[i].treatment == "length" and sources[i].shared is None:
            sources[i] = replace(sources[i], treatment="full")
    # The fully correlated sources may have the size between them.
    full = np.hypot.reduce([0 * value, *(s.shift for s in known if s.treatment == "full")])
    is_held = magnitudes.is_percentage(float(np.hypot.reduce(sizes)), full, value, used)
    return is_held or any(i is not None for i in same)


def _readings(statement: Statement) -> dict[str, str]:
    label, first = statement.label, statement.sizes[0]
    sizes = {f"{size:g}% applies to all bins together": f"{size:g}%" for size in statement.sizes}
    if len(statement.sizes) > 1:
        sizes["all of them apply, in quadrature"] = f"{np.hypot.reduce(statement.sizes):.4g}%"
    elif statement.doubt == Doubt.UNIT:
        sizes["it is a fraction of the values"] = f"{100 * first:g}%"
        sizes["it has the units of the values"] = f"{first:g}"
    readings = {why: setting(label, f"{{size: {size}}}") for why, size in sizes.items()}
    if statement.doubt in (Doubt.CORRELATION, Doubt.MEANING):
        readings = treatments(label)
    return readings | {"the errors hold it, or it does not apply": setting(label, "ignore")}
