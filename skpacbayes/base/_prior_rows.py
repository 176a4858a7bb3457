"""What the linear classifiers and the network share."""

from skpacbayes._audit.steps import SCALING_INVARIANCES
from skpacbayes.base.mixins import (
    LogProbaMixin,
    RandomisedPredictorMixin,
    SampleWeightMixin,
)
from skpacbayes.base.tasks import BaseCertifiedClassifier


class PriorRowsClassifier(
    SampleWeightMixin, LogProbaMixin, RandomisedPredictorMixin, BaseCertifiedClassifier
):
    """Scales by its prior rows, and by default trains on them alone."""

    hold_out: bool | str
    prior_fraction: float

    def _holds_out(self) -> bool:
        return bool(self.prior_fraction if self.hold_out == "auto" else self.hold_out)

    def _is_lam_free(self) -> bool:
        return not self._holds_out()

    def _invariances(self, gibbs: bool) -> frozenset[str]:
        return SCALING_INVARIANCES if self.prior_fraction > 0 else frozenset()

    def _check_parameters(self) -> None:
        super()._check_parameters()
        if self._holds_out() and self.prior_fraction == 0:
            raise ValueError(
                "hold_out=True trains on the prior rows, and prior_fraction=0 leaves "
                "none. Raise prior_fraction, or pass hold_out=False."
            )
