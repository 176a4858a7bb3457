"""The compilation policy of every Numba kernel."""

import hashlib
import pickle
import re
import zlib
from collections.abc import Callable
from contextlib import suppress
from contextvars import ContextVar
from functools import cache, partial
from pathlib import Path
from threading import Event
from typing import Any

import numba
from numba.core.caching import FunctionCache, IndexDataCacheFile
from numba.core.registry import CPUDispatcher
from numba.extending import register_jitable

_PACKAGE = Path(__file__).parents[1]
_IMPORT = re.compile(rb"^(?:from|import) skpacbayes([\w.]*)", re.MULTILINE)

# Enough to vectorise sums; NaN and infinity keep their meaning.
_REORDERING = {"reassoc", "contract", "nsz", "arcp"}

# For parts of a kernel that allocate nothing. Without reference counts on each array of
# each tuple a call is far cheaper, and it compiles sooner without wrappers.
part_of_kernel = register_jitable(
    _nrt=False, error_model="numpy", fastmath={"reassoc", "contract"}
)

# An event for each ``run_tasks`` that this thread works for, set when that one ends.
STOPS: ContextVar[tuple[Event, ...]] = ContextVar("stops", default=())


class Cancelled(BaseException):
    """Ends a task that nobody waits for, past any ``except Exception`` of a model."""


def stop_if_cancelled() -> None:
    """Do in a worker thread what Ctrl-C does in the main one."""
    for stop in STOPS.get():
        if stop.is_set():
            raise Cancelled


def kernel(function: Callable[..., Any] | None = None, *, reorder: bool = False) -> Any:
    """Compile on first use, cache across processes and release the GIL.

    ``@kernel(reorder=True)`` lets the compiler reorder floating-point arithmetic.
    Ctrl-C waits for a kernel to return, so keep each call short, and return at most
    one number or array.
    """
    if function is None:
        return partial(kernel, reorder=reorder)
    # Numba's cache watches only the kernel's own file, and misses a changed callee.
    function.__qualname__ += "_" + _fingerprint(Path(function.__code__.co_filename))
    compiled: Any = numba.njit(
        nogil=True, error_model="numpy", fastmath=_REORDERING if reorder else False
    )(function)
    if compiled is not function:  # not under NUMBA_DISABLE_JIT
        compiled.__class__ = _Kernel
        with suppress(RuntimeError, OSError):  # no folder for the cache is writable
            compiled._cache = _Cache(function)
    return compiled


def read_only(array: Any) -> Any:
    """Return a read-only view, so that every input shares one compiled signature."""
    view = array.view()
    view.flags.writeable = False
    return view


class _Kernel(CPUDispatcher):
    """Calls from Python can be cancelled; calls from other kernels are untouched."""

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        stop_if_cancelled()
        return CPUDispatcher.__call__(self, *args, **kwargs)


class _Cache(FunctionCache):
    """What cannot be read is compiled again, and saved if the disk allows."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self._cache_file.__class__ = _CheckedFiles

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        with suppress(Exception):  # unpickling garbage can raise anything
            return super().load_overload(sig, target_context)

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(OSError):
            super().save_overload(sig, data)


class _CheckedFiles(IndexDataCacheFile):
    """Damaged machine code would crash the process, so it is checked before use."""

    def save(self, key: Any, data: Any) -> None:
        payload = self._dump((numba.__version__, key, data))
        super().save(key, (zlib.crc32(payload), payload))

    def load(self, key: Any) -> Any:
        checksum, payload = super().load(key) or (None, b"")
        if checksum != zlib.crc32(payload):
            return None
        # After a failed save, the index may point to another signature's file.
        version, saved_key, data = pickle.loads(payload)
        return data if (version, saved_key) == (numba.__version__, key) else None

    def _load_index(self) -> dict[Any, str]:
        with suppress(Exception):
            return dict(super()._load_index())
        return {}  # so the next save replaces it


@cache
def _fingerprint(path: Path) -> str:
    """Hash a source file and each of the package's files that it imports, in turn."""
    digest = hashlib.sha256()
    files = [path]
    for file in files:
        source = file.read_bytes()
        digest.update(source)
        for dotted in _IMPORT.findall(source):
            module = _PACKAGE.joinpath(*dotted.decode().split("."))
            found = module / "__init__.py" if module.is_dir() else Path(f"{module}.py")
            if found not in files:
                files.append(found)
    return digest.hexdigest()[:12]
