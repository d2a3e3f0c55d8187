"""What a stage can use: the study, the store and the workers."""

import json
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import xarray as xr
from pydantic_core import to_json

from scanengine.cluster.cluster import private_folder
from scanengine.cluster.pool import Pool
from scanengine.cluster.progress import Progress
from scanengine.hashes import digest
from scanengine.inputs import Inputs
from scanengine.pipeline.checkpoint import Checkpoint
from scanengine.pipeline.provenance import Record
from scanengine.study.schema import Study
from scanstore.reading import load_groups
from scanstore.writer import Writer

if TYPE_CHECKING:
    from scanengine.inference.problem import Problem


@dataclass
class Run:
    """One driver's access to its store.

    `merge` does the work of `predictions`. It is passed in because its module imports this one.
    """

    inputs: Inputs
    writer: Writer
    pool: Pool
    progress: Progress
    merge: Callable[["Run", float], xr.Dataset]
    _checkpoint_key: str = ""
    _map_calls: int = 0
    _loaded: dict[str, xr.Dataset] = field(default_factory=dict)

    @property
    def study(self) -> Study:
        return self.inputs.study

    @property
    def records(self) -> dict[str, Record]:
        """The finished stages, by name."""
        return dict(self.writer.attributes["stages"])

    @cached_property
    def problem(self) -> "Problem":
        """The prior, the stored predictions and the data, as the later stages take them."""
        from scanengine.inference.assembly import read_problem

        return read_problem(self, self.read("predictions"))

    def resolved_study(self) -> dict[str, Any]:
        """Return the study as JSON, with all defaults. Python objects in it are only named."""
        study: dict[str, Any] = json.loads(self.study.model_dump_json(fallback=_number_or_name))
        if not (self.inputs.has_data or self.study.wants_emulator):
            return study
        from scanengine.analysis.registry import analysis_settings

        return dict(study, analyses=json.loads(to_json(analysis_settings(self.study))))

    def has(self, group: str) -> bool:
        return self.writer.has(group)

    def read(self, group: str) -> xr.Dataset:
        """Return a stored group, in memory."""
        if group not in self._loaded:
            self._loaded |= load_groups(self.writer.path, [group])
        return self._loaded[group].copy()

    def predictions(self, fraction: float) -> xr.Dataset:
        """Return `/predictions` as the first `fraction` of every point's batches would give it."""
        return self.merge(self, fraction)

    def map(
        self,
        function: Callable[..., Any],
        items: Iterable[Any],
        label: str,
        shared: tuple[Any, ...] = (),
    ) -> list[Any]:
        """Call `function(*shared, item)` on the workers; a resumed stage repeats no call."""
        self._map_calls += 1
        name = f"{digest(self._checkpoint_key, self._map_calls, label)}.results"
        checkpoint, listed = Checkpoint(private_folder(self.writer.path) / name), list(items)
        todo = {key: item for key, item in enumerate(listed) if key not in checkpoint.results}
        self.progress.begin(label, len(listed), len(listed) - len(todo))
        self.pool.each(function, tuple(shared), todo, checkpoint.add)
        return [checkpoint.results[position] for position in range(len(listed))]

    def begin(self, stage: str, checkpoint_key: str) -> None:
        """Announce a stage. It resumes only from checkpoints that were made under this key."""
        self._checkpoint_key, self._map_calls = checkpoint_key, 0
        self.progress.update(stage=stage, now=True)

    def publish(
        self, stage: str, record: Record, groups: dict[str, xr.Dataset], **attributes: Any
    ) -> None:
        """Make a stage's groups and its record appear in one step."""
        self.writer.commit(groups, stages=self.records | {stage: record}, **attributes)
        self._forget(groups)
        self._loaded |= {"design": groups["design"]} if "design" in groups else {}
        if "predictions" in groups:
            vars(self).pop("problem", None)  # Forget the cached property.
        if self._map_calls:
            self.drop_checkpoints()

    def drop_checkpoints(self) -> None:
        for file in private_folder(self.writer.path).glob("*.results"):
            file.unlink()

    def retract(self, stages: Iterable[str]) -> None:
        """Remove the results of these stages. Batches and media belong to no stage, and stay."""
        kept = self.records
        groups = [group for stage in stages if stage in kept for group in kept.pop(stage)["groups"]]
        self.writer.withdraw(groups, stages=kept)
        self._forget(groups)

    def _forget(self, changed: Collection[str]) -> None:
        """Empty the cache. An unchanged design stays, since a large one is slow to read."""
        keeps = {"design"}.difference(changed)
        self._loaded = {name: data for name, data in self._loaded.items() if name in keeps}


def _number_or_name(value: Any) -> Any:
    name = getattr(value, "__name__", type(value).__name__)
    return value.item() if isinstance(value, np.number) else name
