"""Other processes, threads, clusters and folders give the same fits."""

import multiprocessing
import os
import pickle
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from io import BytesIO
from pathlib import Path

import joblib
import pytest
from distributed import Client, LocalCluster
from sklearn.base import clone
from threadpoolctl import threadpool_info, threadpool_limits

import skpacbayes
from skpacbayes._parallel import run_tasks
from tests.catalogue import ESTIMATORS, make_data, name_of

PACKAGE = Path(skpacbayes.__file__).parent
PARALLEL = [e for e in ESTIMATORS if "n_jobs" in e.get_params(deep=False)]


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


def test_a_dask_cluster_changes_nothing(expected):
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster,
        Client(cluster) as client,
        joblib.parallel_config(backend="dask"),
    ):
        for estimator in PARALLEL:
            before = count_tasks(client)
            assert outcome(estimator, n_jobs=-1) == expected[name_of(estimator)]
            assert count_tasks(client) > before, name_of(estimator)


def count_tasks(client):
    return sum(
        client.run(lambda dask_worker: dask_worker.state.executed_count).values()
    )


def count_blas_threads():
    return {
        pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"
    }


def test_several_threads_at_once(expected):
    with threadpool_limits(2), ThreadPoolExecutor(4) as pool:
        before = count_blas_threads()
        found = list(pool.map(outcome, ESTIMATORS * 2))
        assert count_blas_threads() == before
    assert found == list(expected.values()) * 2


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_threaded_tasks_get_one_blas_thread(n_jobs):
    with threadpool_limits(2):
        found = run_tasks(count_blas_threads, [()] * 2, n_jobs=n_jobs, label="")
    assert found == [{1}, {1}]


@pytest.mark.skipif(sys.platform != "linux", reason="fork is safe on Linux only")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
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
    print((model.predict(X) == y).all() and model.certificate_.to_json() == text)
"""
    answers = run_python(code, tmp_path, PYTHONPATH=str(PACKAGE.parent))
    assert answers == ["True"] * 2 * len(ESTIMATORS)


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=name_of)
def test_pickles_name_only_public_classes(estimator):
    names = set()

    class Recorder(pickle.Unpickler):
        def find_class(self, module, name):
            names.add(f"{module}.{name}")
            return super().find_class(module, name)

    stored = pickle.dumps(clone(estimator).fit(*make_data(estimator)))
    Recorder(BytesIO(stored)).load()
    ours = {name for name in names if name.startswith("skpacbayes")}
    assert f"skpacbayes.{name_of(estimator)}" in ours
    assert not [name for name in ours if "._" in name]


@pytest.fixture
def installed(tmp_path):
    """A copy of the package, with a kernel that calls one in another file."""
    package = tmp_path / "skpacbayes"
    shutil.copytree(PACKAGE, package, ignore=shutil.ignore_patterns("__pycache__"))
    head = "from skpacbayes._kernel import kernel\n"
    (package / "callee.py").write_text(head + "@kernel\ndef value():\n    return 1\n")
    (package / "caller.py").write_text(
        head + "from skpacbayes.callee import value\n"
        "@kernel\ndef twice():\n    return 2 * value()\n"
    )
    return package


CALL = (
    "from skpacbayes.caller import twice; print(twice(), len(twice.stats.cache_hits))"
)


def test_kernels_are_cached_and_never_stale(installed):
    assert run_python(CALL, installed.parent) == ["2", "0"]
    assert run_python(CALL, installed.parent) == ["2", "1"]
    callee = installed / "callee.py"
    callee.write_text(callee.read_text().replace("return 1", "return 21"))
    assert run_python(CALL, installed.parent) == ["42", "0"]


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
