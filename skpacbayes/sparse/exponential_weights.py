"""Sparse linear regression and classification by exponential weights."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtr
from sklearn.utils import Tags

from skpacbayes import base
from skpacbayes._utils.class_weights import ClassWeight
from skpacbayes._utils.typing import Array, Floats, Indices, Matrix, Seed
from skpacbayes.certificate import Candidate, Forecast
from skpacbayes.certificate._caps import loss_from_residuals, range_of, stated_loss
from skpacbayes.sparse._predictor import Draw
from skpacbayes.sparse._sparse_base import SparseExponentialWeights
from skpacbayes.sparse._summary import Summary, spread_of_draws


class SparseExponentialWeightsRegressor(
    SparseExponentialWeights, base.BaseCertifiedRegressor
):
    """Sparse linear regression by exponential weights, with a bound on its error.

    The Gibbs posterior is a spike-and-uniform prior times ``exp(-lam * MSE / Var(y))``.
    ``coef_`` is a sparse model that predicts like the posterior mean of all rows but
    one fold, which then bounds its error. Where the rows cannot be spared, it is one
    draw from near the posterior mean of them all, with a PAC-Bayes bound.

    For i.i.d. rows from any distribution, with probability at least ``1 - delta``, the
    mean of ``min((y - predict(x))**2, clip**2)`` on new data is at most
    ``certificate_.bound``. That holds whether or not the chains have mixed.

    Parameters
    ----------
    lam : float or "auto", default="auto"
        The inverse temperature, which multiplies ``MSE / Var(y)``: larger values fit
        more closely. 0 samples the prior, and infinity leaves no room for noise.
        "auto" samples it too, as ``n_samples * Var(y) / (2 * noise variance)``, and
        lowers it where the rows of a group are alike.
        Search over ``n_samples * np.geomspace(0.5, 50, 5)``. The certificate pays for
        that, unless ``hold_out=False`` or ``prior_fraction=0`` rules out a fold.
    inclusion_probability : float in (0, 1], "auto", list or dict, default="auto"
        The prior chance that a coefficient is not zero; "auto" samples it. A list has
        an entry for each feature. A dict or a Series has some, by name or else by
        position, and the rest are "auto". 1 forces a feature into the model.
    slab_width : float or "auto", default="auto"
        A non-zero coefficient is uniform on an interval of this width about 0, for
        standardised features and target. "auto" samples a width for each coefficient.
    max_features : int or "auto", default="auto"
        The most non-zero entries of ``coef_``, unless more are forced. "auto" is half
        the number of training rows, or 32 if that is more.
    fit_intercept : bool, default=True
        False fixes the intercept at 0. A scaler in front then voids the certificate.
    hold_out : bool or "auto", default="auto"
        True trains ``coef_`` without one fold, for a tight bound. False trains it on
        every row, for the best accuracy. "auto" holds out unless that would cost real
        accuracy, or ``prior_fraction`` is 0.
    cv : int, default=5
        The number of folds, of which one may be held out.
    clip : float or "auto", default="auto"
        The certificate counts no error as larger than this, in the units of ``y``.
        "auto" is ``max(2, 1.2 * n**0.25)`` times the leave-one-out residual spread of
        the rows that do not count, for n that do; a draw's is lower. Give a number to
        compare models.
    target_range : (float, float), default=None
        In place of ``clip``: predictions are clipped to this range, and the certificate
        is on the mean squared error against ``y`` clipped likewise.
    delta : float in (0, 1), default=0.05
        The chance that the certificate is false.
    prior_fraction : float in [0, 1), default=0.5
        If no fold is held out, the share of the rows that build the certificate's prior
        and do not count in the bound. 0 is a data-free prior, which needs ``clip``
        or ``target_range``.
    n_chains : int, default=4
        The number of Markov chains.
    n_sweeps : int or "auto", default="auto"
        The sweeps that each chain keeps, after half as many to warm up. "auto" doubles
        them, up to 4096, until the chains agree.
    random_state : int, RandomState instance or None, default=None
        Seeds the chains, the split and the final draw.
    n_jobs : int, default=None
        The number of chains that run at once. The result does not depend on it.
    verbose : bool, default=False
        Whether to show progress bars.

    Attributes
    ----------
    coef_ : ndarray of shape (n_features,)
        The sparse coefficients that ``predict`` uses.
    intercept_ : float
        The intercept that ``predict`` uses.
    certificate_ : Certificate
        The bound on the risk of ``predict``.
    inclusion_probabilities_ : ndarray of shape (n_features,)
        The posterior chance that each coefficient is not zero. Features that can stand
        in for each other share it. The posterior always has every row.
    prior_inclusion_probabilities_ : ndarray of shape (n_features,)
        The prior's own chance, or its posterior mean: about what a feature gets when
        the rows say nothing about it.
    posterior_mean_ : ndarray of shape (n_features,)
        The posterior mean of the coefficients, which is not sparse.
    posterior_intercept_ : float
        The intercept that goes with ``posterior_mean_``.
    coef_draws_ : sparse array of shape (n_draws, n_features)
        Up to 24 posterior draws from each chain. They have no certificate.
    intercept_draws_ : ndarray of shape (n_draws,)
        The intercept of each draw.
    noise_std_ : float
        The root mean squared training error of a posterior draw.
    lam_ : float
        ``lam``, or its posterior mean.
    energy_trace_ : ndarray of shape (n_chains, n_kept_sweeps)
        The training MSE over ``Var(y)`` after each kept sweep.
    r_hat_ : float
        Gelman and Rubin's split-chain diagnostic for the training predictions. It is
        near 1 when the chains agree; above 1.2, ``fit`` warns.
    n_features_in_ : int
        The number of features seen in ``fit``.
    feature_names_in_ : ndarray of shape (n_features,)
        Their names, if they were all strings.

    Examples
    --------
    >>> import numpy as np
    >>> from skpacbayes import SparseExponentialWeightsRegressor
    >>> rng = np.random.default_rng(0)
    >>> X = rng.standard_normal((400, 1000))
    >>> y = 3 * X[:, 7] - 2 * X[:, 42] + rng.standard_normal(400)
    >>> model = SparseExponentialWeightsRegressor(random_state=0).fit(X, y)
    >>> model.get_support(indices=True).tolist()
    [7, 42]
    >>> model.certificate_.bound < model.certificate_.baseline
    True
    """

    def __init__(
        self,
        *,
        lam: float | str = "auto",
        inclusion_probability: float | str | ArrayLike | Mapping[Any, float] = "auto",
        slab_width: float | str = "auto",
        max_features: int | str = "auto",
        fit_intercept: bool = True,
        hold_out: bool | str = "auto",
        cv: int = 5,
        clip: float | str = "auto",
        target_range: tuple[float, float] | None = None,
        delta: float = 0.05,
        prior_fraction: float = 0.5,
        n_chains: int = 4,
        n_sweeps: int | str = "auto",
        random_state: Seed = None,
        n_jobs: int | None = None,
        verbose: bool | int = False,
    ) -> None:
        self.lam = lam
        self.inclusion_probability = inclusion_probability
        self.slab_width = slab_width
        self.max_features = max_features
        self.fit_intercept = fit_intercept
        self.hold_out = hold_out
        self.cv = cv
        self.clip = clip
        self.target_range = target_range
        self.delta = delta
        self.prior_fraction = prior_fraction
        self.n_chains = n_chains
        self.n_sweeps = n_sweeps
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def predict(self, X: Matrix, return_std: bool = False) -> Any:
        """Return ``X @ coef_ + intercept_``, clipped to any ``target_range``.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The rows to predict.
        return_std : bool, default=False
            Whether to return the standard deviation of a new target as well.

        Returns
        -------
        y_pred : ndarray of shape (n_samples,)
            The predictions.
        y_std : ndarray of shape (n_samples,)
            Only if ``return_std``. It adds ``noise_std_`` to the posterior's spread,
            so it trusts the linear model, and is not certified.
        """
        X = self.validate_features(X)
        predictions = self._clip_to_range(X @ self.coef_ + self.intercept_)
        if not return_std:
            return predictions
        spreads = spread_of_draws(X, self.coef_draws_, self.intercept_draws_)
        return predictions, np.hypot(spreads, self.noise_std_)

    def _check_parameters(self) -> None:
        super()._check_parameters()
        stated_loss(self.clip, self.target_range)  # refuses both at once

    def _candidate(
        self, model: Draw, bare: Candidate, residuals: Floats, complexity: float
    ) -> Candidate:
        loss, forecast = stated_loss(self.clip, self.target_range), None
        # A draw pays its cap for each nat, where a fold pays it for about five in all.
        worth = round(bare.split.counted.size / (1 + complexity / 5))
        loss = loss or loss_from_residuals(residuals, worth)
        if loss is not None and complexity > 0:
            losses = np.minimum(np.abs(residuals), np.sqrt(loss.maximum)) ** 2
            forecast = Forecast(losses, complexity)
        fitted = {
            "coef_": model.coef,
            "intercept_": model.intercept,
            "_target_range_": range_of(loss),
        }
        return replace(bare, model=fitted, metric=loss, forecast=forecast)

    def _describe(self, posterior: Summary, rng: np.random.Generator) -> None:
        super()._describe(posterior, rng)
        scale = posterior.design.target_scale
        self.noise_std_ = scale * float(np.sqrt(posterior.energies.mean()))


class SparseExponentialWeightsClassifier(
    base.LogProbaMixin, SparseExponentialWeights, base.BaseCertifiedClassifier
):
    """Sparse probit regression for two classes, with a bound on its error rate.

    A label is the sign of a latent target, which has the model and the prior of
    :class:`SparseExponentialWeightsRegressor`. ``coef_`` is chosen as it is there.

    For i.i.d. rows from any distribution, with probability at least ``1 - delta``, the
    error rate of ``predict`` on new data is at most ``certificate_.bound``. That holds
    whether or not the chains have mixed.

    Parameters
    ----------
    lam : float or "auto", default="auto"
        The inverse temperature of the latent target: the prior expects scores whose
        variance is ``2 * lam / n_samples`` times the noise's. Larger values fit the
        training rows more closely, and "auto" samples it.
        Search over ``n_samples * np.geomspace(0.5, 50, 5)``. The certificate pays for
        that, unless ``hold_out=False`` or ``prior_fraction=0`` rules out a fold.
    inclusion_probability : float in (0, 1], "auto", list or dict, default="auto"
        The prior chance that a coefficient is not zero; "auto" samples it. A list has
        an entry for each feature. A dict or a Series has some, by name or else by
        position, and the rest are "auto". 1 forces a feature into the model.
    slab_width : float or "auto", default="auto"
        A non-zero coefficient is uniform on an interval of this width about 0, for
        standardised features and target. "auto" samples a width for each coefficient.
    max_features : int or "auto", default="auto"
        The most non-zero entries of ``coef_``, unless more are forced. "auto" is half
        the number of training rows, or 32 if that is more.
    fit_intercept : bool, default=True
        False fixes the intercept at 0. A scaler in front then voids the certificate.
    hold_out : bool or "auto", default="auto"
        True trains ``coef_`` without one fold, for a tight bound. False trains it on
        every row, for the best accuracy. "auto" holds out unless that would cost real
        accuracy, or ``prior_fraction`` is 0.
    cv : int, default=5
        The number of folds, of which one may be held out.
    class_weight : dict, "balanced" or None, default=None
        What an error on each class costs in training, where rows are resampled by their
        weights. The certificates are still about plain error rates.
    delta : float in (0, 1), default=0.05
        The chance that the certificate is false.
    prior_fraction : float in [0, 1), default=0.5
        If no fold is held out, the share of the rows that build the certificate's prior
        and do not count in the bound. 0 is a data-free prior.
    n_chains : int, default=4
        The number of Markov chains.
    n_sweeps : int or "auto", default="auto"
        The sweeps that each chain keeps, after half as many to warm up. "auto" doubles
        them, up to 4096, until the chains agree.
    random_state : int, RandomState instance or None, default=None
        Seeds the chains, the split and the final draw.
    n_jobs : int, default=None
        The number of chains that run at once. The result does not depend on it.
    verbose : bool, default=False
        Whether to show progress bars.

    Attributes
    ----------
    coef_ : ndarray of shape (1, n_features)
        The sparse coefficients that ``predict`` uses.
    intercept_ : ndarray of shape (1,)
        The intercept that ``predict`` uses.
    classes_ : ndarray of shape (2,)
        The labels.
    certificate_ : Certificate
        The bound on the error rate of ``predict``.
    class_certificates_ : dict
        For each label, a bound on that class's error rate. They hold jointly.
    inclusion_probabilities_ : ndarray of shape (n_features,)
        The posterior chance that each coefficient is not zero. Features that can stand
        in for each other share it. The posterior always has every row.
    prior_inclusion_probabilities_ : ndarray of shape (n_features,)
        The prior's own chance, or its posterior mean: about what a feature gets when
        the rows say nothing about it.
    posterior_mean_ : ndarray of shape (n_features,)
        The posterior mean of the coefficients, which is not sparse.
    posterior_intercept_ : float
        The intercept that goes with ``posterior_mean_``.
    coef_draws_ : sparse array of shape (n_draws, n_features)
        Up to 24 posterior draws from each chain. They have no certificate.
    intercept_draws_ : ndarray of shape (n_draws,)
        The intercept of each draw.
    lam_ : float
        ``lam``, or the value that matches the posterior's share of noise.
    energy_trace_ : ndarray of shape (n_chains, n_kept_sweeps)
        The latent target's MSE over its variance, after each kept sweep.
    r_hat_ : float
        Gelman and Rubin's split-chain diagnostic for the training predictions. It is
        near 1 when the chains agree; above 1.2, ``fit`` warns.
    n_features_in_ : int
        The number of features seen in ``fit``.
    feature_names_in_ : ndarray of shape (n_features,)
        Their names, if they were all strings.

    Examples
    --------
    >>> import numpy as np
    >>> from skpacbayes import SparseExponentialWeightsClassifier
    >>> rng = np.random.default_rng(0)
    >>> X = rng.standard_normal((400, 1000))
    >>> y = 3 * X[:, 7] - 2 * X[:, 42] + rng.standard_normal(400) > 0
    >>> model = SparseExponentialWeightsClassifier(random_state=0).fit(X, y)
    >>> model.get_support(indices=True).tolist()
    [7, 42]
    >>> model.certificate_.bound < 0.2
    True
    """

    def __init__(
        self,
        *,
        lam: float | str = "auto",
        inclusion_probability: float | str | ArrayLike | Mapping[Any, float] = "auto",
        slab_width: float | str = "auto",
        max_features: int | str = "auto",
        fit_intercept: bool = True,
        hold_out: bool | str = "auto",
        cv: int = 5,
        class_weight: ClassWeight = None,
        delta: float = 0.05,
        prior_fraction: float = 0.5,
        n_chains: int = 4,
        n_sweeps: int | str = "auto",
        random_state: Seed = None,
        n_jobs: int | None = None,
        verbose: bool | int = False,
    ) -> None:
        self.lam = lam
        self.inclusion_probability = inclusion_probability
        self.slab_width = slab_width
        self.max_features = max_features
        self.fit_intercept = fit_intercept
        self.hold_out = hold_out
        self.cv = cv
        self.class_weight = class_weight
        self.delta = delta
        self.prior_fraction = prior_fraction
        self.n_chains = n_chains
        self.n_sweeps = n_sweeps
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def decision_function(self, X: Matrix) -> Floats:
        """Return ``X @ coef_[0] + intercept_``.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            New rows.

        Returns
        -------
        ndarray of shape (n_samples,)
            The scores, which are positive for ``classes_[1]``.
        """
        return self.validate_features(X) @ self.coef_[0] + self.intercept_[0]

    def predict(self, X: Matrix) -> Array:
        """Return the class on whose side each row's score lies.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            New rows.

        Returns
        -------
        ndarray of shape (n_samples,)
            A label for each row.
        """
        is_positive = self.decision_function(X) > 0
        return self.classes_.take(is_positive.astype(np.intp), mode="clip")

    def predict_proba(self, X: Matrix) -> Floats:
        """Return the normal distribution function of each class's score.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            New rows.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            The probabilities, in the order of ``classes_``.
        """
        scores = self.decision_function(X)
        if len(self.classes_) == 1:
            return np.ones((scores.size, 1))
        return ndtr(np.column_stack([-scores, scores]))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags

    def _convert_targets(self, y: Array) -> tuple[Array, Indices]:
        classes, positions = super()._convert_targets(y)
        if len(classes) > 2:
            raise ValueError(
                f"Only binary classification is supported, and y has {len(classes)} "
                "classes. Use VariationalLinearClassifier, or merge some."
            )
        return classes, positions

    def _candidate(
        self, model: Draw, bare: Candidate, residuals: Floats, complexity: float
    ) -> Candidate:
        fitted = {"coef_": model.coef[None], "intercept_": np.array([model.intercept])}
        return replace(bare, model=fitted)
