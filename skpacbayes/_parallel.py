"""Independent tasks through joblib, and progress bars."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import nullcontext
from functools import cached_property
from threading import Lock
from typing import Any, TypeVar

from sklearn.utils.parallel import Parallel, delayed
from threadpoolctl import ThreadpoolController
from tqdm.auto import tqdm

_Result = TypeVar("_Result")


def progress(
    steps: Iterable[Any], label: str, verbose: bool | int, total: int | None = None
) -> Iterable[Any]:
    """Iterate over ``steps``, under a progress bar if ``verbose``."""
    return tqdm(steps, desc=label, total=total) if verbose else steps


def run_tasks(
    function: Callable[..., _Result],
    tasks: Sequence[tuple[Any, ...]],
    *,
    n_jobs: int | None,
    label: str,
    verbose: bool | int = False,
    prefer: str | None = "threads",
) -> list[_Result]:
    """Return ``function(*task)`` for each task, in order.

    The active joblib backend may send a task to another machine. So a task brings its
    own random stream, and returns its results instead of writing to its arguments.
    """
    parallel = Parallel(n_jobs=n_jobs, prefer=prefer, return_as="generator")
    # Whatever n_jobs is, since the number of BLAS threads changes how sums round.
    is_threaded = prefer == "threads" and len(tasks) > 1
    with _ONE_BLAS_THREAD if is_threaded else nullcontext():
        results = parallel(delayed(function)(*task) for task in tasks)
        return list(progress(results, label, verbose, len(tasks)))


class _OneBlasThread:
    """Keeps BLAS's own threads from competing with ours.

    The limit is the whole process's, so it is lifted when the last fit leaves.
    """

    def __init__(self) -> None:
        self.lock, self.n_users = Lock(), 0

    @cached_property
    def libraries(self) -> ThreadpoolController:
        return ThreadpoolController().select(user_api="blas")

    def __enter__(self) -> None:
        with self.lock:
            if self.n_users == 0:
                self.limit = self.libraries.limit(limits=1)
            self.n_users += 1

    def __exit__(self, *error: object) -> None:
        with self.lock:
            self.n_users -= 1
            if self.n_users == 0:
                self.limit.restore_original_limits()


_ONE_BLAS_THREAD = _OneBlasThread()
