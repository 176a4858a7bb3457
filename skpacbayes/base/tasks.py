"""What the shared fit needs to know of classes, and of numbers."""

import math
import warnings
from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils.multiclass import check_classification_targets

from skpacbayes._utils import inputs
from skpacbayes._utils.constraints import check, interval
from skpacbayes._utils.outputs import predicted
from skpacbayes._utils.typing import Array, Floats, Indices, Matrix
from skpacbayes.base.mixins import PairedScoreMixin
from skpacbayes.base.shared_fit import BaseCertified
from skpacbayes.certificate import CertificateWarning, Metric, Sample, ZeroOneLoss
from skpacbayes.certificate._core import Scored
from skpacbayes.certificate._intervals import MOST_SCALE_ROWS, make_bands
from skpacbayes.certificate.losses import CostLoss, SquaredError


class BaseCertifiedClassifier(PairedScoreMixin, ClassifierMixin, BaseCertified):
    """Adds ``classes_`` and ``class_certificates_``. ``sample.y`` holds positions."""

    def _convert_targets(self, y: Array) -> tuple[Array, Indices]:
        self.classes_, positions = inputs.encode_labels(y)
        if 2 * self.classes_.size > positions.size:
            check_classification_targets(positions)  # warns of a numeric target
        return self.classes_, positions

    def _baseline(self, loss: Metric, y: Array) -> float | None:
        shares = np.bincount(y, minlength=len(self.classes_)) / len(y)
        if isinstance(loss, CostLoss):
            return float(np.min(shares @ np.array(loss.costs)))
        return float(1 - shares.max()) if isinstance(loss, ZeroOneLoss) else None


class BaseCertifiedRegressor(PairedScoreMixin, RegressorMixin, BaseCertified):
    """Takes one finite numeric target. Each candidate names its bounded metric."""

    _target_range_: tuple[float, float] | None = None

    def predict_interval(self, X: Matrix, coverage: float = 0.9) -> Floats:
        """Return limits that hold at least a given share of new targets.

        That is so with probability ``1 - delta`` over the training rows, for the very
        model at hand; split conformal prediction promises it only on average over
        them. It is a statement of its own, about all new rows together, so the share
        may be lower in a part of them. The width follows the prediction where the
        errors do, and the limits keep to any ``target_range``.

        If ``fit`` had groups, the share is that of a random row of a new group. Each
        group weighs the same, so the share of all new rows may be lower.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            New rows.
        coverage : float, default=0.9
            The least share of targets within the limits.

        Returns
        -------
        ndarray of shape (n_samples, 2)
            The lower and upper limits. They are infinite, with a warning that says
            why, if too few rows count or the audit withholds the certificate.
        """
        check("coverage", coverage, interval(0, 1))
        held_out, centres = self._held_out(), predicted(self, X).astype(np.float64)
        intervals, reason = held_out.intervals(centres, float(coverage))
        if reason is not None:
            message = f"The intervals are infinite. {reason}"
            warnings.warn(message, CertificateWarning, stacklevel=2)
        return intervals

    def _bands(self, best: Scored, sample: Sample) -> tuple[Any, ...]:
        if best.rows.ours.predictions is None:
            return ()
        rows = best.candidate.split.prior[:MOST_SCALE_ROWS]
        pair = best.candidate.left_out
        y, predictions = pair or (
            sample.y[rows],
            self._predict_rows({}, sample.X, rows),
        )
        parts = best.rows.one_of_each_group().parts(best.metric)
        return make_bands(parts, y, predictions, self._target_range_)

    def _convert_targets(self, y: Array) -> tuple[None, Floats]:
        return None, inputs.as_finite("y", y)

    def _baseline(self, loss: Metric, y: Array) -> float | None:
        is_capped = isinstance(loss, SquaredError) and loss.maximum < math.inf
        return float(np.mean(loss(y, y.mean()))) if is_capped else None

    def _clip_to_range(self, predictions: Array) -> Array:
        """Use the range of the fit, since set_params can change the parameter."""
        if self._target_range_ is None:
            return predictions
        return np.clip(np.asarray(predictions, np.float64), *self._target_range_)
