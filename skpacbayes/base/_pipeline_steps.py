"""A pipeline's steps, fitted anew on the prior rows of each split that is tried.

Given those rows, the steps are a fixed function of one row. So steps and estimator
together are one model that the counted rows have not shaped, or one prior.
"""

from collections.abc import Callable
from copy import copy, deepcopy
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from skpacbayes._audit.user_models import find_batch_effect, find_leak
from skpacbayes._audit.workflows import transform_through
from skpacbayes._utils.typing import Indices, Matrix
from skpacbayes.certificate import Budget, Candidate, Sample, Split
from skpacbayes.certificate._rows import Rows

_NO_PRIOR_ROWS = (
    "Every row counts for this estimator, so none is left to fit the pipeline's steps. "
    "Put the steps inside the model that it certifies."
)


@dataclass
class Steps:
    """What our pipeline hands its last step, in place of ``X``.

    ``fit_on`` takes some rows, or None for all, and a seed. It returns fitted clones of
    the ``template``'s steps, and every row's features. ``keep`` installs such clones.
    """

    raw: Matrix
    template: Any
    fit_on: Callable[[Indices | None, int], tuple[Any, Matrix]]
    keep: Callable[[Any], None]
    are_harmless: bool  # if so, they are fitted once on all the rows
    _fitted: dict[Any, tuple[Any, Matrix, Matrix, Any]] = field(default_factory=dict)

    def attach(self, estimator: Any, sample: Sample, rng: Any) -> Sample:
        """Return the sample with the features of steps that have read every row."""
        # A stream of its own leaves the estimator the splits that it would have alone.
        self._seed = int(rng.bit_generator.jumped().random_raw())
        self._estimator = estimator
        X = self._prepare(None)[0]
        estimator._convert_features(self._fitted[None][1], reset=True)
        prepare = None if self.are_harmless else self._prepare
        return replace(sample, X=X, raw=self.raw, _prepare=prepare)

    def propose(self, sample: Sample, budget: Budget, rng: Any) -> list[Candidate]:
        """Return candidates that were each trained on their own split's features.

        A learner that never asked for them, by ``Sample.on``, has only named its
        splits. It is run again for each of them.
        """
        estimator = self._estimator

        def run(sample: Sample) -> list[Candidate]:
            sample._draws.clear()
            # Not a copy of rng, which in NumPy 1 forgets the seed that it spawns from.
            same = np.random.default_rng(deepcopy(rng.bit_generator.seed_seq))
            return list(estimator.propose(sample, budget, same))

        first, found = run(sample), []
        splits = {self._key(one.split): one.split for one in first}
        if splits.keys() <= self._fitted.keys():
            return first
        for key, split in splits.items():
            local = sample.on(split)
            estimator._convert_features(self._fitted[key][1], reset=True)
            own = [one for one in run(local) if self._key(one.split) == key]
            state = {k: v for k, v in vars(estimator).items() if k.endswith("_")}
            found += [replace(one, model={**state, **one.model}) for one in own]
        return found

    def install(self, split: Split, rows: Rows, grouped: bool) -> str | None:
        """Give the pipeline the winner's steps, and say if they void the bound."""
        estimator, key = self._estimator, self._key(split)
        head, features, X, _ = self._fitted[key]
        self.keep(head)
        estimator._convert_features(features, reset=True)
        estimator._n_own_steps_ = len(head) - 1
        estimator._are_steps_held_out_ = not self.are_harmless
        if self.are_harmless or rows.y.size == 0:
            return None
        if key is None:
            return _NO_PRIOR_ROWS
        trial, predictions = estimator._trial({}), rows.ours.predictions

        def predict(raw: Matrix) -> Any:
            features = transform_through([head], raw)
            return trial.predict(estimator._convert_features(features, reset=False))

        if predictions is None:
            predictions = estimator._predict_rows({}, X, rows.positions)
        return find_leak(self.template, grouped) or find_batch_effect(
            predict, self.raw, rows.positions, predictions
        )

    def _key(self, split: Split | None) -> Any:
        if split is None or self.are_harmless or min(map(len, split)) == 0:
            return None
        return split.prior.tobytes()

    def _prepare(self, split: Split | None) -> tuple[Matrix, Any]:
        key = self._key(split)
        if key not in self._fitted:
            rows = None if split is None or key is None else np.sort(split.prior)
            head, features = self.fit_on(rows, self._seed)
            reader = copy(self._estimator)  # reading features sets attributes
            X = reader._convert_features(features, reset=True)
            self._fitted[key] = head, features, X, reader._column_names_
        return self._fitted[key][2:]
