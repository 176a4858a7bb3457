"""Independent tasks through joblib, and progress bars."""

import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from functools import cache
from threading import Event, Lock
from typing import Any, TypeVar

from joblib import wrap_non_picklable_objects
from joblib.parallel import get_active_backend
from sklearn.utils.parallel import Parallel, delayed
from threadpoolctl import ThreadpoolController
from tqdm import TqdmWarning

from skpacbayes._utils.kernel import STOPS, Cancelled, stop_if_cancelled

with warnings.catch_warnings():
    # In a notebook without ipywidgets, text bars do as well.
    warnings.simplefilter("ignore", TqdmWarning)
    from tqdm.auto import tqdm

_Result = TypeVar("_Result")
_BLAS_LOCK = Lock()
_thread_pools = cache(ThreadpoolController)  # finding them takes milliseconds


def progress(
    steps: Iterable[Any], label: str = "", verbose: int = 0, total: int | None = None
) -> Iterable[Any]:
    """Iterate over ``steps`` until cancelled, under a progress bar if ``verbose``."""
    for step in tqdm(steps, desc=label, total=total) if verbose else steps:
        stop_if_cancelled()
        yield step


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
    After an error or Ctrl-C, threads end at their next ``stop_if_cancelled``.
    """
    backend, configured = get_active_backend(prefer=prefer)
    if n_jobs is None:
        n_jobs = backend.default_n_jobs if configured is None else configured
    # Whatever n_jobs is, since the number of BLAS threads changes how sums round.
    blas_limit: Any = one_blas_thread if prefer and len(tasks) > 1 else nullcontext
    with blas_limit():
        if backend.effective_n_jobs(n_jobs) == 1:
            return [function(*task) for task in progress(tasks, label, verbose)]

        stop = Event()  # which cannot be sent to another process
        stops = (*STOPS.get(), stop) if getattr(backend, "uses_threads", False) else ()
        function = wrap_non_picklable_objects(function, keep_wrapper=False)
        calls = (delayed(_run)(function, task, blas_limit, stops) for task in tasks)
        return_as = "generator" if backend.supports_return_generator else "list"
        parallel = Parallel(n_jobs=n_jobs, prefer=prefer, return_as=return_as)
        try:
            return list(progress(parallel(calls), label, verbose, len(tasks)))
        finally:
            stop.set()


def _run(
    function: Callable[..., Any], task: Any, blas_limit: Any, stops: tuple[Event, ...]
) -> Any:
    token = STOPS.set(stops)
    try:
        # The caller is to see the error that cancelled this task, and no other.
        with suppress(Cancelled):
            stop_if_cancelled()
            with blas_limit():  # a process has its own count, and with MKL a thread too
                return function(*task)
    except BaseException:
        for stop in stops[-1:]:  # at once, so that no further task starts
            stop.set()
        raise
    finally:
        STOPS.reset(token)


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Keep BLAS's threads from competing with ours, or NumPy's with SciPy's.

    A count of one is left alone. It may be another fit's limit, which must not be put
    back after that fit has lifted it.
    """
    with _BLAS_LOCK:
        blas = _thread_pools().select(user_api="blas")
        counts = {library["num_threads"] for library in blas.info()} - {1}
        limit = blas.select(num_threads=list(counts)).limit(limits=1)
    with limit:
        yield
