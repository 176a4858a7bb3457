"""Pick the split to train on, so that only one posterior is fitted.

Every split is paid for, so the choice may read every row. But nothing that has read a
split's counted rows may pass to its model: that would no longer be held out.
"""

from collections.abc import Callable

import numpy as np

from skpacbayes._utils.parallel import run_tasks
from skpacbayes._utils.typing import Array, Indices, Matrix
from skpacbayes.certificate import Split, easiest
from skpacbayes.linear._linear_prior import Centre
from skpacbayes.linear._scores import CountedRows

# Up to so many rows, or rows times weights, a fit for each split costs little, and
# finds the best split more often than one guess does.
_FEW_ROWS, _LITTLE_WORK = 2000, 1e6
# The guess only has to know which rows are hard.
_GUESS_SHARE, _MOST_GUESS_ROWS = 0.25, 20_000


def pick_split(
    fit: Callable[[Indices], Centre],
    X: Matrix,
    y: Indices,
    splits: list[Split],
    n_weights: int,
    rng: np.random.Generator,
    n_jobs: int | None,
    verbose: bool | int,
) -> tuple[Split, Centre]:
    """Return the split that promises the fewest errors, and the fit to its prior rows.

    ``fit`` learns from the rows that it is given, and from no others.
    """

    def errors(centre: Centre, rows: Indices) -> Array:
        counted = CountedRows(X, y, rows, centre.features.expansion)
        return counted.errors(centre.weights()[None])[0]

    if len(splits) == 1:
        return splits[0], fit(splits[0].prior)
    if y.size <= _FEW_ROWS or y.size * n_weights <= _LITTLE_WORK:
        tasks = [(split.prior,) for split in splits]
        centres = run_tasks(fit, tasks, n_jobs=n_jobs, label="folds", verbose=verbose)
        is_wrong = np.zeros(y.size)
        for split, centre in zip(splits, centres, strict=True):
            is_wrong[split.counted] = errors(centre, split.counted)
        best = easiest(splits, is_wrong)
        return best, centres[splits.index(best)]
    # Its rows come from all splits alike, so it flatters none above the others.
    size = min(round(_GUESS_SHARE * y.size), _MOST_GUESS_ROWS)
    guess = fit(rng.choice(y.size, size, replace=False))
    best = easiest(splits, errors(guess, np.arange(y.size)))
    return best, fit(best.prior)
