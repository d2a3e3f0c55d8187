"""The study: all the settings of one scan or calibration, read and checked."""

import keyword
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from fnmatch import fnmatchcase
from os import PathLike
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import AfterValidator, ConfigDict, Field, NonNegativeInt, PrivateAttr

from scanengine.arrays import Floats
from scanengine.errors import InputError, suggest
from scanengine.limits import refuse_excess
from scanengine.study.analyses import Analyses, Discrepancy
from scanengine.study.document import Document, Keys, Model
from scanengine.study.expressions import Expression
from scanengine.study.observables import LABELS, ObservableSettings
from scanengine.study.parameters import Parameter
from scanengine.study.sampling import DesignSettings, Sampling
from scanengine.study.section import Section, mistake
from scanengine.study.space import Space
from scanengine.study.statistics import ClosureSettings, EmulatorSettings, PosteriorSettings
from scanengine.study.usercode import UserFunction

_WILDCARD = re.compile(r"[*?\[]")


def _identifier(name: str) -> str:
    if not (name.isascii() and name.isidentifier()) or name.startswith("__"):
        fix = "Use letters, digits and _; put the table's heading in `column`, the rest in `label`."
        raise mistake(f"'{name}' is not an identifier", fix)
    if name in ("chain", "draw"):
        raise mistake(f"'{name}' is a dimension of the posterior", "Choose another name.")
    return name


def _file_name(name: str) -> str:
    if not name.strip(". ") or any(mark in name for mark in "/\\\0\n"):
        raise mistake(f"{name!r} cannot name the store", "Use a plain name, without slashes.")
    return name


Identifier = Annotated[str, AfterValidator(_identifier)]


class SimulatorSettings(Section):
    """The `simulator` section. Each kind checks its own keys, with `Study.settings`."""

    model_config = ConfigDict(extra="allow")

    kind: str


class Study(Section):
    """The settings of a study, with a field for each section. It cannot be changed.

    Make one with `load_study` or `make_study`. A plug-in receives it, and uses the methods below
    to read its own keys and to report a mistake with the file and line where it stands.
    """

    name: Annotated[str, AfterValidator(_file_name)]
    seed: NonNegativeInt = 0
    parameters: dict[Identifier, Parameter] = Field(min_length=1)
    functions: dict[Identifier, str] = Field(default_factory=dict)
    derived: dict[Identifier, str] = Field(default_factory=dict)
    design: DesignSettings | None = None
    simulator: SimulatorSettings
    sampling: Sampling | None = None
    observables: dict[str, ObservableSettings] = Field(default_factory=dict)
    emulator: EmulatorSettings = EmulatorSettings()
    closure: ClosureSettings | None = None
    posterior: PosteriorSettings = PosteriorSettings()
    discrepancy: Discrepancy = None
    analyses: Analyses = Field(default_factory=dict)
    labels: dict[str, str] = Field(default_factory=dict)

    _document: Document = PrivateAttr(default_factory=lambda: Document(Path.cwd()))
    _declines_emulator: bool = PrivateAttr(default=False)

    @property
    def file(self) -> Path | None:
        """This is the study file, or None for a study that was made in Python."""
        return self._document.file

    @property
    def space(self) -> Space:
        """This is the box of the parameters' ranges, which maps points to the unit cube."""
        return Space.of(self.parameters)

    @property
    def is_deterministic(self) -> bool:
        """This is true if the study asks for no batches, so that each point is run once."""
        return self.sampling is None or "batches" not in self.sampling.model_fields_set

    @property
    def wants_emulator(self) -> bool | None:
        """This says whether the study's keys ask for an emulator or decline it, or else is None."""
        if self._declines_emulator:
            return False
        return bool(self.model_fields_set & {"emulator", "closure", "analyses"}) or None

    def path(self, relative: str | PathLike[str]) -> Path:
        """Return the path `relative`, taken from the study's folder and with `~` expanded."""
        return self._document.folder / Path(relative).expanduser()

    def error(self, keys: Sequence[str | int], found: str, fix: str) -> InputError:
        """Describe a mistake in the study.

        Args:
            keys: The keys that lead to the faulty value, such as `("simulator", "file")`.
            found: What is wrong with it.
            fix: A sentence that tells the user what to do.

        Returns:
            The error to raise, which names the file, the line and the keys.
        """
        return self._document.error(keys, found, fix)

    @contextmanager
    def at(self, *keys: str | int) -> Iterator[None]:
        """Open a `with` block, in which any `InputError` gains the file and line of `keys`."""
        try:
            yield
        except InputError as error:
            raise self.error(keys, f"{error.where} {error.found}", error.fix) from error

    def validated(self, model: type[Model], raw: Any, at: Keys) -> Model:
        """Check a part of the study whose keys a plug-in defines, such as a `measure`.

        Args:
            model: The pydantic model of that part.
            raw: The part as the study writes it.
            at: The keys that lead to it, for error messages.

        Returns:
            The part as an instance of `model`.
        """
        return self._document.validate(model, raw, at)

    def settings(self, model: type[Model]) -> Model:
        """Check the `simulator` section, less `kind`, and return it as the pydantic `model`."""
        return self.validated(model, self.simulator.model_extra, ("simulator",))

    def observable(self, name: str) -> ObservableSettings:
        """Return the settings of observable `name`: matching patterns first, its own entry last."""
        patterns = filter(_WILDCARD.search, self.observables)
        keys = [key for key in patterns if key != name and fnmatchcase(name, key)]
        merged: dict[str, Any] = {}
        for entry in (self.observables[key] for key in [*keys, name] if key in self.observables):
            for setting in entry.model_fields_set:
                old, new = merged.get(setting), getattr(entry, setting)
                both = isinstance(old, dict) and isinstance(new, dict)
                merged[setting] = old | new if both else new
        return ObservableSettings().model_copy(update=merged)

    @property
    def named_observables(self) -> list[str]:
        """These are the keys of `observables` that are names, and not patterns."""
        return [key for key in self.observables if not _WILDCARD.search(key)]

    @property
    def unlabelled_observables(self) -> dict[str, dict[str, Any]]:
        """These are the entries of `observables` as they would be written without any label."""
        return {
            key: written
            for key, entry in self.observables.items()
            if (written := entry.model_dump(exclude_unset=True, exclude=LABELS))
            or not entry.model_fields_set
        }

    def check_patterns(self, names: Collection[str]) -> None:
        """Raise `InputError` for a key of `observables` that matches none of these `names`."""
        for key in self.observables:
            if not any(fnmatchcase(name, key) for name in names):
                self.require(key, names, "observable that matches", ("observables", key))

    def expression(self, text: str) -> Expression:
        """Return the formula `text` as a callable, which may use the study's `functions`."""
        folder = self._document.folder
        return Expression(text, {k: UserFunction(folder, v) for k, v in self.functions.items()})

    def derive(self, samples: Mapping[str, Floats]) -> dict[str, Floats]:
        """Return each derived quantity for `samples`, which has an array for each parameter."""
        derived: dict[str, Floats] = {}
        for name, text in self.derived.items():
            with self.at("derived", name):
                derived[name] = self.expression(text)({**samples, **derived})
        return derived

    def require(self, name: str, valid: Collection[str], what: str, at: Keys) -> None:
        """Raise `InputError`, with the nearest valid name, unless a name is a valid one.

        Args:
            name: The name that the study gives.
            valid: The names that exist.
            what: What they are names of, such as "parameter".
            at: The keys that lead to the name.
        """
        if name not in valid:
            raise self.error(at, f"there is no {what} '{name}'", suggest(name, valid))


def load_study(path: str | PathLike[str]) -> Study:
    """Read and check the study file at `path`, and return its `Study`."""
    return _checked(*Document.read(Path(path)))


def make_study(settings: Mapping[str, Any], folder: str | PathLike[str] = ".") -> Study:
    """Return the `Study` of `settings`, a study file's keys, with paths that start at `folder`."""
    return _checked(Document(Path(folder).absolute()), dict(settings))


def _checked(document: Document, content: Any) -> Study:
    switch = content.get("emulator") if isinstance(content, dict) else None
    study = document.validate(
        Study, content | {"emulator": {}} if type(switch) is bool else content
    )
    study._document, study._declines_emulator = document, switch is False
    refuse_excess(study, ("parameters",), "parameters", len(study.parameters))
    for name in study.derived.keys() & study.parameters.keys():
        raise study.error(("derived", name), "is also a parameter", "Rename one of them.")
    for name in filter(keyword.iskeyword, study.parameters if study.derived else ()):
        raise study.error(("parameters", name), "cannot stand in formulas", f"Call it {name}_.")
    for name, text in study.derived.items() if study.space.words else ():
        with study.at("derived", name):
            used = study.expression(text).names
        for word in used & study.space.words.keys():
            found = f"uses '{word}', whose values are not numbers"
            raise study.error(("derived", name), found, "Use numerical parameters only.")
    trial = study.space.from_unit(np.full((2, len(study.parameters)), 0.4))
    study.derive(dict(zip(study.parameters, trial.T, strict=True)))
    return study
