"""The words that the rules on uncertainties know. A word that is not here raises a question."""

import re
from difflib import SequenceMatcher
from functools import lru_cache

from scanengine.formats.columns import HIGH, LOW

# Each term with its spellings. The first that fits counts.
_TERMS = {
    "mcstat": r"stat\w* (unc\w*|err\w*) (of|on|from|in) (the )?(mc|monte carlo|simulat\w+)",
    "model": r"statistical(?= (\w+ )?(model|hadroni|thermal|subtract))|theor\w+|calculat\w+"
    r"|predict\w+|models?|model+ing",
    "norm": r"norm|normali[sz]ations?|scales both the values? (\w+ ){1,6}by the same factor",
    "error": r"[ye]?err(ors?|o)?|unc(?!or|ha|on|al)\w*",
    "sys": r"[dy]?sys(t(?!ems?\b)\w*)?|sy\w*matic\w*",
    "stat": r"y?stat(?!es?\b|ed|ing|ement|us|ion|ic\b)\w*",
    "total": r"tot(al)?|combined",
    "quadrature": r"quad(rat\w*)?|sum(s|med|ming)?|add(ed|ing)",
    "uncorr": r"(un|non|not?) ?cor(r|r?el\w*)?",
    "fullcorr": r"(fully?|totally|completely) cor(r|r?el\w*)?",
    "corr": r"cor|corr|corr?elated|correl",
    "ptp": r"(point|pt|bin|p) ?(to|by) ?(point|pt|bin|p)|ptp|p p(?= sys)"
    r"|random(?!( (?!err|unc|sys|and)[a-z]))",
    "global": r"glob\w*|overall|common|(p ?t|bin) independent",
    "calibration": r"\w*calib\w*|(energy|momentum|mass|p ?t|jets?|met|muon|electron|photon|lepton"
    r"|tau|em|hadronic) scale",
    "qcd": r"(qcd|renormali[sz]ation|factori[sz]ation) scales?|scale (variation|choice)s?"
    r"|scale dependence",
    "scale": r"scal(e|ing)( factor)?",
    "lumi": r"lumi\w*",
    "taa": r"t ?(aa|ab|pa|da|(p|d|pb|au|cu|xe) ?(pb|au|cu|xe))|n ?(coll|bin)|binary collisions"
    r"|glauber(( model)? calculations?(?! (band|curve)))?|nuclear (overlap|thickness)"
    r"|(overlap|thickness) functions?",
    "nonflow": r"non flow",
    "occupancy": r"occ",
    "br": r"branching( (ratio|fraction)s?)?|br",
    "beam": r"beam( energy| polari\w+)?|polari[sz]ation(?= (error|unc))",
    "fd": r"feed ?down",
    "ref": r"references?|baseline",
    "rel": r"rel(ative)?|fractional|respect(?= to)",
    "percent": r"pct|per ?cent(ages?)?",
    "incl": r"incl(ud\w+)?|contain\w*|compris\w+|consist(s|ing)?|combines?|dominated|accounts for",
    "excl": r"excl(ud\w+)?|without|w o|wo|except|omit\w*|neglect\w*|ignor\w+",
    "extra": r"addition(al(ly)?)?|further|extra|another|remaining",
}
_TERM = re.compile(
    r"\b(?:" + "|".join(f"(?P<{term}>{forms})" for term, forms in _TERMS.items()) + r")\b"
)
_MARKUP = re.compile(
    r"\\(math|text)?(rm|it|bf|text|langle|rangle|left|right|sim)|\\(?=%)|</?(su[bp]|[ibp]|br)>"
)
# Labels run words together, as in statErr, sysA, typeC and syserrlow.
_JOINTS = re.compile(r"(?<=[a-z]{2})(?=[A-Z])|(?<=[A-Z]{2})(?=[A-Z][a-z]{2})")
_STEMS = "syst|sys|stat|error|err|uncert|unc|type|total|tot|corr"
_RUN_TOGETHER = re.compile(rf"([yx]?)({_STEMS})({_STEMS})?([abc]|{LOW}|{HIGH}|[lhpm])?")


def _set(words: str) -> frozenset[str]:
    return frozenset(words.split())


# What moves all bins together: by its cause, and by its name.
GLOBAL_CAUSES = _set("lumi taa br beam")
GLOBAL = GLOBAL_CAUSES | _set("global norm scale fullcorr")
# The words that name a sort of uncertainty, and not its cause.
SORTS = _set("sys stat total type class a b c uncorr corr ptp global scale norm fullcorr rel")
# Causes whose effect changes from bin to bin.
CAUSES = _set("""
    acc acceptance alignment background backgrounds bg binning bkg bkgd calibration closure cocktail
    composition contamination correction corrections cut cuts detector eff efficiencies efficiency
    extraction extrapolation fake fakes fd fit fits fitting fragmentation fsr generator
    hadronisation hadronization id identification isolation isr jec jer jes jet jets matching
    material mc mcstat method model nonflow np occupancy pdf pid pile pileup prior purity qcd
    radiation reco reconstruction regularisation regularization resolution response secondaries
    selection shape signal state subtraction tagging track tracking trigger ue unfold unfolding
    vertex yield
""")
# What a label may say besides: the collision system, the value, x, and how terms are joined.
NEUTRAL = _set("""
    aa au auau cl cu d data final incl excl no not p pa pb pbpb plus point points pp ppb pt
    quadrature ref source sources t value values with xe
""") | frozenset(f"{LOW}|{HIGH}".split("|"))
FILLER = _set("""
    y e dy ey error sigma delta std sd var variance exp experimental pm abs absolute percent the on
    of in from due to and oplus bar bars box boxes band bands
""")
# The words of a caption that say how errors were found, drawn or listed, and nothing more.
CAPTION = FILLER | _set("""
    a about above account accuracy across all almost alone along also always an anywhere appear
    appears applied applies apply approximately arbitrary are area areas around arrows as assigned
    associated asymmetric at attached attributed authors available axis be because been being below
    between bin bins black blue both bottom bounds brace braces bracket brackets breakdown broken
    but by can cancel cancels caps cases center centered centre centred circles clarity classified
    closed color colored colors colour coloured colours column columns comparable compared component
    components computed considered contribution contributions correspond corresponding corresponds
    curly curve curves cyan dark dashed data decomposed denote denoted denotes denoting dependent
    depict depicted depicting depicts derived described detail detailed details determined diamonds
    differ difference differences different discussed discussion display displayed displays do does
    dominant dominate dominates dotted downward draw drawn each either empty entry estimated
    evaluated explained extend extends fig figure figures filled first follow followed following
    follows for found function generally give given gives giving gray green grey grouped has hatched
    have height here hidden hollow horizontal horizontally how however if illustrate illustrated
    illustrates indicate indicated indicates indicating individual inner inset integrated interval
    intervals into is it its itself just kinematic label labeled labelled larger largest last latter
    left legend less lie light line lines list listed lists lower magenta main mainly mark marked
    marker markers may measured measurement measurements most mostly much near negligible next note
    now numbers obscured obtained often one ones only open or orange order other others otherwise
    our out outer outlined panel panels paper parentheses part partially partly parts per placed
    plot plots plotted point points possible precision present presented primarily provided
    publication published pure purely purple quantities quantity quote quoted read rectangle
    rectangles rectangular red refer refers reflect reflects region regions relevant report reported
    represent represented representing represents respective respectively result results right rms
    rounded row rows second section see seen separate separated separately set shade shaded shading
    shadow shadowed shadows show showing shown shows significant similar similarly since sizable
    size sizes slightly small smaller so solid some sometimes source sources span spans split
    squares stand stands summarised summarized supplemental surrounding symbol symbols symmetric
    symmetrised symmetrized table tables tabulated take taken takes text than that their them then
    there therefore these they thick thickness thin third this those three thus tick ticks together
    too top transparent two type typical typically under unity unless upper upward used usually
    value values variation variations varies various vary vertical very via visibility visible was
    we well were when where whereas which while whiskers whose width will with within would yellow
    zero
""")
NAMED_FRACTION = r"^[a-z]+(?: [a-z]+)? ?[ :=] ?(0?\.[0-2]\d*)\.?$"  # as in the comment 'lumi: 0.05'
TERMS = frozenset(_TERMS)
KNOWN = CAPTION | CAUSES | NEUTRAL | TERMS
# How the words begin that call a number something else than one standard deviation.
RESCALES = re.compile(
    r"doubl|hal[fv]|twice|times|factor|multipl(?!icit)|divid|scaled|inflat|(over|under)estim|(per)?mille"
    r"|ppm|sq|log|fwhm|(full)?width|full$|unit|ratio|frac|perc|pr?c$|variance|confidence|smooth"
)
# How the words begin that tie bins together.
COUPLES = re.compile(r"same|equal|move|shift|coheren|independ|cov|correlati|matri|shar|anti|affect")
# Those words matter, and so do the ones that leave an error out, put it into another or revise it.
MATTERS = re.compile(
    rf"{RESCALES.pattern}|{COUPLES.pattern}|miss|lack|off$|apart|elsewhere|must|should|need|absorb"
    r"|merge|swap|wrong|mistak|enlarg|spread|maxim|edge"
)
_LONG = {w[:2]: w for w in _set("normalisation statistical systematic luminosity uncorrelated")}


def _mended(word: str) -> str:
    """Return the long term that `word` misspells by about one letter, or else the word itself."""
    term = _LONG.get(word[:2], word) if len(word) > 8 else word
    is_near = term != word and SequenceMatcher(None, word.replace("z", "s"), term).ratio() >= 0.9
    return term if is_near else word


@lru_cache(maxsize=4096)
def spell(text: str) -> tuple[str, ...]:
    """Return the words and numbers of a text in lower case, with each term in its one spelling."""
    plain = _JOINTS.sub(" ", _MARKUP.sub(" ", text)).lower().replace("n't", " not")
    plain = re.sub(r"100 ?\$?%\$? ?cor", "fully cor", plain).replace("p2p", "ptp")
    found: list[str] = []
    for word in re.findall(r"[a-z]+|\d[\d.]*", plain):
        joined = word != "uncorr" and _RUN_TOGETHER.fullmatch(word)
        found += filter(None, joined.groups()) if joined else [_mended(word)]
    return tuple(_TERM.sub(lambda match: match.lastgroup or "", " ".join(found)).split())
