"""Store models and certificates that every later release must open.

Run ``python -m tests.stored.write`` once for a release that changes what is stored, on
the oldest supported libraries. The wrappers hold one of our own models, since
scikit-learn's pickles are tied to its version.
"""

import gzip
import pickle
from copy import deepcopy
from pathlib import Path

from sklearn.base import clone

import skpacbayes as pb
from tests.catalogue import make_data

STUMP = pb.GibbsThresholdClassifier(lam=300)
SPARSE = pb.SparseExponentialWeightsRegressor(n_sweeps=40)
LINEAR = pb.VariationalLinearClassifier()
MODELS = {
    "threshold": STUMP,
    "threshold_vote": pb.GibbsThresholdClassifier(lam=300, predictor="vote"),
    "sparse": SPARSE,
    "vote": pb.PACBayesMajorityVote(n_estimators=3),
    "vote_tandem": pb.PACBayesMajorityVote(n_estimators=3, bound="tandem"),
    "vote_c_bound": pb.PACBayesMajorityVote(n_estimators=3, bound="c_bound"),
    "gibbs_linear": pb.GibbsLinearClassifier(n_particles=8, predictor="vote"),
    "variational_rbf": pb.VariationalLinearClassifier(kernel="rbf", n_components=4),
    "network": pb.PACBayesMLPClassifier((4,), lam=300),
    "costs": pb.CertifiedClassifier(STUMP, costs=[[0, 1], [3, 0]]),
    "forest": pb.PACBayesMajorityVote("forest", n_estimators=3),
    "variational_draw": pb.VariationalLinearClassifier(hold_out=False),
    "gibbs_linear_draw": pb.GibbsLinearClassifier(n_particles=8, prior_fraction=0),
    "sparse_classifier": pb.SparseExponentialWeightsClassifier(n_sweeps=40),
    "meta": pb.MetaLinearRegressor(),
    "required": pb.CertifiedClassifier(LINEAR, require={"recall": 0.5}, metric="brier"),
    "moment_ratio": pb.CertifiedRegressor(SPARSE, metric="mae", moment_ratio=2),
    "vote_for_numbers": pb.ExponentialWeightsRegressor(n_estimators=3),
    "range": pb.CertifiedRegressor(SPARSE, target_range=(-5, 5)),
}


def main():
    folder = Path(__file__).parent / pb.__version__
    folder.mkdir()  # fails if it exists: stored files are never rewritten
    for name, template in MODELS.items():
        X, y = make_data(template)
        model = clone(template).set_params(random_state=0).fit(X, y)
        store(folder / f"{name}.pickle.gz", model, X[:20], model.predict(X[:20]))
        (folder / f"{name}.json").write_text(model.certificate_.to_json() + "\n")
    write_others(folder / "others")


def write_others(folder):
    """Store what holds no certificate_, each with what it then gave."""
    folder.mkdir()
    X, y = make_data(STUMP)
    model = clone(MODELS["required"]).set_params(random_state=0).fit(X, y)
    report = pb.certify(model, X, y, ["f1", "roc_auc"], by=X[:, 3] > 0, two_sided=True)
    (folder / "report.json").write_text(report.to_json() + "\n")
    store(folder / "report.pickle.gz", model, X, y, report)
    monitor = pb.CertificateMonitor(model.class_certificates_[1]).update(y, y)
    alarm_at = deepcopy(monitor).update(y, 1 - y).alarm_at_
    store(folder / "monitor.pickle.gz", monitor, y, alarm_at)
    X, y = make_data(SPARSE)
    online = pb.OnlineExponentialWeightsRegressor().fit(X, y)
    store(
        folder / "online.pickle.gz",
        online,
        X,
        y,
        deepcopy(online).partial_fit(X, y).weights_,
    )


def store(path, *objects):
    path.write_bytes(gzip.compress(pickle.dumps(objects, protocol=4), mtime=0))


if __name__ == "__main__":
    main()
