"""A weighted mean of several kinds of regressor, with a bound on its error."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np
from sklearn.utils import Tags

import skpacbayes.certificate._caps as caps
import skpacbayes.vote._families as mixture
from skpacbayes._utils.constraints import Constraint, check_memory, finite_lam, given
from skpacbayes._utils.typing import Floats, Matrix, Seed
from skpacbayes.base import BaseCertifiedRegressor, SampleWeightMixin
from skpacbayes.certificate import Budget, Candidate, Sample
from skpacbayes.vote._bagging import Trainer
from skpacbayes.vote._folds import pick_fold
from skpacbayes.vote._frames import FrameMixin
from skpacbayes.vote._large_tables import fit_for_size
from skpacbayes.vote._training_rows import NumberTable

_USUAL_FAMILIES = ("extra_trees", "boosting", "linear", "kernel")
# A mean gains more from trying many features than a vote does.
_TREES = {"feature_power": 0.7, "min_samples_split": 3}
# In root mean squares: a usual cap, beyond which no residual makes a fold harder.
_GUESS_CAP = 3.0
_ONE_UNIT = "One row or group leaves none to hold out."


class ExponentialWeightsRegressor(
    SampleWeightMixin, FrameMixin, BaseCertifiedRegressor
):
    """A weighted mean of several kinds of regressor, with a bound on its error.

    With probability ``1 - delta`` over i.i.d. rows and the fit's own randomness, the
    mean of ``min((y - prediction)^2, clip^2)`` on new data is at most
    ``certificate_.bound``.

    Extra trees, boosted trees, a linear model and a kernel machine learn from all folds
    but one. Their weights are the mean of the Gibbs posterior of their held-out squared
    error on those rows. The remaining fold bounds the finished model. A frame may hold
    texts, categories and gaps.

    Parameters
    ----------
    families : "auto" or list of str, default="auto"
        Some of "forest", "extra_trees", "boosting", "linear" and "kernel". "auto" is
        all but "forest". One that cannot use the data is left out, and if all are, a
        forest predicts.
    n_estimators : int or "auto", default="auto"
        The number of trees in the forests together; "auto" is 24, or 96 if those earn
        weight.
    lam : float or "auto", default="auto"
        The inverse temperature, which multiplies the held-out mean squared error over
        the variance of ``y``; 0 gives equal weights. "auto" is the number of training
        rows over twice the best family's. A search is paid for. Try
        ``[10, 100, 1000, 10_000]``.
    clip : float or "auto", default="auto"
        The cap on the size of a residual. "auto" is ``max(2, 1.2 n^(1/4))`` times the
        root mean square of the best family's held-out residuals on the training rows,
        raised by a standard error, for n rows that count. Compare models at one value.
    target_range : (float, float), default=None
        Instead of a cap: clip predictions to this range, and bound their mean squared
        error against the target clipped likewise.
    cv : int or "auto", default="auto"
        The number of random folds, of which one counts. From 60,000 rows or groups,
        one split counts a fold's share. "auto" is 4, and there a falling share.
    delta : float, default=0.05
        The largest chance that the certificate is false.
    random_state : int, RandomState instance or None, default=None
        Seeds the folds, the families and the sampler.
    n_jobs : int, default=None
        The number of trees or boosters to fit at once.
    verbose : bool, default=False
        Show progress bars.

    Attributes
    ----------
    certificate_ : Certificate
        The bound on the mean of ``certificate_.loss`` for ``predict``.
    estimators_ : list of ScoringVoter
        The fitted model of each family, which predicts in the units of ``y``.
    weights_ : ndarray of shape (n_families,)
        Their weights, which sum to 1.
    families_ : tuple of str
        Their families. Those with less than 0.04 of the weight are dropped.
    lam_ : float
        The inverse temperature.
    feature_importances_ : ndarray of shape (n_features,)
        The families' own importances, averaged by their weights.
    n_features_in_ : int
        The number of columns.
    feature_names_in_ : ndarray of shape (n_features,)
        Their names, if they are all strings.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from skpacbayes import ExponentialWeightsRegressor
    >>> model = ExponentialWeightsRegressor(clip=100, random_state=0)
    >>> model.fit(*load_diabetes(return_X_y=True)).certificate_.bound < 4000
    True
    """

    _constraints: ClassVar[dict[str, Constraint]] = mixture.CONSTRAINTS

    def __init__(
        self,
        *,
        families: Sequence[str] | str = "auto",
        n_estimators: int | str = "auto",
        lam: float | str = "auto",
        clip: float | str = "auto",
        target_range: tuple[float, float] | None = None,
        cv: int | str = "auto",
        delta: float = 0.05,
        random_state: Seed = None,
        n_jobs: int | None = None,
        verbose: bool | int = False,
    ) -> None:
        self.families = families
        self.n_estimators = n_estimators
        self.lam = lam
        self.clip = clip
        self.target_range = target_range
        self.cv = cv
        self.delta = delta
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def predict(self, X: Matrix) -> Floats:
        """Return the weighted mean of the families, within any ``target_range``.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The features, which may hold NaN, and in a frame also texts.

        Returns
        -------
        ndarray of shape (n_samples,)
            A number for each row.
        """
        X = self.validate_features(X)
        numbers = [one._shares(X)[:, 0] for one in self.estimators_]
        return self._clip_to_range(np.einsum("i,ij", self.weights_, numbers))

    def propose(
        self, sample: Sample, budget: Budget, rng: np.random.Generator
    ) -> Iterable[Candidate]:
        """Pick a fold, and learn the model and its cap from the other rows."""
        loss: Any = caps.stated_loss(self.clip, self.target_range)
        check_memory(1000.0 * self._settings().n_trees, "Lower n_estimators.")
        fold, rng = pick_fold(sample, self.cv, self._guess_losses, rng)
        rows = np.sort(fold.prior) if fold.prior.size else np.arange(sample.y.size)
        whole = NumberTable(Trainer.of(sample.on(fold), self, False), rows)
        table, families = fit_for_size(whole.weighted_rows(), self._settings(), rng)
        lam = finite_lam(self.lam)
        model, held_out = mixture.weigh_families(table, families, lam, rng)
        (scale, mean), y = table.scaling, table.trainer.labels[table.rows]
        # The best family's, so that lam does not change the loss.
        errors = (table.targets() - one.held_out for one in families.values())
        residuals = caps.widen_few(scale * min(errors, key=np.linalg.norm)[:, 0])
        loss = loss or caps.loss_from_residuals(residuals, fold.counted.size)
        model["_target_range_"] = caps.range_of(loss)
        found = Candidate(model, fold, fold.share_of(budget), metric=loss)
        if fold.prior.size == 0:
            return [replace(found, trivial_reason=_ONE_UNIT)]
        return [replace(found, left_out=(y, mean + scale * held_out[:, 0]))]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _settings(self) -> mixture.FamilySettings:
        names = given(self.families) or _USUAL_FAMILIES
        size = given(self.n_estimators)
        return mixture.FamilySettings(names, size or 24, _TREES, None, size is None)

    def _guess_losses(
        self, sample: Sample, bag: float, rng: np.random.Generator
    ) -> Floats:
        """Guess each row's loss, by a small mixture on all the rows."""
        table = NumberTable(Trainer.of(sample, self, False), np.arange(sample.y.size))
        guesses = mixture.guess_targets(table, self._settings(), bag, rng)
        squares = (table.targets() - guesses)[:, 0] ** 2
        return np.minimum(squares, _GUESS_CAP**2 * squares.mean())
