"""Sparse linear regression by exponential weights."""

import warnings
from collections.abc import Iterable
from typing import Any, ClassVar

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from skpacbayes._learners.scaling import SCALING_INVARIANCES
from skpacbayes._learners.sparse.design import design_effect, make_design
from skpacbayes._learners.sparse.predictor import draw_model
from skpacbayes._learners.sparse.prior import DataFreePrior, LearntPrior, choose_split
from skpacbayes._learners.sparse.sampler import (
    LONGEST_ROUND,
    Sampler,
    Settings,
    Summary,
    leverage_temperature,
    predict_draws,
)
from skpacbayes._utils.constraints import (
    COUNT,
    Constraint,
    check_memory,
    finite_lam,
    interval,
)
from skpacbayes._utils.typing import Floats, Indices, Matrix, Seed
from skpacbayes.base import BaseCertifiedRegressor
from skpacbayes.certificate import Budget, Candidate, Drawn, Forecast, Sample
from skpacbayes.certificate._caps import loss_from_residuals, range_of, stated_loss

_NO_SPREAD = (
    "The prior rows are too few, or their targets are all equal. Fit on more rows, or "
    "raise prior_fraction."
)
# The posterior at this lam is the prior, to working accuracy.
_LEAST_LAM = 1e-12
_WORRYING_R_HAT = 1.2  # the customary limit of Brooks and Gelman (1998)
# A chain's trace, its state and totals, and its Python objects.
_BYTES_PER_SWEEP, _BYTES_PER_COLUMN, _BYTES_PER_CHAIN = 48, 150, 20_000


class SparseExponentialWeightsRegressor(BaseCertifiedRegressor):
    """Sparse linear regression by exponential weights, with a bound on its error.

    The Gibbs posterior is a spike-and-uniform prior times ``exp(-lam * MSE / Var(y))``.
    Several Markov chains sample it on all the rows. ``coef_`` is one draw from a narrow
    normal law about a sparse model that predicts like the posterior mean.

    For i.i.d. rows from any distribution, with probability at least ``1 - delta``, the
    mean of ``min((y - predict(x))**2, clip**2)`` on new data is at most
    ``certificate_.bound``. This is a PAC-Bayes bound for a single draw (Catoni, 2007),
    and holds whether or not the chains have mixed.

    Parameters
    ----------
    lam : float or "auto", default="auto"
        The inverse temperature: larger values fit the training rows more closely.
        0 samples the prior, and infinity leaves no room for noise.
        "auto" samples it too, as ``n_samples * Var(y) / (2 * noise variance)``, and
        lowers it where the rows of a group are alike or, with more rows than features,
        where influential rows are noisier than the rest.
        Tuning it by cross-validation costs the certificate nothing.
    inclusion_probability : float in (0, 1] or "auto", default="auto"
        The prior chance that a coefficient is not zero; 1 is a dense regression.
        "auto" samples it.
    slab_width : float or "auto", default="auto"
        A non-zero coefficient is uniform on an interval of this width about 0, for
        standardised features and target. "auto" samples a width for each coefficient,
        and how far from 0 the intervals lie.
    clip : float or "auto", default="auto"
        The certificate counts no error as larger than this, in the units of ``y``.
        "auto" is twice the leave-one-out residual spread of the prior rows. Give a
        number to compare the certificates of several models.
    target_range : (float, float), default=None
        In place of ``clip``: predictions are clipped to this range, and the certificate
        is on the mean squared error against ``y`` clipped likewise.
    delta : float in (0, 1), default=0.05
        The chance that the certificate is false.
    prior_fraction : float in [0, 1), default=0.5
        The share of the rows that build the certificate's prior and do not count in
        the bound. The model learns from every row regardless. 0 is a data-free prior,
        which needs ``clip`` or ``target_range``.
    n_chains : int, default=4
        The number of Markov chains.
    n_sweeps : int or "auto", default="auto"
        The sweeps that each chain keeps, after half as many to warm up. "auto" doubles
        them, up to 3200, until the chains agree.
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
        in for each other share it.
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
    >>> np.flatnonzero(model.inclusion_probabilities_ > 0.9).tolist()
    [7, 42]
    >>> model.certificate_.bound < model.certificate_.baseline
    True
    """

    _constraints: ClassVar[dict[str, Constraint]] = {
        "inclusion_probability": interval(0, 1, "(]").or_one_of("auto"),
        "slab_width": interval(1e-12, 1e12, "[]").or_one_of("auto"),
        "n_chains": COUNT,
        "n_sweeps": COUNT.or_one_of("auto"),
    }

    def __init__(
        self,
        *,
        lam: float | str = "auto",
        inclusion_probability: float | str = "auto",
        slab_width: float | str = "auto",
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
        drawn = (
            predict_draws(X, self.coef_draws_, np.arange(X.shape[0]))
            + self.intercept_draws_
        )
        return predictions, np.hypot(drawn.std(axis=1), self.noise_std_)

    def propose(
        self, sample: Sample, budget: Budget, rng: np.random.Generator
    ) -> Iterable[Candidate]:
        """Return one draw from near the posterior mean."""
        X, y, groups = sample.X, sample.y, sample.groups
        loss = stated_loss(self.clip, self.target_range)
        rows = np.arange(y.size)
        pilot_rng, chain_rng, split_rng, prior_rng, draw_rng = rng.spawn(5)
        design = make_design(X, y, rows)
        self._check_memory(design.n_columns)
        # The pilot, and so the split, the prior and the loss, know nothing of lam.
        settings = self._settings(design_effect(X, y, groups, rows, pilot_rng))
        pilot = Sampler(design, settings, pilot_rng, verbose=self.verbose).run_pilot()
        posterior = self._sample(pilot, settings, y, chain_rng)
        self._describe(posterior, chain_rng)
        coef, intercept = design.to_user_units(pilot.mean)
        split, n_splits = choose_split(
            y - X @ coef - intercept, self.prior_fraction, groups, split_rng
        )
        prior = self._make_prior(X, y, groups, split.prior, prior_rng)
        is_dense = self.inclusion_probability == 1
        model = draw_model(posterior, prior, is_dense, draw_rng)
        forecast = None
        if isinstance(prior, LearntPrior):
            loss = loss or loss_from_residuals(prior.residuals)
            if loss is not None:
                losses = np.minimum(np.abs(prior.residuals), np.sqrt(loss.maximum)) ** 2
                forecast = Forecast(losses, prior.expected_complexity)
        fitted = {"coef_": model.coef, "intercept_": model.intercept}
        yield Candidate(
            fitted | {"_target_range_": range_of(loss)},
            split,
            budget.one_of("splits", n_splits),
            Drawn(-model.log_mass),
            metric=loss,
            forecast=forecast,
            trivial_reason=_NO_SPREAD if prior is None else None,
        )

    def _invariances(self, gibbs: bool) -> frozenset[str]:
        return SCALING_INVARIANCES if self.prior_fraction > 0 else frozenset()

    def _check_memory(self, n_columns: int) -> None:
        n_sweeps = _number(self.n_sweeps) or LONGEST_ROUND
        size = (
            _BYTES_PER_SWEEP * n_sweeps
            + _BYTES_PER_COLUMN * n_columns
            + _BYTES_PER_CHAIN
        )
        check_memory(self.n_chains * size, "Lower n_chains or n_sweeps.")

    def _settings(self, temperature: float) -> Settings:
        """Return the settings that do not involve ``lam``."""
        return Settings(
            inclusion=_number(self.inclusion_probability),
            half_width=_number(self.slab_width) / 2,
            temperature=temperature,
        )

    def _sample(
        self, pilot: Summary, settings: Settings, y: Floats, rng: np.random.Generator
    ) -> Summary:
        if (lam := finite_lam(self.lam)) is not None:
            settings = settings._replace(noise=y.size / (2 * max(lam, _LEAST_LAM)))
        elif pilot.design.n_columns < y.size:
            # On wide data this would feed on itself: a warmer chain drops features,
            # which raises the noise, which warms it further.
            factor = leverage_temperature(pilot.errors(y, np.arange(y.size)))
            settings = settings._replace(temperature=settings.temperature * factor)
        sampler = Sampler(pilot.design, settings, rng, self.n_jobs, self.verbose)
        return sampler.sample(pilot, self.n_chains, int(_number(self.n_sweeps)) or None)

    def _make_prior(
        self,
        X: Matrix,
        y: Floats,
        groups: Indices | None,
        rows: Indices,
        rng: np.random.Generator,
    ) -> DataFreePrior | None:
        """Return None if the prior rows have no spread to learn from."""
        if self.prior_fraction == 0 and np.ptp(y) > 0:
            return DataFreePrior(X.shape[1])
        if rows.size < 3 or np.ptp(y[rows]) == 0:
            return None
        settings = self._settings(design_effect(X, y, groups, rows, rng))
        return LearntPrior(X, y, rows, settings, rng, self.verbose)

    def _describe(self, posterior: Summary, rng: np.random.Generator) -> None:
        """Name what the chains found, and warn if they disagree."""
        design = posterior.design
        self.inclusion_probabilities_ = np.zeros(self.n_features_in_)
        self.inclusion_probabilities_[design.scaling.columns] = posterior.inclusion
        self.posterior_mean_, self.posterior_intercept_ = design.to_user_units(
            posterior.mean
        )
        self.coef_draws_, intercepts = design.draws_to_user_units(posterior.draws)
        level_std = design.target_scale * np.sqrt(
            posterior.noises.mean() / design.n_rows
        )
        self.intercept_draws_ = rng.normal(intercepts, level_std)
        self.noise_std_ = design.target_scale * float(
            np.sqrt(posterior.energies.mean())
        )
        sampled_lam = np.mean(design.n_rows / (2 * posterior.noises))
        self.lam_ = float(sampled_lam if isinstance(self.lam, str) else self.lam)
        self.energy_trace_ = posterior.energies
        self.r_hat_ = posterior.r_hat if design.target_scale > 0 else 1.0
        if self.r_hat_ > _WORRYING_R_HAT:
            warnings.warn(
                f"The chains disagree (r_hat_ = {self.r_hat_:.2f}), so the inclusion "
                "probabilities are rough and the predictions may suffer. "
                f"Raise n_sweeps above {posterior.energies.shape[1]}. The certificate "
                "holds regardless.",
                ConvergenceWarning,
                stacklevel=5,
            )


def _number(value: float | str) -> float:
    """Return a parameter's value, or 0 for "auto"."""
    return 0.0 if isinstance(value, str) else float(value)
