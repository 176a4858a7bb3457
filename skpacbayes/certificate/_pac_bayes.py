"""The theorems for a model that learnt from the rows that count, and for a vote."""

import math
from typing import Any

import numpy as np

from skpacbayes import bounds
from skpacbayes._utils.bernoulli import upper_inverse
from skpacbayes._utils.typing import Array, Floats, Indices
from skpacbayes.certificate.candidate import Averaged, Forecast, Mass
from skpacbayes.certificate.metrics import Metric
from skpacbayes.certificate.out_of_bag import OutOfBag
from skpacbayes.certificate.theorems import Evidence, Terms, Theorem

# The part of delta that pays for estimating a Gibbs risk by sampling.
_MONTE_CARLO_SHARE = 0.2
# Candidates for comparator_lam / n. A larger one makes a single loss too costly.
_COMPARATOR_RATES = np.geomspace(1e-4, 5.0, 80)
# Enough of a forecast's losses to pick among those.
_FORECAST_SIZE = 500


class Catoni(Theorem):
    """With eta = 1 - exp(-lam / n), prod (1 - eta loss) / (1 - eta R)^n has mean 1.

    Markov's inequality and Donsker and Varadhan's then hold for any kind of mass. One
    model's risk may give way to mean log(1 - eta loss) / log(1 - eta), the tilted risk,
    which is smaller unless every loss is 0 or 1.
    """

    method, title = "catoni", "Catoni's bound, its comparator fixed beforehand"

    def applies(self, evidence: Evidence) -> bool:
        return evidence.comparator_rate is not None and not evidence.is_vote

    def terms(self, evidence: Evidence) -> Terms:
        rate, losses = evidence.comparator_rate, evidence.losses
        further = evidence.known
        if rate is not None:
            further = ("comparator_lam", rate * evidence.n), *further
            if losses is not None and losses.dtype != bool:
                further += (("tilted_risk", float(_tilted_risk(losses, rate))),)
        return super().terms(evidence)._replace(further=further)

    def bound(
        self, risk: float, complexity: float, n: int, level: float, **terms: float
    ) -> float:
        risk, level = pay_for_sampling(risk, level, terms.get("n_draws"))
        if complexity < 0:  # the same budget, floored at 0, as 'bounds' takes it
            level = min(math.exp(min(math.log(level) - complexity, 0.0)), 1 - 1e-12)
        risk, lam = terms.get("tilted_risk", risk), terms["comparator_lam"]
        return bounds.catoni_2007_bound(risk, max(complexity, 0.0), n, level, lam)


class PacBayesKl(Theorem):
    """exp(n kl(R_n || R)) has mean at most xi(n); then the same two inequalities."""

    method, title = "kl", "PAC-Bayes-kl bound"

    def applies(self, evidence: Evidence) -> bool:
        return not evidence.is_vote

    def bound(
        self, risk: Any, complexity: Any, n: int, level: float, **terms: float
    ) -> Any:
        risk, level = pay_for_sampling(risk, level, terms.get("n_draws"))
        budget = complexity + math.log(bounds.maurer_xi(n) / level)
        return upper_inverse(risk, np.maximum(budget, 0.0) / n)


class FirstOrder(Catoni):
    """A wrong vote has at least half of the weight on wrong voters."""

    method, title = "first_order", "twice the bound on a random voter's risk"
    vote_factor = 2

    def applies(self, evidence: Evidence) -> bool:
        mass = evidence.mass
        return isinstance(mass, Averaged) or _asks_for(mass, self.method)

    def bound(
        self, risk: float, complexity: float, n: int, level: float, **terms: float
    ) -> float:
        of_voter = super().bound if "comparator_lam" in terms else KL.bound
        return 2 * of_voter(risk, complexity, n, level, **terms)


class Tandem(Theorem):
    """So two random voters both err with probability at least a quarter."""

    method, title = "tandem", "four times the bound on the risk of a pair of voters"
    vote_factor = 4

    def applies(self, evidence: Evidence) -> bool:
        return _asks_for(evidence.mass, self.method)

    def terms(self, evidence: Evidence) -> Terms:
        known = dict(evidence.known)
        n_pairs = int(known["n_pairs"])
        return Terms(self.method, known["pair_rate"], evidence.complexity, n_pairs)

    def bound(self, risk: float, complexity: float, n: int, level: float) -> float:
        return bounds.tandem_bound(risk, complexity, n, level)


class CBound(Theorem):
    """Cantelli's inequality for the margin of a vote between two classes."""

    method, title = "c_bound", "C-bound"

    def applies(self, evidence: Evidence) -> bool:
        return _asks_for(evidence.mass, self.method)

    def terms(self, evidence: Evidence) -> Terms:
        known = dict(evidence.known)
        further = ("disagreement", known["pair_rate"]), ("n_pairs", known["n_pairs"])
        return super().terms(evidence)._replace(further=further)

    def bound(
        self, risk: float, complexity: float, n: int, level: float, **terms: float
    ) -> float:
        disagreement, n_pairs = terms["disagreement"], int(terms["n_pairs"])
        return bounds.c_bound(risk, disagreement, complexity, n, n_pairs, level)


KL = PacBayesKl()


def posterior_evidence(
    mass: Averaged | OutOfBag,
    metric: Metric,
    n_counted: int,
    kept: Indices | None,
    is_vote: bool,
) -> Evidence:
    """Describe a whole posterior on the counted rows, or on some places among them."""
    size = n_counted if kept is None else kept.size
    if isinstance(mass, Averaged):
        total = mass.risk * size if kept is None else mass._losses[kept].sum()
        n = size - mass.leave_one_out
        risk = min(metric.to_unit(float(total)) / max(n, 1), 1.0)
        known = (("n_draws", mass.n_passes * size),) if mass.n_passes else ()
        return Evidence(mass, mass.complexity, risk, n, None, is_vote, None, known)
    selected = np.zeros(n_counted, bool)
    selected[slice(None) if kept is None else kept] = True
    rates = mass.rates(selected)
    risk, pair_rate, kl = map(float, rates.under(mass.weights))
    is_paired = is_vote and mass.method != "first_order"
    pairs = ("pair_rate", pair_rate), ("n_pairs", rates.n_pairs)
    return Evidence(mass, kl, risk, rates.n, None, is_vote, None, pairs * is_paired)


def best_comparator_rate(forecast: Forecast, n: int, level: float) -> float:
    """Return the ``comparator_lam / n`` that suits a forecast of losses in [0, 1]."""
    risks, complexity = forecast
    if isinstance(risks, np.ndarray):
        ordered = np.sort(risks)[:: -max(1, risks.size // _FORECAST_SIZE)]
        # One more row of full loss guards against a lucky forecast.
        risks = _tilted_risk(np.append(ordered, 1.0), _COMPARATOR_RATES)
    n = max(n, 1)
    lams = n * _COMPARATOR_RATES
    guesses = bounds.catoni_2007_bound(risks, max(complexity, 0.0), n, level, lams)
    return float(_COMPARATOR_RATES[np.argmin(guesses)])


def pay_for_sampling(
    risk: float, level: float, n_draws: float | None
) -> tuple[float, float]:
    """Bound a sampled Gibbs risk, and return what is left of the level."""
    if n_draws is None:
        return risk, level
    share = level * _MONTE_CARLO_SHARE
    return bounds.monte_carlo_risk_bound(risk, int(n_draws), share), level - share


def _asks_for(mass: Mass, method: str) -> bool:
    return isinstance(mass, OutOfBag) and mass.method == method


def _tilted_risk(losses: Array, rate: float | Floats) -> Floats:
    logs = np.log1p(np.expm1(-np.asarray(rate))[..., None] * losses)
    return np.minimum(-logs.mean(axis=-1) / rate, 1.0)
