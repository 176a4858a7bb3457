"""Certificates for models and posteriors, on the rows that a prior has not seen."""

import math
from collections.abc import Callable, Iterator
from functools import partial, reduce

import numpy as np
from scipy.special import log_softmax

from skpacbayes._typing import Array, Floats, Indices, Matrix
from skpacbayes.certificate._certificate import Certificate
from skpacbayes.certificate._ways import (
    certify_draw,
    certify_posterior,
    comparator_for_risk,
)
from skpacbayes.estimators._linear._design import row_blocks
from skpacbayes.estimators._linear._features import Expansion, expand
from skpacbayes.estimators._linear._prior import Prior
from skpacbayes.estimators._linear._scores import decide, score_models

# A learnt prior leaves the posterior little to add, in nats.
_EXPECTED_COMPLEXITY = 1.0


class CountedRows:
    """Some rows, scored from the stored weights exactly as ``predict`` scores them."""

    def __init__(
        self, X: Matrix, y: Indices, rows: Indices, expansion: Expansion
    ) -> None:
        self.X, self.rows, self.labels, self.expansion = X, rows, y[rows], expansion

    def scores(self, weights: Floats) -> Floats:
        return np.concatenate(list(self._score_blocks(weights)), axis=-1)

    def errors(self, weights: Floats) -> Array:
        """Return whether each of a stack of models is wrong on each row."""
        kind = np.min_scalar_type(weights.shape[-2])
        choices = [decide(part).astype(kind) for part in self._score_blocks(weights)]
        joined = np.concatenate(choices, axis=-1)
        choices.clear()  # with many models and rows, each copy is large
        return joined != self.labels.astype(kind)

    def spreads(self, root: Floats) -> Floats:
        """Return each score's deviation, for weights of covariance ``root root'``."""
        parts = self._score_blocks(np.ascontiguousarray(root.T))
        return np.concatenate([np.linalg.norm(part, axis=0) for part in parts])

    def _score_blocks(self, weights: Floats) -> Iterator[Floats]:
        for block in row_blocks(self.rows.size, math.prod(weights.shape[:-1]) + 64):
            inputs = expand(self.X[self.rows[block]], self.expansion)
            yield score_models(inputs, weights)


class Judge:
    """Holds the comparator and the payments, none of which depends on ``lam``."""

    def __init__(self, prior: Prior, n: int, n_splits: int, delta: float) -> None:
        self.n, self.delta = n, delta
        self.payments = [
            ("folds", n_splits),
            ("prior scales", len(prior.scales)),
            ("comparators", 1 if prior.expected_risk is None else 2),
            *prior.payments,
        ]
        self.level = delta / math.prod(factor for _, factor in self.payments)
        self.comparators: list[float | None] = [None]
        if prior.expected_risk is not None:
            self.comparators.append(
                comparator_for_risk(
                    prior.expected_risk, _EXPECTED_COMPLEXITY, n, self.level
                )
            )

    def posterior(
        self, risk: float, complexity: float, predictor: str = "gibbs"
    ) -> Certificate:
        return self._lowest(
            lambda comparator: certify_posterior(
                risk,
                complexity,
                self.n,
                self.delta,
                comparator_lam=comparator,
                predictor=predictor,
            )
        )

    def posterior_bound(self, risk: float, complexity: float) -> float:
        """Return the bound of :meth:`posterior` alone, which is quicker."""
        certify = partial(certify_posterior, risk, complexity, self.n, self.level)
        return min(certify(comparator_lam=lam).bound for lam in self.comparators)

    def draw(self, errors: Array, log_mass: float, share: float) -> Certificate:
        return self._lowest(
            lambda comparator: certify_draw(
                errors, log_mass, self.delta, comparator_lam=comparator
            ).paying("centre or draw", 1 / share)
        )

    def _lowest(self, certify: Callable[[float | None], Certificate]) -> Certificate:
        paid = (
            reduce(lambda found, due: found.paying(*due), self.payments, certify(lam))
            for lam in self.comparators
        )
        return min(paid, key=lambda certificate: certificate.bound)


def keep_one_draw(
    rng: np.random.Generator, risks: Floats, log_masses: Floats, lam: float
) -> tuple[int, float]:
    """Resample one draw towards the Gibbs posterior, and return it with its log mass.

    Dividing its mass by its chance keeps ``E[u f(draw)]`` as it was, and makes
    ``lam * risk - log(mass)`` no larger than that of the best of the draws.
    """
    log_chances = log_softmax(log_masses - lam * (risks - risks.min()))
    kept = int(rng.choice(risks.size, p=np.exp(log_chances)))
    return kept, float(log_masses[kept] - log_chances[kept])
