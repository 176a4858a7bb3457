"""The linear and the kernel family: ridge regression of a table's targets.

Least squares makes held-out scores cheap. For classes, a softmax calibrates them.
"""

import math
from itertools import pairwise, product

import numpy as np
from scipy import sparse
from scipy.linalg import cholesky
from scipy.linalg.blas import dtrmm
from scipy.linalg.lapack import dtrtri

from skpacbayes._utils.blocks import row_blocks
from skpacbayes._utils.kernel import stop_if_cancelled
from skpacbayes._utils.typing import Floats, Indices, Matrix
from skpacbayes.vote._training_rows import Family, Table, variances
from skpacbayes.vote.tree import to_dense
from skpacbayes.vote.voters import KernelVoter, LinearVoter, Ramps, bumps

# The softmax starts where a score of 1 against 0 gives odds of about 150.
_FIRST_FACTOR = 5.0
_N_FOLDS = 4
# Later steps of conjugate gradients fit mostly noise, and magnify rounding.
_MAX_STEPS, _PATIENCE = 16, 2
# The centres grow as the root of the rows, so that the cost keeps pace with a forest's.
# A fit takes the share of them that its trial put to use, and some to spare.
_CENTRES_PER_ROOT, _MAX_CENTRES, _SPARE = 10, 1024, 1.3
# More numbers in the centres would predict more slowly than a forest does.
_MAX_CENTRE_CELLS, _FEWEST_CENTRES = 2**17, 100
# The centres limit the fit long before this many rows do.
_MAX_KERNEL_ROWS = 12_000
# Widths and ridges are tried on a part of the rows, with a part of the centres.
_TRIAL_ROWS, _TRIAL_CENTRES = 1000, 128
# Over the mean squared distance between rows: from nearly linear to nearly local.
_GAMMAS = (0.4, 1.5, 5.0)
_RIDGES = (0.003, 0.05, 1.0)
# Easy rows get some centres too, or regions of one class would have none.
_EASY_SHARE = 0.3
# Importances are noisy, so they stretch a column gently, and remove none. Nor is a rare
# level blown up.
_RELEVANCE_POWER, _IDLE_SHARE, _LEAST_VARIANCE = 0.2, 0.05, 0.01
# Keeps the centres' own kernel invertible when two of them are the same.
_JITTER = 1e-6
# Rows at which the slopes of the kernel's scores are measured.
_N_SLOPE_ROWS = 64


def fit_linear(table: Table, rng: np.random.Generator) -> Family:
    """Run conjugate gradients for each inner fold, and stop where they score best.

    Stopping early acts as the ridge. The voter is the mean of the folds' models.
    """
    (ramps, X), targets = table.design, table.targets()
    n_rows, n_folds = table.rows.size, min(_N_FOLDS, table.n_units)
    folds, rows = table.inner_folds(n_folds, rng), np.arange(n_rows)
    weights = table.weights
    in_training = (weights * (folds != np.arange(n_folds)[:, None])).T[..., None]
    mean, base = weights @ X / n_rows, weights @ targets / n_rows
    # Of shape (n_rows, n_folds, n_targets), but the first class's are implied.
    free = (targets - base)[:, None, int(table.has_classes) :]
    residuals = np.repeat(free, n_folds, axis=1)
    shape = residuals.shape[1:]
    coef, direction = np.zeros((2, mean.size, *shape))
    lowest, best = math.inf, (0, coef, residuals[rows, folds])
    previous = np.ones(shape)
    for step in range(_MAX_STEPS):
        stop_if_cancelled()
        flat = (residuals * in_training).reshape(n_rows, -1)
        gradient = X.T @ flat - np.outer(mean, np.ones(n_rows) @ flat)
        gradient = gradient.reshape(coef.shape)
        norms = np.einsum("ijk,ijk->jk", gradient, gradient)
        norms *= norms > 1e-12  # converged, and what is left is rounding
        direction = gradient + norms / np.maximum(previous, 1e-12) * direction
        flat = direction.reshape(mean.size, -1)
        change = (X @ flat - mean @ flat).reshape(residuals.shape)
        curvatures = np.einsum("ijk,ijk->jk", change * in_training, change)
        lengths, previous = norms / np.maximum(curvatures, 1e-300), norms
        coef = coef + lengths * direction
        residuals -= lengths * change
        held_out = residuals[rows, folds]
        if (loss := np.sum(weights @ held_out**2)) < lowest * (1 - 1e-3):
            lowest, best = loss, (step, coef, held_out)
        elif step - best[0] >= _PATIENCE:
            break
    coef, errors = best[1].mean(axis=1), best[2]
    if table.has_classes:  # put the first class in front, so that each row adds up to 0
        coef, errors = (np.column_stack([-a.sum(axis=1), a]) for a in (coef, errors))
    factor, shifts, held_out = table.calibrate(targets - errors, _FIRST_FACTOR, True)
    gains = np.sqrt(variances(X) * np.sum(coef**2, axis=1))
    header = table.header(table.features, gains, factor * (base - mean @ coef) + shifts)
    return Family(LinearVoter(*header, ramps, factor * coef), held_out)


def fit_kernel(
    table: Table, hardness: Floats, relevance: Floats | None, rng: np.random.Generator
) -> Family | None:
    """Fit on Nystroem's features, whose leave-one-out scores have a closed form.

    Centres favour the rows of great ``hardness``, as support vectors do, and distances
    the columns of great ``relevance``. Return None if the table is too wide for enough
    centres.
    """
    wanted = round(_CENTRES_PER_ROOT * math.sqrt(table.rows.size))
    n_centres = min(wanted, table.rows.size, _MAX_CENTRES)
    affordable = _MAX_CENTRE_CELLS // table.features.size
    if affordable < min(n_centres, _FEWEST_CENTRES):
        return None
    (ramps, X), targets = table.design, table.targets()
    if relevance is not None:
        stretch = (relevance + _IDLE_SHARE / relevance.size) ** _RELEVANCE_POWER
        stretch /= np.sqrt(variances(X) + _LEAST_VARIANCE)
        parts = ramps.slopes, ramps.starts, ramps.fills
        ramps = Ramps(ramps.knots, *(stretch * part for part in parts))
        X = X @ sparse.diags_array(stretch)
    base, spreads = table.weights @ targets / len(targets), variances(X)
    roots = np.sqrt(table.weights)[:, None]
    order = np.argsort(rng.permutation(table.n_units)[table.units], kind="stable")
    fitted, others = np.split(order, [_MAX_KERNEL_ROWS])
    odds = hardness + _EASY_SHARE * hardness.mean() + 1e-6
    keys = rng.standard_exponential(order.size) / odds
    centres = to_dense(X[np.argsort(keys)[: min(n_centres, affordable)]])
    unit = 1 / max(2 * spreads.sum(), 1e-12)

    def fit(rows: Indices, size: int, gamma: float) -> "_KernelRidge":
        problem = X[rows], targets[rows] - base, roots[rows], table.units[rows]
        return _KernelRidge(*problem, centres[:size], gamma * unit)

    tried = fitted[:_TRIAL_ROWS]
    trials = {gamma: fit(tried, _TRIAL_CENTRES, gamma) for gamma in _GAMMAS}
    pairs = product(_GAMMAS, _RIDGES)
    losses = {(g, r): np.sum(trials[g].solve(r)[1] ** 2) for g, r in pairs}
    gamma, ridge = min(losses, key=losses.__getitem__)
    model = trials[gamma]
    size = round(len(centres) * _SPARE * model.freedom(ridge) / len(model.gram))
    centres = centres[: max(size, _TRIAL_CENTRES)]
    if fitted.size > _TRIAL_ROWS or len(centres) > _TRIAL_CENTRES:
        # More centres can afford narrower bumps.
        gamma *= math.sqrt(len(centres) / len(model.gram))
        model = fit(fitted, len(centres), gamma)
    (coef, residuals), gamma = model.solve(ridge), gamma * unit
    scores = targets.copy()
    scores[fitted] -= residuals / roots[fitted]
    for block in row_blocks(others.size, len(centres)):
        scores[others[block]] = base + bumps(X[others[block]], centres, gamma) @ coef
    factor, shifts, held_out = table.calibrate(scores, _FIRST_FACTOR, True)
    slopes = _mean_squared_slopes(X[order[:_N_SLOPE_ROWS]], centres, gamma, coef)
    gains = np.sqrt(spreads * slopes)
    header = table.header(table.features, gains, factor * base + shifts)
    return Family(KernelVoter(*header, ramps, centres, gamma, factor * coef), held_out)


class _KernelRidge:
    """One width's normal equations, for rows that come group by group.

    Each row, and so its residual, is scaled by the root of its weight.
    """

    def __init__(
        self,
        X: Matrix,
        targets: Floats,
        roots: Floats,
        units: Indices,
        centres: Floats,
        gamma: float,
    ) -> None:
        self.targets = targets = roots * targets
        self.blocks = list(row_blocks(len(targets), len(centres)))
        self.features = np.empty((len(targets), len(centres)))
        self.gram = np.zeros((len(centres),) * 2)
        for rows in self.blocks:
            self.features[rows] = block = roots[rows] * bumps(X[rows], centres, gamma)
            self.gram += block.T @ block
        self.penalty = bumps(centres, centres, gamma) + _JITTER * np.eye(len(centres))
        self.moments = self.features.T @ targets
        starts = np.flatnonzero(np.diff(units, prepend=-1))
        edges = [*starts, units.size] if starts.size < units.size else []
        self.groups = [slice(*span) for span in pairwise(edges)]

    def freedom(self, ridge: float) -> float:
        """Return the degrees of freedom: the effective number of weights."""
        return np.linalg.solve(self.gram + ridge * self.penalty, self.gram).trace()

    def solve(self, ridge: float) -> tuple[Floats, Floats]:
        """Return the weights, and each row's residual were its group left out."""
        root = dtrtri(cholesky(self.gram + ridge * self.penalty, check_finite=False))[0]
        coef = root @ (root.T @ self.moments)
        residuals = self.targets - self.features @ coef
        for rows in self.groups or self.blocks:
            stop_if_cancelled()
            white = dtrmm(1.0, root, self.features[rows].T, trans_a=True)
            if not self.groups:
                leverages = np.einsum("ij,ij->j", white, white)
                residuals[rows] /= np.maximum(1 - leverages, _JITTER)[:, None]
            elif white.shape[1] <= len(white):
                rest = (1 + _JITTER) * np.eye(white.shape[1]) - white.T @ white
                residuals[rows] = np.linalg.solve(rest, residuals[rows])
            else:  # the same by Woodbury's identity, for a large group
                rest = (1 + _JITTER) * np.eye(len(white)) - white @ white.T
                inner = np.linalg.solve(rest, white @ residuals[rows])
                residuals[rows] += white.T @ inner
        return coef, residuals


def _mean_squared_slopes(
    X: Matrix, centres: Floats, gamma: float, coef: Floats
) -> Floats:
    """Return how steep the scores are along each column, up to a common factor."""
    X, total = to_dense(X), np.zeros(centres.shape[1])
    kernel = bumps(X, centres, gamma)
    for weights in coef.T:
        terms = kernel * weights
        total += np.sum((terms @ centres - terms.sum(axis=1)[:, None] * X) ** 2, axis=0)
    return total
