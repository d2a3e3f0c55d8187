"""The sentences of a table that speak of uncertainties, reduced to their terms and sizes."""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from scanengine.measurements.vocabulary import (
    CAPTION,
    CAUSES,
    GLOBAL,
    NEUTRAL,
    RESCALES,
    TERMS,
    spell,
)

NUMBER = r"(?:\d+(?:\.\d*)?|\.\d+)"
NAMED_FRACTION = r"^[a-z]+(?: [a-z]+)? ?[ :=] ?(0?\.[0-2]\d*)\.?$"  # as in the comment 'lumi: 0.05'
_SIZE = re.compile(
    rf"(?P<sides>[-+] ?{NUMBER} ?%?[ ,/]*(?:and )?[-+] ?{NUMBER}) ?%"
    rf"|(?P<span>{NUMBER} ?%? ?(?:-+|to) ?{NUMBER}) ?%|(?P<one>{NUMBER}) ?%"
)
# A percentage next to these words selects events, or gives a confidence level or a correlation.
_NO_SIZE_AFTER = re.compile(
    r" ?\)? ?(most |of the most )?(central|periph|c\.? ?l\b|confidence|cor)| (upper |lower )?limit"
)
_NO_SIZE_BEFORE = re.compile(r"(centrality|\btop|central)( class| bin| of| range)?[ =:(]*$")
_MAY_MATTER = re.compile(
    r"unc|err|sys|stat|%|pct|cent\b|cor|covar|glob|norm|lumi|limit|type|box|band|bar|unity|sigma"
)
_SPEAKS = re.compile(
    r"covarian|correlation (matri|coeff)|\btype [abc]\b|(upper|lower|\bcl|%) limit"
    r"|confidence|standard dev|correlated (between|across|among|from|in|over)\b"
    r"|\b(bins|points) are (\w+ )?(un)?correlated"
)
# A sentence does not end at an abbreviation, nor before 'It is not included'.
_ENDS = re.compile(
    r"(?<!\bsys)(?<!\bsyst)(?<!\bstat)(?<!\berr)(?<!\bunc)(?<!\buncert)(?<!\bnorm)(?<!\bapprox)"
    r"(?<!\bincl)(?<!\blumi)(?<!\bglob)(?<!corr)(?<!\bvs)(?<!\b[ie]\.[eg])(?<!\bc\.l)"
    r"\.+\)? (?-i:(?![a-z\d]))(?!(?:this|these|it|they) (?:\w+ )?(?:is|are)\b)"
    r"|\. (?=(?-i:The|An|There) [a-z])|; | (?:while|whereas) ",
    re.IGNORECASE,
)
_AGAINST_X = re.compile(
    r" (as a function of|in bins of|versus)( (?!is |are |unc|err|not )[\w-]+){1,6}\W*$"
)
_ERRORS = frozenset(("error", "sys", "stat", "accuracy", "precision"))
_DRAWN = frozenset(("box", "boxes", "band", "bands", "bar", "bars", "shaded"))
# Beside these words, a percentage may be an uncertainty. A branching ratio is one by itself.
_MARKS = GLOBAL - {"br"} | {"accuracy", "precision", "shift", "shifted", "known", "within"}
_PREPOSITIONS = frozenset(("of", "on", "for", "from", "in", "to", "at", "incl"))
_OPENINGS = frozenset(("the", "a", "an", "with", "and", "their", "its", "all"))
_KNOWN = CAPTION | CAUSES | NEUTRAL | TERMS | {"type", "unity", "accuracy", "precision"}
_LONGEST_NAME = 4
_ORIGIN = re.compile(
    r"\b(from|mock|toy|pseudo|generat|copied|digiti[sz]|publish|gauss|poisson|rounded|averaged"
    r"|symmetri[sz]ed|preliminary|standard (dev|err))"
)
_CORRELATES = re.compile(r"same|equal|move|shift|coheren|independent|cov|correlation|matri")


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

    @property
    def is_global(self) -> bool:
        """Tell whether it speaks of what moves all bins together."""
        return not GLOBAL.isdisjoint(self.words) or self.says("(type|sys) c")

    @property
    def is_apart(self) -> bool:
        """Tell whether it leaves something out, or adds something."""
        return self.says("not|no|excl|extra|there (is|are)")

    @property
    def is_within(self) -> bool:
        """Tell whether it says what the errors hold. A caption tells what is drawn instead."""
        is_drawn = self.sizes and not _DRAWN.isdisjoint(self.words)
        return "incl" in self.words and not (self.is_apart or is_drawn)

    def says(self, pattern: str) -> bool:
        """Tell whether some words in a row fit this pattern."""
        return bool(re.search(rf"\b({pattern})\b", " ".join(self.words)))

    def as_own_note(self) -> "Sentence":
        """Pass over words that only say where the errors came from, as a user's comments do."""
        is_of_origin = _ORIGIN.search(self.text.lower()) or self.words[-1] in _ERRORS
        if not is_of_origin or self.is_global or self.is_apart or self.is_within:
            return self
        unknown = self.unread | self.names
        altering = frozenset(w for w in unknown if RESCALES.match(w) or _CORRELATES.match(w))
        words = tuple(word for word in self.words if self.sizes or word not in CAUSES)
        return self._replace(words=words, names=frozenset(), unread=altering)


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
def sentences(prose: str) -> tuple[Sentence, ...]:
    """Return the sentences that may bear on the uncertainties."""
    if not _MAY_MATTER.search(prose.lower()):
        return ()
    return tuple(s for text in _ENDS.split(" ".join(prose.split())) for s in _read(text))


def _read(text: str) -> Iterator[Sentence]:
    sizes = percentages(lower := plain(text))
    words = spell(_AGAINST_X.sub("", re.sub(r"\$[^$]*\$", _formula, text)))
    said = set(words)
    is_marked = said & _MARKS or "\u00b1" in lower
    if not (
        said & {"error", "sys", "stat"}
        or (sizes and is_marked)
        or (said & _DRAWN and said & {*GLOBAL, "unity"})
        or _SPEAKS.search(lower)
        or (re.match(NAMED_FRACTION, lower) and GLOBAL.issuperset(words[:-1]))
    ):
        return
    # What comes before the uncertainties describes the values, unless it is a negation or a term.
    first = next((i for i, word in enumerate(words) if word in _ERRORS), 0)
    nearby = range(max(first - _LONGEST_NAME, 0), first)
    start = max((i for i in nearby if words[i] in _OPENINGS), default=max(first - 1, 0))
    earlier = GLOBAL | _DRAWN | {"not", "no", "excl", "extra", "incl", "unity", "uncorr", "corr"}
    kept = [i for i, word in enumerate(words) if i >= start or word in earlier or i in nearby]
    names, unread = _unknown(words[start:])
    yield Sentence(text.strip(" ."), tuple(words[i] for i in kept), sizes, names, unread)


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
        elif word not in _KNOWN and len(word) > 2 and word.isalpha():
            (names if room > 0 else unread).add(word)
            room -= 1
    return frozenset(names), frozenset(unread)
