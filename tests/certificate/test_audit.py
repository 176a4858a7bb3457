import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.stats import loguniform
from sklearn.base import BaseEstimator, TransformerMixin, clone, is_classifier
from sklearn.compose import (
    TransformedTargetRegressor,
    make_column_selector,
    make_column_transformer,
)
from sklearn.decomposition import PCA
from sklearn.ensemble import BaggingClassifier
from sklearn.exceptions import NotFittedError
from sklearn.experimental import enable_halving_search_cv  # noqa: F401
from sklearn.feature_selection import RFE, SelectKBest
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import (
    GridSearchCV,
    GroupKFold,
    HalvingGridSearchCV,
    KFold,
    RandomizedSearchCV,
    TimeSeriesSplit,
    check_cv,
    cross_validate,
)
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import (
    FunctionTransformer,
    MinMaxScaler,
    Normalizer,
    OneHotEncoder,
    PolynomialFeatures,
    PowerTransformer,
    QuantileTransformer,
    RobustScaler,
    StandardScaler,
    TargetEncoder,
    scale,
)

from skpacbayes import (
    CertificateWarning,
    CertifiedClassifier,
    GibbsThresholdClassifier,
    PACBayesMajorityVote,
    SparseExponentialWeightsRegressor,
    VariationalLinearClassifier,
    certificate_of,
)
from tests.catalogue import OWN_MODELS, make_data, name_of

STUMP = GibbsThresholdClassifier(random_state=0)
LINEAR = VariationalLinearClassifier(random_state=0)
X, Y = make_data(STUMP)
CONSTANT_FILL = SimpleImputer(strategy="constant", keep_empty_features=True)


class Unknown(TransformerMixin, BaseEstimator):
    def fit(self, X, y=None):
        self.fitted_ = True
        return self

    def transform(self, X):
        return X


class SubclassedScaler(StandardScaler):
    pass


def fitted(*steps):
    return clone(make_pipeline(*steps)).fit(X, Y)


def withheld(model, **options):
    with pytest.warns(CertificateWarning, match="withheld"):
        certificate = certificate_of(model, **options)
    assert not certificate.valid
    assert certificate.bound == certificate.loss.maximum
    return certificate


@pytest.mark.parametrize(
    "steps",
    [
        ["passthrough"],
        [Normalizer(), FunctionTransformer(np.tanh), PolynomialFeatures()],
        [CONSTANT_FILL, PolynomialFeatures(), StandardScaler(), MinMaxScaler()],
        [make_pipeline(Normalizer(), RobustScaler()), FunctionTransformer()],
        [make_column_transformer((Normalizer(), [0, 1]), remainder=StandardScaler())],
    ],
    ids=str,
)
@pytest.mark.parametrize("estimator", [STUMP, LINEAR], ids=name_of)
def test_harmless_steps(steps, estimator):
    model = fitted(*steps, estimator)
    assert model[-1].certificate_.valid
    assert certificate_of(model) == model[-1].certificate_


@pytest.mark.parametrize(
    ("steps", "culprit"),
    [
        ([SelectKBest(k=2)], "SelectKBest"),
        ([PCA()], "PCA"),
        ([TargetEncoder()], "TargetEncoder"),
        ([SimpleImputer()], "SimpleImputer"),
        ([clone(CONSTANT_FILL).set_params(add_indicator=True)], "SimpleImputer"),
        ([RFE(LogisticRegression())], "RFE"),
        ([Unknown()], "Unknown"),
        ([SubclassedScaler()], "SubclassedScaler"),
        ([MinMaxScaler(clip=True)], "MinMaxScaler"),
        ([QuantileTransformer(n_quantiles=9)], "QuantileTransformer"),
        ([StandardScaler(), PolynomialFeatures()], "PolynomialFeatures"),
        ([StandardScaler(), make_pipeline(CONSTANT_FILL)], "SimpleImputer"),
        ([FunctionTransformer(scale)], "FunctionTransformer"),
        ([OneHotEncoder(drop="first")], "OneHotEncoder"),
        ([OneHotEncoder(max_categories=3)], "OneHotEncoder"),
        ([make_column_transformer(("drop", [0]), remainder=PCA())], "PCA"),
        (
            [make_column_transformer(("passthrough", lambda X: X.std(axis=0) > 0))],
            "ColumnTransformer",
        ),
        (
            [OneHotEncoder(), make_column_transformer(("passthrough", [0, 1]))],
            "ColumnTransformer",
        ),
    ],
)
def test_a_harmful_step_is_named_and_changes_no_prediction(steps, culprit):
    model = fitted(*steps, STUMP)
    certificate = withheld(model)
    assert culprit in certificate.reason
    assert "CertifiedClassifier(" in certificate.reason
    assert certificate == model[-1].certificate_
    assert not model[-1].gibbs_certificate_.valid
    assert not any(c.valid for c in model[-1].class_certificates_.values())
    if culprit != "TargetEncoder":  # its transform differs from its fit_transform
        alone = clone(STUMP).fit(model[:-1].transform(X), Y)
        assert certificate.nominal_bound == pytest.approx(alone.certificate_.bound)
        assert (model.predict(X) == alone.predict(model[:-1].transform(X))).all()


def test_the_cure_works():
    pipeline = make_pipeline(SelectKBest(k=2), STUMP)
    cured = CertifiedClassifier(pipeline, random_state=0).fit(X, Y)
    assert certificate_of(cured).bound < 0.5
    assert not cured.estimator_[-1].certificate_.valid


def test_invariances_belong_to_the_estimator_and_its_settings():
    assert certificate_of(fitted(PowerTransformer(), STUMP)).valid
    withheld(fitted(PowerTransformer(), LINEAR))
    withheld(fitted(StandardScaler(), clone(LINEAR).set_params(prior_fraction=0)))
    withheld(fitted(StandardScaler(), clone(STUMP).set_params(prior_range=(-3, 3))))
    withheld(fitted(StandardScaler(), CertifiedClassifier(LogisticRegression())))


def test_one_hot_spares_only_the_counted_threshold():
    model = fitted(OneHotEncoder(), STUMP)
    assert certificate_of(model).valid
    assert certificate_of(model, label=1) == model[-1].class_certificates_[1]
    withheld(model, gibbs=True)
    withheld(fitted(OneHotEncoder(), clone(STUMP).set_params(predictor="vote")))


@pytest.mark.parametrize("estimator", OWN_MODELS, ids=name_of)
def test_scalers_and_one_hot_keep_every_default_certificate(estimator):
    features, y = make_data(estimator)
    frame = pd.DataFrame(features, columns=list("abcd"))
    frame["colour"] = np.random.default_rng(0).choice(list("rgb"), len(y))
    encode = make_column_transformer(
        (StandardScaler(), make_column_selector(dtype_include="number")),
        (OneHotEncoder(handle_unknown="ignore"), ["colour"]),
    )
    model = make_pipeline(encode, clone(estimator)).fit(frame, y)
    assert certificate_of(model).valid
    # The reason why: the fit is the one that fixed features would give.
    fixed = np.hstack([features, frame[["colour"]].to_numpy() == list("bgr")])
    plain = clone(estimator).fit(fixed, y)
    assert_allclose(model.predict(frame), plain.predict(fixed), atol=1e-6)
    assert certificate_of(model).bound == pytest.approx(plain.certificate_.bound)


def test_a_pipeline_put_together_after_fitting_is_audited():
    pca = PCA().fit(X)
    model = make_pipeline(pca, clone(STUMP).fit(pca.transform(X), Y))
    assert "PCA" in withheld(model).reason


@pytest.mark.parametrize(
    ("grid", "n_paid"),
    [
        ({"lam": [1, 10, 100]}, 1),
        ([{"lam": [1, 10]}, {"lam": [100]}], 1),
        ({"random_state": [0, 1, 2]}, 3),
        ({"lam": [1, 10, 100], "predictor": ["single", "vote"]}, 2),
        ([{"lam": [1, 10]}, {"random_state": [1, 2]}], 4),
    ],
    ids=str,
)
def test_a_search_pays_for_all_but_lam_exactly_once(grid, n_paid):
    search = GridSearchCV(STUMP, grid, cv=2).fit(X, Y)
    alone = clone(search.best_estimator_).fit(X, Y)
    certificate = certificate_of(search)
    assert certificate.bound == alone.certificate_.after_selecting_from(n_paid).bound
    assert certificate == search.best_estimator_.certificate_
    assert certificate == certificate_of(search.best_estimator_)
    by_class = alone.class_certificates_[0].after_selecting_from(n_paid)
    assert certificate_of(search, label=0).level == pytest.approx(by_class.level)


def paid_by(search, **options):
    payments = certificate_of(search.fit(X, Y, **options)).payments
    return dict(payments).get("search candidates", 1)


def test_searches_and_pipelines_nest():
    pipeline = Pipeline([("scale", StandardScaler()), ("stump", STUMP)])
    grid = {"stump__lam": [1, 100], "scale": [MinMaxScaler(), RobustScaler()]}
    assert paid_by(GridSearchCV(pipeline, grid, cv=2)) == 2
    inner = GridSearchCV(STUMP, {"random_state": [1, 2, 3]}, cv=2)
    assert paid_by(make_pipeline(StandardScaler(), inner)) == 3
    assert paid_by(GridSearchCV(inner, {"estimator__lam": [1, 100]}, cv=2)) == 6


@pytest.mark.parametrize("winner", [0, 2])
def test_candidates_that_differ_in_whether_lam_is_free_all_pay_for_it(winner):
    grids = [{"lam": [10, 100]}, {"estimator": ["forest"], "lam": [10, 100]}]
    vote = PACBayesMajorityVote(n_estimators=5)
    assert paid_by(GridSearchCV(vote, grids, cv=2, refit=lambda _: winner)) == 4


def test_a_wrapped_models_lam_is_not_free():
    wrapper = CertifiedClassifier(STUMP, random_state=0)
    assert paid_by(GridSearchCV(wrapper, {"estimator__lam": [1, 100]}, cv=2)) == 2


def test_random_searches():
    options = {"n_iter": 4, "cv": 2, "random_state": 0}
    lams = {"lam": loguniform(1, 100)}
    assert paid_by(RandomizedSearchCV(STUMP, lams, **options)) == 1
    seeds = lams | {"random_state": range(100)}
    assert paid_by(RandomizedSearchCV(STUMP, seeds, **options)) == 4


def test_lam_is_paid_for_when_chosen_among_fits_on_all_the_rows():
    everything, grid = np.arange(len(Y)), {"lam": [1, 10, 100]}
    assert paid_by(GridSearchCV(STUMP, grid, cv=[(everything, everything)])) == 3
    wrapped = check_cv([(everything, everything)])
    assert paid_by(GridSearchCV(STUMP, grid, cv=wrapped)) == 3
    assert paid_by(GridSearchCV(STUMP, grid, cv=KFold(2))) == 1
    assert paid_by(GridSearchCV(STUMP, grid, cv=list(KFold(2).split(X)))) == 1


def test_a_pipeline_must_be_the_one_that_fitted_the_estimator():
    model = fitted(StandardScaler(), STUMP)
    model[-1].fit(X, Y)
    assert "Fit the pipeline again" in withheld(model).reason
    assert certificate_of(model.fit(X, Y)).valid
    withheld(model.set_params(standardscaler="passthrough"))


@pytest.mark.parametrize(
    "change",
    [
        lambda step: step.fit(2 * X),
        lambda step: step.partial_fit(X + 1),
        lambda step: step.set_params(with_mean=False),
    ],
)
@pytest.mark.parametrize("nested", [False, True])
def test_a_step_that_has_changed_since_is_noticed(change, nested):
    step = StandardScaler()
    model = fitted(
        make_column_transformer((step, [0, 1, 2, 3])) if nested else step, STUMP
    )
    model = pickle.loads(pickle.dumps(model))
    assert certificate_of(model).valid
    change(model[0].transformers_[0][1] if nested else model[0])
    assert "refitted since" in withheld(model).reason
    assert certificate_of(model.fit(X, Y)).valid


@pytest.mark.parametrize("kind", [Normalizer, RobustScaler, Pipeline, GridSearchCV])
def test_a_known_type_with_an_unknown_parameter_is_withheld(kind, monkeypatch):
    pipeline = make_pipeline(Normalizer(), RobustScaler(), STUMP)
    search = GridSearchCV(pipeline, {}, cv=2).fit(X, Y)
    assert certificate_of(search).valid
    get_params = kind.get_params
    monkeypatch.setattr(
        kind, "get_params", lambda self, deep=True: get_params(self, deep) | {"trim": 0}
    )
    assert f"{kind.__name__} has the parameter 'trim'" in withheld(search).reason


def test_a_subclass_may_not_change_what_is_certified():
    class Cautious(GibbsThresholdClassifier):
        def predict(self, X):
            return self.predict_proba(X)[:, 1] > 0.95

    assert "Cautious overrides" in withheld(Cautious().fit(X, Y)).reason


def test_a_series_is_not_independent_rows():
    search = GridSearchCV(STUMP, {"lam": [1, 100]}, cv=TimeSeriesSplit(2))
    assert "TimeSeriesSplit" in withheld(search.fit(X, Y)).reason


def test_groups_of_a_cross_validation_must_reach_the_estimator():
    options = {"groups": np.arange(len(Y)) // 3, "cv": GroupKFold(2)}
    models = cross_validate(STUMP, X, Y, return_estimator=True, **options)["estimator"]
    assert "groups" in withheld(models[0]).reason


@pytest.mark.filterwarnings("ignore:The groups parameter is ignored")
@pytest.mark.parametrize("cv", [GroupKFold(2), 2, list(KFold(2).split(X))], ids=name_of)
def test_groups_of_a_search_must_reach_the_estimator(cv):
    search = GridSearchCV(STUMP, {"lam": [1, 100]}, cv=cv)
    search.fit(X, Y, groups=np.arange(len(Y)) // 3)
    assert "enable_metadata_routing" in withheld(search).reason
    assert not search.best_estimator_.certificate_.valid


@pytest.mark.parametrize(
    ("model", "inner"),
    [
        (HalvingGridSearchCV(STUMP, {"lam": [1, 10]}, cv=2), "best_estimator_"),
        (RFE(LINEAR), "estimator_"),
        (BaggingClassifier(STUMP, 2), "estimators_"),
        (TransformedTargetRegressor(SparseExponentialWeightsRegressor()), "regressor_"),
    ],
    ids=name_of,
)
def test_unknown_objects_around_an_estimator(model, inner):
    model = clone(model).fit(X, Y)
    cure = "CertifiedClassifier" if is_classifier(model) else "CertifiedRegressor"
    assert name_of(model) in withheld(model).reason
    assert cure in withheld(model).reason
    found = getattr(model, inner)
    assert not (found[0] if isinstance(found, list) else found).certificate_.valid


def test_models_without_a_certificate():
    assert "LogisticRegression" in withheld(LogisticRegression().fit(X, Y)).reason
    withheld(FrozenEstimator(clone(STUMP).fit(X, Y)))
    with pytest.raises(NotFittedError):
        certificate_of(make_pipeline(StandardScaler(), STUMP))
    with pytest.raises(ValueError, match="refit=False"):
        certificate_of(GridSearchCV(STUMP, {"lam": [1]}, refit=False).fit(X, Y))
    with pytest.raises(ValueError, match=r"label must be one of \[0, 1\]"):
        certificate_of(clone(STUMP).fit(X, Y), label="yes")
