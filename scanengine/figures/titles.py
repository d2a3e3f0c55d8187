"""Each observable's title, axis labels and place in the order of panels.

The study's labels come first, then the measure's, then the table's. What those leave open is read
from the observable's name, which in a campaign is that of a file.
"""

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from typing import Any

from scanengine.figures import notation

_DASH = "\N{EN DASH}"
_NUMBER = r"\d+(?:\.\d+)?"
_NUCLEUS = "Pb|Au|Xe|Cu|Ru|Zr|Ne|O|U|d|p"
_SYSTEM = rf"({_NUCLEUS})[-+ ]?({_NUCLEUS})[ _]?({_NUMBER}) ?([GT]eV)?[a-z]*"
_CLASS = rf"({_NUMBER}) ?%? ?(?:-+|{_DASH}|to| ) ?({_NUMBER}) ?%?"
_EXPERIMENT = "(?i:(ALICE|ATLAS|BRAHMS|CMS|LHCb|s?PHENIX|PHOBOS|STAR))"
_RADIUS = r"R(\d\.\d+|0\d|10)"
_RATIO = "(?i:R_?AA|R_?CP|R_?pA|R_?pPb|I_?AA)"
_SUBJECTS = {  # The first that a name holds is taken.
    "ch(?:arged)?_?jets?": "charged jets",
    "jets?": "jets",
    "pi0": r"$\pi^0$",
    "pi|pions?": "pions",
    "kaons?": "kaons",
    "protons?": "protons",
    "D0": "$D^0$",
    "D(?:_mesons?)?": "D mesons",
    "ch|charged|RAACharged": "charged hadrons",
    "hadrons?": "hadrons",
}
_IMPLIED = r"(?i:raa|pt|inclusive|hadrons?|(?:19|20)\d\d)"  # by the axes and the other words


@dataclass(frozen=True)
class Words:
    """The words around an observable's panels.

    `title` may leave to the y axis what it says; `full_title` tells it from all others alone.
    A `family` differs only in numbers, such as the centrality, and `rank` sorts it.
    """

    title: str
    x_label: str
    y_label: str
    full_title: str = ""
    family: str = ""
    rank: tuple[float, ...] = ()

    @property
    def in_one_line(self) -> str:
        return self.full_title.replace("\n", ", ")


def words_of(tables: Mapping[str, Mapping[str, str]], attrs: Mapping[str, Any]) -> dict[str, Words]:
    """Return the words of all observables, given each one's `system`, `x_label` and `y_label`."""
    entries = attrs.get("study", {}).get("observables", {})
    settings = {name: _settings(name, entries) for name in tables}
    words = {
        name: _words(name, table, attrs.get("descriptions", {}).get(name, {}), settings[name])
        for name, table in tables.items()
    }
    alike = Counter((own.title, own.y_label) for own in words.values())
    titles, families = Counter(own.title for own in words.values()), dict[str, int]()
    for name, own in words.items():
        title, full = own.title, own.title
        if alike[own.title, own.y_label] > 1:
            full = f"{title}\n{name}".strip()
            title = title if "label" in settings[name] else full
        elif titles[title] > 1 or not title:
            joint = ", " if "\n" in title else "\n"
            full = f"{title}{joint}{notation.without_unit(own.y_label)}".strip()
        energy, *numbers = own.rank
        rank = (energy, families.setdefault(own.family, len(families)), *numbers)
        words[name] = replace(own, title=title, full_title=full, rank=rank)
    return words


def system_title(system: str) -> str:
    """Write a collision system, such as PbPb5020_0-10, as a paper would."""
    return _collision(_Name(""), system, {})[0] or system


def _settings(name: str, entries: Mapping[str, Mapping[str, Any]]) -> dict[str, Any]:
    """Join the stored study's entries for one observable: its patterns first, and its own last."""
    keys = [*(key for key in entries if fnmatchcase(name, key)), name]
    return {k: v for key in keys for k, v in entries.get(key, {}).items() if v is not None}


class _Name:
    """A name from which the parts that are understood are taken out, one after another."""

    def __init__(self, text: str) -> None:
        self.rest = text

    def take(self, pattern: str) -> tuple[str, ...]:
        """Remove the first whole word that matches, and return it followed by its groups."""
        if not (match := re.search(rf"(?<![^_ ,])(?:{pattern})(?![^_ ,])", self.rest)):
            return ()
        self.rest = self.rest[: match.start()] + self.rest[match.end() :]
        return (match[0], *match.groups())


def _words(
    name: str, table: Mapping[str, str], described: Mapping[str, str], settings: Mapping[str, Any]
) -> Words:
    parts = _Name(name)
    collision, energy = _collision(parts, table["system"], described)
    # Outside a collision, a name such as `D` or `pi` could mean anything.
    subject = _subject(parts) if collision else ""
    x_label, y_label = (notation.quantity(table[key]) for key in ("x_label", "y_label"))
    is_unnamed = y_label in ("", "$y$", name) and not described.get("y_label")
    ratio = parts.take(_RATIO) if is_unnamed and collision else ()
    rest = parts.rest.strip("_ ,")
    if is_unnamed and (ratio or notation.is_known(rest)):
        y_label = notation.quantity(ratio[0] if ratio else rest)
    elif is_unnamed and collision and y_label != "$y$":  # The title has the rest of the name.
        y_label, rest = notation.symbol(rest) or "value", ""
    if re.fullmatch(rf"R ?= ?{_NUMBER}", x_label):  # Some tables of jets have the radius here.
        x_label = notation.quantity("PTjet") if y_label == notation.R_AA else ""
    if "measure" in settings and "subject" not in described and _is_spectrum(settings["measure"]):
        # Version 0.1 stored no descriptions, and counted nothing but spectra.
        x_label = notation.quantity("PT")
        y_label = y_label if re.search(r"\bpp\b", collision) else notation.R_AA
    y_label = described.get("y_label") or y_label or notation.symbol(name)
    if notation.is_known(rest) or notation.symbol(name) in (
        y_label,
        notation.without_unit(y_label),
    ):
        rest = ""
    if collision:
        rest = " ".join(w for w in re.split("[_ ,]+", rest) if not re.fullmatch(_IMPLIED, w))
    subject = described.get("subject") or ", ".join(filter(None, [subject, rest]))
    title = f"{collision}\n{subject}".strip()
    numbers = [float(number) for number in re.findall(_NUMBER, f"{subject} {collision}")]
    return Words(
        settings.get("label", title),
        settings.get("x_label", described.get("x_label") or x_label),
        settings.get("y_label", y_label),
        family=re.sub(_NUMBER, "", f"{title or name} {y_label}") + f" {energy}",
        rank=(energy, *(numbers if title else map(float, re.findall(_NUMBER, name)))),
    )


def _is_spectrum(measure: Mapping[str, Any]) -> bool:
    return not measure.keys() & {"kind", "function", "normalise", "ratio"}


def _collision(name: _Name, system: str, described: Mapping[str, str]) -> tuple[str, float]:
    """Return words such as 'CMS Pb-Pb 5.02 TeV, 0-10%', and the energy in GeV if it is known."""
    stated = _Name(system)
    in_name, in_system = name.take(_SYSTEM), stated.take(_SYSTEM)
    named, energy = name.take(_EXPERIMENT), 0.0
    words = [described.get("experiment") or (named[0].upper() if named else "")]
    words[0] = {"LHCB": "LHCb", "SPHENIX": "sPHENIX"}.get(words[0], words[0])
    if beams := in_system or in_name:
        _, first, second, number, unit = beams
        energy = float(number) * (1000 if unit == "TeV" else 1)
        words.append("pp" if first + second == "pp" else f"{first}{_DASH}{second}")
        words.append(f"{energy / 1000:g} TeV" if energy >= 1000 else f"{energy:g} GeV")
    if not (text := " ".join(filter(None, words))):
        return "", energy
    # The system's class is the one that was simulated, so it comes before that of the data.
    classes = [each.take(_CLASS) for each in (stated, _Name(described.get("centrality", "")), name)]
    if span := next(filter(None, classes), None):
        text += f", {float(span[1]):g}{_DASH}{float(span[2]):g}%"
    return text, energy


def _subject(name: _Name) -> str:
    subject = next((words for pattern, words in _SUBJECTS.items() if name.take(pattern)), "")
    if "jets" in subject and (radius := name.take(_RADIUS)):
        size = float(radius[1]) / (1 if "." in radius[1] else 10)
        return f"{subject}, $R$ = {size:.{max(1, len(radius[1]) - 2)}f}"
    return subject
