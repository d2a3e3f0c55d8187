"""What the label of an uncertainty says. The rules are the same for every format."""

import re
from functools import cache
from statistics import NormalDist
from typing import Literal, NamedTuple

from scanengine.formats.columns import HIGH, LOW
from scanengine.measurements.vocabulary import CAUSES, FILLER, GLOBAL, NEUTRAL, SORTS, spell

Kind = Literal[
    "total",
    "systematic total",
    "unspecified",
    "statistical",
    "normalisation",
    "luminosity",
    "unclear",
    "other",
]
GLOBAL_KINDS: tuple[Kind, ...] = ("normalisation", "luminosity")

_KNOWN = SORTS | GLOBAL | CAUSES | NEUTRAL
_ASIDE = re.compile(r"\b(?:(excl|no|not incl)|incl|with)\b(.*)")
_LEVEL = re.compile(
    r"(?<![\d.])(?:(9\d(?:\.\d+)?)[ $\\]*%[ $]*(?:c\.? ?[li]\b|confidence|credib)"
    r"|([2-5]|two|three)[- $\\]*(?:sigma|\u03c3|standard dev))"
)
_PERCENT = re.compile(
    r"[\s,_]*[\[(]?\s*(?:in )?(?<![\d.])(?<!\d )(?<!\d\\)"
    r"(\$?\\?%\$?|(?<![a-z])(pct|per ?cent(age)?)(?![a-z]))[\])]?",
    re.IGNORECASE,
)
_VARIANCE = re.compile(
    r"[\s,_]*(?<![a-z])(?<!cosmic.)(variance|var|squared)(?![a-z])"
    r"|(?:(?<=sys|err|unc)|(?<=syst|stat)|(?<=error|sigma))\.?(?:\^2|\*\*2|\u00b2)",
    re.IGNORECASE,
)
_POWER_OF_TEN = re.compile(
    r"(?:(?<![a-z])x|\u00d7|\*|\\times)? ?(?<![\d.])(?:10 ?(?:\^|\*\*)[{(]?|1e)([-+]?\d\d?)(?!\d)"
    r"|(?:(?<![a-z])x|\u00d7|\*|\\times) ?1(0+)(?![\d.^])",
    re.IGNORECASE,
)
# A label may go on in words, as in 'stat. There is an additional 5% uncertainty.'
_REMARK = re.compile(r"[.,;(]\s*(?=(there (is|are)|(an )?additional|plus)\b.*\d.*%)", re.IGNORECASE)
_PER_VALUE = re.compile(r"(/|(?<![a-z])over)[ _]*(y|value)?$", re.IGNORECASE)
_BRACKET = re.compile(r"\s*(?:\[([^\[\]]*)\]|\(((?:[^()]|\([^()]*\))*)\))$")
_PHYSICAL_UNIT = re.compile(r"(?<![A-Za-z])([munpf\u00b5\u03bc]b|[kMGT]eV|fm|rad)(?![A-Za-z])")
_SOUNDS_UNCERTAIN = re.compile(
    r"stat|sys|err|unc|sigma|std|lumi|t_?aa|norm|global|tot|corr(?!ect)|shape|scale|type|track|unfold"
    r"|resol|^(d[xy]|e[xy]|sd|jes|jer|var|variance)$",
    re.IGNORECASE,
)
_SIDE = re.compile(
    rf"(?:(?<![a-z])|(?-i:(?<=[a-z])(?=[A-Z])|(?<=[A-Z][A-Z])(?=[A-Z]?[a-z]))"
    r"|(?<=sys|err|unc)|(?<=syst|stat|corr)|(?<=error))"
    rf"(?:({LOW}|neg(?:ative)?)|({HIGH}|pos(?:itive)?))(?-i:(?![a-z]))"
    r"(?![\W_]*(?:p[\W_]*t|mass|energy|mult|eta|lumi|mu\b|x\b|q\b))"
    r"|(?:^|(?<=[\s(\[_,{^$]))(?<!\+/)(?:(-)|(\+))(?=[\s)\]}$]*$)|(?<![-+/])(?:(-)|(\+))$"
    r"|^(?:(-)|(\+))(?![-+/])"
    # One letter for a side, as in stath, sys_m and ROOT's eyl.
    r"|(?:(?<=^e[xy])|(?<=sys|err)|(?<=syst|stat))_?(?-i:([lmd])|([hpu]))$",
    re.IGNORECASE,
)


class Side(NamedTuple):
    """One side of the uncertainty that is called `stem`."""

    stem: str
    is_upper: bool


@cache
def split_remark(label: str) -> tuple[str, str]:
    """Return a label's own words, and those in it that speak of a further uncertainty."""
    match = _REMARK.search(label)
    return (label[: match.start()], label[match.end() :]) if match else (label, "")


@cache
def power_of_ten(label: str) -> int:
    """Return the exponent of a factor such as 'x10^-3' or 'x100' in a label, or else 0."""
    match = _POWER_OF_TEN.search(label)
    return 0 if not match else int(match[1]) if match[1] else len(match[2])


@cache
def sigmas(text: str) -> float:
    """Return the standard deviations that words such as '95% CL' or '2 sigma' give, or else 1."""
    if not (match := _LEVEL.search(text.lower())):
        return 1
    if match[1]:
        return NormalDist().inv_cdf(0.5 + float(match[1]) / 200)
    return float({"two": 2, "three": 3}.get(match[2], match[2]))


@cache
def words(label: str) -> tuple[str, ...]:
    """Return the words that carry a label's meaning, each in one spelling."""
    spelt = spell(_POWER_OF_TEN.sub(" ", split_remark(label)[0]))
    return tuple(word for word in spelt if word.isalpha() and word not in FILLER)


@cache
def unknown_words(label: str) -> list[str]:
    """Return the words of a label that no rule knows."""
    return [word for word in words(label) if word not in _KNOWN]


def is_generic(label: str) -> bool:
    """Tell whether a label names a sort of uncertainty only, and not its cause."""
    return SORTS.union(("p", "t", "pt")).issuperset(words(label))


def aside(label: str) -> tuple[bool, Kind] | None:
    """Read a remark such as 'excl. lumi': whether it includes, and what kind of source."""
    match = _ASIDE.search(" ".join(words(label)))
    return (not match[1], kind_of(match[2])) if match and match.start() else None


@cache
def kind_of(label: str) -> Kind:
    """Return the kind of uncertainty that a label such as 'stat' or 'sys,TAA' names."""
    text = " ".join(word for word in words(label) if word != "rel")
    if (remark := _ASIDE.search(text)) and remark.start():
        text = text[: remark.start()].strip()
    said = set(text.split())
    lettered = said <= {"sys", "stat", "total", "type", "class", "a", "b", "c"}
    types = said & set("abc") if lettered else set(re.findall(r"\btype ([abc])\b", text))
    if not said:
        return "unspecified"
    # 'stat+sys' is a sum, while HEPData's 'sys,stat' is a systematic of statistical origin.
    is_sum = not re.match(r"\W*sys\w*\s*[,_(]", label, re.IGNORECASE)
    if said == {"total"} or (said - {"total", "quadrature"} == {"stat", "sys"} and is_sum):
        return "total"
    if said == {"total", "sys"}:
        return "systematic total"
    if types and (types != {"a"} and (len(types) > 1 or "stat" in said)):
        return "total" if "stat" in said else "other"
    is_global = bool(said & GLOBAL) or types == {"c"}
    is_smooth = types == {"b"} or ("corr" in said and not is_global)
    # The statistics of a calibration move neighbouring bins together.
    is_statistical = "stat" in said and not said & {"jes", "jer", "jec", "calibration", "np"}
    is_pointwise = types == {"a"} or "uncorr" in said or ("ptp" in said and not is_smooth)
    is_pointwise |= is_statistical or "mcstat" in said
    has_other_type = "type" in said and not types
    if has_other_type or is_pointwise + is_smooth + is_global > 1:
        return "unclear"
    if is_global:  # 'lumi+TAA' depends on centrality, so it is not shared as a luminosity is.
        return "luminosity" if said & (GLOBAL | CAUSES) == {"lumi"} else "normalisation"
    return "statistical" if is_pointwise else "other"


def sounds_uncertain(label: str) -> bool:
    """Tell whether the name of a plain table's column or row says that it is an uncertainty."""
    return bool(_SOUNDS_UNCERTAIN.search(label))


@cache
def names_an_error(title: str) -> bool:
    """Tell whether the title of a dependent variable is that of an error, and not of a value."""
    # The title of a value may mention one, as in 'RAA (global err. 12%)'.
    head = re.match(r".[^(,]*|", title)
    said = set(spell(head[0] if head else ""))
    is_sort = bool(said & {"type", "uncorr", "global", "norm"}) and is_generic(title)
    return is_sort or bool(said & {"stat", "sys", "error"})


@cache
def says_percent(label: str) -> bool:
    """Tell whether a label has percent as its unit. That of '5% norm' or '0-10%' is not."""
    return bool(_PERCENT.search(label))


def says_relative(label: str, strictly: bool) -> bool:
    """Tell whether a label calls its numbers relative.

    `strictly` passes over causes, such as 'relative luminosity' and 'branching fraction'.
    """
    said = words(label)
    if _PER_VALUE.search(label):
        return True
    if not {"rel", "frac", "fraction", "ratio"} & set(said):
        return False
    rest = " ".join(word for word in said if not word.startswith("frac"))
    return not strictly or is_generic(rest) or said[-1] == "rel"


def variance_word(label: str) -> str:
    """Return 'variance' or 'var' if a label has that word. The second may mean a variation."""
    match = _VARIANCE.search(label)
    return "" if not match else "var" if (match[1] or "").lower() == "var" else "variance"


@cache
def without_unit(label: str, variance: bool = False) -> str:
    """Return the name that a source has once its numbers are in the value's units."""
    return (_VARIANCE if variance else _PERCENT).sub("", label).strip(" _,") or "error"


@cache
def split_unit(label: str, title: str = "") -> tuple[str, str]:
    """Split off a unit, as in 'stat [mb]': a common one, or that of the value's `title`."""
    match = _BRACKET.search(label)
    if not match or not (_PHYSICAL_UNIT.search(match[0]) or title.endswith(match[0].strip())):
        return label, ""
    return label[: match.start()], (match[1] or match[2] or "").replace(" ", "")


@cache
def without_name(label: str, name: str) -> str:
    """Take the `name` of a column from either end of a label, as 'v2' from 'v2_stat'."""
    name = re.escape(_BRACKET.sub("", name))
    rest = re.sub(rf"^{name}[ _,.]+|[ _,.]+{name}$|(?<=/){name}$", "", label, flags=re.IGNORECASE)
    return rest if name and rest else label


@cache
def side_of(label: str) -> Side | None:
    """Read a label such as 'sys_low', 'syshi', 'upper error' or 'stat +' as one side."""
    if not (matches := list(_SIDE.finditer(label))):
        return None
    last = matches[-1]
    before, after = label[: last.start()], label[last.end() :]
    stem = re.sub(r"[\[({]\s*[\])}]", "", before.rstrip(" ,_.-^") + after).strip(" ,_.-")
    return Side(stem or "error", (last.lastindex or 0) % 2 == 0)


@cache
def is_of_x(label: str, variables: tuple[str, ...]) -> Literal["yes", "perhaps", "no"]:
    """Tell whether a label, such as 'x_err' or 'pT error', names an independent variable."""
    said = [word for word in words(label) if word not in ("sys", "stat", "total", "mean")]
    name = "".join(said)
    if name in ("x", "dx", "ex", "xaxis", "xvalue", "binwidth", "binsize", "horizontal"):
        return "yes"
    bare = (re.sub(r"\s*[\[(][^\[(]*[\])]\W*$", "", variable) for variable in variables)
    names = {"".join(w for w in words(variable) if w != "mean") for variable in bare} - {""}
    names |= {"pt"} if "x" in names else set()  # The x of a plain table is mostly a momentum.
    return "perhaps" if name in names or name.removeprefix("d") in names else "no"
