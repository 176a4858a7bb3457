"""Reports and required thresholds: slack, false alarms, time and memory."""

import warnings

import numpy as np
from scipy import stats
from scipy.special import expit
from sklearn import metrics as sk
from sklearn.linear_model import LogisticRegression

from benchmarks.common import cpu_seconds, make_parser, peak_bytes, print_row
from skpacbayes import CertifiedClassifier, certify_predictions

SEVEN = ["accuracy", "recall", "specificity", "precision", "f1", "roc_auc", "brier"]
CLASSES = [*SEVEN, "npv", "balanced_accuracy", "log_loss"]
NUMBERS = ["mse", "rmse", "mae", "r2"]


def draw_classes(n, rng, gap=2.0, share=0.3):
    """Scores are N(gap y, 1); return labels, predictions and true probabilities."""
    y = (rng.random(n) < share).astype(int)
    scores = rng.normal(gap * y)
    chances = expit(gap * (scores - gap / 2) + np.log(share / (1 - share)))
    return y, (chances > 0.5).astype(int), chances


def slack(rng, n_runs=200):
    """Slack over 1.645 standard deviations of the estimate, one metric at a time."""
    print_row("metric", "share 0.5", "share 0.3", "share 0.1", width=18)

    def ratio(make, name, **options):
        entries = [
            certify_predictions(**make(), metrics=name, random_state=run, **options)[
                name
            ]
            for run in range(n_runs)
        ]
        ends = [e.lower if e.greater_is_better else e.upper for e in entries]
        gap = abs(np.mean(ends) - np.mean([e.estimate for e in entries]))
        estimates = [e.estimate for e in entries]
        estimates += [estimate(name, **make(), **options) for _ in range(5 * n_runs)]
        return float(gap / (1.645 * np.std(estimates)))

    def estimate(name, **arguments):
        return certify_predictions(**arguments, metrics=name)[name].estimate

    def classes(share, rival=False):
        def make():
            y, guess, chances = draw_classes(1000, rng, share=share)
            other = {"versus": (chances > 0.8).astype(int)} if rival else {}
            return {"y_true": y, "y_pred": guess, "y_score": chances, **other}

        return make

    def numbers():
        signal = rng.normal(size=1000)
        return {"y_true": signal + rng.normal(size=1000), "y_pred": signal}

    shares = 0.5, 0.3, 0.1
    for name in CLASSES:
        print_row(name, *(ratio(classes(share), name) for share in shares), width=18)
    differences = (ratio(classes(share, True), "accuracy") for share in shares)
    print_row("accuracy, versus", *differences, width=18)
    print_row("metric", "cap 3 sd", "automatic cap", width=18)
    for name in NUMBERS:
        print_row(name, *(ratio(numbers, name, clip=c) for c in (3, None)), width=18)


def thresholds(rng, n_runs=25):
    """True false-alarm rates of thresholds that guarantee a recall of 0.9."""
    from mapie.risk_control import BinaryClassificationController

    rule = LogisticRegression().fit([[-1.0], [1.0]], [0, 1])
    print_row("gap", "share", "rows", "ours", "MAPIE", "sequence", "best", "excess")
    for gap, share, n in [
        (2, 0.12, 500),
        (2, 0.12, 2000),
        (2, 0.12, 10000),
        (3, 0.02, 10000),
    ]:
        rule.coef_[:], rule.intercept_[:] = (
            gap,
            np.log(share / (1 - share)) - gap**2 / 2,
        )
        rates = []
        for _ in range(n_runs):
            y = (rng.random(n) < share).astype(int)
            x = rng.normal(gap * y)[:, None]
            ours = CertifiedClassifier(rule, prefit=True, require={"recall": 0.9})
            cuts = [ours.fit(x, y).threshold_]
            for options in ({}, {"fwer_method": "fixed_sequence"}):
                peer = BinaryClassificationController(
                    rule.predict_proba, "recall", 0.9, 0.95, **options
                )
                cuts.append(peer.calibrate(x, y).best_predict_param or 0.0)
            logits = stats.logistic.ppf(np.maximum(cuts, 0.0))
            rates.append(stats.norm.sf((logits - rule.intercept_[0]) / gap))
        best, means = stats.norm.sf(gap + stats.norm.ppf(0.1)), np.mean(rates, axis=0)
        excess = (means[0] - best) / (means[1] - best)
        print_row(gap, share, n, *map(float, (*means, best, excess)))


def _vectorised(y, guess, chances, axis):
    """The seven metrics as plain NumPy, which is the bootstrap at its quickest."""
    tp, positives, alarms = (a.sum(axis) for a in (y * guess, y, guess))
    n = y.shape[axis]
    tn = n - positives - alarms + tp
    ranks = (stats.rankdata(chances, axis=axis) * y).sum(axis)
    auc = (ranks - positives * (positives + 1) / 2) / (positives * (n - positives))
    brier = ((y - chances) ** 2).mean(axis)
    rates = (tp + tn) / n, tp / positives, tn / (n - positives), tp / alarms
    return np.array([*rates, 2 * tp / (positives + alarms), auc, brier])


def _by_scikit_learn(y, guess, chances):
    rates = sk.accuracy_score, sk.recall_score, sk.precision_score, sk.f1_score
    scores = sk.roc_auc_score(y, chances), sk.brier_score_loss(y, chances)
    specificity = sk.recall_score(y, guess, pos_label=0)
    return np.array([*(rate(y, guess) for rate in rates), specificity, *scores])


def speed(rng):
    """Seconds of a seven-metric report, and of 1,000 bootstrap resamples of it."""
    print_row("rows", "ours", "NumPy", "ratio", "scikit-learn", "ratio")
    for n in (200, 2000, 20_000, 100_000):
        data = draw_classes(n, rng)
        ours = cpu_seconds(certify_predictions, *data, SEVEN, repeats=10)[1]
        cells = []
        # Time grows in proportion to the resamples, so the slower way takes fewer.
        for statistic, n_resamples in [(_vectorised, 1000), (_by_scikit_learn, 50)]:
            options = {"n_resamples": n_resamples, "batch": 50, "method": "percentile"}
            seconds = cpu_seconds(
                lambda f=statistic, d=data, o=options: stats.bootstrap(
                    d, f, paired=True, **o
                )
            )[1] * (1000 / n_resamples)
            cells += [seconds, f"1/{seconds / ours:.0f}"]
        print_row(n, ours, *cells)


def memory(rng, n=10**7):
    """Peak memory of a report, over that of its inputs."""
    y, guess, chances = draw_classes(n, rng)
    signal = rng.normal(size=n)
    cases = {
        "int64, float64": ((y, guess, chances), SEVEN),
        "int8, float32": (
            (y.astype("i1"), guess.astype("i1"), chances.astype("f4")),
            SEVEN,
        ),
        "regression": ((signal + rng.normal(size=n), signal, None), NUMBERS),
    }
    print_row("inputs", "seconds", "peak / inputs", width=16)
    for name, (arrays, names) in cases.items():
        peak, seconds = cpu_seconds(peak_bytes, certify_predictions, *arrays, names)
        size = sum(array.nbytes for array in arrays if array is not None)
        print_row(name, seconds, peak / size, width=16)


def main():
    parts = {part.__name__: part for part in (slack, thresholds, speed, memory)}
    parser = make_parser(__doc__)
    parser.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    for name in options.parts:
        parts[name](np.random.default_rng(options.seed))


if __name__ == "__main__":
    main()
