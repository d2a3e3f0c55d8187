"""The `simulator` section of `kind: jets`, in which numbers may be formulas of the parameters."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import islice, product
from typing import Any, Literal

from pydantic import BaseModel, model_validator

from scanengine.jets.events.strata import PtHat
from scanengine.jets.medium.settings import COLDEST, MediumSettings
from scanengine.jets.partons.settings import VACUUM_KEYS, TransportSettings
from scanengine.simulators.placeholders import Formulas, middle, refuse_unused
from scanengine.study.schema import Study

_AT = ("simulator",)
# These settings of a medium act when it is loaded. The others shape the histories.
_PER_POINT = ("start", "stop_temperature", "temperature", "length")
_OUR_LINES = re.compile(
    r"(?i)\s*(Random:|Beams:|PhaseSpace:|(Process|Parton|Hadron)Level:|Main:|Init:|PDF:\w*nPDF)"
)
_CORNERS = 1024
# Stores of 0.1 do not name these settings, so an identity leaves them out at their defaults.
_NEWER = ("conventions", "virtuality_form", "c3", "share_scatterings")


class GeneratorSettings(TransportSettings):
    """These are the generator's settings; by default, the Delta paper's model without MPI."""

    medium: MediumSettings = MediumSettings()
    hadronisation: Literal["strings", "independent", "folded"] = "strings"
    pt_hat: PtHat | None = None
    preselect: bool = True
    share_scatterings: bool = False
    keep_events: bool = False
    isr: bool = True
    mpi: bool = False
    nuclear_pdf: bool = False
    pythia: tuple[str, ...] = ()

    @model_validator(mode="before")
    @classmethod
    def _defaults_of_jetscape(cls, raw: Any) -> Any:
        if not isinstance(raw, dict) or raw.get("conventions") != "jetscape":
            return raw
        medium = raw.get("medium") or {}
        if isinstance(medium, dict) and medium.get("kind") not in ("brick", "vacuum"):
            medium = {"stop_temperature": 0.16} | medium
        return {"mpi": True} | raw | {"medium": medium}


Key = tuple[str, ...]  # such as ("alpha_s",) or ("medium", "length")


@dataclass(frozen=True)
class ScannedSettings:
    """These settings depend on the parameters; `centre` has them at the middle of the ranges."""

    raw: Mapping[str, Any]
    texts: Mapping[Key, str]
    formulas: Formulas
    centre: GeneratorSettings
    varied: frozenset[Key]  # the settings that depend on a parameter

    def at(self, params: Mapping[str, float]) -> GeneratorSettings:
        """Return the settings at a design point, or the central ones for the pp reference."""
        if not params:
            return self.centre
        values = {key: self.formulas.value(text, params) for key, text in self.texts.items()}
        return GeneratorSettings.model_validate(_replaced(self.raw, values))

    def histories(self) -> MediumSettings:
        """Return the settings of the media that all points share, which hold all that any needs."""
        widest = {"start": 0.0, "stop_temperature": COLDEST}
        update = {key: value for key, value in widest.items() if ("medium", key) in self.varied}
        return self.centre.medium.model_copy(update=update)

    def identity(self) -> dict[str, Any]:
        fields = GeneratorSettings.model_fields
        unset = {key for key in _NEWER if getattr(self.centre, key) == fields[key].default}
        fixed = self.centre.model_dump(mode="json", exclude={"pt_hat", "keep_events", *unset})
        fixed["medium"] = self.centre.medium.identity()
        return _replaced(fixed, self.texts) | {"derived": self.formulas.used_derived()}


def read_settings(study: Study) -> ScannedSettings:
    """Read and check the settings. One that is left out takes the parameter of the same name."""
    raw = dict(study.simulator.model_extra or {})
    names = [*study.parameters, *study.derived]
    if raw.get("virtuality_form") != "exponential":  # Otherwise the name is the user's own.
        names = [name for name in names if name != "c3"]
    raw = {name: name for name in names if name in _numeric(GeneratorSettings)} | raw
    texts = dict(_formulas(raw, GeneratorSettings))
    if isinstance(raw.get("medium"), dict):
        texts |= _formulas(raw["medium"], MediumSettings, "medium")
    formulas = Formulas.of(study, texts.values())
    varied = set()
    for key, text in texts.items():
        with study.at(*_AT, *key):
            formulas.value(text, middle(study))
        if parameters := formulas.names(text) & study.parameters.keys():
            _refuse_shared(study, key, min(parameters))
            varied.add(key)
    for values in _probes(study):
        with study.at(*_AT):
            filled = _replaced(raw, {key: formulas.value(t, values) for key, t in texts.items()})
        centre = study.validated(GeneratorSettings, filled, _AT)
    acting = (text for key, text in texts.items() if key[0] not in _unused_settings(centre))
    fix = (
        f"Use it in a setting, as in `alpha_s: NAME`, that acts with qhat: {centre.qhat} and "
        f"stages: {centre.stages}."
    )
    refuse_unused(study, set[str]().union(*map(formulas.names, acting)), fix)
    _check_lines(study, centre.pythia)
    if (
        ("medium", "start") in varied
        and centre.medium.kind == "hydro"
        and not centre.medium.free_streaming
    ):
        found = "without free streaming it would change the media, which all design points share"
        fix = "Give a number, or set `free_streaming`."
        raise study.error((*_AT, "medium", "start"), found, fix)
    return ScannedSettings(raw, texts, formulas, centre, frozenset(varied))


def _unused_settings(settings: GeneratorSettings) -> set[str]:
    """Name the numerical settings that have no effect in this model."""
    idle = {"abcd": set[str](), "virtuality": {"B"}}.get(settings.qhat, {"A", "B", "C", "D"})
    by_virtuality = {"A"} if settings.qhat == "virtuality" else set()
    if settings.stages == "lbt":
        return idle | by_virtuality | {"Q_s", "c1", "c2", "c3"}
    has_H = settings.c1 or settings.c2 or settings.virtuality_form == "exponential"
    if settings.stages == "matter" and not (by_virtuality or has_H or settings.stepped):
        return idle | {"Q_s"}
    return idle


def _numeric(model: type[BaseModel]) -> set[str]:
    return {name for name, field in model.model_fields.items() if field.annotation is float}


def _formulas(raw: Any, model: type[BaseModel], *at: str) -> Iterator[tuple[Key, str]]:
    for name in sorted(raw.keys() & _numeric(model)):
        if isinstance(raw[name], str):
            yield (*at, name), raw[name].strip()


def _probes(study: Study) -> Iterator[dict[str, float]]:
    """Yield the corners of the parameters' ranges, and last their middle."""
    # Only a grid or a list has points on the very ends of a range.
    space, has_ends = study.space, study.design and study.design.kind in ("grid", "list")
    for corner in islice(
        product((0, 1) if has_ends else (1e-9, 1 - 1e-9), repeat=len(space.names)), _CORNERS
    ):
        yield space.params_at(corner)
    yield middle(study)


def _replaced(raw: Mapping[str, Any], values: Mapping[Key, Any]) -> dict[str, Any]:
    result = dict(raw)
    for (name, *inner), value in values.items():
        result[name] = result[name] | {inner[0]: value} if inner else value
    return result


def _refuse_shared(study: Study, key: Key, parameter: str) -> None:
    """Refuse to scan a setting of the pp reference or the media, which design points share."""
    if key[0] in VACUUM_KEYS:
        shared = "the pp reference"
    elif key[0] == "medium" and key[1] not in _PER_POINT:
        shared = "the media"
    else:
        return
    found = f"'{parameter}' would change {shared}, which all design points share"
    raise study.error((*_AT, *key), found, "Give a number, and run one study for each value.")


def _check_lines(study: Study, lines: tuple[str, ...]) -> None:
    from scanengine.jets.generator.pythia import blank

    for index, line in enumerate(lines):
        at = (*_AT, "pythia", index)
        if _OUR_LINES.match(line):
            fix = "Use `seed`, `system`, `pt_hat`, `isr`, `mpi` or `nuclear_pdf` instead."
            raise study.error(at, f"the generator itself decides '{line}'", fix)
        if not (line.strip()[:1].isalnum() and blank().readString(line, False)):
            fix = "Write one setting of PYTHIA's manual, as in 'PDF:pSet = 2'."
            raise study.error(at, f"PYTHIA does not know '{line}'", fix)
