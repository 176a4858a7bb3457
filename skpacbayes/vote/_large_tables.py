"""Families for many rows: they compete on a few, and only the winners learn more.

One inner split sets rows aside, which judge the families and stop the booster.
"""

import math
from dataclasses import replace
from typing import Any

import numpy as np

import skpacbayes.neural_network._training as training
from skpacbayes._utils.blocks import row_blocks
from skpacbayes._utils.scaling import fit_scaling
from skpacbayes.neural_network._network import to_network
from skpacbayes.vote._boosting import boost, screen
from skpacbayes.vote._families import FamilySettings, fit_families
from skpacbayes.vote._stacking import gibbs_weights
from skpacbayes.vote._training_rows import Family, Table
from skpacbayes.vote.voters import NetworkVoter, ScoringVoter, take_columns

# A table is large from this many training rows, in enough groups to split.
LARGE, _FEWEST_GROUPS = 45_000, 200
_TRIAL_ROWS = 4000
# A tenth of the rows judge, up to about this many.
_JUDGING_ROWS = 12_000
# A family with less of the trial's weight is not worth training again.
_EARNED_WEIGHT = 0.1
# Enough for the columns' quantiles, and for finding those that vary.
_SKETCH_ROWS = 20_000
# The booster and the network learn from all rows. The others hold several copies of
# theirs, and of their targets; the kernel is limited by its centres long before.
_MOST_ROWS, _MOST_TARGETS, _KERNEL_ROWS = 250_000, 2**22, 12_000
# The booster's most rounds, patience and leaves. Beside the network it gains little.
_LONG_RUN, _SHORT_RUN = (400, 20, 32), (80, 8, 32)
# Beyond a short run, its rounds read at most this many rows in all.
_MOST_READS = 15 * 10**7
# The bags of a forest hold at most this many smallest leaves.
_MOST_LEAVES = 500_000
# The network's layers, and its passes over the rows of the trial and over all.
_WIDTHS, _TRIAL_PASSES, _PASSES = (96, 96), 20, 8
# Its inputs are dense, and at most this many: in a row, and in all.
_MOST_INPUTS, _MOST_CELLS = 1024, 2**28


def fit_for_size(
    table: Table, settings: FamilySettings, rng: np.random.Generator
) -> tuple[Table, dict[str, Family]]:
    """Return the families, after the table that their held-out estimates are for."""
    if table.rows.size < LARGE or table.n_units < _FEWEST_GROUPS:
        table = table.part(table.rows.size, rng)
        return table, fit_families(table, settings, rng)
    is_held = table.inner_folds(max(10, table.rows.size // _JUDGING_ROWS), rng) == 0
    judges, rest = (replace(table, rows=table.rows[m]) for m in (is_held, ~is_held))
    sketch = rest.part(_SKETCH_ROWS, rng)
    trial = sketch.part(_TRIAL_ROWS, rng)
    settings = settings._replace(
        n_trees=math.ceil(settings.n_trees / 2), may_grow=False
    )
    voters = {k: one.voter for k, one in fit_families(trial, settings, rng).items()}
    most_inputs = min(_MOST_INPUTS, _MOST_CELLS / is_held.size)
    affordable = 0 < sketch.features.size <= most_inputs
    if settings.has_network and affordable and table.n_classes > 1:
        voters["network"] = _fit_network(trial, sketch, _TRIAL_PASSES, rng)
    first = judges.part(_TRIAL_ROWS, rng)
    estimates = np.array([first.estimates(voter) for voter in voters.values()])
    found = gibbs_weights(estimates, first, None, rng)[0]
    weights = dict(zip(voters, found, strict=True))
    # A trial understates the two that can learn from all rows. So the booster always
    # goes on, and the network if it beats the booster.
    earned = {name for name in voters if weights[name] >= _EARNED_WEIGHT} | {"boosting"}
    if weights.get("network", 0.0) > weights.get("boosting", 0.0):
        earned.add("network")
    families: dict[str, Family] = {}
    for name in filter(earned.__contains__, voters):
        voter: ScoringVoter
        if name == "boosting":
            columns = screen(sketch, np.ones(sketch.rows.size, bool))
            most, *others = _SHORT_RUN if "network" in earned else _LONG_RUN
            run: Any = (
                min(most, max(_SHORT_RUN[0], _MOST_READS // is_held.size)),
                *others,
            )
            limits = settings.limits(table)
            voter = boost(table, sketch, [is_held], [columns], limits, run, rng)[0]
        elif name == "network":
            voter = _fit_network(rest, sketch, _PASSES, rng)
        else:
            most = _KERNEL_ROWS if name == "kernel" else _MOST_ROWS
            size = min(most, _MOST_TARGETS // voters[name].intercept.size)
            voter = _fit_again(name, rest.part(size, rng), settings, rng)
        families[name] = Family(voter, judges.estimates(voter))
    return judges, families


def _fit_again(
    name: str, part: Table, settings: FamilySettings, rng: np.random.Generator
) -> ScoringVoter:
    """Fit a family as on a small table, to the part that it can afford."""
    least = 1 + settings.n_trees * part.rows.size // _MOST_LEAVES
    leaf = {"min_samples_leaf": max(settings.limits(part)[2], least)}
    own = settings._replace(
        names=[name], tree_parameters=settings.tree_parameters | leaf
    )
    return next(iter(fit_families(part, own, rng).values())).voter


def _fit_network(
    table: Table, sketch: Table, n_passes: int, rng: np.random.Generator
) -> NetworkVoter:
    """Train on the standardised ramps of the sketch."""
    (ramps, mapped), columns, size = sketch.design, sketch.features, table.rows.size
    scaling = fit_scaling(mapped, sketch.rows).at_least(0.15)
    inputs = np.empty((size, scaling.columns.size), np.float32)
    for block in row_blocks(size, columns.size):
        X = take_columns(table.trainer.X[table.rows[block]], columns)
        inputs[block] = scaling.transform(ramps._apply(X))
    rows = training.TrainingRows(inputs, table.labels, table.weights)
    shape = _WIDTHS, table.n_classes
    settings = training.TrainingSettings(*shape, n_passes, None, None, False)
    layers = training.train_network(rows, size, 1.0, settings, rng)
    gains, intercept = np.zeros(columns.size), np.zeros(table.n_classes)
    gains[scaling.columns] = np.sum(layers[0][:-1] ** 2, axis=1)
    network = to_network(layers, scaling, columns.size)
    return NetworkVoter(*table.header(columns, gains, intercept), ramps, *network)
