"""Fitting voters on bags of rows, and counting their votes."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import nullcontext
from copy import copy, deepcopy
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from sklearn.utils import _safe_indexing as take_rows  # documented, despite its name
from sklearn.utils.validation import has_fit_parameter

from skpacbayes._utils.blocks import row_blocks
from skpacbayes._utils.class_weights import ClassWeight, row_weights, to_mean_one
from skpacbayes._utils.columns import naming_columns
from skpacbayes._utils.parallel import run_tasks
from skpacbayes._utils.typing import Array, Floats, Indices, Matrix
from skpacbayes.certificate import Sample
from skpacbayes.vote._tree_kernels import Columns, add_votes
from skpacbayes.vote.tree import as_columns, prediction_blocks
from skpacbayes.wrappers._clones import fit_classifier_on_rows, naming_part

# Larger bags leave too few rows outside to judge their voters by.
LARGEST_BAG = 0.9
# A small tree takes less time than handing out a task.
_TREES_PER_TASK = 5
# Ctrl-C waits for a copy of the rows to vote on, so they are copied in blocks.
_ROWS_PER_COPY = 2**15
# Times the mean. A heavier row would thin its bag to almost nothing.
_HEAVIEST_ROW = 10.0


class Recipe(NamedTuple):
    """An unfitted model for each voter, and the share of the rows in each one's bag."""

    templates: Sequence[Any]
    bag_fraction: float


@dataclass(frozen=True)
class Trainer:
    """The training data. It has ``columns`` if the voters are the library's trees."""

    X: Matrix
    labels: Array  # positions in classes, or else numbers
    classes: Any
    groups: Indices | None
    columns: Columns | None
    n_jobs: int | None
    verbose: bool | int
    class_weight: ClassWeight
    weights: Floats

    @classmethod
    def of(cls, sample: Sample, estimator: Any, has_columns: bool) -> "Trainer":
        """Return the trainer of a sample, with an estimator's options."""
        y = sample.y if sample.classes is None else sample.y.astype(np.uint32)
        data = sample.X, y, sample.classes, sample.groups
        columns = as_columns(sample.X) if has_columns else None
        by_class = getattr(estimator, "class_weight", None)
        weights = np.ones(y.size) if sample.weights is None else sample.weights
        options = estimator.n_jobs, estimator.verbose, by_class
        return cls(*data, columns, *options, weights)

    def fit(
        self,
        recipe: Recipe,
        rows: Indices,
        voted: Indices,
        rng: np.random.Generator,
        label: str,
    ) -> tuple[list[Any], Array]:
        """Fit voters on bags of the sorted ``rows``; return them and their votes.

        The votes are on the rows ``voted``, as positions in ``classes``. A voter
        abstains on the rows of its bag, which the number of classes stands for.
        """
        size = 1 if self.columns is None else _TREES_PER_TASK
        if self.columns is not None:
            recipe.templates[0]._check_parameters(len(self.classes))
        numbers = range(len(recipe.templates))
        batches = [numbers[block] for block in row_blocks(len(numbers), 1, size)]
        streams = zip(batches, rng.spawn(len(batches)), strict=True)
        tasks = [(self, recipe, batch, rows, voted, own) for batch, own in streams]
        prefer = None if self.columns is None else "threads"
        run = partial(run_tasks, n_jobs=self.n_jobs, verbose=self.verbose)
        results = run(Trainer._fit_batch, tasks, label=label, prefer=prefer)
        voters = [voter for batch, _ in results for voter in batch]
        return voters, np.vstack([votes for _, votes in results])

    def _fit_batch(
        self,
        recipe: Recipe,
        numbers: range,
        rows: Indices,
        voted: Indices,
        rng: np.random.Generator,
    ) -> tuple[list[Any], Array]:
        voters, abstention, own_trees = [], len(self.classes), self.columns is not None
        shape = len(numbers), voted.size
        votes = np.full(shape, abstention, np.min_scalar_type(abstention))
        for number, own in zip(numbers, votes, strict=True):
            bag = self.draw_bag(rows, recipe.bag_fraction, rng)
            is_outside = np.ones(self.labels.size, bool)
            is_outside[bag] = False
            outside = np.flatnonzero(is_outside[voted])
            part = f"the bag of voter {number + 1}"
            naming = naming_part(part, self.X, "raise max_samples")
            with nullcontext() if own_trees else naming:
                voters.append(self._fit_voter(recipe.templates[number], bag, rng))
                for block in row_blocks(outside.size, 1, _ROWS_PER_COPY):
                    asked = voted[outside[block]]
                    X = self.X[asked] if own_trees else take_rows(self.X, asked)
                    found = collect_votes(voters[-1:], X, self.classes, own_trees)
                    own[outside[block]] = found[0]
        return voters, votes

    def thin(self, bag: Indices, weights: Floats, rng: np.random.Generator) -> Indices:
        """Keep each row with a chance in proportion to its weight and its class's.

        This works for any voter, and unlike weights it also moves a fully grown tree.
        """
        if self.class_weight is None and not np.ptp(weights):
            return bag
        odds = np.minimum(to_mean_one(weights), _HEAVIEST_ROW)
        if self.class_weight is not None:
            odds = row_weights(self.class_weight, self.classes, self.labels[bag], odds)
        return bag[rng.random(bag.size) * odds.max() < odds]

    def draw_bag(
        self, rows: Indices, fraction: float, rng: np.random.Generator
    ) -> Indices:
        """Draw a fixed number of rows, or of whole groups, blind to the data."""
        units: Any = slice(None)
        n_units = rows.size
        if self.groups is not None:
            names, units = np.unique(self.groups[rows], return_inverse=True)
            n_units = names.size
        last = max(1, round(fraction * n_units)) - 1
        keys = rng.random(n_units)
        return rows.compress((keys <= np.partition(keys, last)[last])[units])

    def _fit_voter(self, template: Any, bag: Indices, rng: np.random.Generator) -> Any:
        weights, params = self.weights[bag], {}
        if np.ptp(weights) and has_fit_parameter(template, "sample_weight"):
            params["sample_weight"] = np.zeros(self.labels.size)
            params["sample_weight"][bag] = to_mean_one(weights)
            weights = np.sign(weights)
        bag = self.thin(bag, weights, rng)
        if self.columns is not None:  # a copy is far quicker than a clone
            return copy(template)._grow(
                self.columns, self.classes, self.labels, bag, rng
            )
        data = self.X, self.labels, self.classes, self.groups
        return fit_classifier_on_rows(template, *data, bag, rng, params)


def count_ballots(votes: Array, n_classes: int) -> Floats:
    """Return each row's number of votes for each class, without the abstentions."""
    counts = np.zeros((votes.shape[1], n_classes + 1))
    for own in votes:
        add_votes(counts, own.astype(np.uint32), 1.0)
    return counts[:, :-1]


def _vote_in_blocks(
    voters: Sequence[Any], X: Matrix, classes: Array, own_trees: bool
) -> Iterator[Iterable[Array]]:
    """Yield, for one block of rows after another, each voter's votes in turn."""
    if own_trees:
        for block in prediction_blocks(X):
            yield (tree._vote(block) for tree in voters)
    else:
        yield (_positions(voter, X, classes) for voter in voters)


def collect_votes(
    voters: Sequence[Any], X: Matrix, classes: Array, own_trees: bool
) -> Array:
    """Return positions in ``classes``, of shape (n_voters, n_rows)."""
    blocks = _vote_in_blocks(voters, X, classes, own_trees)
    return np.hstack([list(block) for block in blocks])


def tally_blocks(
    voters: Sequence[Any], weights: Floats, X: Matrix, classes: Array, own_trees: bool
) -> Iterator[Floats]:
    """Yield each class's share of the weight, for one block of rows after another."""
    for votes in _vote_in_blocks(voters, X, classes, own_trees):
        shares = np.empty(0)
        for vote, weight in zip(votes, weights.tolist(), strict=True):
            if shares.size == 0:
                shares = np.zeros((vote.size, len(classes)))
            add_votes(shares, vote, weight)
        yield shares / shares.sum(axis=1, keepdims=True)


def _positions(voter: Any, X: Matrix, classes: Array) -> Array:
    # A step with copy=False would otherwise change what the next voter sees.
    with naming_columns(X):
        predictions = np.ravel(voter.predict(deepcopy(X)))
    positions = np.searchsorted(classes, predictions).clip(max=len(classes) - 1)
    if not np.array_equal(classes[positions], predictions):
        raise ValueError(f"{type(voter).__name__} predicted a label that is not in y.")
    return positions.astype(np.uint32)
