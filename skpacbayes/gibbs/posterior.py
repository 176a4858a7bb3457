"""The Gibbs posterior of a user's own model, and its certificates."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from sklearn.utils import _safe_indexing as take_rows  # documented, despite its name
from sklearn.utils import check_consistent_length, indexable

from skpacbayes._utils import constraints
from skpacbayes._utils.columns import count_rows
from skpacbayes._utils.constraints import COUNT, FLAG, Range
from skpacbayes._utils.inputs import check_same_order
from skpacbayes._utils.streams import make_stream
from skpacbayes._utils.tables import as_table
from skpacbayes._utils.typing import Floats, Seed
from skpacbayes.certificate._copies import Copies, find_copies, hash_examples
from skpacbayes.certificate._core import issue, largest
from skpacbayes.certificate.budget import Budget
from skpacbayes.certificate.candidate import Drawn
from skpacbayes.certificate.losses import DeclaredLoss
from skpacbayes.certificate.objective import Objective
from skpacbayes.certificate.theorems import Evidence, find_terms
from skpacbayes.certificate.value import Certificate
from skpacbayes.gibbs._latent import LatentModel, Risk
from skpacbayes.gibbs._smc import Draws, SmcSettings, run_smc
from skpacbayes.gibbs.priors import as_prior
from skpacbayes.stored import Stored

# A real-valued risk may be tiny, and the best lam / n grows like -log(risk).
_MAX_LAM_PER_ROW = 30.0
_MAX_LOSS = constraints.interval(1e-100, 1e100)
# More than any cluster has cores. Each is a task, with a run's whole overhead.
_ISLANDS = Range("a whole number from 1 to 10000", 1, 10_000, whole=True)


@dataclass(frozen=True, eq=False)
class Posterior(Stored):
    """Weighted draws from a Gibbs posterior, as :func:`sample_posterior` returns them.

    Attributes
    ----------
    lam : float
        The inverse temperature used.
    log_partition : float
        The log of an unbiased estimate of the prior's mean of ``exp(-lam * risk)``.
    certificate : Certificate
        A bound on the weighted mean of the draws' true risks. If the loss is convex in
        the prediction, it also bounds the risk of their weighted mean prediction.
    best_certificate : Certificate
        A bound on the true risk of ``best_draw`` alone. It holds together with the
        other, at the same ``delta``.
    best_draw : ndarray
        The draw with the lowest bound.
    draws : ndarray of shape (n_particles, ...)
        The parameters.
    weights : ndarray of shape (n_particles,)
        Their weights, which sum to 1.
    risks : ndarray of shape (n_particles,)
        Their empirical risks.
    path : dict of ndarrays
        The "log_partition", "empirical_risk", "bound", "effective_sample_size" and
        "acceptance_rate" at each "lam" on the way. Its bounds are diagnostics.
    """

    lam: float
    log_partition: float
    certificate: Certificate
    best_certificate: Certificate
    best_draw: Floats = field(repr=False)
    draws: Floats = field(repr=False)
    weights: Floats = field(repr=False)
    risks: Floats = field(repr=False)
    path: dict[str, Floats] = field(repr=False)

    def mean(self, function: Callable[[Floats], Any] | None = None) -> Floats:
        """Return the posterior mean of the parameter, or of a function of it.

        Parameters
        ----------
        function : callable, default=None
            Maps one parameter to a number or an array, such as its predictions.

        Returns
        -------
        ndarray
            The weighted mean over the draws.
        """
        values = self.draws if function is None else map(function, self.draws)
        pairs = zip(self.weights, values, strict=True)
        return np.asarray(sum(weight * np.asarray(value) for weight, value in pairs))


def sample_posterior(
    risk: Callable[..., Any],
    prior: Any,
    *data: Any,
    lam: float | str = "auto",
    delta: float = 0.05,
    max_loss: float = 1.0,
    vectorized: bool = False,
    n_particles: int = 400,
    n_moves: int = 10,
    n_islands: int = 2,
    random_state: Seed = None,
    n_jobs: int | None = None,
    verbose: bool | int = False,
) -> Posterior:
    r"""Sample the posterior ``prior * exp(-lam * risk)``, and certify the draws.

    Tempered sequential Monte Carlo gives draws :math:`\theta_i` with weights
    :math:`\rho_i` and masses :math:`u_i`. For :math:`n` i.i.d. rows and a loss scaled
    to [0, 1], with probability ``1 - delta`` and however badly the sampler mixes,

    .. math:: \mathrm{kl}\Big(\sum_i \rho_i R_n(\theta_i) \Big\| \sum_i \rho_i
        R(\theta_i)\Big) \le \frac{\sum_i \rho_i \log(\rho_i / u_i)
        + \log(\xi(n) / \delta)}{n}.

    **Nothing here can audit your code.** Fix ``risk``, ``prior``, ``max_loss``,
    ``delta`` and any preprocessing before you look at ``data``. A row's loss may depend
    only on that row and the parameter. If you keep the best of ``k`` calls, with other
    seeds or settings, use ``certificate.after_selecting_from(k)``.

    Parameters
    ----------
    risk : callable
        ``risk(theta, *data)`` returns the mean loss over the rows, with no penalty.
        It may instead return each row's loss, whose range is then checked row by row.
        It must be deterministic, and may be compiled with ``numba.njit``.
    prior : Prior or frozen scipy.stats distribution
        SciPy's may be univariate (give it arrays for several coordinates),
        ``multivariate_normal``, ``multivariate_t`` or ``dirichlet``.
    *data : array-like
        One or more arrays with a row for each observation, passed on unchanged. If
        rows are copies of each other, the bounds are at least those with each row once.
    lam : float or "auto", default="auto"
        The inverse temperature, from 0 to infinity. "auto" lets a pilot run minimise
        the bound.
    delta : float, default=0.05
        The chance that a certificate is false.
    max_loss : float, default=1.0
        Every loss, on any possible row, lies between 0 and this.
    vectorized : bool, default=False
        Whether ``risk`` takes many parameters at once, along the first axis, and
        returns its results along the first axis.
    n_particles : int, default=400
        The number of draws.
    n_moves : int, default=10
        Metropolis moves for each particle at each temperature. Raise it for a tighter
        bound if the parameter has more than about ten coordinates.
    n_islands : int, default=2
        The number of independent runs that share the particles, at most 10,000.
    random_state : int, RandomState or None, default=None
        Seeds the sampler.
    n_jobs : int, default=None
        The number of islands that run at once. Threads help if ``risk`` releases the
        GIL; otherwise choose a backend with ``joblib.parallel_config``.
    verbose : bool, default=False
        Show progress bars.

    Returns
    -------
    Posterior
        The weighted draws, log Z and the certificates.

    Raises
    ------
    ValueError
        If ``risk`` returns NaN or a value outside its range, or is not deterministic.

    Examples
    --------
    >>> import numpy as np
    >>> from skpacbayes import gibbs
    >>> X = np.random.RandomState(0).normal(size=(500, 2))
    >>> y = X[:, 0] > X[:, 1]
    >>> def risk(theta, X, y):
    ...     return (X @ theta > 0) != y
    >>> posterior = gibbs.sample_posterior(
    ...     risk, gibbs.Gaussian([0, 0]), X, y, n_particles=50, random_state=0
    ... )
    >>> posterior.certificate.bound < 0.04
    True
    """
    constraints.check_parameters(
        locals(), max_loss=_MAX_LOSS, vectorized=FLAG, n_moves=COUNT, n_islands=_ISLANDS
    )
    settings = SmcSettings(
        n_particles=int(n_particles),
        n_islands=int(n_islands),
        n_moves=int(n_moves),
        n_pilot_particles=max(int(n_particles) // 2, 8),
        max_lam_per_row=_MAX_LAM_PER_ROW,
    )
    checked = Risk(risk, data, _count_rows(data), float(max_loss), bool(vectorized))
    model = LatentModel(checked, as_prior(prior), checked.max_loss)
    constraints.check("The prior's n_latent", model.prior.n_latent, COUNT)
    size = 80.0 * (n_particles + 50) * (model.prior.n_latent + 1)
    constraints.check_memory(size, "Lower n_particles.")

    objective = Objective(checked.n_rows, delta, constraints.finite_lam(lam))
    rng = make_stream(random_state, checked.n_rows)
    found = run_smc(model, rng, objective, settings, n_jobs=n_jobs, verbose=verbose)
    return _conclude(found, model.parameters(found.particles[1]), checked, objective)


def _count_rows(data: tuple[Any, ...]) -> int:
    if not data:
        raise TypeError("Pass the data after the prior: their rows give the bound's n.")
    if any(isinstance(part, tuple | dict) or part is None for part in data):
        raise TypeError(
            "Pass each array of data on its own, as in (risk, prior, X, y)."
        )
    check_consistent_length(*data)
    check_same_order(**{f"data[{k}]": part for k, part in enumerate(data)})
    n_rows = count_rows(data[0])
    constraints.check("The number of rows of data", n_rows, COUNT)
    return int(n_rows)


def _find_copies(data: tuple[Any, ...]) -> Copies | None:
    """Read the first array as features, and each further one as part of the target."""
    table, *others = map(as_table, indexable(*data))
    target = np.zeros(table.shape[0])
    for other in others:
        target = (hash_examples(other, target) >> np.uint64(11)).astype(np.float64)
    return find_copies(table, target, hash_examples(table, target), None, False)


def _conclude(
    found: Draws, draws: Floats, risk: Risk, objective: Objective
) -> Posterior:
    """Score the parameters as they are stored, and certify those."""
    risks = risk(draws)
    if np.abs(risks - found.particles[0]).max() > 1e-5 * risk.max_loss:
        raise ValueError(
            "risk gave two different values for one parameter. It must be "
            "deterministic, and score each parameter on its own."
        )
    best = objective.best(risks / risk.max_loss, -found.log_masses)
    # One event covers every weighting of the draws, so neither pays for the other.
    loss, budget = DeclaredLoss(risk.max_loss), Budget(objective.level)
    copies = _find_copies(risk.data)
    scored = [(risks, risk.n_rows)]
    if copies is not None:
        firsts = np.sort(np.unique(copies.ids, return_index=True)[1])
        once = tuple(take_rows(part, firsts) for part in indexable(*risk.data))
        deduplicated = replace(risk, data=once, n_rows=firsts.size)
        scored.append((deduplicated(draws), firsts.size))

    def certify(weights: Floats, complexity: float, predictor: str) -> Certificate:
        each = []
        for some, n in scored:
            mean = loss.to_unit(float(weights @ some))
            terms = find_terms(Evidence(Drawn(complexity), complexity, mean, n))
            each.append(issue(terms, budget, loss, predictor))
        return largest(each, copies)

    on_best = (np.arange(risks.size) == best).astype(np.float64)
    return Posterior(
        lam=found.lam,
        log_partition=float(found.path["log_partition"][-1]),
        certificate=certify(found.weights, found.complexity, "gibbs"),
        best_certificate=certify(on_best, -found.log_masses[best], "single"),
        best_draw=draws[best],
        draws=draws,
        weights=found.weights,
        risks=risks,
        path={**found.path, "bound": risk.max_loss * found.path["bound"]},
    )
