"""The decorators that compile functions with numba, and the cache of their machine code.

numba's own cache misses edits to the functions and constants of other files, and its index can
pair a processor with another one's code when processes write at once. This cache replaces it.
"""

import fcntl
import hashlib
import inspect
import marshal
import os
import pickle
import sys
import tempfile
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache, partial
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import IO, Any, TypeVar, overload

import numba
import numpy as np
from numba.core import caching, compiler, serialize
from numba.core.compiler_lock import global_compiler_lock
from numba.core.runtime.nrt import rtsys
from numba.extending import register_jitable

_Function = TypeVar("_Function", bound=Callable[..., Any])
_STARTED = time.time()
_PATIENCE_SECONDS = 180.0
_SWITCHES = ("BOUNDSCHECK", "OPT", "LOOP_VECTORIZE", "SLP_VECTORIZE", "USING_SVML")
# Counting references costs as much as the arithmetic of the innermost calls, so functions that
# allocate nothing go without.
NO_ALLOCATION: dict[str, Any] = {"error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}


def _is_private(status: os.stat_result) -> bool:
    return status.st_uid == os.geteuid() and not status.st_mode & 0o022


@cache
def _folder() -> Path | None:
    """Return the first cache folder that this user, and nobody else, can write."""
    chosen, beside = os.environ.get("NUMBA_CACHE_DIR"), Path(__file__).with_name("__pycache__")
    home = os.environ.get("XDG_CACHE_HOME") or "~/.cache"
    for parent in (chosen or beside, beside, home, None):
        with suppress(OSError, RuntimeError):  # the latter if the user has no home
            folder = Path(parent or tempfile.gettempdir()).expanduser().absolute()
            folder /= f"scanengine-{os.geteuid()}"
            folder.mkdir(0o700, parents=True, exist_ok=True)
            if _is_private(folder.lstat()) and os.access(folder, os.W_OK):
                return folder
    return None


def _names(code: CodeType) -> list[str]:
    nested = (_names(item) for item in code.co_consts if isinstance(item, CodeType))
    return sorted(set(code.co_names).union(*nested))


def _describe(value: Any, package: str, seen: set[Any], names: list[str]) -> Iterator[Any]:
    """Yield the code and constants that `value` reaches within a package, as they are in memory.

    `names` are those that the calling function uses: they select the attributes of a module.
    """
    value = inspect.unwrap(value) if callable(value) else value
    is_module, parts = isinstance(value, ModuleType), list[Any]()
    home = value.__name__ if is_module else getattr(value, "__module__", None) or ""
    ours = home.partition(".")[0] == package
    if ours and home not in seen:
        # A module can also act by registering with numba, so its whole code counts. If the file
        # has changed since this process began, what was imported is unknown and matches nothing.
        seen.add(home)
        path = inspect.getfile(sys.modules[home])
        yield marshal.dumps(SourceFileLoader(home, path).get_code(home), 2)
        yield Path(path).stat().st_ctime > _STARTED and _STARTED
    yield getattr(value, "__name__", type(value).__name__)
    if ours and is_module and (key := (home, *names)) not in seen:
        seen.add(key)
        parts = [vars(value).get(name) for name in names]
    elif ours and isinstance(value, FunctionType) and value not in seen:
        seen.add(value)
        yield marshal.dumps(value.__code__, 2)  # later versions depend on reference counts
        names, cells = _names(value.__code__), value.__closure__ or ()
        parts = [value.__defaults__, vars(value), *map(value.__globals__.get, names)]
        parts += [cell.cell_contents for cell in cells]
    elif isinstance(value, numba.types.Type):
        parts = [value.name, value.key]
    elif isinstance(value, type):
        parts = [getattr(value, "_fields", None)]
    elif isinstance(value, np.ndarray):
        yield value.dtype, value.shape, value.tobytes()
    elif isinstance(value, set | frozenset):
        parts = sorted(value, key=repr)
    elif isinstance(value, tuple | list | dict):
        parts = list(value.items() if isinstance(value, dict) else value)
    elif not (is_module or callable(value)):
        yield value
    yield len(parts)
    for part in parts:
        yield from _describe(part, package, seen, names)


def _read(path: Path, origin: bytes) -> bytes | None:
    """Return the code in a cache file, unless it is damaged, stale or someone else's."""
    with suppress(OSError), path.open("rb") as file:
        digest, data, status = file.read(32), file.read(), os.fstat(file.fileno())
        if _is_private(status) and digest == hashlib.sha256(origin + data).digest():
            return data
    return None


def _wait_for_turn(lock: IO[bytes]) -> None:
    """Lock a file. A process that keeps it for too long only costs us a compilation."""
    end = time.monotonic() + _PATIENCE_SECONDS
    while time.monotonic() < end:
        with suppress(BlockingIOError):
            return fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        time.sleep(0.02)


class _Cache(caching.NullCache):
    """Keeps a file for each installation, function, signature and processor.

    The file starts with a hash of its contents and of all that they were compiled from.
    """

    def __init__(self, function: Any) -> None:
        self._function = function
        self._turns: dict[Path, IO[bytes]] = {}

    def _locate(self, signature: Any, codegen: Any) -> tuple[Path, bytes]:
        function, home = self._function, self._function.__module__
        if (folder := _folder()) is None:
            raise PermissionError("no folder is fit for compiled code")
        slot = inspect.getfile(function), str(signature), codegen.magic_tuple(), sys.version
        name = f"{home}.{function.__qualname__}-{hashlib.sha256(repr(slot).encode()).hexdigest()}"
        switches = [getattr(numba.config, switch) for switch in _SWITCHES]
        reached = _describe((function, signature), home.partition(".")[0], set(), [])
        origin = [slot, numba.__version__, np.__version__, switches, *reached]
        return folder / name, repr(origin).encode()

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        """Return the stored code. If there is none, wait for any process that is compiling it."""
        rtsys.initialize(target_context)  # A full refresh would import numba's whole compiler.
        with suppress(OSError):
            path, origin = self._locate(sig, target_context.codegen())
            data = _read(path, origin)
            if data is None and path not in self._turns:
                self._turns[path] = path.with_name(f"{path.name}.lock").open("ab")
                _wait_for_turn(self._turns[path])
                data = _read(path, origin)
            if data is not None:
                return compiler.CompileResult._rebuild(target_context, *pickle.loads(data))
        return None

    def in_turn(self, compile_: Callable[[Any], Any], signature: Any) -> Any:
        """Load or compile, and then let the other processes go on, even after an error."""
        with global_compiler_lock:
            try:
                return compile_(signature)
            finally:
                while self._turns:
                    self._turns.popitem()[1].close()

    def save_overload(self, sig: Any, cres: Any) -> None:
        if cres.library.has_dynamic_globals:  # addresses hold in this process only
            return
        with suppress(OSError):  # a full disk only costs the next process a compilation
            path, origin = self._locate(sig, cres.codegen)
            data, draft = serialize.dumps(cres._reduce()), path.with_name(uuid.uuid4().hex)
            try:
                draft.touch(0o600)
                draft.write_bytes(hashlib.sha256(origin + data).digest() + data)
                draft.replace(path)
            finally:
                draft.unlink(missing_ok=True)


class _Decorator:
    """A numba decorator with preset options. It takes more, as in `@jit(fastmath=True)`."""

    def __init__(self, decorator: Callable[..., Any], cached: bool = False, **options: Any) -> None:
        self._decorator, self._cached, self._options = decorator, cached, options

    @overload
    def __call__(self, function: _Function, /) -> _Function: ...
    @overload
    def __call__(self, /, **options: Any) -> "_Decorator": ...
    def __call__(self, function: Any = None, /, **options: Any) -> Any:
        if function is None:
            return _Decorator(self._decorator, self._cached, **self._options | options)
        function.numba_options = self._options  # for `_describe`
        compiled = self._decorator(**self._options)(function)
        if self._cached and compiled is not function:
            compiled._cache = _Cache(function)
            compiled.compile = partial(compiled._cache.in_turn, compiled.compile)
            # numba would import every installed extension, such as awkward's, even to load code.
            compiled._compilation_chain_init_hook = lambda: None
        return compiled


# Python calls these, and their machine code is kept on disk. An entry allocates nothing.
jit = _Decorator(numba.njit, cached=True, nogil=True)
entry = jit(**NO_ALLOCATION)
# These are compiled into their compiled callers. Called from Python, they run as plain Python.
formula = _Decorator(register_jitable, inline="never")
inner = formula(forceinline=True, **NO_ALLOCATION)
# This is like `inner` and compiles faster, but Python must never call it.
inlined = _Decorator(numba.njit, no_cpython_wrapper=True, forceinline=True, **NO_ALLOCATION)
