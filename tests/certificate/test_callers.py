"""The audit inside ``fit``: workers, groups, series, and the cures that it names."""

import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import sklearn
from joblib import Parallel, delayed, parallel_config
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import BaggingClassifier, StackingClassifier, VotingClassifier
from sklearn.feature_selection import SelectKBest
from sklearn.linear_model import LassoCV, LogisticRegressionCV, Ridge, RidgeCV
from sklearn.model_selection import (
    GridSearchCV,
    GroupKFold,
    GroupShuffleSplit,
    KFold,
    LeaveOneGroupOut,
    TimeSeriesSplit,
    cross_validate,
)
from sklearn.multiclass import OneVsRestClassifier
from sklearn.multioutput import MultiOutputRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skpacbayes import (
    CertificateWarning,
    CertifiedClassifier,
    CertifiedRegressor,
    GibbsThresholdClassifier,
    PACBayesMajorityVote,
    certificate_of,
    certify,
)
from skpacbayes._audit import running_fit
from tests.catalogue import make_data, name_of

STUMP = GibbsThresholdClassifier(random_state=0)
X, Y = make_data(STUMP)
GROUPS = np.arange(len(Y)) % 3


def fit_member(X, y):
    return clone(STUMP).fit(X, y)


class Committee(ClassifierMixin, BaseEstimator):
    """A user's own estimator, which picks a feature and then fits two of ours."""

    def __init__(self, n_jobs=None):
        self.n_jobs = n_jobs

    def fit(self, X, y):
        self.classes_, self.selector_ = np.unique(y), SelectKBest(k=1).fit(X, y)
        tasks = [delayed(fit_member)(self.selector_.transform(X), y)] * 2
        self.estimators_ = Parallel(self.n_jobs)(tasks)
        return self

    def predict(self, X):
        return self.estimators_[0].predict(self.selector_.transform(X))


def members_of(model):
    if isinstance(model, CalibratedClassifierCV):
        return [pair.estimator for pair in model.calibrated_classifiers_]
    return model.estimators_


def validated(estimator, **options):
    found = cross_validate(estimator, X, Y, return_estimator=True, **options)
    return [model.certificate_ for model in found["estimator"]]


@pytest.mark.parametrize("n_jobs", [1, 2])
@pytest.mark.parametrize(
    "ensemble",
    [
        BaggingClassifier(STUMP, 2),
        CalibratedClassifierCV(STUMP, cv=2),
        OneVsRestClassifier(STUMP),
        StackingClassifier([("a", STUMP), ("b", STUMP)], cv=2),
        VotingClassifier([("a", make_pipeline(StandardScaler(), STUMP))]),
        Committee(),
    ],
    ids=name_of,
)
def test_workers_never_make_a_members_certificate_valid(ensemble, n_jobs):
    with parallel_config(backend="threading"):
        model = clone(ensemble).set_params(n_jobs=n_jobs).fit(X, Y)
    for member in members_of(model):
        with pytest.warns(CertificateWarning):
            assert not certificate_of(member).valid


def test_processes_are_judged_as_threads_are():
    with parallel_config(backend="loky"):
        bag = BaggingClassifier(STUMP, 2, n_jobs=2).fit(X, Y)
        own = Parallel(2)([delayed(clone(STUMP).fit)(X, Y)] * 2)
    assert not any(member.certificate_.valid for member in bag.estimators_)
    assert [model.certificate_.valid for model in own] == [True, True]


def fit_pipeline(seed):
    return make_pipeline(StandardScaler(), clone(STUMP)).fit(X, Y)[-1]


def fit_search(seed):
    return GridSearchCV(STUMP, {"lam": [1, 99]}, cv=2).fit(X, Y).best_estimator_


@pytest.mark.parametrize(
    "task", [fit_pipeline, fit_search, lambda seed: clone(STUMP).fit(X, Y)]
)
def test_a_users_own_parallel_loop_stays_valid(task):
    with ThreadPoolExecutor(2) as pool:
        models = list(pool.map(task, range(2)))
    models += Parallel(2, backend="threading")(map(delayed(task), range(2)))
    assert task(0).certificate_.valid
    assert {model.certificate_ for model in models} == {task(0).certificate_}


def test_a_parallel_search_refits_in_full_view():
    search = GridSearchCV(STUMP, {"random_state": [1, 2]}, cv=2)
    with parallel_config(backend="threading"):
        found = [clone(search).set_params(n_jobs=k).fit(X, Y) for k in (1, 2)]
    assert certificate_of(found[0]) == certificate_of(found[1])
    assert certificate_of(found[1]).valid


def test_a_cross_validation_in_workers_is_withheld_and_its_cure_works():
    with parallel_config(backend="threading"):
        assert all("n_jobs=1" in c.reason for c in validated(STUMP, cv=2, n_jobs=2))
        assert all(c.valid for c in validated(STUMP, cv=2, n_jobs=1))


@pytest.fixture
def seen(monkeypatch):
    """Record what each fit reads from the stack, which scikit-learn may rearrange."""
    found, find_callers = [], running_fit.find_callers

    def record(estimator):
        found.append(find_callers(estimator))
        return found[-1]

    monkeypatch.setattr(running_fit, "find_callers", record)
    return found


def test_the_stack_shows_nothing_around_a_plain_fit(seen):
    clone(STUMP).fit(X, Y)
    [callers] = seen
    assert (callers.estimators, callers.splitters, callers.raw_X) == ([], [], None)
    assert not callers.have_groups
    assert not callers.is_cut_off


def test_the_stack_shows_a_search_its_pipeline_its_rows_and_its_groups(seen):
    pipeline = make_pipeline(StandardScaler(), STUMP)
    search = GridSearchCV(pipeline, {}, cv=GroupKFold(2)).fit(X, Y, groups=GROUPS)
    assert len(seen) == 3
    assert seen[-1].estimators == [search, search.best_estimator_]
    assert seen[-1].raw_X is X
    assert all(callers.have_groups and not callers.is_cut_off for callers in seen)


@pytest.mark.parametrize("routing", [False, True])
def test_the_stack_shows_a_cross_validations_splitter_and_groups(seen, routing):
    cv, groups = GroupKFold(2), {"groups": GROUPS}
    with sklearn.config_context(enable_metadata_routing=routing):
        validated(STUMP, cv=cv, **({"params": groups} if routing else groups))
    assert [(c.have_groups, cv in c.splitters) for c in seen] == [(True, True)] * 2


def test_the_stack_shows_that_a_worker_is_cut_off(seen):
    with parallel_config(backend="threading"):
        validated(STUMP, cv=2, n_jobs=2)
    assert [(c.is_cut_off, c.estimators) for c in seen] == [(True, [])] * 2


@pytest.mark.parametrize(
    "splitter", [LeaveOneGroupOut(), GroupShuffleSplit(2)], ids=name_of
)
def test_groups_under_an_alias_must_reach_the_estimator_too(splitter):
    with sklearn.config_context(enable_metadata_routing=True):
        cv = clone(splitter, safe=False).set_split_request(groups="farm")
        missed = validated(STUMP, cv=cv, params={"farm": GROUPS})
        search = GridSearchCV(STUMP, {"lam": [1, 9]}, cv=cv).fit(X, Y, farm=GROUPS)
        asking = clone(STUMP).set_fit_request(groups="farm")
        received = validated(asking, cv=cv, params={"farm": GROUPS})
    missed.append(search.best_estimator_.certificate_)
    assert all(not c.valid and "groups" in c.reason for c in missed)
    assert all(c.valid and c.grouped for c in received)


@pytest.mark.parametrize("form", [None, list, iter, lambda s: iter(list(s))])
def test_a_series_in_a_cross_validation_or_a_search(form):
    def splits(cv):
        return form(cv.split(X)) if form else cv

    for cv, is_valid in (TimeSeriesSplit(3), False), (KFold(3), True):
        search = GridSearchCV(STUMP, {}, cv=splits(cv)).fit(X, Y)
        assert search.best_estimator_.certificate_.valid == is_valid
    series = validated(STUMP, cv=splits(TimeSeriesSplit(3)))
    assert all(not c.valid and "TimeSeriesSplit" in c.reason for c in series)
    assert all(c.valid for c in validated(STUMP, cv=splits(KFold(3))))


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize(
    "holding",
    [
        lambda cv: CertifiedRegressor(make_pipeline(StandardScaler(), RidgeCV(cv=cv))),
        lambda cv: CertifiedClassifier(LogisticRegressionCV(Cs=1, cv=cv), cv=2),
        lambda cv: CertifiedRegressor(RidgeCV(cv=cv).fit(-X, Y), prefit=True),
        lambda cv: PACBayesMajorityVote(
            GridSearchCV(STUMP, {}, cv=cv), n_estimators=2, cv=2
        ),
    ],
)
def test_a_series_inside_a_model(holding):
    certificate = holding(TimeSeriesSplit(2)).fit(X, Y).certificate_
    assert not certificate.valid
    assert "TimeSeriesSplit" in certificate.reason
    assert holding(KFold(2)).fit(X, Y).certificate_.valid


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_the_cure_for_several_targets_works(n_jobs):
    regressor, targets = CertifiedRegressor(Ridge()), X[:, :2] + Y[:, None]
    with parallel_config(backend="threading"):
        model = MultiOutputRegressor(regressor, n_jobs=n_jobs).fit(X, targets)
    assert not model.estimators_[0].certificate_.valid
    with pytest.warns(CertificateWarning, match="each column of y, in a loop"):
        certificate_of(model)
    assert all(clone(regressor).fit(X, y).certificate_.valid for y in targets.T)


@pytest.mark.parametrize("form", [list, iter])
def test_ready_splits_inside_a_finished_model(form):
    for cv, is_valid in (TimeSeriesSplit(2), False), (KFold(2), True):
        finished = LassoCV(cv=form(cv.split(X))).fit(-X, Y)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", CertificateWarning)
            report = certify(finished, X, Y, "mse", new_rows=True, clip=1)
        assert report.valid == is_valid


def passing_on(method):
    return lambda *args, **kwargs: method(*args, **kwargs)


@pytest.mark.parametrize(
    "fit",
    [
        lambda this, X, y: fit_member(X, y),
        lambda *args: fit_member(*args[1:]),
        passing_on(lambda this, X, y: fit_member(X, y)),
    ],
)
def test_a_method_is_seen_however_it_names_its_object(fit):
    estimator = type("Selecting", (BaseEstimator,), {"fit": fit})()
    assert "Selecting" in estimator.fit(X, Y).certificate_.reason


def test_a_function_that_takes_an_estimator_is_no_method():
    def fit(rival, X, y):
        return fit_member(X, y)

    assert fit(Committee(), X, Y).certificate_.valid


def test_no_cure_is_what_was_done_already():
    model = CertifiedClassifier(make_pipeline(SelectKBest(k=1), STUMP)).fit(X, Y)
    assert model.certificate_.valid
    assert "Read the certificate of" in model.estimator_[-1].certificate_.reason
    with sklearn.config_context(enable_metadata_routing=True):
        deaf = clone(STUMP).set_fit_request(groups=False)
        [first, _] = validated(deaf, cv=GroupKFold(2), params={"groups": GROUPS})
    assert "set_fit_request(groups=True)" in first.reason
    assert "set_config" not in first.reason


def test_the_cure_inside_a_users_estimator_works():
    reason = Committee().fit(X, Y).estimators_[0].certificate_.reason
    assert "CertifiedClassifier(model) around the whole Committee" in reason
    assert CertifiedClassifier(Committee()).fit(X, Y).certificate_.bound < 0.5


def test_the_cure_inside_an_object_that_cannot_be_wrapped_works():
    class Study(BaseEstimator):
        def run(self):
            return fit_member(X, Y)

    assert "outside the methods of Study" in Study().run().certificate_.reason
    assert fit_member(X, Y).certificate_.valid
