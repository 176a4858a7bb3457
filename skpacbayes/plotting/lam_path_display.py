"""Bound, empirical risk and test error along ``lam``."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.utils import check_random_state

from skpacbayes._audit.workflows import certificate_of
from skpacbayes._utils.inputs import check_same_order
from skpacbayes._utils.parallel import run_tasks
from skpacbayes._utils.typing import Matrix
from skpacbayes.certificate import Certificate
from skpacbayes.plotting._display import Display


class LamPathDisplay(Display):
    """The bound, the empirical risk and the test error of a fit at each ``lam``.

    Parameters
    ----------
    lams : array-like of shape (n_lams,)
        The inverse temperatures.
    certificates : sequence of Certificate
        The certificate at each of them. Withheld ones leave a gap.
    test_risks : array-like of shape (n_lams,), default=None
        The mean loss of each fit on test rows.
    """

    def __init__(
        self,
        lams: ArrayLike,
        certificates: Sequence[Certificate],
        test_risks: ArrayLike | None = None,
    ) -> None:
        self.lams = np.asarray(lams)
        self.certificates = certificates
        self.test_risks = test_risks

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        X: Matrix,
        y: ArrayLike,
        X_test: Matrix = None,
        y_test: ArrayLike | None = None,
        *,
        lams: ArrayLike | None = None,
        fit_params: dict[str, Any] | None = None,
        n_jobs: int | None = None,
        verbose: bool = False,
        ax: Axes | None = None,
    ) -> "LamPathDisplay":
        """Fit a clone at each ``lam``, and draw the curves.

        Each bound pays for the number of fits, so the whole curve holds at once.

        Parameters
        ----------
        estimator : estimator
            An estimator with a ``lam``, or a pipeline that ends in one.
        X, y : array-like
            The training rows.
        X_test, y_test : array-like, default=None
            Rows for the test error.
        lams : array-like of shape (n_lams,), default=None
            None means nine values, from 1/100 to 100 times the number of rows.
        fit_params : dict, default=None
            Passed to ``fit``, such as ``groups``.
        n_jobs : int, default=None
            The number of fits to run at once.
        verbose : bool, default=False
            Whether to show a progress bar.
        ax : matplotlib Axes, default=None
            Where to draw. None opens a new figure.

        Returns
        -------
        LamPathDisplay
            The drawn display.
        """
        if (X_test is None) != (y_test is None):
            raise ValueError("Give both X_test and y_test, or neither.")
        check_same_order(X=X, y=y, **(fit_params or {}))
        check_same_order(X_test=X_test, y_test=y_test)
        if lams is None:
            lams = np.shape(y)[0] * np.geomspace(0.01, 100, 9)
        lams = np.sort(np.asarray(lams, dtype=np.float64).ravel())
        template = clone(estimator)
        if _last_step(template).get_params().get("random_state") is None:
            # One seed gives every fit the same split, prior and loss.
            seed = check_random_state(None).randint(2**31 - 1)
            _last_step(template).set_params(random_state=seed)

        def fit(lam: float) -> Any:
            model = clone(template)
            _last_step(model).set_params(lam=lam)
            return model.fit(X, y, **(fit_params or {}))

        tasks = [(lam,) for lam in lams.tolist()]
        models = run_tasks(
            fit, tasks, n_jobs=n_jobs, label="lam", verbose=verbose, prefer=None
        )
        found = [certificate_of(m).after_selecting_from(len(models)) for m in models]
        if y_test is None:
            return cls(lams, found).plot(ax)
        risks = [
            certificate.loss(y_test, model.predict(X_test)).mean()
            for certificate, model in zip(found, models, strict=True)
        ]
        return cls(lams, found, risks).plot(ax)

    def _draw(self, ax: Axes) -> None:
        bounds = [c.bound if c.valid else np.nan for c in self.certificates]
        ax.plot(self.lams, bounds, "o-", color="C2", label="bound")
        if self.test_risks is not None:
            ax.plot(self.lams, self.test_risks, "s-", color="C1", label="test error")
        risks = [c.empirical_risk for c in self.certificates]
        ax.plot(self.lams, risks, ".--", color="C0", label="empirical risk")
        ax.set(xscale="log", xlabel="lam", ylabel="mean loss", ylim=(0, None))
        ax.legend()


def _last_step(model: Any) -> Any:
    return _last_step(model[-1]) if isinstance(model, Pipeline) else model
