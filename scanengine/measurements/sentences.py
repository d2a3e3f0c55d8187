"""The sentences of a table that speak of uncertainties, reduced to their terms and sizes."""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from scanengine.measurements import vocabulary
from scanengine.measurements.vocabulary import CAUSES, COUPLES, GLOBAL, RESCALES, TERMS, spell

NUMBER = r"(?:\d+(?:\.\d*)?|\.\d+)"
_SIZE = re.compile(
    rf"(?P<sides>[-+] ?{NUMBER} ?%?[ ,/]*(?:and )?[-+] ?{NUMBER}) ?%"
    rf"|(?P<span>{NUMBER} ?%? ?(?:-+|to) ?{NUMBER}) ?%|(?P<one>{NUMBER}) ?%"
)
# A percentage next to these words selects events, or gives a confidence level or a correlation.
_NO_SIZE_AFTER = re.compile(
    r" ?\)? ?(most |of the most )?(central|periph|c\.? ?l\b|confidence)| (upper |lower )?limit"
    r"|(?<=100%) ?(un)?cor| ?cor\w*+(?! (sys\S* )?(unc|err))"
)
_NO_SIZE_BEFORE = re.compile(r"(centrality|\btop|central)( class| bin| of| range)?[ =:(]*$")
_MAY_MATTER = re.compile(
    r"unc|err|sys|stat|%|pct|cent\b|cor|covar|glob|norm|lumi|limit|type|box|band|bar|unity|sigma"
    r"|rel|frac|mille|ppm|cumulative"
)
_SPEAKS = re.compile(
    r"covarian|correlation (matri|coeff)|\btype [abc]\b|(upper|lower|\bcl|%) limit|cumulative"
    r"|confidence|standard dev(?!iation (of|for) )|correlated (between|across|among|from|in|over)\b"
    r"|\b(bins|points) are (\w+ )?(un)?correlated|no correlations? (between|across) (bins|points)"
)
# A comment may give the unit of a column without calling it an error, as 'all in %' does.
_UNIT = re.compile(
    r"(?<![\d.])(?<![\d.] )%|percentage|mille|\bppm\b|\bfractions? of (the )?(y|value)"
    r"|(?<!branching )\b(rel(ative)?|fraction(s|al)?)(?=\W*$| values| units| to (the )?(y|value))"
)
# These phrases use the words of uncertainties, and say nothing of those in the table.
_IDLE = re.compile(
    r"(?<!included )(?<!contained )within( (the|their|our|large|current|quoted|experimental|total"
    r"|statistical|systematic|and))* (uncertaint|error)\w*|systematically|assuming no \w+"
    r"|systematic (stud|measurement|comparison|investigation|trend)\w*|statistical\w* signific\w+"
    r"|(high|low|limited)[ -]statistics|(one|\b1) standard deviations?|68\S* ?% confidence( \w+)?"
    r"|(acceptance|kinematic|integration|bin) limits|\w+ limits? of the( \S+)? (range|bin|interval)"
    r"|not (visible|seen)|same (as in|colou?r)|equal to the (symbol|marker)|\blog(arithmic)? scale"
    r"|not (in |as )?(%|percent\w*|relative|fraction\w*|variances?|squared|(re)?scaled)"
    r"|centrality\W*(is |in )?\W?(%|percent\w*)|no \w+ (unc|err)\w+ (is|are) assigned"
    r"|\bcoll\w*\.? sys\w*|\bstat\w*\.? (unc|err)\w*( \w+)? (is|are|being) negligible\W*$"
    r"|\b(rapidity|centrality)-(?=correlated)"
    r"| (as a function of|in bins of|versus)( (?!is |are |unc|err|not )[\w-]+){1,6}\W*$",
    re.IGNORECASE,
)
# The user's own comment may say what the table does without.
_DENIED = re.compile(
    r"\b(no|without)( (?!cor)\w+){0,3}? (err|unc|sys|lumi|norm|glob)\w*( (err|unc)\w*)?"
    r"( (is|are))?( included)?|\bsys\w*( (err|unc)\w*)?( (is|are))? not included\W*$",
    re.IGNORECASE,
)
# A sentence does not end at an abbreviation, nor before 'It is not included'.
_ENDS = re.compile(
    r"(?<!\bsys)(?<!\bsyst)(?<!\bstat)(?<!\berr)(?<!\bunc)(?<!\buncert)(?<!\bnorm)(?<!\bapprox)"
    r"(?<!\bincl)(?<!\blumi)(?<!\bglob)(?<!corr)(?<!\bvs)(?<!\b[ie]\.[eg])(?<!\bc\.l)"
    r"\.+\)? (?-i:(?![a-z\d]))(?!(?:this|these|it|they) (?:\w+ )?(?:is|are)\b)"
    r"|\. (?=(?-i:The|An|There) [a-z])|; | (?:while|whereas) ",
    re.IGNORECASE,
)
_ERRORS = frozenset(("error", "sys", "stat", "accuracy", "precision"))
_DRAWN = frozenset(("box", "boxes", "band", "bands", "bar", "bars", "shaded"))
# Beside these words, a percentage may be an uncertainty. A branching ratio is one by itself.
_MARKS = GLOBAL - {"br"} | {"accuracy", "precision", "shift", "shifted", "known", "within"}
_PREPOSITIONS = frozenset(("of", "on", "for", "from", "in", "to", "at", "incl"))
_OPENINGS = frozenset(("the", "a", "an", "with", "and", "their", "its", "all"))
_LONGEST_NAME = 4
# What comes before the uncertainties describes the values, unless it is a negation or a term.
_EARLIER = GLOBAL | _DRAWN | {"not", "no", "excl", "extra", "incl", "unity", "uncorr", "corr"}
# The words before this clause describe the values alone, unless they say what is drawn.
_OF_VALUES = re.compile(
    rf"^((?!({'|'.join(sorted(_ERRORS | _DRAWN))})\b)\S+ )+?"
    r"(?=with (the |their |its )?stat|and the error (bars )?are stat)"
)
# In 'the global error of 5% includes that of TAA', the size is that of the global error.
_OF_PARTS = re.compile(r"(\b(global|sys)\b.* \d\S*)( which)? incl (?!in\b)\D+$")
# In a user's comments, any words may say where the errors came from.
_ORIGIN = re.compile(
    r"\b(from|mock|toy|pseudo|generat|copied|digiti[sz]|publish|gauss|poisson|rounded|averaged"
    r"|symmetri[sz]ed|preliminary|standard (dev|err))"
)


class Sentence(NamedTuple):
    """`words` begin where `text` turns to uncertainties, and `sizes` are its percentages.

    `names` are the unknown words that name a thing, as in 'on the kaon spectra'. Any other
    unknown word is `unread`: it could change the meaning.
    """

    text: str
    words: tuple[str, ...]
    sizes: tuple[float, ...]
    names: frozenset[str]
    unread: frozenset[str]
    has_unit: bool  # It speaks of percent or fractions, without a number.

    @property
    def is_global(self) -> bool:
        """Tell whether it speaks of what moves all bins together."""
        # One percentage that is correlated, and is left out of the table, is the same in all bins.
        is_flat = self.sizes and self.says(r"corr (sys )?error .*not (been )?(incl|listed)")
        is_boxed = self.sizes and self.says(r"(box|band)(e?s)? (at|around) unity")
        return bool(GLOBAL & {*self.words} or is_flat or is_boxed) or self.says("(type|sys) c")

    @property
    def is_apart(self) -> bool:
        """Tell whether it leaves something out, or adds something."""
        more = "there (is|are)|a (second|third)|on top|to be quadrature"
        return self.says(f"not?|excl|extra|left out|separate table|{more}")

    @property
    def is_within(self) -> bool:
        """Tell whether it says what the errors hold. A caption tells what is drawn instead."""
        is_drawn = self.sizes and not _DRAWN.isdisjoint(self.words)
        # In 'an error of 5% accounts for the luminosity', nothing says that the 5% is listed.
        is_holder = self.sizes and self.says(r"\d\S*( which)? incl(?! in)")
        return "incl" in self.words and not (self.is_apart or is_drawn or is_holder)

    def says(self, pattern: str) -> bool:
        """Tell whether some words in a row fit this pattern."""
        return bool(re.search(rf"\b({pattern})\b", " ".join(self.words)))


def plain(text: str) -> str:
    """Return a text in lower case and without markup, with one spelling for signs and percent."""
    text = re.sub(r"\\pm|\+ ?/? ?-(?= ?[\d.])", " \u00b1 ", text.lower())
    text = re.sub(r"\\(math|text)?(rm|it|text|langle|rangle|sim)|\\[,;]|[$\\{}^_~<>]", " ", text)
    text = re.sub(r"(?<![a-z])(pct|per ?cent)\b", "%", re.sub("[\u2212\u2013]", "-", text))
    return " ".join(text.split())


def percentages(text: str) -> tuple[float, ...]:
    """Return the sizes in a `plain` text: the mean of two sides, and both ends of a range."""
    sizes = []
    for match in _SIZE.finditer(text):
        before = text[: match.start()]
        if _NO_SIZE_AFTER.match(text, match.end()) or _NO_SIZE_BEFORE.search(before):
            continue
        numbers = [float(number) for number in re.findall(NUMBER, match[0])]
        if not match["span"]:
            sizes.append(sum(numbers) / len(numbers))
        elif re.search(r"(\bunc\w*|\berr\w*|vari\w+|rang\w+) (of|is|are|from|between) $", before):
            sizes += numbers
    return tuple(dict.fromkeys(sizes)) if any(sizes) else ()


@lru_cache(maxsize=64)  # The columns of a table share its description.
def sentences(prose: str, is_own: bool) -> tuple[Sentence, ...]:
    """Return the sentences that may bear on the uncertainties. `is_own` marks a user's comments."""
    if not _MAY_MATTER.search(prose.lower()):
        return ()
    return tuple(s for text in _ENDS.split(" ".join(prose.split())) for s in _read(text, is_own))


def _read(text: str, is_own: bool) -> Iterator[Sentence]:
    rest = _IDLE.sub(" ", re.sub(r"\$[^$]*\$", _formula, text))
    sizes, lower = percentages(plain(text)), plain(rest)
    words = spell(_DENIED.sub(" ", rest) if is_own and not sizes and "limit" not in lower else rest)
    said, has_unit = set(words), bool(_UNIT.search(lower))
    if not (
        said & {"error", "sys", "stat"}
        or (sizes and (said & _MARKS or "\u00b1" in plain(text)))
        or (said & _DRAWN and said & {*GLOBAL, "unity"})
        or _SPEAKS.search(lower)
        or (is_own and has_unit)
        or (re.match(vocabulary.NAMED_FRACTION, lower) and GLOBAL.issuperset(words[:-1]))
    ):
        return
    # What is left out of the point-to-point errors is left out of the systematic ones.
    line = re.sub(r"(not incl in (the )?)ptp( sys)?", r"\1sys", " ".join(words))
    line = re.sub(r"((box|band)\w* (at|around)) (\w+ ){0,2}1(?![\d.]| sigma)", r"\1 unity", line)
    words = tuple((_OF_PARTS.sub(r"\1", line) if sizes else _OF_VALUES.sub("", line)).split())
    first = next((i for i, word in enumerate(words) if word in _ERRORS), 0)
    nearby = range(max(first - _LONGEST_NAME, 0), first)
    start = max((i for i in nearby if words[i] in _OPENINGS), default=max(first - 1, 0))
    earlier = _EARLIER | ({"model"} if sizes else set())
    kept = tuple(word for i, word in enumerate(words) if i >= nearby.start or word in earlier)
    has_unit |= bool(said & {"rel", "percent", "variance"})
    whole = Sentence(text.strip(" ."), kept, sizes, *_unknown(words[start:]), has_unit)
    is_note = is_own and (_ORIGIN.search(lower) or _ERRORS.intersection(kept[-1:]))
    if is_note and not (sizes or whole.is_apart or whole.is_within):
        unread = {w for w in whole.unread | whole.names if RESCALES.match(w) or COUPLES.match(w)}
        kept = tuple(word for word in kept if word not in CAUSES)
        whole = whole._replace(words=kept, names=frozenset(), unread=frozenset(unread))
    yield whole


def _formula(match: re.Match[str]) -> str:
    """Keep a formula that holds a term or a percentage. Any other is the name of something."""
    return match[0] if "%" in match[0] or not TERMS.isdisjoint(spell(match[0])) else " it "


def _unknown(words: Sequence[str]) -> tuple[frozenset[str], frozenset[str]]:
    """Sort the unknown words into the few that follow a preposition, and the rest."""
    names, unread, room = set[str](), set[str](), 0
    for word in words:
        if word in _PREPOSITIONS:
            room = _LONGEST_NAME
        elif word in ("is", "are", "be", "was", "were", "has", "have", "by", "error"):
            room = 0
        elif word not in vocabulary.KNOWN and len(word) > 2 and word.isalpha():
            (names if room > 0 else unread).add(word)
            room -= 1
    return frozenset(names), frozenset(unread)
