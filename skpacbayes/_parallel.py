"""Independent tasks through joblib, and progress bars."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar

from sklearn.utils.parallel import Parallel, delayed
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
    results = parallel(delayed(function)(*task) for task in tasks)
    return list(progress(results, label, verbose, len(tasks)))
