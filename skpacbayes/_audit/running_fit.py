"""The audit that ``fit`` applies to itself, silently."""

from collections.abc import Callable
from typing import Any

from skpacbayes._audit import workflows
from skpacbayes._audit.callers import find_callers
from skpacbayes._audit.row_numbers import find_row_numbers, find_use_of_row_number
from skpacbayes._utils.columns import column_names
from skpacbayes._utils.tables import as_table
from skpacbayes._utils.typing import Array, Matrix
from skpacbayes.certificate.sample import Sample


class RunningFit:
    """An estimator that has kept a model, and the workflow on the call stack.

    ``trial`` is the same model for validated rows, and ``fault`` any known already.
    """

    def __init__(
        self, estimator: Any, trial: Any, sample: Sample, fault: str | None
    ) -> None:
        self.estimator, self.trial, self.sample = estimator, trial, sample
        self.callers, self.fault = find_callers(estimator), fault
        self.steps = workflows.record_steps(self.callers.estimators, estimator)
        self.numbered = find_row_numbers(
            sample.table if sample.raw is None else as_table(sample.X)
        )

    def judge(self, gibbs: bool) -> tuple[workflows.Verdict, str | None]:
        """Return the verdict on one predictor, and any row number that it uses."""
        grouped = self.sample.groups is not None
        verdict = workflows.audit_running(self.callers, self.estimator, grouped, gibbs)
        row_number = self._find_row_number(self._draw if gibbs else self.trial.predict)
        reason = self.fault or verdict.reason or row_number
        return workflows.Verdict(reason) if reason else verdict, row_number

    def _draw(self, X: Matrix) -> Array:
        """Return some repeatable predictions of the randomised predictor."""
        if hasattr(self.trial, "sample_predictions"):
            return self.trial.sample_predictions(X, 4, 0)
        return self.trial.predict(X)

    def _find_row_number(self, predict: Callable[[Matrix], Array]) -> str | None:
        """Look among the columns before any steps, and among the estimator's own."""
        if self.steps and (raw := self.callers.raw_X) is not None:

            def predict_raw(raw: Matrix) -> Array:
                X = workflows.transform_through(self.callers.estimators, raw)
                return predict(self.estimator._convert_features(X, reset=False))

            columns, names = find_row_numbers(as_table(raw)), column_names(raw)
            if reason := find_use_of_row_number(predict_raw, raw, columns, names):
                return reason
        names = self.estimator._column_names_
        return find_use_of_row_number(predict, self.sample.X, self.numbered, names)
