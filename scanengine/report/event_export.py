"""`scan export`: kept events as HepMC3, with one file for each system, point and pT-hat bin."""

import shutil
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from scanengine.arrays import Floats
from scanengine.errors import InputError
from scanengine.formats.hepmc_writer import write_hepmc
from scanengine.formats.kept_events import Block, decode
from scanstore.events import FIELDS, LOST, START, STOP, EventReader, event_groups
from scanstore.layout import StorePath
from scanstore.reading import open_array

_UNASKED_BYTES = 20e6  # As text, events take about ten times their size in the store.


class EventExport:
    """Checks a request for the events of some design `points`, or of all, and of pp."""

    def __init__(
        self, store: StorePath, folder: Path, points: Collection[int], is_asked: bool
    ) -> None:
        self._store, self._folder, self._points = store, folder / "events", points
        self._groups, self._is_asked = event_groups(store), is_asked
        if is_asked and not self._groups:
            fix = "Write `keep_events: true` under `simulator`, and submit again."
            raise InputError(store, "the store has kept no events", fix)
        self._indices = {g: np.asarray(open_array(store, f"{g}/index")[...]) for g in self._groups}
        count = max(map(len, self._indices.values()), default=0)
        for point in set(points).difference(range(count)):
            raise InputError("--point", f"there is no point {point}", f"Give 0 to {count - 1}.")
        if self._groups and self._folder.exists():
            raise InputError(folder, "it already holds events", "Export to a new folder.")

    def write(self) -> str:
        """Write the files, and say what was left out."""
        size = sum(
            np.nansum(index[..., STOP] - index[..., START]) for index in self._indices.values()
        )
        if not self._is_asked and size > _UNASKED_BYTES:
            return (
                f"The {size / 1e6:.0f} MB of kept events were left out, since they are about ten "
                "times that as HepMC3. Ask for them with --events, or for some with --point."
            )
        try:
            lost = sum(map(self._write_system, self._groups))
        except BaseException:  # Some of the events would pass for all of them.
            shutil.rmtree(self._folder, ignore_errors=True)
            raise
        return f"The events of up to {lost} batches were lost, and are in no file." if lost else ""

    def _write_system(self, group: str) -> int:
        """Return how many of the wanted batches have lost their events."""
        index, attributes, lost = self._indices[group], self._groups[group], 0
        (target := self._folder / Path(group).name).mkdir(parents=True)
        reader, is_ions = EventReader(self._store, group), bool(attributes.get("centrality"))
        for point, stratum in np.ndindex(index.shape[:2]):
            if self._points and is_ions and point not in self._points:
                continue
            rows = index[point, stratum]
            lost += int((rows[:, STOP] == LOST).sum())
            if len(rows := rows[rows[:, STOP] > 0]):
                label = f"point-{point}_" * is_ions + f"pt-hat_{attributes['strata'][stratum]}"
                _write(target / f"{label.replace('/', '_')}.hepmc", reader, rows, attributes)
        return lost


def _write(path: Path, reader: EventReader, rows: Floats, attributes: dict[str, Any]) -> None:
    column = dict(zip(FIELDS, rows.T, strict=True))

    def blocks() -> Iterator[Block]:
        for start, stop in zip(column["start"], column["stop"], strict=True):
            yield from decode(reader.read(int(start), int(stop)))

    # Rivet divides by the weights that it sees, and a generator may have passed over some events.
    share = sum(block.weight.sum() for block in blocks()) / column["weight"].sum()
    cross_section = np.average(column["cross_section"], weights=column["events"])
    write_hepmc(path, blocks(), float(cross_section * share), attributes)
