"""Where things lie, and the index that says what a store holds.

The root `zarr.json` carries the consolidated metadata of all groups and the record of finished
stages. It is replaced atomically, and last: what it does not list does not exist.
"""

import errno
import json
import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar
from uuid import uuid4

from scanstore.remote import is_remote, mount, read_remote

FORMAT_VERSION = 2
INDEX = "zarr.json"
BACKUP = "backup"  # Holds copies of the few small files that could not be made again.
INDEX_BACKUP = f"{BACKUP}/index.json"
WRITING_THREADS = 8  # Files that are synchronised at once share one commit of the disk's journal.

StorePath = str | os.PathLike[str]
Result = TypeVar("Result")

_STALE_PAUSES = (0.0, 0.05, 0.2, 1.0, 3.0)


class StoreError(Exception):
    """A store that cannot be used: where, what was found, what to do."""

    def __init__(self, where: object, found: str, fix: str) -> None:
        super().__init__(str(where), found, fix)

    def __str__(self) -> str:
        return "{}: {}. {}".format(*self.args)


class StoreBusy(StoreError):
    """Another driver is writing the store."""


def run_folder(store: StorePath) -> Path:
    """Return the folder beside the store that holds its lock, logs and progress."""
    path = Path(store).resolve()
    return path.with_name(f"{path.name}.run")


def despite_stale_handles(read: Callable[[], Result]) -> Result:
    """Return `read()`, which is called again if NFS answers that a file handle is stale.

    That happens when another node replaces a file while this one is reading it, or still has its
    old name cached. Opening the file again finds the new one.
    """
    for pause in _STALE_PAUSES:
        try:
            return read()
        except OSError as error:
            if error.errno != errno.ESTALE:
                raise
            time.sleep(pause)
    return read()


@contextmanager
def remote_errors(store: StorePath) -> Iterator[None]:
    """Turn whatever a zip file or a server fails with into a `StoreError`."""
    try:
        yield
    except FileNotFoundError:
        raise
    except Exception as error:  # Each protocol's library has exceptions of its own.
        found = f"it cannot be read ({str(error).rstrip('.') or type(error).__name__})"
        raise StoreError(store, found, "Check the address, or copy the store here.") from None


def refuse_to_write_remote(store: StorePath) -> None:
    """Refuse a zip file or a URL as the place of a run."""
    if is_remote(store):
        found = "a store in a zip file or at a URL can only be read"
        raise StoreError(store, found, "Give a local folder; unpack or copy the store there.")


def _read_file(store: StorePath, name: str) -> bytes:
    if not is_remote(store):
        return despite_stale_handles(Path(store, name).read_bytes)
    with remote_errors(store):
        files, root = mount(store, INDEX)
        return read_remote(files, root, name)


def read_index(store: StorePath) -> dict[str, Any]:
    """Return the root document, and refuse a store that this version cannot read."""
    if "://" not in os.fspath(store) and not Path(store).exists():
        raise StoreError(store, "there is no store here", "Check the path, or run scan submit.")
    for name in (INDEX, INDEX_BACKUP):
        with suppress(FileNotFoundError, NotADirectoryError, ValueError, KeyError, TypeError):
            index: dict[str, Any] = json.loads(_read_file(store, name))
            version = index["attributes"]["format_version"]
            break
    else:
        if Path(store, "design").is_dir():
            found = f"the store's index, {INDEX}, is missing or damaged, and so is its copy"
            raise StoreError(store, found, "Restore it from a backup, or start another store.")
        raise StoreError(store, "this is not a scanengine store", "Give another path.")
    if version > FORMAT_VERSION:
        found = f"the store has format {version}, and this scanengine reads up to {FORMAT_VERSION}"
        raise StoreError(store, found, "Upgrade scanengine.")
    return index


def attributes(store: StorePath) -> dict[str, Any]:
    """Return the root attributes of `store`: the study, the versions and the finished stages."""
    return dict(read_index(store)["attributes"])


def nodes(index: dict[str, Any]) -> dict[str, Any]:
    """Return the metadata of every group and array, by path."""
    return dict(index["consolidated_metadata"]["metadata"])


def is_chunk(key: str) -> bool:
    """Tell a chunk's path from that of a description."""
    return key.rpartition("/")[2].startswith("c")


def write_synchronised(path: Path, content: bytes | memoryview) -> None:
    """Write a file, and return once the disk has it."""
    with path.open("wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())


def write_durably(path: Path, content: bytes | memoryview, scratch: Path) -> None:
    """Old or new survives a crash of the node, never a mixture; `scratch` takes any debris."""
    partial = scratch / f"{uuid4().hex}.partial"
    try:
        write_synchronised(partial, content)
        path.parent.mkdir(parents=True, exist_ok=True)
        partial.replace(path)
    except BaseException:
        partial.unlink(missing_ok=True)
        raise


def read_note(store: StorePath, name: str) -> dict[str, Any]:
    """Return a JSON note from the run folder, which is empty if it is missing or damaged."""
    if is_remote(store):
        return {}
    file = run_folder(store) / f"{name}.json"
    try:
        return dict(json.loads(despite_stale_handles(file.read_bytes)))
    except (FileNotFoundError, ValueError, TypeError):
        return {}


def write_note(store: StorePath, name: str, note: dict[str, Any]) -> None:
    folder = run_folder(store)
    write_durably(folder / f"{name}.json", json.dumps(note).encode(), folder)
