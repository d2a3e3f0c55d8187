"""A remark on uncertainties is accepted only if it says what the table's sources say already."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from scanengine.formats.series import Series
from scanengine.formats.text import quoted
from scanengine.measurements import labels, vocabulary
from scanengine.measurements.questions import Question, holding, setting, treatments
from scanengine.measurements.sentences import Sentence
from scanengine.measurements.sources import UncertaintySource, make_source
from scanengine.measurements.vocabulary import CAUSES, COUPLES, GLOBAL, GLOBAL_CAUSES, spell

# The key of `errors` with which a study says that it has dealt with the remarks.
KEY = "remarks"
_POINTWISE = frozenset(("uncorr", "ptp"))
_KEPT_APART = r"sys( \w+){0,2} (not incl|excl)( the)? stat|stat( \w+){0,2} not incl in( the)? sys"
_DRAWN_OR_FOUND = (
    r"(?=.*\bstat\b)(?=.*\bsys\b).*\b(bars?|box(es)?|bands?)|(stat|sys) .*(model|taken|arises?"
    r"|comes?|stems?|(estimat|evaluat|obtain|determin|comput|deriv|propagat|assess)ed)( \w+ly)?"
    r" (by|from|with|using|via|through|as the)"
)
# The causes of a global error may be anything, as long as no further clause follows.
_OF_GLOBAL = re.compile(
    r"((?:\w+ )?(?:global|norm|type c)(?: sys)? error)(?: not incl in(?: the)? sys \w+)? (?:is )?"
    r"(?:incl(?! in)|due to|\w+ from)(?!.* (is|are|not?|excl|extra|but|with|be|being|\w*corr) )(.*)"
)
_IN_ORDER = re.compile(r"first sys (\w*corr) (?:sys )?second (?:sys )?(\w*corr)(?: sys)?")
_BY_PLACE = re.compile(
    r"(first|second) sys (?:describes )?(?:(not fullcorr)|(?:a )?(?:norm|global) fullcorr)"
    r"(?: across(?: all)?)?"
)
_LINKS = spell("the is are error and that which one to other points bins between ptp")


def ask(
    remarks: Sequence[Sentence],
    sources: Sequence[UncertaintySource],
    bare: Sequence[str],
    series: Series,
) -> Iterator[Question]:
    """Ask about the remarks that `sources` do not account for. Those in `bare` have no unit."""
    open_ = [r for r in remarks if not _is_accounted(r, sources, bool(bare), series)]
    if not open_:
        return
    done = setting(KEY, "ignore")
    readings = {"the labels say it all, and no uncertainty is missing": done}
    for remark in open_:
        readings |= {why: f"{done}, {line}" for why, line in _readings(remark, sources, bare)}
    text = '" and "'.join(dict.fromkeys(remark.text for remark in open_))
    found = f'the table says "{text}", which its labels do not account for'
    yield Question(f"{found} (add one that it lacks as in `scale: {{size: 5%}}`)", readings)


def read_order(remark: Sentence, sources: list[UncertaintySource]) -> bool:
    """Apply a remark on how the first and the second `sys` correlate. Tell whether it is one."""
    twins = [i for i, source in enumerate(sources) if labels.words(source.label) == ("sys",)]
    order = _IN_ORDER.fullmatch(" ".join(word for word in remark.words if word not in _LINKS))
    if not order or len(twins) != 2:
        return False
    for i, word in zip(twins, order.groups(), strict=True):
        if sources[i].treatment == "length" and sources[i].shared is None:
            sources[i] = replace(make_source(word, sources[i].shift), label=sources[i].label)
    return True


def _is_accounted(
    remark: Sentence, sources: Sequence[UncertaintySource], bare: bool, series: Series
) -> bool:
    if placed := _BY_PLACE.fullmatch(" ".join(w for w in remark.words if w not in _LINKS)):
        found = [s.treatment for s in sources if labels.words(s.label) != ("stat",)]
        wanted = "length" if placed[2] else "full"
        return len(found) == 2 and found[placed[1] == "second"] == wanted
    listed = {word for source in sources for word in spell(source.label)}
    told = _OF_GLOBAL.match(" ".join(remark.words) + " ")
    if told and listed & {"global", "norm", "c"}:
        # A cause that is also listed would count twice, unless it is an error of the reference.
        parts = GLOBAL_CAUSES if remark.says("pp|ref") else GLOBAL_CAUSES | CAUSES | {"stat", "sys"}
        if not parts & listed & {*told[3].split()}:
            remark = remark._replace(words=tuple(told[1].split()))
    said, words = set(remark.words), " ".join(remark.words)
    if re.search(r"\blimits?\b", remark.text.lower()):  # Such rows must have been set aside.
        return bool(np.isnan(series.value).any()) or remark.says("(no|excl) error")
    # Bins that share events have correlated statistical errors.
    if re.search(r"cumulative|overlapping|neighbo|adjacent", remark.text.lower()):
        return False
    is_sorted = remark.is_global or bool(said & {"sys", "stat", "total", "model", "incl"})
    if not is_sorted and remark.says("x axis|bin (widths?|sizes?|range)"):
        return True
    active = [source for source in sources if source.treatment != "ignore"]
    unread = remark.unread.intersection(said) - listed - set(spell(series.name))
    # Where it tells how the errors were drawn or found, only some unknown words matter.
    if remark.says(_DRAWN_OR_FOUND) and not (remark.is_apart or remark.says(r"\w*corr")):
        named = re.findall(r"(?:^|\b(?:the|an?|and) )(\w+) (?:sys|stat|error)\b", words)
        unread = frozenset(
            word for word in unread if word in named or vocabulary.MATTERS.match(word)
        )
    is_of_scale = remark.is_global and not remark.says("^(the )?(sys|type [ab]) error .* scale")
    if is_of_scale and any(source.treatment == "full" for source in active):
        unread = frozenset(word for word in unread if not COUPLES.match(word))
    if unread or labels.sigmas(remark.text) != 1 or (bare and remark.has_unit):
        return False
    barns = set(re.findall(r"\b[munpf]b\b", f"{remark.text} {series.name}"))
    if remark.says("error (are )?x 10+|full width|orders? of magnitude") or (
        len(barns) > 1 and not series.is_published
    ):
        return False
    # An error that cancels is none of this table's, and neither is the band of a prediction.
    is_theory = remark.says("model (bands?|curves?)") and said & GLOBAL <= {"scale"}
    is_gone = re.search(r"(?<!ly) cancels?( out)?( in( \w+){1,4})?$", words)
    if (is_theory or (is_gone and words.count("error") == 1)) and not remark.is_apart:
        return True
    if remark.is_within:
        # What one error holds must not be listed again, unless that error is a total.
        is_passive = remark.says("incl in|(global|norm) error (is|are) incl$")
        holder, held = words.split("incl", 1)[:: -1 if is_passive else 1]
        twice = {*held.split()} & listed & (GLOBAL | CAUSES | {"stat", "sys"}) - {*holder.split()}
        is_named = re.search(r"\b(sys|stat|type|global|(un)?corr)\b", holder)
        if twice and is_named and not ("total" in holder and "total" in listed):
            return False
        said -= {*held.split()}
    causes = (said & CAUSES) | remark.names
    is_undrawn = is_sorted and remark.says("not (shown|visible|drawn|plotted)")
    is_listed = causes <= listed if causes else is_undrawn or remark.says(_KEPT_APART)
    if remark.is_apart and not (remark.is_global or is_listed):
        return False
    # Errors without a label are taken to be statistical and then systematic.
    if sum(not labels.words(s.label) for s in active) > 1 and not remark.says("stat .*sys"):
        return False
    # A lone error is uncorrelated, which a published systematic one without a label need not be.
    if series.is_published and "sys" in said and [labels.words(s.label) for s in active] == [()]:
        return False
    # Nothing tells which of two errors that are both called `sys` has another correlation.
    if sum(labels.words(s.label) == ("sys",) for s in active) > 1 and said & _POINTWISE:
        return False
    # An error that is known only by its cause must be one of the table's, or that of a model.
    if causes and not is_sorted and not causes & {*listed, *spell(series.name)}:
        return False
    return _has_sorts(remark, said, active, listed)


def _has_sorts(
    remark: Sentence, said: set[str], sources: Sequence[UncertaintySource], listed: set[str]
) -> bool:
    """Tell whether the table has each sort of uncertainty among the words `said`."""
    full = [set(labels.words(s.label)) for s in sources if s.treatment == "full"]
    has_smooth = any(s.treatment == "length" for s in sources)
    # A source that is just called global stands for any global cause.
    has_global = any(not own & GLOBAL_CAUSES for own in full)
    is_sum = {"stat", "sys"} <= said and bool(said & {"total", "quadrature"})
    is_whole = bool(said & GLOBAL_CAUSES and "sys" not in said) or bool(full and not has_smooth)
    # Where the errors fall into an uncorrelated and a correlated sort, these are `stat` and `sys`.
    is_two_sorts = remark.says(r"stat\b.* corr sys") and "uncorr" not in said
    if {"uncorr", "corr"} <= said:
        is_two_sorts = "sys" not in said or remark.says("stat (and|plus) (ptp )?uncorr")
    is_of_stat = "stat" in said and "sys" not in said
    is_partly = has_smooth and "stat" not in said and remark.says("(are|is) part(ial)?ly corr")
    is_corr = bool(listed & {"corr", "b"}) or is_whole or (is_sum and not has_smooth)
    unsystematic = [("stat",), *[()] * (len(sources) == 1 and "stat" not in said)]
    has = {
        "stat": any(s.treatment == "uncorrelated" for s in sources),
        "sys": is_sum or any(labels.words(s.label) not in unsystematic for s in sources),
        "corr": (is_corr or is_partly or (is_two_sorts and has_smooth))
        and not remark.says(r"stat( and sys)?( error)? (are|is)( \w+)? corr"),
        "fullcorr": is_whole or "fullcorr" in listed,
        "total": is_sum or "total" in listed or len(sources) == 1 or remark.says("total sys|outer"),
        "ref": bool(full or listed & {"ref", "pp"}),
    }
    is_pointwise = is_two_sorts or is_of_stat or is_partly or not has_smooth
    has |= dict.fromkeys(_POINTWISE, is_pointwise or bool(listed & {"a", *_POINTWISE}))
    has |= dict.fromkeys(("global", "norm", "scale", "unity"), bool(full))
    has |= {cause: has_global or any(cause in own for own in full) for cause in GLOBAL_CAUSES}
    is_left_out = remark.is_apart and said & GLOBAL_CAUSES - listed
    if is_left_out or (remark.says("(type|sys) c") and not full):
        return False
    return all(has.get(word, True) for word in said)


def _readings(
    remark: Sentence, sources: Sequence[UncertaintySource], bare: Sequence[str]
) -> Iterator[tuple[str, str]]:
    """Yield what a remark may mean for the listed errors, going by its words."""
    names = [s.label for s in sources if s.treatment != "ignore"]
    smooth = [s.label for s in sources if s.treatment == "length"][:4]
    if remark.says(r"\w*corr\w*|ptp"):
        for name in smooth:
            for why, line in list(treatments(name).items())[::2]:
                yield why.replace("it", quoted(name), 1), line
    if bare and remark.has_unit:
        for unit, why in (("percent", "percentages"), ("fraction", "fractions")):
            lines = (setting(name, f"{{given_as: {unit}}}") for name in bare)
            yield f"the errors are {why} of the values", ", ".join(lines)
    if (sigmas := labels.sigmas(remark.text)) != 1 and "limit" not in remark.text.lower():
        lines = (setting(name, f"{{factor: {1 / sigmas:.4g}}}") for name in names)
        yield f"the errors are {sigmas:.3g} standard deviations", ", ".join(lines)
    if remark.is_within:
        parts = [name for name in names if set(labels.words(name)) <= set(remark.words)][:4]
        for whole, part in ((a, b) for a in parts for b in parts if labels.words(a) != ("stat",)):
            if whole != part:
                yield from holding(whole, {f"{quoted(whole)} holds {quoted(part)}": [part]}).items()
