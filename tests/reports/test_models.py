import pickle

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binom
from sklearn.base import clone, is_classifier
from sklearn.decomposition import PCA
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import recall_score
from sklearn.model_selection import GridSearchCV
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

from skpacbayes import (
    Certificate,
    CertificateWarning,
    CertifiedClassifier,
    CertifiedRegressor,
    GibbsLinearClassifier,
    GibbsThresholdClassifier,
    PACBayesMajorityVote,
    PACBayesMLPClassifier,
    SparseExponentialWeightsRegressor,
    VariationalLinearClassifier,
    certificate_of,
    certify,
    certify_predictions,
)
from skpacbayes.bounds import dirichlet_bound
from tests.report_audit import CLASSIFICATION
from tests.reports.test_predictions import FalseAlarmCost
from tests.worlds import allowed_violations

rng = np.random.default_rng(0)
X = rng.normal(size=(1500, 3))
TARGET = X[:, 0] + rng.normal(size=1500) / 2
Y = (TARGET > 0.7).astype(int)
GROUPS = np.arange(1500) // 3
BAYES = CertifiedClassifier(GaussianNB(), random_state=0)
LINE = CertifiedRegressor(LinearRegression(), cv=5, random_state=0)


def fitted(model, y=None, **params):
    model = clone(model).set_params(**params)
    return model.fit(X, y if y is not None else Y if is_classifier(model) else TARGET)


@pytest.mark.parametrize("groups", [None, GROUPS])
@pytest.mark.parametrize(
    "model",
    [
        BAYES,
        LINE,
        GibbsThresholdClassifier(),
        GibbsThresholdClassifier(predictor="vote"),
        PACBayesMajorityVote(n_estimators=10),
        PACBayesMajorityVote(n_estimators=10, bound="first_order"),
        VariationalLinearClassifier(),
        GibbsLinearClassifier(prior_fraction=0, n_particles=32),
        PACBayesMLPClassifier((4,), max_iter=20),
        SparseExponentialWeightsRegressor(),
    ],
    ids=repr,
)
def test_a_report_of_one_metric_is_as_good_as_the_certificate(model, groups):
    y, name = (Y, "accuracy") if is_classifier(model) else (TARGET, "mse")
    model = pickle.loads(pickle.dumps(clone(model).fit(X, y, groups=groups)))
    entry, certificate = (
        certify(model, X, y, name, groups=groups)[name],
        model.certificate_,
    )
    bound = entry.upper if name == "mse" else 1 - entry.lower
    # Only Catoni's comparator, which is made for one loss, is not carried over.
    assert bound == pytest.approx(
        certificate.bound, rel=0.25 * (certificate.method == "catoni") + 1e-9
    )
    assert certify(model, X, y, groups=groups).valid
    if groups is None:
        assert model.held_out_rows_.size in (certificate.n, certificate.n + 1, 1500)


def test_a_wrapper_counts_its_held_out_rows_and_pays_for_its_folds():
    model = fitted(BAYES)
    rows = model.held_out_rows_
    outputs = model.predict(X[rows]), model.predict_proba(X[rows])
    names = ["recall", "brier"]
    by_hand = certify_predictions(Y[rows], *outputs, names, delta=0.01)
    for name, entry in certify(model, X, Y, names).items():
        ends = by_hand[name].lower, by_hand[name].upper
        assert (entry.lower, entry.upper) == pytest.approx(ends)


def test_a_search_is_paid_for_and_a_harmless_step_is_passed_through():
    frame, words = pd.DataFrame(X, columns=list("abc")), np.array(["no", "yes"])[Y]
    pipeline = make_pipeline(StandardScaler(), GibbsThresholdClassifier())
    grid = {"gibbsthresholdclassifier__delta": [0.05, 0.05, 0.05]}
    search = GridSearchCV(pipeline, grid, cv=2).fit(frame, words)
    report = certify(search, frame, words, "accuracy")
    assert report.payments == (("search candidates", 3),)
    assert 1 - report["accuracy"].lower == pytest.approx(certificate_of(search).bound)


def test_the_audit_withholds_every_entry():
    pipeline = make_pipeline(PCA(2), GibbsThresholdClassifier()).fit(X, Y)
    with pytest.warns(CertificateWarning, match="PCA"):
        report = certify(pipeline, X, Y, ["accuracy", "f1"])
    assert not any(entry.valid or entry.lower for entry in report.values())
    assert str(report).startswith("Report withheld")
    assert certify(pipeline, X + 1e-3, Y, new_rows=True).valid


def test_an_entry_without_a_proof_is_withheld_and_takes_no_share():
    model = fitted(GibbsThresholdClassifier())
    report = certify(model, X, Y, ["brier", "recall"])
    assert "scores were fitted" in report["brier"].reason
    assert (report["brier"].valid, report["brier"].upper) == (False, 1)
    assert report["recall"] == certify(model, X, Y, "recall")["recall"]


def test_copies_raise_a_report_as_they_raise_the_certificate():
    twice, noise = np.tile(X[:400], (2, 1)), np.tile(rng.integers(2, size=400), 2)
    model = CertifiedClassifier(KNeighborsClassifier(1), random_state=0).fit(
        twice, noise
    )
    report = certify(model, twice, noise, ["accuracy", "recall", "roc_auc"])
    assert all(entry.lower < 0.5 < 0.8 < entry.estimate for entry in report.values())
    assert "copies" in str(report)


def test_copies_among_new_rows_count_once():
    model = GaussianNB().fit(X[:500], Y[:500])
    rows = np.arange(500, 700)
    once, thrice = (
        certify(model, X[part], Y[part], "accuracy", new_rows=True)["accuracy"].lower
        for part in (rows, np.tile(rows, 3))
    )
    assert thrice == pytest.approx(once)


def test_a_rival_trains_on_the_rows_that_trained_the_model():
    model = fitted(LINE)
    same = certify(model, X, TARGET, "mse", versus=LinearRegression())["mse"]
    assert same.estimate == pytest.approx(0, abs=1e-12)
    assert certify(model, X, TARGET, "mse", versus=DummyRegressor())["mse"].upper < 0


def test_a_rival_with_no_rows_to_train_on_is_withheld():
    with pytest.warns(CertificateWarning, match="none is left"):
        report = certify(fitted(GibbsThresholdClassifier()), X, Y, versus=GaussianNB())
    assert all(np.isnan(entry.estimate) for entry in report.values())


def test_new_rows_serve_anything_with_predict():
    class Rule:
        def predict(self, X):
            return X[:, 0] > 0.7

    report = certify(Rule(), X, Y, new_rows=True, versus=DummyClassifier().fit(X, Y))
    assert report["accuracy"].lower > 0
    assert (
        certify(LinearSVC().fit(X[:99], Y[:99]), X[99:], Y[99:], new_rows=True)[
            "roc_auc"
        ].lower
        > 0.85
    )


def test_a_model_that_reads_its_batch_is_withheld():
    class AboveTheRest:
        def predict(self, X):
            return X[:, 0] > X[:, 0].mean()

    with pytest.warns(CertificateWarning, match="rows that come with"):
        assert not certify(AboveTheRest(), X, Y, new_rows=True).valid


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        ((X[1:], Y[1:]), {}, "fit had 1500 rows"),
        ((X[::-1], Y[::-1]), {}, "not the rows of the fit"),
        ((X, 1 - Y), {}, "not the rows of the fit"),
        ((X, Y + 5), {}, "not the rows of the fit"),
        ((X, Y[1:]), {}, "inconsistent"),
        ((X[::-1], Y[::-1]), {"new_rows": True}, "not new_rows"),
        ((X, Y), {"groups": GROUPS}, "not the groups"),
        ((X, Y, "mse"), {}, "Unknown metric"),
        ((X, Y), {"versus": GaussianNB().fit(X, Y)}, "versus is fitted"),
        ((X + 1, Y), {"versus": GaussianNB(), "new_rows": True}, "must be fitted"),
    ],
)
def test_bad_input(arguments, options, message):
    with pytest.raises(ValueError, match=message):
        certify(fitted(BAYES), *arguments, **options)


def test_models_that_cannot_say_which_rows_count():
    with pytest.raises(ValueError, match="new_rows=True"):
        certify(GaussianNB().fit(X, Y), X, Y)
    with pytest.raises(NotFittedError):
        certify(BAYES, X, Y)
    earlier = fitted(LINE)
    del earlier._held_out_
    for call in (
        lambda: certify(earlier, X, TARGET),
        lambda: earlier.predict_interval(X),
    ):
        with pytest.raises(ValueError, match="Refit"):
            call()


# No fit certifies the first, and a report proves both ends of the second.
ONE_SIDED = [m for m in CLASSIFICATION if m not in ("f1_macro", "selection_rate")]


@pytest.mark.parametrize("metric", [*ONE_SIDED, FalseAlarmCost()], ids=str)
def test_metric_sets_what_the_certificate_bounds(metric):
    model = fitted(BAYES, metric=metric)
    certificate, (entry,) = model.certificate_, certify(model, X, Y, metric).values()
    bound = 1 - entry.lower if entry.greater_is_better else entry.upper
    uses_blocks = metric in ("roc_auc", "balanced_accuracy")
    assert certificate.bound == pytest.approx(bound, abs=0.03 if uses_blocks else 1e-9)
    assert (
        "at least 0." in " ".join(str(certificate).split())
    ) == entry.greater_is_better
    assert Certificate.from_json(certificate.to_json()).bound == certificate.bound


def test_metric_picks_the_fold():
    gains = []
    for seed in range(8):
        models = [fitted(BAYES, metric=m, random_state=seed) for m in ("recall", None)]
        first, second = (certify(m, X, Y, "recall")["recall"].lower for m in models)
        gains.append(first - second)
    assert min(gains) == 0 < max(gains)


@pytest.mark.parametrize("metric", ["mse", "rmse", "mae"])
def test_a_regressors_metric(metric):
    model = fitted(LINE, metric=metric, clip=1.0)
    rows = model.held_out_rows_
    errors = np.minimum(np.abs(TARGET[rows] - model.predict(X[rows])), 1)
    bound = dirichlet_bound(errors if metric == "mae" else errors**2, 0.01)
    assert model.certificate_.bound == pytest.approx(
        bound ** (0.5 if metric == "rmse" else 1)
    )
    assert Certificate.from_json(model.certificate_.to_json()) == model.certificate_


def test_groups_count_by_their_mean_loss():
    model = clone(BAYES).fit(X, Y, groups=GROUPS)
    rows = model.held_out_rows_
    errors = pd.Series(model.predict(X[rows]) != Y[rows]).groupby(GROUPS[rows]).mean()
    assert rows.size == 3 * len(errors) == 300
    assert model.certificate_.bound == pytest.approx(dirichlet_bound(errors, 0.01))


@pytest.mark.parametrize("inner", [GaussianNB(), LinearSVC()], ids=str)
@pytest.mark.parametrize("name", ["recall", "specificity"])
@pytest.mark.parametrize("pos_label", [0, 1])
def test_a_required_rate_cuts_at_the_order_statistic(inner, name, pos_label):
    model = CertifiedClassifier(clone(inner).fit(X[:99], Y[:99]), prefit=True)
    model.set_params(require={name: 0.9}, pos_label=pos_label).fit(X[99:], Y[99:])
    label = pos_label if name == "recall" else 1 - pos_label
    m = np.count_nonzero(Y[99:] == label)
    rate = recall_score(Y[99:], model.predict(X[99:]), pos_label=label)
    n_missed = round(m * (1 - rate))
    assert binom.cdf(n_missed, m, 0.1) <= 0.05 < binom.cdf(n_missed + 1, m, 0.1)
    assert 0.09 < model.requirement_.bound <= 0.1
    entry = certify(model, X[99:], Y[99:], name)[name]
    assert entry.lower == pytest.approx(1 - model.requirement_.bound)


def test_a_required_precision_is_met_with_some_recall():
    model = fitted(BAYES, require={"precision": 0.6}, cv=3)
    guesses = model.predict(X)
    assert Y[guesses == 1].mean() > 0.6
    assert recall_score(Y, guesses) > 0.6
    assert "precision for class 1" in str(model.requirement_)
    assert Certificate.from_json(model.requirement_.to_json()) == model.requirement_
    assert model.certificate_.complexity > 0


@pytest.mark.parametrize(
    ("name", "guess"), [("recall", 1), ("specificity", 0), ("precision", 0)]
)
def test_too_few_rows_for_a_requirement_say_how_many_would_do(name, guess):
    with pytest.warns(CertificateWarning, match="at least 919 "):
        model = fitted(BAYES, require={name: 0.995})
    assert model.requirement_.trivial
    assert set(model.predict(X)) == {guess}


def test_the_number_of_rows_that_is_advised_does():
    with pytest.warns(CertificateWarning, match="rows in all") as caught:
        fitted(BAYES, require={"recall": 0.97})
    n = int(str(caught[0].message).split("About ")[1].split()[0].replace(",", ""))
    more = rng.normal(size=(round(1.2 * n), 3))
    y = more[:, 0] + rng.normal(size=len(more)) / 2 > 0.7
    model = clone(BAYES).set_params(require={"recall": 0.97}).fit(more, y)
    assert not model.requirement_.trivial


def test_copies_do_not_lift_a_threshold():
    twice, noise = np.tile(X, (2, 1)), np.tile(rng.integers(2, size=1500), 2)
    inner = KNeighborsClassifier(9, weights="distance")
    model = CertifiedClassifier(inner, require={"recall": 0.7}, random_state=0)
    assert model.fit(twice, noise).predict(rng.normal(size=(3000, 3))).mean() > 0.7


def test_a_threshold_is_true_where_the_empirical_quantile_is_not():
    rule = LogisticRegression().fit([[-1.0], [1.0]], [0, 1])
    false = twin = 0
    for _ in range(150):
        y = np.arange(200) % 2
        x = (rng.random(200) + y)[:, None]  # the recall of a cut at t is 2 - t
        model = CertifiedClassifier(
            rule, prefit=True, require={"recall": 0.8}, delta=0.1
        )
        false += model.fit(x, y).threshold_ > rule.predict_proba([[1.2]])[0, 1]
        twin += np.quantile(x[y == 1], 0.2) > 1.2
    assert false <= allowed_violations(150, 0.1) < twin


@pytest.mark.parametrize(
    ("params", "y", "message"),
    [
        ({"require": {"f1": 0.5}}, Y, "key of require"),
        ({"require": {"recall": 1}}, Y, "required recall"),
        ({"require": {"recall": 0.5, "precision": 0.5}}, Y, "one entry"),
        ({"require": {"recall": 0.5}}, GROUPS % 3, "two classes"),
        ({"metric": "recall"}, GROUPS % 3, "needs a pos_label"),
        ({"metric": "mse"}, Y, "Unknown metric"),
        ({"metric": "f1", "costs": [[0, 1], [1, 0]]}, Y, "only one"),
        ({"metric": "brier", "estimator": LinearSVC()}, Y, "probabilit"),
    ],
)
def test_bad_parameters_of_the_classifier(params, y, message):
    with pytest.raises(ValueError, match=message):
        fitted(BAYES, y, **params)


def test_an_interval_has_the_order_statistic_as_its_radius():
    model = fitted(LINE)
    rows = model.held_out_rows_
    sizes, n = np.sort(np.abs(TARGET[rows] - model.predict(X[rows]))), rows.size
    k = next(k for k in range(n + 1) if binom.sf(k - 1, n, 0.8) <= 0.01)
    limits = model.predict_interval(X, coverage=0.8)
    expected = model.predict(X)[:, None] + [-sizes[k - 1], sizes[k - 1]]
    np.testing.assert_allclose(limits, expected, atol=1e-12)


def test_an_interval_covers_where_split_conformal_does_not():
    zero = DummyRegressor(strategy="constant", constant=0).fit([[0]], [0])
    false = twin = 0
    for _ in range(150):
        x, y = rng.random((100, 1)), rng.uniform(-1, 1, 100)  # a radius r covers r
        model = CertifiedRegressor(zero, prefit=True, clip=1, delta=0.1).fit(x, y)
        false += model.predict_interval(x[:1], 0.8)[0, 1] < 0.8
        twin += np.sort(np.abs(y))[80] < 0.8
    assert false <= allowed_violations(150, 0.1) < twin


def test_an_interval_without_a_proof_is_infinite():
    with pytest.warns(CertificateWarning, match="at least 4,603 rows"):
        assert np.isinf(fitted(LINE).predict_interval(X, 0.999)).all()
    leaky = make_pipeline(PCA(2), LINE).fit(X, TARGET)
    with pytest.warns(CertificateWarning, match="PCA"):
        assert np.isinf(leaky[-1].predict_interval(X[:, :2])).all()
    with pytest.raises(ValueError, match="coverage must be"):
        fitted(LINE).predict_interval(X, 1)


@pytest.mark.parametrize("groups", [None, GROUPS])
@pytest.mark.parametrize(
    "model",
    [
        CertifiedClassifier(KNeighborsClassifier(1), random_state=0),
        CertifiedRegressor(KNeighborsRegressor(1), random_state=0),
    ],
)
def test_a_model_that_was_refitted_on_all_rows_is_withheld(model, groups):
    y = Y if is_classifier(model) else TARGET
    model = clone(model).fit(X, y, groups=groups)
    assert certify(model, X, y, groups=groups).valid
    model.estimator_.fit(X, y)
    with pytest.warns(CertificateWarning, match="refitted or changed"):
        assert not any(e.valid for e in certify(model, X, y, groups=groups).entries)


def test_a_threshold_that_was_moved_is_withheld():
    model = fitted(BAYES, require={"recall": 0.9})
    model.threshold_ = 0.5
    with pytest.warns(CertificateWarning, match="refitted or changed"):
        assert not certify(model, X, Y).valid


def test_a_frozen_model_still_knows_its_rows():
    model = fitted(BAYES)
    assert certify(FrozenEstimator(model), X, Y).entries == certify(model, X, Y).entries
    with pytest.raises(ValueError, match="not new_rows"):
        certify(FrozenEstimator(model), X, Y, new_rows=True)


def moved_by_a_last_place(x):
    return [np.nextafter(x, np.float32(side)) for side in (-9, 9)] + [x.astype(float)]


@pytest.mark.parametrize("target_range", [None, (-1, 3)])
def test_single_precision_moves_no_tied_targets_out_of_an_interval(target_range):
    x = np.float32([[0.3]] * 200)
    line = LinearRegression().fit(np.float32([[-1], [1]]), np.float32([-1, 1]))
    model = CertifiedRegressor(line, prefit=True, target_range=target_range)
    model.fit(x, np.arange(200) % 2)
    for row in moved_by_a_last_place(x[:1]):
        ((low, high),) = model.predict_interval(row)
        assert -0.5 < low <= 0
        assert 1 <= high < 1.0001


@pytest.mark.parametrize("name", ["recall", "specificity", "precision"])
def test_single_precision_moves_no_tied_scores_across_a_threshold(name):
    y = np.arange(400) % 2
    x = np.float32([-0.7, 0.7])[y, None]
    inner = LinearSVC(fit_intercept=False).fit(x, y)
    inner.coef_ = np.float32([[1.0]])
    model = CertifiedClassifier(inner, prefit=True, require={name: 0.9}).fit(x, y)
    for rows in moved_by_a_last_place(x[:2]):
        assert model.predict(rows).tolist() == [0, 1]
