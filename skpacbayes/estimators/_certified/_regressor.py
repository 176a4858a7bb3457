"""A certificate for any regressor."""

from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.utils import Tags, get_tags

from skpacbayes._public import public
from skpacbayes._typing import Array, Floats, Indices, Matrix, Seed
from skpacbayes.certificate._evidence import Evidence
from skpacbayes.certificate._losses import RangeSquaredLoss
from skpacbayes.certificate._regression import (
    loss_from_residuals,
    stated_loss,
    withhold_for_clip,
)
from skpacbayes.certificate._splits import Split, split_rows
from skpacbayes.certificate._ways import certify_counted, comparator_for_losses
from skpacbayes.estimators._base import BaseCertifiedRegressor
from skpacbayes.estimators._certified._wrapper import Wrapper, predict_rows
from skpacbayes.estimators._inner_models import fit_on_rows

# The share of the rows at hand that shows the size of the residuals.
_REHEARSAL_SHARE = 0.25
# With fewer rehearsed rows, a comparator fitted to them loses to Chernoff's bound.
_FEWEST_FOR_COMPARATOR = 10


@public("skpacbayes")
class CertifiedRegressor(Wrapper, BaseCertifiedRegressor):
    """Any regressor, pipeline or search, with a bound on its capped squared error.

    A clone of ``estimator`` is fitted without each of ``cv`` random folds, and the mean
    of ``min((y - prediction)^2, clip^2)`` is bounded on that fold at ``delta / cv``.
    All of these bounds hold together with probability ``1 - delta`` for i.i.d. rows, so
    the model with the lowest ``bound / clip^2`` is kept. It is not refitted.

    Each fold takes a second fit, within its training rows. Those residuals set the
    default ``clip``, and tune the bound to the variance of the loss.

    Parameters
    ----------
    estimator : regressor
        It receives rows of ``X`` in their own container, such as a DataFrame. Its
        certificate is withheld if it has a frozen or prefit part, takes pairwise
        input, or is seen not to predict deterministically, row by row.
    cv : int, default=5
        The number of random folds.
    prefit : bool, default=False
        State that ``estimator`` is fitted, and that the rows given to ``fit`` played no
        part in making or choosing it. Nothing is trained, and they all count, except
        for a quarter that sets ``clip`` if that is "auto".
    clip : float or "auto", default="auto"
        The cap on the size of a residual. "auto" is twice the root mean square of
        residuals on rows that do not count. Compare models at one explicit value.
    target_range : (float, float), default=None
        Instead of a cap: clip predictions to this range, and bound their mean squared
        error against the target clipped likewise.
    delta : float, default=0.05
        The largest chance that the certificate is false.
    random_state : int, RandomState instance or None, default=None
        Seeds the folds, and every part of ``estimator`` whose own seed is None.
    n_jobs : int, default=None
        The number of folds to fit at once.
    verbose : bool, default=False
        Show a progress bar.

    Attributes
    ----------
    certificate_ : Certificate
        The bound on the mean of ``certificate_.loss`` for ``predict``.
    estimator_ : regressor
        The certified model.
    n_features_in_ : int
        The number of columns, if ``X`` has columns.
    feature_names_in_ : ndarray of shape (n_features,)
        Their names, if they are all strings.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from sklearn.linear_model import LinearRegression
    >>> from skpacbayes import CertifiedRegressor
    >>> model = CertifiedRegressor(LinearRegression(), clip=100, random_state=0)
    >>> certificate = model.fit(*load_diabetes(return_X_y=True)).certificate_
    >>> certificate.loss
    min((y - prediction)^2, 100^2)
    >>> certificate.bound < 4000
    True
    """

    def __init__(
        self,
        estimator: Any,
        *,
        cv: int = 5,
        prefit: bool = False,
        clip: float | str = "auto",
        target_range: tuple[float, float] | None = None,
        delta: float = 0.05,
        random_state: Seed = None,
        n_jobs: int | None = None,
        verbose: bool | int = False,
    ) -> None:
        self.estimator = estimator
        self.cv = cv
        self.prefit = prefit
        self.clip = clip
        self.target_range = target_range
        self.delta = delta
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def predict(self, X: Matrix) -> Floats:
        """Return the certified model's predictions, within any ``target_range``.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Anything that the model accepts.

        Returns
        -------
        ndarray of shape (n_samples,)
            A number for each row.
        """
        predictions, loss = self._ask("predict", X), self.certificate_.loss
        if isinstance(loss, RangeSquaredLoss):
            return np.clip(np.asarray(predictions, np.float64), loss.low, loss.high)
        return predictions

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        inner = get_tags(self.estimator)
        tags.target_tags.positive_only = inner.target_tags.positive_only
        if inner.regressor_tags:
            tags.regressor_tags.poor_score = inner.regressor_tags.poor_score
        return tags

    def _check_parameters(self) -> None:
        super()._check_parameters()
        stated_loss(self.clip, self.target_range)
        if is_classifier(self.estimator):
            raise ValueError("estimator is a classifier: use CertifiedClassifier.")

    def _prefit_prior_fraction(self) -> float:
        return 0.0 if stated_loss(self.clip, self.target_range) else _REHEARSAL_SHARE

    def _train(
        self,
        X: Matrix,
        y: Array,
        groups: Indices | None,
        rows: Indices,
        rng: np.random.Generator,
        params: dict[str, Any],
    ) -> Any:
        return fit_on_rows(self.estimator, X, y, groups, rows, rng, params)

    def _certify(
        self,
        model: Any,
        X: Matrix,
        y: Array,
        groups: Indices | None,
        split: Split,
        rng: np.random.Generator,
        params: dict[str, Any],
    ) -> Evidence:
        truths, guesses = self._rehearse(model, X, y, groups, split.prior, rng, params)
        loss = stated_loss(self.clip, self.target_range)
        loss = loss or loss_from_residuals(truths - guesses)
        if loss is None:
            return Evidence(withhold_for_clip(self.delta))
        comparator_lam = None
        if truths.size >= _FEWEST_FOR_COMPARATOR:
            comparator_lam = comparator_for_losses(
                loss(truths, guesses) / loss.maximum,
                0.0,
                split.counted.size,
                self.delta if self.prefit else self.delta / self.cv,
            )
        losses = loss(y[split.counted], predict_rows(model, X, split.counted))
        return Evidence(
            certify_counted(
                losses, self.delta, loss=loss, comparator_lam=comparator_lam
            ),
            split.counted,
        )

    def _rehearse(
        self,
        model: Any,
        X: Matrix,
        y: Array,
        groups: Indices | None,
        rows: Indices,
        rng: np.random.Generator,
        params: dict[str, Any],
    ) -> tuple[Floats, Floats]:
        """Return targets and out-of-sample predictions, from ``rows`` alone."""
        if not self.prefit and rows.size > 0:
            own_groups = None if groups is None else groups[rows]
            fitted, held = split_rows(rows.size, 1 - _REHEARSAL_SHARE, own_groups, rng)
            if fitted.size == 0:
                return np.empty(0), np.empty(0)
            model = self._train(X, y, groups, rows[fitted], rng, params)
            rows = rows[held]
        return y[rows], predict_rows(model, X, rows)
