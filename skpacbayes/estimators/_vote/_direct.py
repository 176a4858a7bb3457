"""A bound on the vote's own error, on a fold that its voters never saw."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from skpacbayes._typing import Array, Floats
from skpacbayes.certificate._certificate import Certificate
from skpacbayes.certificate._evidence import Evidence
from skpacbayes.certificate._splits import Split
from skpacbayes.certificate._ways import (
    best_draw,
    certify_counted,
    certify_draw,
    certify_posterior,
)
from skpacbayes.estimators._vote._simplex import SimplexModel
from skpacbayes.estimators._vote._voters import (
    Batch,
    Recipe,
    Trainer,
    Weighting,
    vote_errors,
)
from skpacbayes.gibbs._smc import Draws, Settings, run_smc

# The prior's mass on equal weights, on all single voters, and on the rest.
_EQUAL_MASS, _SINGLE_MASS, _SIMPLEX_MASS = 0.9, 0.05, 0.05
# Less than sampled weights cost in practice, in nats, beyond their part's mass.
_LEAST_SAMPLING_COST = 8.0
# Beyond this many times the number of rows, one error outweighs any prior.
_LARGEST_LAM_PER_ROW = 4.0


def fit_best_fold(
    trainer: Trainer,
    recipes: Sequence[Recipe],
    folds: Sequence[Split],
    pilot_share: float,
    rng: np.random.Generator,
) -> tuple[int, list[Any], Array]:
    """Pick a fold by its first voters; return its index, all its voters and votes.

    Every fold's voters are fixed by its own rows and streams, whether or not they are
    ever fitted. So the first ones can be kept, and the pilot passes on only an index.
    """
    plans = [
        trainer.plan(recipes[k % len(recipes)], *folds[k], stream)
        for k, stream in enumerate(rng.spawn(len(folds)))
    ]
    size = math.ceil(pilot_share * len(plans[0]))
    done = trainer.run(_fit, [b for plan in plans for b in plan[:size]], "Folds")
    pilots = [done[k * size : (k + 1) * size] for k in range(len(folds))]
    risks = []
    for pilot, fold in zip(pilots, folds, strict=True):
        votes = np.vstack([votes for _, votes in pilot])
        labels, n_classes = trainer.labels[fold.counted], len(trainer.classes)
        errors = vote_errors(votes, np.ones(len(votes)), labels, n_classes)
        risks.append((errors.sum() + 1) / errors.size)  # a larger fold wins a tie
    pick = int(np.argmin(risks))
    results = pilots[pick]
    if rest := plans[pick][size:]:
        results += trainer.run(_fit, rest, "Voters")
    voters = [voter for batch, _ in results for voter in batch]
    return pick, voters, np.vstack([votes for _, votes in results])


def _fit(trainer: Trainer, batch: Batch) -> tuple[list[Any], Array]:
    voters, _, votes = trainer.fit(batch)
    return voters, votes


class _Candidate(NamedTuple):
    weighting: Weighting
    certificate: Certificate
    errors: Array


class Weigher:
    """Chooses and certifies weights, given the votes on the rows that count."""

    def __init__(
        self, trainer: Trainer, votes: Array, lam: float | str, delta: float
    ) -> None:
        self.trainer, self.votes, self.lam, self.delta = trainer, votes, lam, delta

    def __call__(
        self, fold: Split, rng: np.random.Generator
    ) -> tuple[Weighting, Evidence]:
        self.labels = self.trainer.labels[fold.counted]
        best = self._best(rng) if self.lam == "auto" else self._at(float(self.lam), rng)
        return best.weighting, Evidence(best.certificate, fold.counted, best.errors)

    def _best(self, rng: np.random.Generator) -> _Candidate:
        """Take the lowest bound; the prior's masses pay for the choice."""
        n_voters = len(self.votes)
        ranks = np.argsort(np.argsort((self.votes != self.labels).sum(axis=1)))
        single = self._counted(ranks == 0, _SINGLE_MASS / n_voters, None)
        best = min(self._equal(), single, key=_bound)
        if _bound(self._hope(ranks)) >= _bound(best):
            return best
        n_rows = self.labels.size

        def bound(draws: Draws) -> float:
            risk, complexity = min(draws.empirical_risk, 1.0), draws.complexity
            return certify_posterior(risk, complexity, n_rows, self.delta).bound

        draws = self._sample(_LARGEST_LAM_PER_ROW * n_rows, rng, bound)
        return min(best, self._drawn(draws), key=_bound)

    def _at(self, lam: float, rng: np.random.Generator) -> _Candidate:
        """Keep equal weights while they outweigh the posterior's sampled part."""
        equal, draws = self._equal(lam), self._sample(lam, rng)
        log_odds = math.log(_EQUAL_MASS / _SIMPLEX_MASS) - draws.log_partition
        return equal if log_odds >= lam * equal.errors.mean() else self._drawn(draws)

    def _hope(self, ranks: Array) -> _Candidate:
        """Guess the best that sampling could do, to skip it if that is no gain."""
        mass = _SIMPLEX_MASS * math.exp(-_LEAST_SAMPLING_COST)
        sizes = 2 ** np.arange(len(ranks).bit_length()) + 1
        return min((self._counted(ranks < k, mass, 0.0) for k in sizes), key=_bound)

    def _equal(self, lam: float = 0.0) -> _Candidate:
        return self._counted(np.ones(len(self.votes)), _EQUAL_MASS, lam)

    def _counted(self, ballots: Array, mass: float, lam: float | None) -> _Candidate:
        weights, errors = self._judge(ballots)
        certificate = certify_counted(
            errors, self.delta, code_length=-math.log(mass), predictor="vote"
        )
        return _Candidate(Weighting(weights, lam), certificate, errors)

    def _drawn(self, draws: Draws) -> _Candidate:
        log_masses = draws.log_masses + math.log(_SIMPLEX_MASS)
        index = best_draw(draws.risks, log_masses, self.labels.size, self.delta)
        weights, errors = self._judge(draws.particles[1][index])
        certificate = certify_draw(
            errors, log_masses[index], self.delta, predictor="vote"
        )
        return _Candidate(Weighting(weights, draws.lam), certificate, errors)

    def _judge(self, ballots: Array) -> tuple[Floats, Array]:
        weights, used = ballots / ballots.sum(), ballots > 0
        n_classes = len(self.trainer.classes)
        errors = vote_errors(self.votes[used], weights[used], self.labels, n_classes)
        return weights, errors

    def _sample(self, lam: float, rng: np.random.Generator, bound: Any = None) -> Draws:
        model = SimplexModel(self.votes, self.labels, len(self.trainer.classes))
        # One draw is kept, and its mass falls with the number of particles.
        settings = Settings(
            n_particles=16,
            n_pilot_particles=16,
            n_moves=min(20 + 2 * len(self.votes), 500),
            max_steps=100,
        )
        verbose = self.trainer.verbose
        return run_smc(model, rng, lam, settings, bound=bound, verbose=verbose)


def _bound(candidate: _Candidate) -> float:
    return candidate.certificate.bound
