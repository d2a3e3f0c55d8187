"""The field's notation for what tables and studies spell in plain letters, such as PT or alpha_s.

Whatever is not recognised as a whole stays as it was typed.
"""

import re

R_AA = r"$R_\mathrm{AA}$"

# By the spelling that `_squeezed` gives: the symbol, and its unit if a table names none.
_QUANTITIES = {
    "pt": (r"$p_\mathrm{T}$", "GeV"),
    "ptjet": (r"$p_\mathrm{T}^\mathrm{jet}$", "GeV"),
    "jetpt": (r"$p_\mathrm{T}^\mathrm{jet}$", "GeV"),
    "ptjetch": (r"$p_\mathrm{T}^\mathrm{ch\,jet}$", "GeV"),
    "ptchjet": (r"$p_\mathrm{T}^\mathrm{ch\,jet}$", "GeV"),
    "meanpt": (r"$\langle p_\mathrm{T}\rangle$", "GeV"),
    "ptfluct": (r"$\delta p_\mathrm{T}/\langle p_\mathrm{T}\rangle$", ""),
    "raa": (R_AA, ""),
    "rcp": (r"$R_\mathrm{CP}$", ""),
    "rpa": (r"$R_\mathrm{pA}$", ""),
    "rppb": (r"$R_\mathrm{pPb}$", ""),
    "iaa": (r"$I_\mathrm{AA}$", ""),
    "npart": (r"$N_\mathrm{part}$", ""),
    "<npart>": (r"$\langle N_\mathrm{part}\rangle$", ""),
    "centrality": ("centrality", "%"),
    "yrap": ("$y$", ""),
    "etarap": (r"$\eta$", ""),
    "sig": (r"$\sigma$", ""),
    "dsig/dpt": (r"$d\sigma/dp_\mathrm{T}$", ""),
    "dn/dpt": (r"$dN/dp_\mathrm{T}$", ""),
    "dndy": ("$dN/dy$", ""),
    "dn/dy": ("$dN/dy$", ""),
    "dnchdeta": (r"$dN_\mathrm{ch}/d\eta$", ""),
    "dnch/deta": (r"$dN_\mathrm{ch}/d\eta$", ""),
    "detdeta": (r"$dE_\mathrm{T}/d\eta$", ""),
    **{f"v{n}{k}": (rf"$v_{n}\{{{k}\}}$", "") for n in "2345" for k in "24"},
}
RATIOS = {_QUANTITIES[key][0] for key in ("raa", "rcp", "rpa", "rppb", "iaa")}
_UNITS = {"gev": "GeV", "gev/c": "GeV/$c$", "mev": "MeV", "tev": "TeV", "pct": "%", "%": "%"}
_UNITS |= {
    area + per.lower(): area + per for area in ("mb", "nb", "pb", "fb") for per in ("", "/GeV")
}
_GREEK = (
    "alpha|beta|gamma|delta|epsilon|zeta|eta|theta|kappa|lambda|mu|nu|xi|pi|rho|sigma|tau|phi|chi|"
    "psi|omega|Gamma|Delta|Theta|Lambda|Sigma|Phi|Psi|Omega"
)
_SYMBOL = re.compile(rf"(?:({_GREEK})|([A-Za-z]))(?:_?(\d+)|_([A-Za-z]{{1,6}}))?")
_WITH_UNIT = re.compile(r"(.*?\S)\s+[\[(]([^\[\]()]+)[\])]")
_SOURCES = {
    "sys": "systematic",
    "syst": "systematic",
    "stat": "statistical",
    "corr": "correlated",
    "lumi": "luminosity",
    "taa": r"$T_\mathrm{AA}$",
}
_KERNELS = {
    "average": "average of kernels",
    "rbf": "RBF",
    "matern52": "Matérn 5/2",
    "matern32": "Matérn 3/2",
    "white": "noise",
}


def symbol(name: str) -> str:
    """Set a name such as `B`, `Q0` or `alpha_s` as a symbol."""
    if not (match := _SYMBOL.fullmatch(name)):
        return name
    greek, letter, digits, word = match.groups()
    index = digits or word or ""
    if re.fullmatch(_GREEK, index):
        index = f"\\{index}"
    elif word and len(word) > 1:
        index = rf"\mathrm{{{word}}}"
    return "$" + (letter or f"\\{greek}") + f"_{{{index}}}" * bool(index) + "$"


def quantity(heading: str) -> str:
    """Return the axis label for a table's heading, such as 'PT [GEV]' or 'RAA'."""
    name, unit = heading.strip(), ""
    # Units stand in brackets of either kind, within the dollar signs or not, and at times twice.
    while (match := re.fullmatch(r"(.+?)[ $]*[\[(]([^\[\]()]+)[\])]\$?", name)) and (
        _squeezed(match[2]) in _UNITS
    ):
        name, unit = match[1] + "$" * (match[1].count("$") % 2), _UNITS[_squeezed(match[2])]
    if not unit and (match := re.fullmatch(r"(.+?) \[([^\[\]]+)\]", name)):
        name, unit = match[1], match[2]
    # R_AA is also written with its centrality class, or as its definition.
    key = re.sub(r"^raa\([\d.-]+%\)$|^\(.*\)/\(taa.*\(pp\)\)$", "raa", _squeezed(name))
    if key in _QUANTITIES:
        name, unit = _QUANTITIES[key][0], unit or _QUANTITIES[key][1]
    return symbol(name) + f" ({unit})" * bool(unit)


def is_known(heading: str) -> bool:
    return _squeezed(heading) in _QUANTITIES


def without_unit(label: str) -> str:
    return match[1] if (match := _WITH_UNIT.fullmatch(label)) else label


def equation(label: str, value: str) -> str:
    """Write 'T (GeV)' and '0.3' as 'T = 0.3 GeV'."""
    match = _WITH_UNIT.fullmatch(label)
    return f"{match[1]} = {value} {match[2]}" if match else f"{label} = {value}"


def error_source(name: str) -> str:
    """Spell out a table's name for a source of error, such as 'sys,lumi+TAA'."""
    name = re.sub("^(?i:syst?[,_] ?)+", "", name)
    if "$" in name:
        return name
    name = name.replace("_", " ").removesuffix(" uncertainty").replace("+", " + ")
    return " ".join(_SOURCES.get(word.lower(), word) for word in name.split())


def group(name: str) -> str:
    """Write a group of observables, such as 'rhic_jets', as a legend would."""
    return re.sub(r"(?<![^_])(rhic|lhc)(_|$)", lambda m: m[1].upper() + " " * len(m[2]), name)


def kernel(name: str) -> str:
    return " + ".join(_KERNELS.get(part, part) for part in name.split("+"))


def _squeezed(text: str) -> str:
    return re.sub(r"\\(mathrm|mathit|text|rm|it)|[$\\{}_^,\s]", "", text).lower()
