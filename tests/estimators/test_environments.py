"""Other processes, threads, clusters and folders give the same fits."""

import inspect
import multiprocessing
import os
import pickle
import shutil
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from io import BytesIO
from pathlib import Path

import joblib
import numpy as np
import pytest
from distributed import Client, LocalCluster
from matplotlib.figure import Figure
from sklearn.base import clone, is_classifier
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.naive_bayes import GaussianNB
from threadpoolctl import threadpool_info, threadpool_limits

import skpacbayes
from skpacbayes import stored
from skpacbayes._utils.blocks import row_blocks
from skpacbayes._utils.kernel import Cancelled
from skpacbayes._utils.parallel import progress, run_tasks
from skpacbayes.plotting import LamPathDisplay
from tests.catalogue import ESTIMATORS, OWN_MODELS, is_binary_only, make_data, name_of

PACKAGE = Path(skpacbayes.__file__).parent
PARALLEL = [e for e in ESTIMATORS if "n_jobs" in e.get_params(deep=False)]
CLASSIFIERS = [e for e in OWN_MODELS if is_classifier(e)]
# Settings with tasks that the defaults do not have.
OTHER_TASKS = [
    skpacbayes.GibbsThresholdClassifier(solver="metropolis", n_particles=200),
    skpacbayes.SparseExponentialWeightsRegressor(hold_out=False),
    skpacbayes.PACBayesMajorityVote("forest", n_estimators=8),
    skpacbayes.PACBayesMajorityVote(bound="tandem", n_estimators=8),
    skpacbayes.PACBayesMajorityVote(estimators=[GaussianNB(), LogisticRegression()]),
    skpacbayes.GibbsLinearClassifier(hold_out=False, n_particles=128),
    skpacbayes.CertifiedClassifier(LogisticRegression(), require={"recall": 0.5}),
    skpacbayes.CertifiedRegressor(Ridge(), moment_ratio=10),
]
PATIENCE = 60  # seconds; only a failing test waits so long


def outcome(estimator, **parameters):
    X, y = make_data(estimator)
    model = clone(estimator).set_params(**parameters).fit(X, y)
    return model.certificate_, model.predict(X).tolist()


def run_python(code, folder, **environment):
    inherited = {k: v for k, v in os.environ.items() if k != "NUMBA_CACHE_DIR"}
    done = subprocess.run(
        [sys.executable, "-c", code],
        cwd=folder,
        env=inherited | environment,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.split()


@pytest.fixture(scope="module")
def expected():
    return {name_of(estimator): outcome(estimator) for estimator in ESTIMATORS}


@pytest.mark.parametrize("estimator", PARALLEL, ids=name_of)
def test_n_jobs_changes_nothing(estimator, expected):
    assert outcome(estimator, n_jobs=2) == expected[name_of(estimator)]


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize(("n_jobs", "verbose"), [(None, False), (2, True)])
@pytest.mark.parametrize("estimator", PARALLEL, ids=name_of)
@pytest.mark.slow
def test_multiprocessing_changes_nothing(estimator, n_jobs, verbose, expected):
    with joblib.parallel_config(backend="multiprocessing"):
        found = outcome(estimator, n_jobs=n_jobs, verbose=verbose)
    assert found == expected[name_of(estimator)]


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_multiprocessing_runs_a_closure():
    with joblib.parallel_config(backend="multiprocessing", n_jobs=2):
        found = run_tasks(lambda: os.getpid(), [()] * 2, n_jobs=None, label="")
    assert len(found) == 2
    assert os.getpid() not in found


def calling_modules():
    return [frame.frame.f_globals["__name__"] for frame in inspect.stack(0)[1:]]


@pytest.mark.parametrize("prefer", ["threads", None])
@pytest.mark.parametrize("n_jobs", [None, 1])
def test_one_job_skips_joblib(n_jobs, prefer):
    [modules] = run_tasks(calling_modules, [()], n_jobs=n_jobs, label="", prefer=prefer)
    assert modules[0] == "skpacbayes._utils.parallel"
    assert "joblib.parallel" not in modules


def test_the_stack_shows_a_worker():
    for modules in run_tasks(calling_modules, [()] * 2, n_jobs=2, label=""):
        assert "sklearn.utils.parallel" in modules


@pytest.mark.slow
def test_a_dask_cluster_changes_nothing(expected):
    cases = [(estimator, expected[name_of(estimator)]) for estimator in PARALLEL]
    cases += [(other, outcome(other, random_state=0)) for other in OTHER_TASKS]
    functions = {run: run(None) for run in (sample_posterior, trace_lam_path)}
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster,
        Client(cluster) as client,
        joblib.parallel_config(backend="dask"),
    ):
        for estimator, local in cases:
            before = count_tasks(client)
            assert outcome(estimator, n_jobs=-1, random_state=0) == local, estimator
            assert count_tasks(client) > before, estimator
        for run, local in functions.items():
            before = count_tasks(client)
            assert run(-1) == local
            assert count_tasks(client) > before, run


def trace_lam_path(n_jobs):
    model = skpacbayes.GibbsThresholdClassifier(random_state=0)
    return LamPathDisplay.from_estimator(
        model, *make_data(model), lams=[10, 100], n_jobs=n_jobs, ax=Figure().subplots()
    ).certificates


def sample_posterior(n_jobs):
    return skpacbayes.gibbs.sample_posterior(
        lambda theta, x: np.mean(x > theta[0]),
        skpacbayes.gibbs.Gaussian([0]),
        np.linspace(-1, 1, 20),
        n_particles=20,
        random_state=0,
        n_jobs=n_jobs,
    ).draws.tolist()


def count_tasks(client):
    return sum(
        client.run(lambda dask_worker: dask_worker.state.executed_count).values()
    )


def count_blas_threads():
    return {
        pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"
    }


@pytest.fixture
def two_blas_threads():
    """Set from a thread that ends: while it lived, others could not set a limit."""
    with ThreadPoolExecutor(1) as pool:
        limit = pool.submit(threadpool_limits, 2, "blas").result()
    yield
    with limit:  # which restores the counts as it ends
        pass


@pytest.mark.usefixtures("two_blas_threads")
def test_several_threads_at_once(expected):
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(outcome, ESTIMATORS * 2))
    assert count_blas_threads() == {2}
    # One fit's limit on BLAS applies to the others too, and may change their rounding.
    for (certificate, guesses), alone in zip(
        found, [*expected.values()] * 2, strict=True
    ):
        assert certificate.bound == pytest.approx(alone[0].bound, rel=1e-4)
        assert guesses == pytest.approx(alone[1], abs=1e-4)


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_threaded_tasks_get_one_blas_thread(n_jobs):
    with threadpool_limits(2):
        found = run_tasks(count_blas_threads, [()] * 2, n_jobs=n_jobs, label="")
    assert found == [{1}, {1}]


@pytest.mark.parametrize(
    "model",
    [
        skpacbayes.PACBayesMajorityVote(),
        skpacbayes.VariationalLinearClassifier(kernel="rbf"),
    ],
)
@pytest.mark.usefixtures("two_blas_threads")
def test_fits_that_alternate_numpy_and_scipy_get_one_blas_thread(model, monkeypatch):
    seen, exp = [], np.exp

    def watched(*args, **options):
        if inspect.stack(0)[1].function == "rbf":
            seen.append(count_blas_threads())
        return exp(*args, **options)

    monkeypatch.setattr(np, "exp", watched)
    clone(model).fit(*make_data(model))
    assert seen[0] == {1}
    assert count_blas_threads() == {2}


@pytest.mark.slow
def test_process_workers_get_one_blas_thread():
    with joblib.parallel_config(backend="loky", inner_max_num_threads=2):
        found = run_tasks(count_blas_threads, [()] * 2, n_jobs=2, label="")
    assert found == [{1}, {1}]


@pytest.mark.parametrize("error", [None, ValueError, KeyboardInterrupt])
@pytest.mark.parametrize("n_jobs", [1, 2])
@pytest.mark.usefixtures("two_blas_threads")
def test_blas_is_restored_when_the_first_in_is_first_out(n_jobs, error):
    first_in, second_in, first_out = (threading.Event() for _ in range(3))
    seen = []

    def task(arrived, awaited):
        arrived.set()
        assert awaited.wait(PATIENCE)
        seen.append(count_blas_threads())
        if error:
            raise error

    def fit(*events):
        with suppress(ValueError, KeyboardInterrupt):
            run_tasks(task, [events] * n_jobs + [events], n_jobs=n_jobs, label="")

    with ThreadPoolExecutor(1) as one, ThreadPoolExecutor(1) as other:
        first = one.submit(fit, first_in, second_in)
        assert first_in.wait(PATIENCE)
        second = other.submit(fit, second_in, first_out)
        first.result()
        first_out.set()
        second.result()
    assert seen[0] == {1}
    assert count_blas_threads() == {2}


@pytest.mark.usefixtures("two_blas_threads")
def test_other_threads_can_still_limit_blas():
    def limited():
        with threadpool_limits(1):
            return count_blas_threads()

    with ThreadPoolExecutor(1) as pool:
        pool.submit(run_tasks, int, [()] * 2, n_jobs=1, label="").result()
        assert limited() == {1}


def fail():
    raise ValueError


def press_ctrl_c():
    signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)


@pytest.fixture
def interruptible():
    """A shell's background jobs ignore Ctrl-C."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


@pytest.mark.usefixtures("interruptible")
@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
@pytest.mark.parametrize(
    "step",
    [
        lambda: list(row_blocks(1, 1)),
        lambda: list(progress([0], "", False)),
        lambda: run_tasks(int, [()] * 2, n_jobs=1, label=""),
        lambda: run_tasks(int, [()] * 2, n_jobs=2, label=""),
    ],
    ids=["blocks", "loop", "tasks", "threaded tasks"],
)
@pytest.mark.parametrize(
    ("trouble", "error"), [(fail, ValueError), (press_ctrl_c, KeyboardInterrupt)]
)
def test_workers_stop(step, trouble, error):
    running, raised, cancelled = (threading.Event() for _ in range(3))
    started = []

    def task(number):
        started.append(number)
        if number == 1:
            assert running.wait(PATIENCE)
            trouble()
        running.set()
        assert raised.wait(PATIENCE)
        try:
            step()
        except Cancelled:
            cancelled.set()
            raise

    with pytest.raises(error):
        run_tasks(task, [(k,) for k in range(20)], n_jobs=2, label="")
    raised.set()
    assert cancelled.wait(PATIENCE)
    assert set(started) <= {0, 1, 2}  # the failed worker may take one more
    step()  # later work is not cancelled


@pytest.mark.slow
def test_a_notebook_without_widgets_gets_no_warning(tmp_path):
    code = """
import sys, types, warnings
class ZMQInteractiveShell:
    config = {"IPKernelApp": {}}
sys.modules["IPython"] = types.SimpleNamespace(get_ipython=ZMQInteractiveShell)
sys.modules["ipykernel.zmqshell"] = types.ModuleType("zmqshell")
sys.modules["ipywidgets"] = None
from tqdm import TqdmWarning
with warnings.catch_warnings(record=True) as caught:
    warnings.simplefilter("always", TqdmWarning)
    from skpacbayes._utils.parallel import progress
    list(progress(range(3), "", True))
print("tqdm.notebook" in sys.modules, any(w.category is TqdmWarning for w in caught))
"""
    answers = run_python(code, tmp_path, PYTHONPATH=str(PACKAGE.parent))
    assert answers == ["True", "False"]


@pytest.mark.skipif(sys.platform != "linux", reason="fork is safe on Linux only")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.slow
def test_after_a_fork(expected):
    for estimator in PARALLEL:
        outcome(estimator, n_jobs=2)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        found = pool.map_async(outcome, ESTIMATORS).get(timeout=200)
    assert found == list(expected.values())


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=name_of)
def test_read_only_memory_maps(estimator, expected, tmp_path):
    joblib.dump(make_data(estimator), tmp_path / "data")
    X, y = joblib.load(tmp_path / "data", mmap_mode="r")
    joblib.dump(clone(estimator).fit(X, y), tmp_path / "model")
    model = joblib.load(tmp_path / "model", mmap_mode="r")
    certificate, predictions = expected[name_of(estimator)]
    assert model.certificate_.bound == pytest.approx(certificate.bound)
    assert model.predict(X).tolist() == pytest.approx(predictions)


@pytest.mark.filterwarnings("ignore:The number of unique classes")
@pytest.mark.parametrize(
    "estimator", [*CLASSIFIERS, skpacbayes.PACBayesMajorityVote("forest")], ids=name_of
)
def test_a_label_for_each_of_many_rows_is_refused(estimator):
    y = np.arange(100_000)
    X = np.random.default_rng(0).standard_normal((y.size, 2))
    with pytest.raises((MemoryError, ValueError), match=r"classes|forest"):
        clone(estimator).fit(X, y)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:The number of unique classes")
@pytest.mark.parametrize(
    "estimator", [e for e in CLASSIFIERS if not is_binary_only(e)], ids=name_of
)
def test_a_label_for_each_of_fewer_rows_fits_and_promises_nothing(estimator):
    y = np.arange(2100)
    X = np.random.default_rng(0).standard_normal((y.size, 2))
    assert clone(estimator).fit(X, y).certificate_.bound > 0.99


@pytest.mark.slow
def test_stored_models_work_in_a_new_process(tmp_path):
    fits = []
    for estimator in ESTIMATORS:
        X, y = make_data(estimator)
        model = clone(estimator).fit(X, y)
        fits.append((model, X, model.predict(X), model.certificate_.to_json()))
    joblib.dump(fits, tmp_path / "joblib")
    (tmp_path / "pickle").write_bytes(pickle.dumps(fits))
    code = """
import joblib, pickle
for model, X, y, text in joblib.load("joblib") + pickle.load(open("pickle", "rb")):
    is_same = abs(model.predict(X) - y).max() < 1e-9  # alignment changes rounding
    print(is_same and model.certificate_.to_json() == text)
"""
    answers = run_python(code, tmp_path, PYTHONPATH=str(PACKAGE.parent))
    assert answers == ["True"] * 2 * len(ESTIMATORS)


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=name_of)
def test_pickles_name_none_of_the_packages_modules(estimator):
    names = set()

    class Recorder(pickle.Unpickler):
        def find_class(self, module, name):
            names.add(f"{module}.{name}")
            return super().find_class(module, name)

    stored = pickle.dumps(clone(estimator).fit(*make_data(estimator)))
    Recorder(BytesIO(stored)).load()
    ours = {name for name in names if name.startswith("skpacbayes")}
    assert ours == {"skpacbayes.stored.restore"}


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=name_of)
def test_a_pickle_states_its_format_and_a_newer_one_is_refused(estimator, monkeypatch):
    model = clone(estimator).fit(*make_data(estimator))
    assert model.__getstate__()["_skpacbayes_format"] == stored.PICKLE_FORMAT
    assert vars(pickle.loads(pickle.dumps(model))).keys() == vars(model).keys()
    with monkeypatch.context() as later_release:
        later_release.setattr(stored, "PICKLE_FORMAT", stored.PICKLE_FORMAT + 1)
        newer = pickle.dumps(model)
    with pytest.raises(ValueError, match=r"newer format .* Upgrade skpacbayes"):
        pickle.loads(newer)


@pytest.fixture
def installed(tmp_path):
    """A copy of the package, with a kernel that calls one in another file."""
    package = tmp_path / "skpacbayes"
    shutil.copytree(PACKAGE, package, ignore=shutil.ignore_patterns("__pycache__"))
    head = "from skpacbayes._utils.kernel import kernel\n"
    (package / "callee.py").write_text(head + "@kernel\ndef value():\n    return 1\n")
    (package / "caller.py").write_text(
        head + "from skpacbayes.callee import value\n"
        "@kernel\ndef twice():\n    return 2 * value()\n"
    )
    return package


CALL = (
    "from skpacbayes.caller import twice; print(twice(), len(twice.stats.cache_hits))"
)


@pytest.mark.slow
def test_kernels_are_cached_and_never_stale(installed):
    assert run_python(CALL, installed.parent) == ["2", "0"]
    assert run_python(CALL, installed.parent) == ["2", "1"]
    callee = installed / "callee.py"
    callee.write_text(callee.read_text().replace("return 1", "return 21"))
    assert run_python(CALL, installed.parent) == ["42", "0"]


@pytest.mark.slow
def test_with_no_writable_folder(installed):
    # A file in each folder's place stops root too, which permissions do not.
    for folder in [installed, *(p for p in installed.rglob("*") if p.is_dir())]:
        (folder / "__pycache__").touch()
    home = str(installed / "py.typed")
    code = (
        f"{CALL}; print(twice.stats.cache_path)\n"
        "from skpacbayes import GibbsThresholdClassifier\n"
        "model = GibbsThresholdClassifier().fit([[0], [1]] * 50, [0, 1] * 50)\n"
        "print(model.certificate_.bound < 0.2)"
    )
    answers = run_python(code, installed.parent, HOME=home, XDG_CACHE_HOME=home)
    assert answers == ["2", "0", "None", "True"]
