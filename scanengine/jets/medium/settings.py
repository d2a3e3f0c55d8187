"""The `medium` section of a study. Units are GeV and fm."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from scanengine.study.section import Section, mistake

EARLIEST = 0.2  # fm/c; the built-in medium does not exist before
COLDEST = 0.13  # GeV: the lowest `stop_temperature`
_HISTORY = {"start", "stop_temperature"}
_BULK = {"zeta_over_s", "zeta_temperature", "zeta_width"}
_KEYS = {
    "hydro": _HISTORY
    | {"initial", "averaged", "count", "free_streaming", "eta_over_s", "eta_over_s_slope"}
    | {"eos", "multiplicity", "step"}
    | _BULK,
    "brick": {"start", "temperature", "length"},
    "vishnu": _HISTORY | {"files", "transposed"},
    "music": _HISTORY | {"files", "music_type", "music_every"},
    "vacuum": set(),
}


class MediumSettings(Section):
    """These settings choose the medium; the defaults are the Delta paper's. See docs/medium.md.

    Args:
        kind: The built-in hydrodynamics, a brick, files of VISHNU or MUSIC, or the vacuum.
        start, stop_temperature: Jets interact from this time (fm/c), above this temperature (GeV).
        initial, averaged, count: The initial state, as one mean event or `count` fluctuating ones.
        free_streaming: The proper time at which free streaming ends; 0 leaves that stage out.
        eos: The equation of state: HotQCD's, or s95p with partial chemical equilibrium.
        eta_over_s, eta_over_s_slope: The shear viscosity, and its rise per GeV above 154 MeV.
        zeta_over_s, zeta_temperature, zeta_width: The bulk viscosity's peak, its place and width.
        multiplicity: dN_ch/deta of the 0-5% class; by default, from measured values.
        step: The spacing of the hydrodynamic grid, in fm.
        temperature, length: The brick's temperature in GeV and length in fm.
        files: A glob pattern for the histories, or one for each system.
        transposed: Whether VISHNU's arrays are (y, x).
        music_type, music_every: JETSCAPE's `hydro_type`, and type 2's `read_hydro_every_ntau`.
    """

    kind: Literal["hydro", "brick", "vishnu", "music", "vacuum"] = "hydro"
    start: Annotated[float, Field(ge=0, le=5)] = 0.6
    stop_temperature: Annotated[float, Field(ge=COLDEST, le=0.3)] = 0.154

    initial: Literal["trento", "glauber"] = "trento"
    averaged: bool = False
    count: Annotated[int, Field(ge=1)] = 40
    free_streaming: Annotated[float, Field(ge=0, le=3)] = 1.2
    eos: Literal["hotqcd", "s95p-pce"] = "hotqcd"
    eta_over_s: Annotated[float, Field(ge=0, le=0.3)] = 0.08
    eta_over_s_slope: Annotated[float, Field(ge=0, le=2)] = 0.0
    zeta_over_s: Annotated[float, Field(ge=0, le=0.1)] = 0.0
    zeta_temperature: Annotated[float, Field(ge=0.15, le=0.25)] = 0.183
    zeta_width: Annotated[float, Field(ge=0.005, le=0.1)] = 0.022
    multiplicity: Annotated[float, Field(ge=20, le=4000)] | None = None
    step: Annotated[float, Field(ge=0.08, le=0.5)] | None = None

    temperature: Annotated[float, Field(gt=0, le=2)] = 0.3
    length: Annotated[float, Field(gt=0, allow_inf_nan=False)] = 4.0

    files: str | dict[str, str] | None = None
    transposed: bool = False
    music_type: Literal[2, 3, 4, 5] = 5
    music_every: Annotated[int, Field(ge=1)] = 1

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        for key in sorted(self.model_fields_set - _KEYS[self.kind] - {"kind"}):
            if getattr(self, key) != type(self).model_fields[key].default:
                kinds = " or ".join(kind for kind, keys in _KEYS.items() if key in keys)
                found = f"'{key}' has no effect with kind: {self.kind}"
                raise mistake(found, f"Remove it, or write kind: {kinds}.", key)
        if "files" in _KEYS[self.kind] and not self.files:
            raise mistake("no files are named", "Add files: with a path or a glob pattern.")
        if self.kind == "hydro" and (self.free_streaming or self.start) < EARLIEST:
            key = "free_streaming" if self.free_streaming else "start"
            found = f"the hydrodynamics would begin at {getattr(self, key):g} fm/c"
            raise mistake(found, f"Write {EARLIEST:g} fm/c or more.", key)
        for key in sorted(_BULK) if not self.zeta_over_s else ():
            if getattr(self, key) != type(self).model_fields[key].default:
                raise mistake("has no effect without bulk viscosity", "Set `zeta_over_s`.", key)
        if self.kind == "brick" and self.start >= self.length:
            raise mistake("the brick ends before it starts", "Lower `start`.", "length")
        return self

    def identity(self) -> dict[str, Any]:
        """Return the settings that shape this kind of medium, without the files' paths."""
        unused = {"files", "count"} if self.averaged else {"files"}
        unused |= set() if self.zeta_over_s else _BULK
        unused |= {"eos"} if self.eos == "hotqcd" else set()  # which older stores do not name
        return self.model_dump(mode="json", include={"kind"} | _KEYS[self.kind] - unused)
