"""Pick the split to train on, so that only one posterior is fitted.

Every split is paid for, so the choice may read every row. But nothing that has read a
split's counted rows may pass to its model: that would no longer be held out.
"""

from functools import partial

import numpy as np

from skpacbayes._utils.calibration import decide
from skpacbayes._utils.parallel import run_tasks
from skpacbayes._utils.typing import Array, Indices
from skpacbayes.certificate import Split, easiest
from skpacbayes.linear._linear_prior import Centre, LinearTask, fit_centre
from skpacbayes.linear._scores import CountedRows

# Up to so many rows, or rows times weights, a fit for each split costs little, and
# finds the best split more often than one guess does.
_FEW_ROWS, _LITTLE_WORK = 2000, 1e6
# The guess only has to know which rows are hard.
_GUESS_SHARE, _MOST_GUESS_ROWS = 0.25, 20_000


def pick_split(
    task: LinearTask,
    splits: list[Split],
    rng: np.random.Generator,
    n_jobs: int | None,
    verbose: bool | int,
) -> tuple[Split, Centre | None]:
    """Return the split that promises the fewest errors, and any fit to its prior."""
    (X, y, *_), fit = task, partial(fit_centre, task)

    def errors(centre: Centre, rows: Indices) -> Array:
        counted = CountedRows(X, y[rows], rows, centre.features.expansion)
        return decide(counted.scores(centre.weights())) != counted.labels

    if len(splits) == 1:
        return splits[0], None
    n_weights = task.n_scores * (task.n_components or X.shape[1])
    if y.size > max(_FEW_ROWS, _LITTLE_WORK / n_weights):
        # Its rows come from all splits alike, so it flatters none above the others.
        size = min(round(_GUESS_SHARE * y.size), _MOST_GUESS_ROWS)
        guess = fit(rng.choice(y.size, size, replace=False))
        return easiest(splits, errors(guess, np.arange(y.size))), None
    tasks = [(split.prior,) for split in splits]
    centres = run_tasks(fit, tasks, n_jobs=n_jobs, label="folds", verbose=verbose)
    pairs = zip(splits, centres, strict=True)
    return min(pairs, key=lambda pair: errors(pair[1], pair[0].counted).mean())
