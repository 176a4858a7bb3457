"""Fitting voters on bags of rows, and counting their votes."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from copy import deepcopy
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from sklearn.utils import _safe_indexing as take_rows  # documented, despite its name

from skpacbayes._utils.blocks import row_blocks
from skpacbayes._utils.class_weights import ClassWeight, row_weights
from skpacbayes._utils.columns import naming_columns
from skpacbayes._utils.parallel import run_tasks
from skpacbayes._utils.typing import Array, Floats, Indices, Matrix
from skpacbayes.vote._tree_kernels import Columns, add_votes
from skpacbayes.vote.tree import RandomTreeClassifier, prediction_blocks
from skpacbayes.wrappers._clones import fit_classifier_on_rows, naming_part

# A small tree takes less time than handing out a task.
_TREES_PER_TASK = 5
# Ctrl-C waits for a copy of the counted rows, so they are copied in blocks.
_ROWS_PER_COPY = 2**15


class Recipe(NamedTuple):
    """An unfitted model for each voter, and the share of the rows in each one's bag."""

    templates: Sequence[Any]
    bag_fraction: float


class Batch(NamedTuple):
    """The voters of one task, the sorted rows to bag, and the rows to vote on."""

    recipe: Recipe
    rows: Indices
    counted: Indices
    rng: np.random.Generator
    first: int = 0  # the position of its first voter in the whole recipe


@dataclass(frozen=True)
class Trainer:
    """The training data. It has ``columns`` if the voters are the library's trees."""

    X: Matrix
    labels: Array  # positions in classes
    classes: Array
    groups: Indices | None
    columns: Columns | None
    n_jobs: int | None
    verbose: bool | int
    class_weight: ClassWeight = None

    def plan(
        self, recipe: Recipe, rows: Indices, counted: Indices, rng: np.random.Generator
    ) -> list[Batch]:
        """Fix every voter's random stream, whichever batches are then run."""
        size = 1 if self.columns is None else _TREES_PER_TASK
        blocks = list(row_blocks(len(recipe.templates), 1, size))
        templates, fraction, rows = recipe.templates, recipe.bag_fraction, np.sort(rows)
        return [
            Batch(
                Recipe(templates[block], fraction), rows, counted, stream, block.start
            )
            for block, stream in zip(blocks, rng.spawn(len(blocks)), strict=True)
        ]

    def run(
        self, task: Callable[["Trainer", Batch], Any], batches: list[Batch], label: str
    ) -> list[Any]:
        """Return ``task(self, batch)`` for each batch."""
        return run_tasks(
            task,
            [(self, batch) for batch in batches],
            n_jobs=self.n_jobs,
            label=label,
            verbose=self.verbose,
            prefer=None if self.columns is None else "threads",
        )

    def fit(self, batch: Batch) -> tuple[list[Any], list[Indices], Array]:
        """Return the voters, their bags, and their votes on the counted rows."""
        if self.columns is not None:
            return self._fit_batch(batch)
        part = f"the bag of voter {batch.first + 1}"
        with naming_part(part, self.X, "raise max_samples"):
            return self._fit_batch(batch)

    def fit_on_bags(self, batch: Batch) -> tuple[list[Any], list[Indices]]:
        """Return the voters and their bags."""
        (templates, fraction), rng = batch.recipe, batch.rng
        bags = [self._draw_bag(batch.rows, fraction, rng) for _ in templates]
        voters = [
            self._fit_voter(template, self._thin(bag, rng), rng)
            for template, bag in zip(templates, bags, strict=True)
        ]
        return voters, bags

    def _fit_batch(self, batch: Batch) -> tuple[list[Any], list[Indices], Array]:
        voters, bags = self.fit_on_bags(batch)
        return voters, bags, vote_on_rows(self, voters, batch.counted)

    def _thin(self, bag: Indices, rng: np.random.Generator) -> Indices:
        """Keep each row with a chance in proportion to its class's weight in the bag.

        This works for any voter, and unlike weights it also moves a fully grown tree.
        """
        if self.class_weight is None:
            return bag
        weights = row_weights(self.class_weight, self.classes, self.labels[bag])
        return bag[rng.random(bag.size) * weights.max() < weights]

    def _draw_bag(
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
        if self.columns is None:
            return fit_classifier_on_rows(
                template, self.X, self.labels, self.classes, self.groups, bag, rng
            )
        # Far quicker than clone, which inspects the signature.
        tree = RandomTreeClassifier(
            template.n_cuts,
            template.min_samples_split,
            template.feature_power,
            max_depth=template.max_depth,
            min_samples_leaf=template.min_samples_leaf,
            max_features=template.max_features,
        )
        return tree._grow(self.columns, self.classes, self.labels, bag, rng)


def vote_on_rows(trainer: Trainer, voters: Sequence[Any], rows: Indices) -> Array:
    """Return votes on some of the trainer's rows; if on all, they must be in order."""
    if rows.size == 0:
        return np.empty((len(voters), 0), np.uint32)
    parts: Iterable[Matrix] = [trainer.X]
    if rows.size < trainer.labels.size:
        blocks = row_blocks(rows.size, 1, _ROWS_PER_COPY)
        parts = (take_rows(trainer.X, rows[block]) for block in blocks)
    own_trees = trainer.columns is not None
    return np.hstack(
        [collect_votes(voters, X, trainer.classes, own_trees) for X in parts]
    )


def vote_in_blocks(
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
    blocks = vote_in_blocks(voters, X, classes, own_trees)
    return np.hstack([list(block) for block in blocks])


def tally(votes: Iterable[Array], weights: Floats, n_classes: int) -> Floats:
    """Return the share of the weight that each class gets in each row."""
    shares = np.empty(0)
    for vote, weight in zip(votes, weights.tolist(), strict=True):
        if shares.size == 0:
            shares = np.zeros((vote.size, n_classes))
        add_votes(shares, vote, weight)
    shares /= shares.sum(axis=1, keepdims=True)
    return shares


def _positions(voter: Any, X: Matrix, classes: Array) -> Array:
    # A step with copy=False would otherwise change what the next voter sees.
    with naming_columns(X):
        predictions = np.ravel(voter.predict(deepcopy(X)))
    positions = np.searchsorted(classes, predictions).clip(max=len(classes) - 1)
    if not np.array_equal(classes[positions], predictions):
        raise ValueError(f"{type(voter).__name__} predicted a label that is not in y.")
    return positions.astype(np.uint32)
