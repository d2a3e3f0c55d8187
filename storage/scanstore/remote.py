"""Stores that are no local folder: in a zip file, or at any URL that fsspec knows."""

import os
import weakref
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit


def is_remote(store: str | os.PathLike[str]) -> bool:
    """Tell whether a store is given by a URL or as a zip file. Such a store can only be read."""
    return "://" in os.fspath(store) or (is_zip(store) and not Path(store).is_dir())


def is_zip(store: str | os.PathLike[str]) -> bool:
    """Tell whether an address names a zip file, as `https://.../paper.zip?download=1` does too."""
    text = os.fspath(store)
    name = urlsplit(text).path if text.startswith(("http://", "https://")) else text
    return name.lower().endswith(".zip")


def mount(store: str | os.PathLike[str], index: str) -> tuple[Any, str]:
    """Return the file system and the store's root, which in a zip is the outermost `index`'s."""
    import fsspec

    text = os.fspath(store)
    if text.startswith(("file:///", "file://localhost/")):
        text = unquote(text.removeprefix("file://").removeprefix("localhost"))
    if not is_zip(text) or text.startswith("zip://"):
        files, root = fsspec.url_to_fs(text)
        return files, root.rstrip("/")
    # `fsspec.open` would take the brackets, stars or question mark of a name for a pattern.
    files, path = fsspec.url_to_fs(text) if "://" in text else (fsspec.filesystem("file"), text)
    archive = files.open(path)
    files = fsspec.filesystem("zip", fo=archive)
    weakref.finalize(files, archive.close)
    found = [name.rpartition("/")[0] for name in files.find("") if name.split("/")[-1] == index]
    depth = min((len(Path(folder).parts) for folder in found), default=0)
    roots = [folder for folder in found if len(Path(folder).parts) == depth]
    if len(roots) > 1:
        raise ValueError(
            f"it holds {' and '.join(roots)}; name one, as in zip://{roots[0]}::{text}"
        )
    return files, "".join(roots)


def read_remote(files: Any, root: str, key: str) -> bytes:
    """Return one file of a mounted store, or raise `FileNotFoundError`."""
    try:
        return bytes(files.cat_file(f"{root}/{key}" if root else key))
    except KeyError:  # This is how a zip file says so.
        raise FileNotFoundError(key) from None
