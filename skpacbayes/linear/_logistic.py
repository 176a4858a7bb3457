"""Ridge logistic regression that finds its own ridge, by the marginal likelihood.

Newton's method forms the Hessian that the prior needs anyway, and the same Hessian
gives MacKay's update of the ridge. So the weights and the ridge converge together, in
one fit, where a library solver needs a fit and a Hessian for each ridge that it tries.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg.lapack import dpotrf, dtrtri
from scipy.sparse.linalg import LinearOperator, cg

from skpacbayes._utils.calibration import indicators, softmax
from skpacbayes._utils.kernel import stop_if_cancelled
from skpacbayes._utils.typing import Floats, Indices
from skpacbayes.linear._features import Design, times_root

# These only bound the time: an unconverged centre is still a valid prior.
_MAX_NEWTON_STEPS, _MAX_CONJUGATE_STEPS, _MAX_HALVINGS = 30, 25, 20
# A gain below this many nats is far inside the fit's own sampling error.
_TOLERANCE = 0.25
# The marginal likelihood is flat near its top, so a ridge within this factor will do.
_RIDGE_TOLERANCE = 0.85
# The weights lag behind the ridge, which would overshoot if it changed by more at once.
_RIDGE_STEP = 4
_MIN_RIDGE = 1e-4  # separable rows would drive it to 0
# The first ridge gives scores this prior variance, which saves wide data most steps.
_FIRST_VARIANCE = 8
# Keeps the intercept finite when a class has no row.
_INTERCEPT_RIDGE = 0.01
# Tall data starts from the fit to every eighth row, which saves most full passes.
_THINNING = 8


class LogisticFit(NamedTuple):
    weights: Floats  # (n_scores, n_columns); two classes share one score
    root: Floats  # root @ root.T inverts a score's Hessian; a vector if diagonal
    ridge: float
    log_marginal_likelihood: float
    expected_risk: float  # the error rate that the model expects of itself


def fit_logistic(
    design: Design,
    labels: Indices,
    row_weights: Floats,
    n_scores: int,
    full: bool,
    start: LogisticFit | None = None,
) -> LogisticFit:
    """Fit by Newton's method, with one of MacKay's updates of the ridge at each step.

    The last column of ``design`` is the intercept's. Unless ``full``, only the diagonal
    of the Hessian is formed.
    """
    logistic = _LogisticLoss(design, labels, row_weights, n_scores, full)
    weights = np.zeros((n_scores, design.n_columns))
    # A start is of use only if it has some rows for each weight, and a few hundred.
    if start is None and design.n_rows > _THINNING * max(4 * design.n_columns, 200):
        rows = np.arange(0, design.n_rows, _THINNING)
        thinned = design.take(rows), labels[rows], row_weights[rows]
        start = fit_logistic(*thinned, n_scores, full)
    if start is not None:
        weights, ridge = start.weights, start.ridge
    else:
        mean_square = design.squared_norms().sum() / max(design.n_rows, 1)
        ridge = float(np.clip(mean_square / _FIRST_VARIANCE, 1, design.n_rows + 1))
    loss, slope = logistic.evaluate(weights)
    for _ in range(_MAX_NEWTON_STEPS):
        stop_if_cancelled()
        penalty = _penalty(design, ridge)
        root, effective_dof = logistic.curvature(ridge)
        step = logistic.newton_step(slope + penalty * weights, penalty, root)
        before = loss + np.sum(penalty * weights**2) / 2
        for _ in range(_MAX_HALVINGS):
            loss, slope = logistic.evaluate(weights - step)
            after = loss + np.sum(penalty * (weights - step) ** 2) / 2
            if after <= before + _TOLERANCE:
                break
            step = step / 2
        weights = weights - step
        wanted = effective_dof / max(np.sum(weights[:, :-1] ** 2), 1e-300)
        wanted = float(np.clip(wanted, _MIN_RIDGE, design.n_rows + 1))
        is_settled = _RIDGE_TOLERANCE < wanted / ridge < 1 / _RIDGE_TOLERANCE
        if before - after < _TOLERANCE and is_settled:
            break
        ridge = float(np.clip(wanted, ridge / _RIDGE_STEP, ridge * _RIDGE_STEP))
    spreads = root if root.ndim == 1 else np.diag(root)
    occam = logistic.n_free_scores * np.sum(np.log(spreads * np.sqrt(penalty)))
    chances = logistic.chances
    n_errors = np.minimum(1 - chances.max(axis=0), chances.sum(axis=0)).sum()
    expected_risk = (n_errors + 1) / (design.n_rows + 2)  # Laplace's rule
    return LogisticFit(weights, root, ridge, float(occam - after), float(expected_risk))


def row_curvatures(chances: Floats) -> Floats:
    """Return each row's weight in the Hessian that all scores share: their mean."""
    return np.einsum("ij,ij->j", chances, 1 - chances) / max(len(chances) - 1, 1)


def inverse_root(design: Design, row_weights: Floats, ridge: float) -> Floats:
    """Return the upper triangular root of the inverse of a penalised Hessian."""
    hessian = design.gram(row_weights) + np.diag(_penalty(design, ridge))
    return dtrtri(dpotrf(hessian)[0])[0]


def _penalty(design: Design, ridge: float) -> Floats:
    return np.append(np.full(design.n_columns - 1, ridge), _INTERCEPT_RIDGE)


class _LogisticLoss:
    """The weighted logistic loss of fixed rows, and its derivatives."""

    def __init__(
        self, design: Design, y: Indices, row_weights: Floats, n_scores: int, full: bool
    ) -> None:
        self.design, self.row_weights = design, row_weights
        self.targets = indicators(y, n_scores).astype(bool)
        self.n_free_scores = max(n_scores - 1, 1)
        self.squares = None if full else design.squared()

    def evaluate(self, weights: Floats) -> tuple[float, Floats]:
        """Return the loss and its gradient, and keep the chances."""
        scores = self.chances = self.design.dot(weights)  # which frees the last ones
        self.chances, losses = softmax(scores)
        losses -= np.einsum("ij,ij->j", scores, self.targets)
        slopes = np.subtract(self.chances, self.targets, out=scores)
        slopes *= self.row_weights
        return float(losses @ self.row_weights), self.design.transpose_dot(slopes)

    def curvature(self, ridge: float) -> tuple[Floats, float]:
        """Return the Hessian's inverse root and the effective degrees of freedom."""
        row_weights = self.row_weights * row_curvatures(self.chances)
        penalty = _penalty(self.design, ridge)
        if self.squares is None:
            root = inverse_root(self.design, row_weights, ridge)
            effective_dof = np.sum(1 - ridge * np.sum(root[:-1] ** 2, axis=1))
        else:
            by_column = np.maximum(self.squares.transpose_dot(row_weights[None])[0], 0)
            root = (by_column + penalty) ** -0.5
            effective_dof = np.sum(by_column[:-1] * root[:-1] ** 2)
        return root, self.n_free_scores * float(effective_dof)

    def newton_step(self, gradient: Floats, penalty: Floats, root: Floats) -> Floats:
        """Solve roughly, as truncated Newton does: the next step mends the rest.

        The system is solved in coordinates that ``root`` whitens.
        """

        def times_hessian(flat: Floats) -> Floats:
            direction = times_root(flat.reshape(gradient.shape), root)
            change = self.design.dot(direction)
            change -= np.einsum("ij,ij->j", change, self.chances)
            change *= self.chances
            change *= self.row_weights
            product = penalty * direction + self.design.transpose_dot(change)
            return times_root(product, root.T).ravel()

        step = times_root(gradient, root.T).ravel()
        if root.ndim == 1 or len(gradient) > 1:  # otherwise the whitening is exact
            hessian = LinearOperator((step.size,) * 2, times_hessian, dtype=np.float64)
            step = cg(hessian, step, rtol=0.1, maxiter=_MAX_CONJUGATE_STEPS)[0]
        return times_root(step.reshape(gradient.shape), root)
