"""The compilation policy of every Numba kernel."""

import hashlib
import re
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any

import numba
from numba.extending import register_jitable

_PACKAGE = Path(__file__).parent
_IMPORT = re.compile(rb"^(?:from|import) skpacbayes([\w.]*)", re.MULTILINE)

# Enough to vectorise sums; NaN and infinity keep their meaning.
_REORDERING = {"reassoc", "contract", "nsz", "arcp"}

# For parts of a kernel that allocate nothing. Without reference counts on each array of
# each tuple a call is far cheaper, and it compiles sooner without wrappers.
part_of_kernel = register_jitable(
    _nrt=False, error_model="numpy", fastmath={"reassoc", "contract"}
)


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
    compile_with = partial(
        numba.njit,
        nogil=True,
        error_model="numpy",
        fastmath=_REORDERING if reorder else False,
    )
    try:
        return compile_with(cache=True)(function)
    except RuntimeError:  # no folder for the cache is writable
        return compile_with()(function)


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
