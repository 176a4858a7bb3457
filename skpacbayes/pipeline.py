"""A pipeline that keeps the certificate behind any steps."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from scipy import sparse
from sklearn import get_config, pipeline
from sklearn.base import clone
from sklearn.utils import _safe_indexing as take_rows  # documented, despite its name
from sklearn.utils import indexable
from sklearn.utils.metadata_routing import process_routing
from sklearn.utils.metaestimators import available_if

from skpacbayes._audit.steps import HarmfulStep, trace_steps
from skpacbayes._audit.workflows import audit_fitted, transform_through, unwrap
from skpacbayes._utils import inputs
from skpacbayes._utils.columns import count_rows, is_frame
from skpacbayes._utils.typing import Floats, Indices, Matrix
from skpacbayes.base import BaseCertified
from skpacbayes.base._pipeline_steps import Steps
from skpacbayes.certificate import Certificate
from skpacbayes.wrappers._clones import naming_part, on_rows, seeded_clone, with_groups
from skpacbayes.wrappers._model_checks import check_fit_params

__all__ = ["Pipeline", "make_pipeline"]


class Pipeline(pipeline.Pipeline):
    """scikit-learn's pipeline, with its steps fitted on none of the rows that count.

    The last step, one of this library's estimators, picks a split. Clones of the other
    steps are fitted on that split's training rows, and become the pipeline's steps. So
    ``certificate_`` is about ``predict``, behind imputers, encoders, PCA or any other
    steps that transform each row on its own. With any other last step, this is
    scikit-learn's pipeline.

    Parameters
    ----------
    steps : list of (str, estimator)
        Transformers, and then the estimator. An encoder that would refuse a level
        which the training rows lack is set to accept it.
    transform_input : list of str, default=None
        As in :class:`sklearn.pipeline.Pipeline`.
    memory : str or joblib.Memory, default=None
        Caches the fitted steps, as in a search over the estimator's parameters.
    verbose : bool, default=False
        Print the time that each step takes.

    Attributes
    ----------
    certificate_ : Certificate
        The bound on the risk of ``predict``. The estimator's other attributes, such
        as ``coef_``, are those of ``pipeline[-1]``.

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> from sklearn.decomposition import PCA
    >>> from skpacbayes import VariationalLinearClassifier
    >>> from skpacbayes.pipeline import make_pipeline
    >>> model = make_pipeline(PCA(5), VariationalLinearClassifier(random_state=0))
    >>> model.fit(*load_breast_cancer(return_X_y=True)).certificate_.bound < 0.12
    True
    """

    steps: list[tuple[str, Any]]

    def fit(self, X: Matrix, y: Any = None, **params: Any) -> "Pipeline":
        """Fit the steps and the estimator, and certify them together.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Independent rows from one distribution, as the first step takes them.
        y : array-like of shape (n_samples,)
            The targets.
        **params : dict
            As in scikit-learn: ``step__parameter``, or with metadata routing whatever
            the steps request. ``groups`` also reaches the estimator without either.

        Returns
        -------
        self : object
            The fitted pipeline.
        """
        *earlier, (name, last) = self.steps
        if not isinstance(last, BaseCertified):
            return super().fit(X, y, **params)
        # Ending in "passthrough" lets memory cache every step, and checks their names.
        steps = [*earlier, (name, "passthrough")]
        head = pipeline.Pipeline(steps, memory=self.memory, verbose=self.verbose)
        for_head, for_last = self._route(head, name, params)
        if not earlier:
            last.fit(X, y, **for_last)
            return self
        inputs.check_same_order(X=X, y=y, **for_head)
        (X,), grouped = indexable(X), for_last.get("groups") is not None
        check_fit_params(head, for_head, X, grouped=grouped)

        def keep(fitted: pipeline.Pipeline) -> None:
            self.steps = [*fitted.steps[:-1], (name, last)]

        fit_on = partial(_fit_steps, head, X, y, for_head)
        deferred = Steps(X, head, fit_on, keep, _are_harmless(earlier, last))
        last.fit(deferred, y, **for_last)
        return self

    @property
    def certificate_(self) -> Certificate:
        """The bound on the risk of ``predict``."""
        *outer, estimator = unwrap(self)
        own = estimator.certificate_
        return audit_fitted(outer, estimator, False).applied_to(own)

    @available_if(lambda self: hasattr(self.steps[-1][1], "predict_interval"))
    def predict_interval(self, X: Matrix, coverage: float = 0.9) -> Floats:
        """Transform the rows, and return the estimator's ``predict_interval``.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            New rows, as the first step takes them.
        coverage : float, default=0.9
            The least share of targets within the limits.

        Returns
        -------
        ndarray of shape (n_samples, 2)
            The lower and upper limits.
        """
        certificate, X = self.certificate_, transform_through([self], X)
        if not certificate.valid and self[-1].certificate_.valid:
            raise ValueError(f"The intervals are withheld. {certificate.reason}")
        return self[-1].predict_interval(X, coverage)

    def _route(
        self, head: pipeline.Pipeline, name: str, params: dict[str, Any]
    ) -> tuple[dict[str, Any], dict[str, Any]]:
        """Return the fit parameters of the earlier steps, and those of the last."""
        if get_config()["enable_metadata_routing"]:
            routed = dict(process_routing(self, "fit", **params))
            for_last = dict(routed.pop(name)["fit"])
            methods = (method for step in routed.values() for method in step.values())
            used = {id(value) for method in methods for value in method.values()}
            return {k: v for k, v in params.items() if id(v) in used}, for_last
        own = {k for k in params if k.startswith(f"{name}__") or k == "groups"}
        for_last = {key.removeprefix(f"{name}__"): params[key] for key in own}
        for_head = {key: params[key] for key in params.keys() - own}
        return with_groups(head, for_last.get("groups"), for_head), for_last


def make_pipeline(
    *steps: Any, memory: Any = None, transform_input: Any = None, verbose: bool = False
) -> Pipeline:
    """Return a :class:`Pipeline` whose steps are named after their classes.

    Parameters
    ----------
    *steps : estimators
        Transformers, and then the estimator.
    memory, transform_input, verbose
        As in :class:`Pipeline`.

    Returns
    -------
    Pipeline
        It is not fitted yet.
    """
    named = pipeline.make_pipeline(*steps).steps
    return Pipeline(
        named, memory=memory, transform_input=transform_input, verbose=verbose
    )


def _are_harmless(steps: list[tuple[str, Any]], last: BaseCertified) -> bool:
    """Whether the steps learn only what the estimator discards, so may see all rows."""
    unfitted = clone(last)
    harmless = unfitted._invariances(False) & unfitted._invariances(True)
    try:
        trace_steps(steps, harmless, frozenset())
    except HarmfulStep:
        return False
    return True


def _fit_steps(
    template: pipeline.Pipeline,
    X: Matrix,
    y: Any,
    params: Mapping[str, Any],
    rows: Indices | None,
    seed: int,
) -> tuple[pipeline.Pipeline, Matrix]:
    """Fit clones on some rows, or on all; return them, and every row's features."""
    head, n_rows = seeded_clone(template, np.random.default_rng(seed)), count_rows(X)
    if rows is None:
        # A step with copy=False must not change the rows that other clones will read.
        features = head.fit_transform(take_rows(X, np.arange(n_rows)), y, **params)
    else:
        others = np.delete(np.arange(n_rows), rows)
        own = take_rows(X, rows), take_rows(indexable(y)[0], rows)
        with naming_part("the pipeline's steps", X, "ask less of them"):
            # Not transform for these rows: a target encoder cross-fits them.
            first = head.fit_transform(*own, **on_rows(params, rows, n_rows))
            stacked = _stack(first, transform_through([head], take_rows(X, others)))
        features = take_rows(stacked, np.argsort(np.append(rows, others)))
    unseeded = (k for k, v in template.get_params().items() if v is None)
    seeds = {name: None for name in unseeded if name.endswith("__random_state")}
    return head.set_params(**seeds), features  # a later fit draws its own


def _stack(first: Matrix, second: Matrix) -> Matrix:
    if sparse.issparse(first):
        return sparse.vstack([first, second], format="csr")
    if is_frame(first):
        return nw.concat([nw.from_native(first), nw.from_native(second)]).to_native()
    if isinstance(first, list):
        return first + second
    return np.concatenate([first, second])
