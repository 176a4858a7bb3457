"""The compilation policy of every Numba kernel."""

import hashlib
import re
from collections.abc import Callable
from contextvars import ContextVar
from functools import cache, partial
from pathlib import Path
from threading import Event
from typing import Any

import numba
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
    fastmath = _REORDERING if reorder else False
    jit = partial(
        numba.njit,
        nogil=True,
        error_model="numpy",
        fastmath=fastmath,
        no_cfunc_wrapper=True,
    )
    try:
        return jit(cache=True)(function)
    except RuntimeError:  # no folder for the cache is writable
        return jit()(function)


def read_only(array: Any) -> Any:
    """Return a read-only view, so that every input shares one compiled signature."""
    view = array.view()
    view.flags.writeable = False
    return view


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
