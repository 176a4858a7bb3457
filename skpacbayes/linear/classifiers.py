"""Linear and kernel classifiers, from a sampled or a Gaussian posterior."""

import math
from functools import partial

import numpy as np
from numpy.random import Generator

from skpacbayes._utils.calibration import decide
from skpacbayes._utils.class_weights import ClassWeight
from skpacbayes._utils.constraints import check_memory
from skpacbayes._utils.typing import Array, Floats, Matrix, Seed
from skpacbayes.certificate import Averaged
from skpacbayes.certificate.objective import Objective
from skpacbayes.gibbs._smc import SmcSettings, run_smc
from skpacbayes.linear import _scores as scoring
from skpacbayes.linear._annealing import anneal
from skpacbayes.linear._coordinate_moves import LinearGibbsModel
from skpacbayes.linear._gaussian_fit import WhitenedGaussian, gaussian_family
from skpacbayes.linear._linear_base import BaseLinearClassifier, PosteriorDraws
from skpacbayes.linear._linear_prior import LinearPrior
from skpacbayes.linear._scores import CountedRows, map_rows
from skpacbayes.linear._stored_draws import Particles

# A few weights need several sweeps at each temperature; many cannot afford a whole one.
_AUTO_MOVES = 32, 512
# Islands run in parallel, but smaller or more of them give a noisier estimate of Z.
_ISLAND_SIZE, _MAX_ISLANDS = 64, 4
# Short steps in lam keep that estimate steady, and with it the bound.
_ESS_FRACTION = 0.9


class VariationalLinearClassifier(BaseLinearClassifier):
    """Linear or kernel classifier from a Gaussian posterior of the 0-1 loss.

    The posterior N(mu, U U') minimises ``lam * error rate + KL``, so rows far on the
    wrong side pull no harder than near ones. Its prior is centred on a logistic fit to
    the prior rows, and shaped by its Hessian.

    For i.i.d. rows, with probability at least ``1 - delta``, the error rate of
    ``predict`` on new rows is at most ``certificate_.bound``, whether or not the
    optimiser converged.

    Parameters
    ----------
    delta : float, default=0.05
        The chance that a certificate is false.
    lam : float or "auto", default="auto"
        The inverse temperature, which multiplies the error rate: a larger one fits more
        closely. "auto" is the number of rows that train the posterior or, for a
        PAC-Bayes bound, the value with the lowest bound; only then is a search free.
        For n rows, try ``n * np.array([0.03, 0.1, 0.3, 1, 3])``.
    hold_out : bool or "auto", default="auto"
        If True, the posterior learns from the prior rows, and gets a held-out bound. If
        False, it learns from the rows that count, and gets a PAC-Bayes bound. "auto"
        holds out unless ``prior_fraction=0``.
    prior_fraction : float in [0, 1), default=0.75
        The share of the rows that builds the prior and does not count in the bound.
        With 0 the prior is data-free, and features should have similar scales.
    n_splits : int or "auto", default="auto"
        The number of splits into prior rows and counted rows, of which the best is kept
        and paid for. "auto" is ``1 / (1 - prior_fraction)``, rounded down, at most 10.
    predictor : {"single", "vote"}, default="single"
        "single" is the posterior's mean, and "vote" its majority vote. For a PAC-Bayes
        bound, "single" is one draw, and "vote" is certified at twice the Gibbs bound.
    covariance : {"isotropic", "diag", "full"}, default="diag"
        The form of the posterior's covariance, in coordinates that whiten the prior.
    kernel : {"linear", "rbf"}, default="linear"
        "rbf" takes its landmarks and width from the prior rows. With a data-free prior
        it uses random Fourier features, and pays for the width.
    n_components : int, default=256
        The largest number of kernel features.
    n_draws : int, default=64
        With more than two classes, the number of stored draws, which are the voters.
        For a PAC-Bayes bound, "single" is picked from as many.
    max_iter : int, default=200
        The largest number of steps of the optimiser.
    class_weight : dict, "balanced" or None, default=None
        What an error on each class costs in training. The certificates are still about
        plain error rates: see ``class_certificates_`` for a rare class.
    random_state : int, RandomState instance or None, default=None
        Seeds the splits and the draws.
    n_jobs : int, default=None
        The number of splits to fit at once. It changes no result.
    verbose : bool, default=False
        Whether to show progress bars.

    Attributes
    ----------
    certificate_ : Certificate
        The bound on the error rate of ``predict``.
    gibbs_certificate_ : Certificate
        The bound on the error rate of ``sample_predictions``.
    class_certificates_ : dict
        A bound on each class's own error rate. They hold jointly.
    coef_ : ndarray of shape (n_scores, n_inputs)
        The certified model, in the units of ``X``. Where stored draws vote, it is only
        a multiple of the posterior's mean. Two classes have one score, and more have
        one each. The inputs are the features, or those of the kernel.
    intercept_ : ndarray of shape (n_scores,)
        The intercepts that go with ``coef_``.
    posterior_mean_ : ndarray of shape (n_scores, n_inputs + 1)
        Each score's mean ``mu``, with the intercept last.
    posterior_root_ : {ndarray, sparse array} of shape (n_inputs + 1, rank)
        The matrix ``U``, which all scores share. It is sparse for wide data.
    particles_ : ndarray of shape (n_draws, n_scores, n_inputs + 1)
        Only with more than two classes: the draws that stand for the posterior.
    particle_weights_ : ndarray of shape (n_draws,)
        Only with more than two classes: their equal weights.
    lam_ : float
        The inverse temperature at which the posterior is optimal.
    n_iter_ : int
        The number of steps that the optimiser took.
    expansion_ : dict of ndarray
        What defines the kernel's features; empty for the linear kernel.
    classes_ : ndarray of shape (n_classes,)
        The labels.
    n_features_in_ : int
        The number of features seen by ``fit``.
    feature_names_in_ : ndarray of shape (n_features,)
        Their names, if ``X`` had names that are all strings.

    See Also
    --------
    GibbsLinearClassifier : Samples the Gibbs posterior of the same prior.

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> from skpacbayes import VariationalLinearClassifier
    >>> X, y = load_breast_cancer(return_X_y=True)
    >>> model = VariationalLinearClassifier(random_state=0).fit(X, y)
    >>> model.certificate_.bound < 0.1
    True
    >>> model.sample_predictions(X, n_draws=3).shape
    (3, 569)
    """

    _draws_name = "n_draws"

    def __init__(
        self,
        *,
        delta: float = 0.05,
        lam: float | str = "auto",
        hold_out: bool | str = "auto",
        prior_fraction: float = 0.75,
        n_splits: int | str = "auto",
        predictor: str = "single",
        covariance: str = "diag",
        kernel: str = "linear",
        n_components: int = 256,
        n_draws: int = 64,
        max_iter: int = 200,
        class_weight: ClassWeight = None,
        random_state: Seed = None,
        n_jobs: int | None = None,
        verbose: bool | int = False,
    ) -> None:
        self.delta = delta
        self.lam = lam
        self.hold_out = hold_out
        self.prior_fraction = prior_fraction
        self.n_splits = n_splits
        self.predictor = predictor
        self.covariance = covariance
        self.kernel = kernel
        self.n_components = n_components
        self.n_draws = n_draws
        self.max_iter = max_iter
        self.class_weight = class_weight
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    @property
    def posterior_mean_(self) -> Floats:
        """Each score's mean, with the intercept last."""
        mean = self._weights()
        mean[:, self._moving_] = self._posterior_mean_
        return mean

    def _fit_local_posterior(
        self, prior: LinearPrior, counted: CountedRows, level: float, rng: Generator
    ) -> Floats:
        whitened, mean = prior.whitened, np.zeros(prior.whitened.shape)
        objective = Objective(whitened.labels.size, 1.0, self.lam_)
        family = gaussian_family(whitened, self.covariance, objective, None)
        start = WhitenedGaussian(mean, np.ones(mean.shape[1]))
        gaussian, _, self.n_iter_ = family.descend(start, self.max_iter, self.verbose)
        unit = self._keep_mean(prior, gaussian.mean)
        self._posterior_mean_ = unit * prior.weights(gaussian.mean)
        self.posterior_root_ = prior.weights_root(unit * gaussian.root)
        if len(gaussian.mean) == 1:
            return counted.gaussian_errors(self.posterior_mean_, self.posterior_root_)
        z = gaussian.draw(rng, self.n_draws)[0]
        return self._keep_particles(unit * prior.weights(z), counted)

    def _fit_posterior(
        self,
        prior: LinearPrior,
        start: WhitenedGaussian,
        counted: CountedRows,
        objective: Objective,
        rng: Generator,
    ) -> PosteriorDraws:
        family = gaussian_family(prior.whitened, self.covariance, objective, rng)
        gaussian, at, self.n_iter_ = family.descend(start, self.max_iter, self.verbose)
        self.lam_ = at.lam
        self._posterior_mean_ = mean = prior.weights(gaussian.mean)
        self.posterior_root_ = prior.weights_root(gaussian.root)
        z, log_masses = gaussian.draw(rng, self.n_draws)
        weights = np.full(self.n_draws, 1 / self.n_draws)
        values = prior.weights(z)
        draws = Particles(mean, prior.moving, values, weights)
        if len(mean) > 1:
            return draws._replace(shared=values.mean(axis=0)), log_masses, None
        errors = counted.gaussian_errors(mean, self.posterior_root_)
        return draws, log_masses, Averaged.of(errors, gaussian.kl())

    def _draw_classes(self, X: Matrix, shape: tuple[int, int], rng: Generator) -> Array:
        mean, root = self.posterior_mean_, self.posterior_root_
        if len(mean) > 1:
            return super()._draw_classes(X, shape, rng)
        apply = partial(map_rows, X=X, expansion=self.expansion_)
        if shape[1] == 1:
            check_memory(24.0 * shape[0] * mean.size, "Lower n_draws.")
            noise = rng.standard_normal((shape[0], root.shape[1]))
            models = mean + (noise @ root.T)[:, None]
            return apply(
                lambda X: decide(scoring.score_models(X, models)), n_scores=shape[0]
            )
        # A row's score is normal, so it is drawn in place of all the weights.
        spreads = scoring.score_spreads(root, X, self.expansion_)
        means = apply(partial(scoring.score_models, weights=mean), n_scores=1)
        return (means + spreads * rng.standard_normal(shape) > 0).astype(np.intp)


class GibbsLinearClassifier(BaseLinearClassifier):
    """Linear or kernel classifier from the Gibbs posterior of the 0-1 loss.

    Tempered Metropolis moves sample ``prior * exp(-lam * error rate)``, so rows far on
    the wrong side pull no harder than near ones. The prior is a Gaussian, centred on a
    logistic fit to the prior rows and shaped by its Hessian.

    For i.i.d. rows, with probability at least ``1 - delta``, the error rate of
    ``predict`` on new rows is at most ``certificate_.bound``. The bound is about the
    particles that are stored, so a sampler that mixes badly can only loosen it.

    Parameters
    ----------
    delta : float, default=0.05
        The chance that a certificate is false.
    lam : float or "auto", default="auto"
        The inverse temperature, which multiplies the error rate: a larger one fits more
        closely. "auto" is the number of rows that train the posterior or, for a
        PAC-Bayes bound, the value with the lowest bound; only then is a search free.
        For n rows, try ``n * np.array([0.03, 0.1, 0.3, 1, 3])``.
    hold_out : bool or "auto", default="auto"
        If True, the posterior learns from the prior rows, and gets a held-out bound. If
        False, it learns from the rows that count, and gets a PAC-Bayes bound. "auto"
        holds out unless ``prior_fraction=0``.
    prior_fraction : float in [0, 1), default=0.75
        The share of the rows that builds the prior and does not count in the bound.
        With 0 the prior is data-free, and features should have similar scales.
    n_splits : int or "auto", default="auto"
        The number of splits into prior rows and counted rows, of which the best is kept
        and paid for. "auto" is ``1 / (1 - prior_fraction)``, rounded down, at most 10.
    predictor : {"single", "vote"}, default="single"
        "single" is the posterior's mean, and "vote" its majority vote. For a PAC-Bayes
        bound, "single" is one draw, and "vote" is certified at twice the Gibbs bound.
    kernel : {"linear", "rbf"}, default="linear"
        "rbf" takes its landmarks and width from the prior rows. With a data-free prior
        it uses random Fourier features, and pays for the width.
    n_components : int, default=256
        The largest number of kernel features.
    n_particles : int, default=256
        The number of particles.
    n_moves : int or "auto", default="auto"
        Metropolis proposals for each particle in each step of the sampler. "auto" is
        one for each weight, but from 32 to 512.
    class_weight : dict, "balanced" or None, default=None
        What an error on each class costs in training. The certificates are still about
        plain error rates: see ``class_certificates_`` for a rare class.
    random_state : int, RandomState instance or None, default=None
        Seeds the splits and the sampler.
    n_jobs : int, default=None
        The number of splits, or islands of particles, to run at once. It changes no
        result.
    verbose : bool, default=False
        Whether to show progress bars.

    Attributes
    ----------
    certificate_ : Certificate
        The bound on the error rate of ``predict``.
    gibbs_certificate_ : Certificate
        The bound on the error rate of ``sample_predictions``.
    class_certificates_ : dict
        A bound on each class's own error rate. They hold jointly.
    coef_ : ndarray of shape (n_scores, n_inputs)
        The certified model, in the units of ``X``. For "vote" it is a multiple of the
        particles' mean, which is not certified. Two classes have one score, and more
        have one each. The inputs are the features, or those of the kernel.
    intercept_ : ndarray of shape (n_scores,)
        The intercepts that go with ``coef_``.
    particles_ : ndarray of shape (n_particles, n_scores, n_inputs + 1)
        Each particle's coefficients, with the intercept last.
    particle_weights_ : ndarray of shape (n_particles,)
        Their weights, which add up to 1.
    lam_ : float
        The inverse temperature of the particles.
    path_ : dict of ndarray
        For each temperature of the sampler, from 0 to ``lam_``: "lam",
        "log_partition", "empirical_risk", "effective_sample_size", the
        "acceptance_rate" of the next moves, and the randomised predictor's kl "bound".
        These bounds are diagnostics: they are not audited, and do not hold jointly.
        For a held-out bound, only four chains stand behind each entry.
    expansion_ : dict of ndarray
        What defines the kernel's features; empty for the linear kernel.
    classes_ : ndarray of shape (n_classes,)
        The labels.
    n_features_in_ : int
        The number of features seen by ``fit``.
    feature_names_in_ : ndarray of shape (n_features,)
        Their names, if ``X`` had names that are all strings.

    See Also
    --------
    VariationalLinearClassifier : Fits a Gaussian posterior to the same prior, faster.

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> from skpacbayes import GibbsLinearClassifier
    >>> X, y = load_breast_cancer(return_X_y=True)
    >>> model = GibbsLinearClassifier(random_state=0).fit(X, y)
    >>> model.certificate_.bound < 0.1
    True
    >>> model.particles_.shape
    (256, 1, 31)
    """

    _draws_name = "n_particles"

    def __init__(
        self,
        *,
        delta: float = 0.05,
        lam: float | str = "auto",
        hold_out: bool | str = "auto",
        prior_fraction: float = 0.75,
        n_splits: int | str = "auto",
        predictor: str = "single",
        kernel: str = "linear",
        n_components: int = 256,
        n_particles: int = 256,
        n_moves: int | str = "auto",
        class_weight: ClassWeight = None,
        random_state: Seed = None,
        n_jobs: int | None = None,
        verbose: bool | int = False,
    ) -> None:
        self.delta = delta
        self.lam = lam
        self.hold_out = hold_out
        self.prior_fraction = prior_fraction
        self.n_splits = n_splits
        self.predictor = predictor
        self.kernel = kernel
        self.n_components = n_components
        self.n_particles = n_particles
        self.n_moves = n_moves
        self.class_weight = class_weight
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def _fit_local_posterior(
        self, prior: LinearPrior, counted: CountedRows, level: float, rng: Generator
    ) -> Floats:
        model = LinearGibbsModel(prior.whitened)
        n_moves = self._n_moves(model)
        z, snapshots, path = anneal(
            model, rng, self.lam_, self.n_particles, n_moves, self.verbose
        )
        unit = self._keep_mean(prior, z.mean(axis=0))
        errors = self._keep_particles(unit * prior.weights(z), counted)
        earlier = unit * prior.weights(np.concatenate(snapshots))
        chains = self._particles()._replace(values=earlier)
        risks = chains.errors(counted).reshape(len(snapshots), -1)
        bounds = Objective(errors.size, level).bound(risks.mean(axis=1), 0.0)
        self.path_ = path | {"bound": bounds}
        return errors

    def _fit_posterior(
        self,
        prior: LinearPrior,
        start: WhitenedGaussian,
        counted: CountedRows,
        objective: Objective,
        rng: Generator,
    ) -> PosteriorDraws:
        model = LinearGibbsModel(prior.whitened)
        settings = SmcSettings(
            n_particles=self.n_particles,
            n_islands=min(max(self.n_particles // _ISLAND_SIZE, 1), _MAX_ISLANDS),
            n_moves=self._n_moves(model),
            n_pilot_particles=min(self.n_particles, _ISLAND_SIZE),
            ess_fraction=_ESS_FRACTION,
        )
        run = run_smc(
            model, rng, objective, settings, n_jobs=self.n_jobs, verbose=self.verbose
        )
        self.lam_, self.path_ = run.lam, run.path
        values = prior.weights(run.particles[1])
        mean = np.tensordot(run.weights, values, 1)
        return Particles(mean, prior.moving, values, run.weights), run.log_masses, None

    def _n_moves(self, model: LinearGibbsModel) -> int:
        auto, n_weights = isinstance(self.n_moves, str), math.prod(model.shape)
        return int(np.clip(n_weights, *_AUTO_MOVES) if auto else self.n_moves)
