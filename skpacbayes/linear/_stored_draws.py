"""Stored draws from a posterior: what each predicts, and how they vote."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import sparse

from skpacbayes._utils.kernel import kernel, part_of_kernel
from skpacbayes._utils.typing import Floats, Indices, Matrix
from skpacbayes.linear._scores import (
    CountedRows,
    decide,
    input_blocks,
    score_models,
)

# Up to here, writing out every score for a matrix product costs more than it saves.
_FEW_COLUMNS = 32
# Up to here, scoring one class twice costs more than it saves on the others.
_FEW_CLASSES = 8


class Particles(NamedTuple):
    """Weighted models that share all their columns but some."""

    shared: Floats  # one model, whose moving columns are ignored
    moving: Indices  # sorted, and ending with the intercept's
    values: Floats  # (n_particles, n_scores, n_moving)
    weights: Floats

    @property
    def width(self) -> int:
        """The number of scores of each row."""
        return math.prod(self.values.shape[:-1])

    def in_full(self) -> Floats:
        """Return every column of every model."""
        if self.moving.size == self.shared.shape[1]:
            return self.values
        models = np.repeat(self.shared[None], len(self.values), axis=0)
        models[..., self.moving] = self.values
        return models

    def chooser(self) -> Callable[[Matrix], Indices]:
        """Return the function that gives each model's class for some inputs."""
        columns = self.moving[:-1]
        if columns.size == self.shared.shape[1] - 1 > _FEW_COLUMNS:
            return lambda inputs: decide(score_models(inputs, self.values))
        rest = self.shared[:, :-1].T.copy()
        rest[columns] = 0
        by_class = self.values.transpose(1, 2, 0).copy()
        extremes = by_class.min(axis=2).T.copy(), by_class.max(axis=2).T.copy()

        def choose(inputs: Matrix) -> Indices:
            part, offsets = inputs[:, columns], inputs @ rest
            if columns.size > _FEW_COLUMNS:
                return decide(score_models(part, self.values) + offsets.T)
            part = part.toarray(order="C") if sparse.issparse(part) else part.copy("C")
            choices = np.zeros((len(part), len(self.values)), np.intp)
            offsets = np.ascontiguousarray(offsets)
            _fill_choices(part, offsets, by_class, *extremes, choices)
            return choices.T

        return choose

    def error_chances(self, counted: CountedRows) -> tuple[Floats, Floats]:
        """Return the chance of error for each row, and each model's error rate."""
        choose, rows, weights = self.chooser(), counted.rows, np.array(self.weights)
        by_row, by_model = np.empty(rows.size), np.zeros(self.weights.size)
        for block, inputs in input_blocks(
            counted.X, counted.expansion, self.width, rows
        ):
            choices = np.ascontiguousarray(choose(inputs).T)
            labels = counted.labels[block]
            _add_errors(choices, labels, weights, by_row[block], by_model)
        return by_row, by_model / rows.size


def vote_shares(choices: Indices, weights: Floats, n_classes: int) -> Floats:
    """Return the weight of the voters behind each class, shape (n_classes, n_rows)."""
    shares = np.zeros((choices.shape[1], n_classes))
    _add_votes(np.ascontiguousarray(choices.T), np.array(weights), shares)
    return shares.T


@kernel(reorder=True)
def _add_errors(
    choices: Indices, labels: Indices, weights: Floats, by_row: Floats, by_model: Floats
) -> None:
    for i in range(labels.size):
        total, label = 0.0, labels[i]
        for p in range(weights.size):
            is_wrong = 1.0 if choices[i, p] != label else 0.0
            total += weights[p] * is_wrong
            by_model[p] += is_wrong
        by_row[i] = total


@kernel
def _add_votes(choices: Indices, weights: Floats, shares: Floats) -> None:
    for i in range(choices.shape[0]):
        for p in range(weights.size):
            shares[i, choices[i, p]] += weights[p]


@part_of_kernel
def _fill_scores(
    inputs: Floats, offsets: Floats, values: Floats, i: int, k: int, scores: Floats
) -> None:
    """Write each model's score of class ``k`` for row ``i``."""
    intercepts, offset = values[k, -1], offsets[i, k]
    for p in range(scores.size):
        scores[p] = intercepts[p] + offset
    for j in range(inputs.shape[1]):
        slopes, value = values[k, j], inputs[i, j]
        for p in range(scores.size):
            scores[p] += value * slopes[p]


@kernel
def _fill_choices(
    inputs: Floats,
    offsets: Floats,
    values: Floats,
    lows: Floats,
    highs: Floats,
    choices: Indices,
) -> None:
    """Score and decide in one pass. ``values`` has the models on its last axis.

    The lowest and highest value of each weight bound a class's score under all models,
    which rules out most classes for most rows.
    """
    n_scores, n_models = values.shape[0], values.shape[2]
    is_lone = n_scores == 1  # a lone score is the second class's, and faces zero
    scores, best = np.empty(n_models), np.empty(n_models)
    floors, ceilings = np.empty(n_scores), np.empty(n_scores)
    for i in range(inputs.shape[0]):
        for k in range(n_scores):
            floors[k] = lows[-1, k] + offsets[i, k]
            ceilings[k] = highs[-1, k] + offsets[i, k]
        for j in range(inputs.shape[1]):
            for k in range(n_scores):
                ends = inputs[i, j] * lows[j, k], inputs[i, j] * highs[j, k]
                floors[k] += min(ends)
                ceilings[k] += max(ends)
        needed = floors.max()
        if n_scores > _FEW_CLASSES:  # the leader's lowest score is a higher floor
            leader = int((floors + ceilings).argmax())
            _fill_scores(inputs, offsets, values, i, leader, scores)
            needed = max(needed, min(scores.min(), ceilings[leader]))
        best[:] = 0.0 if is_lone else -math.inf
        chosen = choices[i]
        for k in range(n_scores):
            if ceilings[k] < needed:
                continue
            _fill_scores(inputs, offsets, values, i, k, scores)
            label = k + is_lone
            for p in range(n_models):
                score, top, old = scores[p], best[p], chosen[p]
                chosen[p] = label if score > top else old
                best[p] = score if score > top else top
