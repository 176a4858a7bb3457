"""Store models and certificates that every later release must open.

Run ``python -m tests.stored.write`` once for a release that changes what is stored, on
the oldest supported libraries. The wrappers hold one of our own models, since
scikit-learn's pickles are tied to its version.
"""

import gzip
import pickle
from pathlib import Path

from sklearn.base import clone

import skpacbayes as pb
from tests.catalogue import make_data

STUMP = pb.GibbsThresholdClassifier(lam=300)
SPARSE = pb.SparseExponentialWeightsRegressor(n_sweeps=40)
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
    "range": pb.CertifiedRegressor(SPARSE, target_range=(-5, 5)),
}


def main():
    folder = Path(__file__).parent / pb.__version__
    folder.mkdir()  # fails if it exists: stored files are never rewritten
    for name, template in MODELS.items():
        X, y = make_data(template)
        model = clone(template).set_params(random_state=0).fit(X, y)
        stored = pickle.dumps((model, X[:20], model.predict(X[:20])), protocol=4)
        (folder / f"{name}.pickle.gz").write_bytes(gzip.compress(stored, mtime=0))
        (folder / f"{name}.json").write_text(model.certificate_.to_json() + "\n")


if __name__ == "__main__":
    main()
