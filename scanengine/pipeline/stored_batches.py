"""The stored batches of a set of points: one table for each system, and the work that fills it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Self
from urllib.parse import quote

import numpy as np
import xarray as xr

from scanengine.arrays import Bools, Floats
from scanengine.batches.dispatch import Dispatcher
from scanengine.batches.messages import DesignPoints, Point, Position
from scanengine.batches.pilot import events_by_stratum
from scanengine.batches.queue import BatchQueue
from scanengine.batches.replay import refusing_changes
from scanengine.batches.sweep import PointQueue
from scanengine.hashes import file_hash
from scanengine.inputs import Simulation
from scanengine.pipeline.counted_tables import CountedTables, describe_table
from scanengine.pipeline.joined_table import JoinedTable
from scanengine.pipeline.media import complete_media
from scanengine.pipeline.run import Run
from scanengine.pipeline.status import FAILURES_SHOWN
from scanengine.simulators.protocol import System
from scanengine.simulators.python import PythonFunction
from scanengine.spectra.columns import Columns
from scanengine.spectra.layout import Layout
from scanengine.study.space import Space
from scanstore.batches import BatchTable
from scanstore.layout import read_note, write_note
from scanstore.reading import finished, open_array
from scanstore.shared import SharedTable


@dataclass(frozen=True)
class StoredBatches:
    """The batches under the group `root`, which belong to the (point, parameter) `values`."""

    run: Run
    simulation: Simulation
    values: Floats
    root: str = "batches"
    first_index: int = 0  # Different sets of points start far apart, so that their seeds differ.

    @classmethod
    def of(cls, run: Run) -> Self | None:
        """Return the batches of the stored design, or None for a finished campaign."""
        if not isinstance(origin := run.inputs.origin, Simulation):
            return None
        return cls(run, origin, run.read("design")["value"].to_numpy())

    def check_observables(self) -> None:
        """Refuse observables that the batches do not hold."""
        for system in self.systems:
            columns = self.columns(system)
            if columns and (fault := columns.lack(self.run.inputs.expected_sizes(system))):
                fix = "Correct the name, or pick the matching rows with `data_rows`."
                raise self.run.study.error(("observables",), fault, fix)

    @property
    def systems(self) -> list[System]:
        return self.simulation.systems

    @property
    def dispatcher(self) -> Dispatcher:
        """A dispatcher that holds the simulator's files to the hashes recorded in the store."""
        run, files = self.run, self.simulation.simulator.files()
        known = run.writer.attributes.get("identity", {}).get("files", {})
        hashes = {path: known.get(label) or file_hash(path) for label, path in files.items()}
        return Dispatcher(run.inputs, self.simulation, run.pool, run.writer.path, hashes)

    def group(self, system: System, root: str = "") -> str:
        """Return the path of a system's group under `root`, by default that of these batches."""
        return (root or self.root) + (f"/{system.name}" if len(self.systems) > 1 else "")

    def shape(self, system: System) -> Position:
        return self.simulation.shapes(len(self.values))[system.name]

    def counted(self, system: System) -> CountedTables | None:
        """Return the tables of a system whose observables can change, as they are now."""
        if not (system.counting and (account := self.simulation.ledger.get(system.name))):
            return None
        shape, prefix = self.shape(system), self.root.removesuffix("batches")
        return CountedTables(self.run.writer, system, system.counting, account, shape, prefix)

    def columns(self, system: System) -> Columns | None:
        """Return the stored or declared columns, or None if a first batch has yet to show them."""
        if self.run.has(group := self.group(system, "batches")) and not system.counting:
            stored = self.run.writer.group_attributes(group)
            layouts = {
                name: Layout(tuple(each["shape"]), tuple(each["dims"]), each["digest"])
                for name, each in stored.get("layouts", {}).items()
            }
            normalised = tuple(stored.get("normalised", ()))
            return Columns(stored["histograms"], stored["squares"], normalised, layouts)
        return Columns.declared(system)

    def count_bins(self) -> int:
        """Count the bins that will be predicted, as far as they are known."""
        own = (self.columns(s) for s in self.systems if not self.simulation.is_reference(s))
        return sum(columns.bins for columns in own if columns)

    def done(self, system: System) -> Bools:
        """Return the (point, stratum, batch) mask of finished batches."""
        if tables := self.counted(system):
            return tables.done
        if not self.run.has(path := f"{self.group(system)}/sums"):
            return np.zeros(self.shape(system), dtype=bool)
        return finished(open_array(self.run.writer.path, path), self.shape(system))

    def table(
        self, system: System, columns: Columns, events: Sequence[int] = ()
    ) -> BatchTable | JoinedTable:
        """Open a system's table, and create it if need be."""
        if tables := self.counted(system):
            return tables.open(columns, events)
        is_single = self.simulation.is_deterministic
        if not self.run.has(group := self.group(system)):
            table, axes = describe_table(system, columns, events), dict[str, xr.Dataset]()
            table.attrs |= {"deterministic": True} if is_single else {}
            if columns.layouts and self.root == "batches":
                table.attrs["layouts"], axes = _layouts(columns, f"axes/{self._index(system)}")
                self.run.writer.withdraw(axes)
            self.run.writer.commit({group: table} | axes)
        return BatchTable(self.run.writer, group, self.shape(system), columns.width, is_single)

    def media(self, system: System, most: int | None = None) -> SharedTable | None:
        """Open a system's `/media`, if it has any; with `most`, only that many are wanted."""
        if (shared := system.shared) is None:
            return None
        frame = xr.Dataset(coords=dict(shared.coords), attrs=dict(shared.attributes))
        count = min(shared.count, most or shared.count)
        return SharedTable(self.run.writer, f"media/{system.name}", count, shared.variables, frame)

    def prepare_media(self, system: System, most: int | None = None) -> float:
        """Make the media that are missing, and return the seconds that one took."""
        if (table := self.media(system, most)) is None:
            return 0.0
        with refusing_changes(self.run.writer.path):
            return complete_media(self.dispatcher, self._index(system), table)

    def count_missing(self) -> int:
        """Count the wanted batches and media that the store lacks."""
        media = sum(len(table.missing()) for table in map(self.media, self.systems) if table)
        return media + sum(int((~self.done(system)).sum()) for system in self.systems)

    def points(self, system: System) -> Sequence[Point]:
        if self.simulation.is_reference(system):
            return [Point(0, {})]
        return DesignPoints(Space.stored(self.run.read("design")), self.values, self.first_index)

    def queue(self, system: System, known_failures: int = 0) -> BatchQueue:
        """Return the queue of a system's missing batches. A new system runs its pilot first."""
        if self.run.has(group := self.group(system, "batches")):
            events = tuple(self.run.writer.group_attributes(group)["events"])
        else:
            events = events_by_stratum(self.dispatcher, self._index(system))
        simulation = self.simulation
        is_swept = simulation.is_deterministic and isinstance(simulation.simulator, PythonFunction)
        queue = (PointQueue if is_swept else BatchQueue)(
            system.name, self._index(system), self.points(system), events, self.done(system),
            partial(self.table, system, events=events), self.columns(system),
            self.run.inputs.expected_sizes(system), known_failures,
        )  # fmt: skip
        slowest = read_note(self.run.writer.path, "slowest").get(system.name, ())
        for timing, seconds in zip(queue.timings, slowest, strict=False):
            timing.slowest_before = seconds
        return queue

    def _index(self, system: System) -> int:
        return [each.name for each in self.systems].index(system.name)

    def report(self, queues: Sequence[BatchQueue]) -> None:
        """Tell `scan status` how far the batches are, and later runs how long they take."""
        counts = {
            "done": sum(queue.count_done for queue in queues),
            "failed": sum(len(queue.failures) for queue in queues),
        }
        shown = [failure for queue in queues for failure in _describe(queue, FAILURES_SHOWN)]
        self.run.progress.note(batches=counts, failures=shown)
        slowest = {queue.name: [each.slowest_ever for each in queue.timings] for queue in queues}
        if slowest != read_note(self.run.writer.path, "slowest"):
            write_note(self.run.writer.path, "slowest", slowest)


def failure_table(queues: Sequence[BatchQueue]) -> xr.Dataset:
    """Return the group `/failures`."""
    failures = [failure for queue in queues for failure in _describe(queue, None)]
    keys = ("system", "reference", "point", "stratum", "batch", "reason", "log")
    return xr.Dataset({key: ("failure", [row[key] for row in failures]) for key in keys})


def _layouts(columns: Columns, prefix: str) -> tuple[dict[str, Any], dict[str, xr.Dataset]]:
    """Return the attribute `layouts` of a table, and the groups of coordinates that it names."""
    described, axes = {}, {}
    for number, (name, layout) in enumerate(sorted(columns.layouts.items())):
        path = f"{prefix}-{number}" if layout.dims or layout.labels.get("attrs") else ""
        described[name] = {
            "shape": layout.shape,
            "dims": layout.dims,
            "digest": layout.digest,
            "axes": path,
        }
        if path:
            frame = xr.Dataset(**layout.labels)  # A coordinate's name becomes that of a folder.
            safe = {key: quote(str(key), safe="").replace(".", "%2E") for key in frame.coords}
            axes[path] = frame.rename({key: new for key, new in safe.items() if new != key})
    return described, axes


def _describe(queue: BatchQueue, most: int | None) -> list[dict[str, object]]:
    is_reference = not queue.points[0].params
    return [
        {"system": queue.name, "reference": is_reference}
        | {"reason": failure.reason, "log": failure.log}
        | dict(zip(("point", "stratum", "batch"), failure.position, strict=True))
        for failure in sorted(queue.failures[:most], key=lambda failure: failure.position)
    ]
