"""What a pipeline and a search over lam cost: ``python -m benchmarks.workflows``."""

import warnings

import numpy as np
from sklearn.base import clone, is_classifier
from sklearn.impute import SimpleImputer
from sklearn.model_selection import GridSearchCV, ShuffleSplit

import skpacbayes as pb
from benchmarks.common import cpu_seconds, geometric_mean, load, make_parser, print_row
from skpacbayes.pipeline import make_pipeline

CLASSES = ["haberman", "ionosphere", "tictactoe", "german", "banknote", "spambase"]
NUMBERS = ["hitters", "concrete", "solubility", "crime", "abalone", "wine_white"]
# Each estimator, and the values of lam that are tried, over the number of rows.
USUAL = np.array([0.03, 0.1, 0.3, 1, 3])
MODELS = {
    "threshold": (pb.GibbsThresholdClassifier(), USUAL),
    "sparse": (pb.SparseExponentialWeightsRegressor(), np.geomspace(0.5, 50, 5)),
    "sparse-classifier": (pb.SparseExponentialWeightsClassifier(), 10 * USUAL),
    "vote": (pb.PACBayesMajorityVote(), 30 * USUAL),
    "vote for numbers": (pb.ExponentialWeightsRegressor(), 30 * USUAL),
    "variational": (pb.VariationalLinearClassifier(), USUAL),
    "gibbs": (pb.GibbsLinearClassifier(), USUAL),
    "network": (pb.PACBayesMLPClassifier(), 3 * USUAL),
}


def ratios(model, grid, X, y):
    """Return a pipeline's bound and time without its step, and a search's bound."""
    alone, seconds = cpu_seconds(clone(model).fit, X, y, repeats=2)
    pipeline = make_pipeline(SimpleImputer(), clone(model))
    total = cpu_seconds(pipeline.fit, X, y, repeats=2)[1]
    step = 2 * cpu_seconds(SimpleImputer().fit_transform, X, repeats=2)[1]
    cv = ShuffleSplit(1, test_size=0.25, random_state=0)
    search = GridSearchCV(model, {"lam": len(y) * grid}, cv=cv).fit(X, y)
    bounds = pipeline.certificate_.bound, pb.certificate_of(search).bound
    behind, searched = np.divide(bounds, alone.certificate_.bound)
    return behind, (total - step) / seconds, searched


def main():
    options = make_parser(__doc__).parse_args()
    warnings.simplefilter("ignore")
    print_row("estimator", "pipeline's bound", "its time", "search's bound", width=18)
    for name, (model, grid) in MODELS.items():
        model.set_params(random_state=options.seed)
        kind = "classification" if is_classifier(model) else "regression"
        names = CLASSES if is_classifier(model) else NUMBERS
        found = [ratios(model, grid, *load(options.data, kind, one)) for one in names]
        print_row(name, *map(geometric_mean, np.transpose(found)), width=18)


if __name__ == "__main__":
    main()
