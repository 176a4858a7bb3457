"""Independent tasks through joblib, and progress bars."""

import os
import warnings
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache, partial
from threading import Event, Lock, Thread
from typing import Any, TypeVar

from joblib import wrap_non_picklable_objects
from joblib.parallel import MultiprocessingBackend, get_active_backend
from sklearn.utils.parallel import Parallel, delayed
from threadpoolctl import ThreadpoolController
from tqdm import TqdmWarning

from skpacbayes._utils.kernel import STOPS, Cancelled, stop_if_cancelled

with warnings.catch_warnings():
    # In a notebook without ipywidgets, text bars do as well.
    warnings.simplefilter("ignore", TqdmWarning)
    from tqdm.auto import tqdm

_Result = TypeVar("_Result")


def progress(
    steps: Iterable[Any], label: str, verbose: bool | int, total: int | None = None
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
    After an error or Ctrl-C, threads stop at their next kernel or step of ``progress``.
    """
    backend, configured = get_active_backend(prefer=prefer)
    if n_jobs is None:
        n_jobs = backend.default_n_jobs if configured is None else configured
    # Whatever n_jobs is, since the number of BLAS threads changes how sums round.
    limit = prefer == "threads" and len(tasks) > 1
    with _process_blas(limit), _thread_blas(limit):
        if backend.effective_n_jobs(n_jobs) == 1:
            return [function(*task) for task in progress(tasks, label, verbose)]

        stop = Event()
        run: Callable[..., Any] = partial(_run_in_process, limit)
        if getattr(backend, "supports_sharedmem", False):
            run = partial(_run_in_thread, limit, (*STOPS.get(), stop))
        elif isinstance(backend, MultiprocessingBackend):
            run = partial(_run_by_value, limit)
            function, tasks = _by_value(function), [_by_value(task) for task in tasks]
        return_as = "generator" if backend.supports_return_generator else "list"
        parallel = Parallel(n_jobs=n_jobs, prefer=prefer, return_as=return_as)
        results: Iterable[Any] = ()
        try:
            results = parallel(delayed(run)(function, task) for task in tasks)
            return list(progress(results, label, verbose, len(tasks)))
        except BaseException as error:
            stop.set()
            if isinstance(results, Generator):
                results.throw(error)  # joblib has missed one that came between results
            raise


def _run_in_thread(
    limit: bool, stops: tuple[Event, ...], function: Callable[..., Any], task: Any
) -> Any:
    token = STOPS.set(stops)
    try:
        # The caller is to see the error that cancelled this task, and no other.
        with suppress(Cancelled), _thread_blas(limit):
            stop_if_cancelled()
            return function(*task)
    except BaseException:
        stops[-1].set()
        raise
    finally:
        STOPS.reset(token)


def _run_in_process(limit: bool, function: Callable[..., Any], task: Any) -> Any:
    with _process_blas(limit), _thread_blas(limit):
        return function(*task)


def _run_by_value(limit: bool, function: Callable[..., Any], task: Any) -> Any:
    return _by_value(_run_in_process(limit, function, task))


def _by_value(item: Any) -> Any:
    """Carry closures and lambdas through plain pickle, as the other backends do."""
    return wrap_non_picklable_objects(item, keep_wrapper=False)


# BLAS's own threads would compete with ours. Some libraries have one thread count for
# the process (OpenBLAS on pthreads), and others have one for each thread (MKL).

_LOCK = Lock()
_RUNS: dict[object, bool] = {}  # whether each run in progress wants the limit
_ORIGINAL_COUNTS: dict[Any, int] = {}

if hasattr(os, "register_at_fork"):  # a child has none of its parent's other threads
    os.register_at_fork(after_in_child=_RUNS.clear)
    os.register_at_fork(
        before=_LOCK.acquire,
        after_in_parent=_LOCK.release,
        after_in_child=_LOCK.release,
    )


@contextmanager
def _process_blas(limit: bool) -> Iterator[None]:
    """Hold the process's counts at one if ``limit``; the last run restores them.

    Runs without a limit take part too, as a user's model may save our count of one and
    put it back later.
    """
    run = object()
    try:
        with _LOCK:
            _RUNS[run] = limit
            counts = _counts_above_one(shared=True)
            _ORIGINAL_COUNTS.update(counts)
            if limit:
                _set_counts(dict.fromkeys(counts, 1))
        yield
    finally:
        with _LOCK:
            _RUNS.pop(run, None)
            if not _RUNS or (limit and not any(_RUNS.values())):
                saved = _ORIGINAL_COUNTS.items()
                _set_counts({blas: n for blas, n in saved if blas.num_threads == 1})
            if not _RUNS:
                _ORIGINAL_COUNTS.clear()


@contextmanager
def _thread_blas(limit: bool) -> Iterator[None]:
    """Hold this thread's own counts at one if ``limit``."""
    counts = _counts_above_one(shared=False) if limit else {}
    try:
        _set_counts(dict.fromkeys(counts, 1))
        yield
    finally:
        _set_counts(counts)


def _counts_above_one(shared: bool) -> dict[Any, int]:
    counts = {blas: blas.num_threads or 1 for blas in _libraries()}
    return {b: n for b, n in counts.items() if n > 1 and _is_shared(b) == shared}


def _set_counts(counts: dict[Any, int]) -> None:
    for blas, count in counts.items():
        # threadpoolctl may ignore all threads but the first to set a count. Neither be
        # ignored, nor leave others so.
        release = getattr(blas, "clear_controlling_thread", lambda force: None)
        release(force=True)
        blas.set_num_threads(count)
        release(force=False)


@cache
def _libraries() -> list[Any]:
    return ThreadpoolController().select(user_api="blas").lib_controllers


@cache
def _is_shared(blas: Any) -> bool:
    """Try whether another thread can lower this one's count, which is above one."""
    count = blas.num_threads
    other = Thread(target=_set_counts, args=({blas: 1},))
    try:
        other.start()
        other.join()
        return bool(blas.num_threads == 1)
    finally:
        _set_counts({blas: count})
