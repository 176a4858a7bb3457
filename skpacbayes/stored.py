"""What users have stored: pickles by class name, and every migration of older files.

Nothing else in the package knows of an earlier version. This module imports none of
the package, so that every class can inherit from it.

======== ================ =========== ======
release  certificate JSON report JSON pickle
======== ================ =========== ======
0.1.0    1                            1
0.2.0    2                1           2
0.3.0    3                2           3
======== ================ =========== ======
"""

import inspect
import math
import sys
from types import ModuleType
from typing import Any

import numpy as np

__all__ = ["restore"]

RELEASE = "0.3.0"
PICKLE_FORMAT, CERTIFICATE_FORMAT, REPORT_FORMAT = 3, 3, 2
_STAMP = "_skpacbayes_format"
_CLASSES: dict[str, type] = {}
_State = dict[str, Any]


def restore(name: str) -> Any:
    """Return an empty instance of one of the package's classes, for a pickle to fill.

    Pickles name this function and no module, so that files are free to move.
    """
    if name not in _CLASSES:
        raise ValueError(f"This release has no class {name}. Upgrade skpacbayes.")
    return object.__new__(_CLASSES[name])


class Stored:
    """A class that is pickled by its name alone. A user's subclass pickles as usual."""

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if cls.__module__.startswith("skpacbayes.") and cls.__name__ not in _CLASSES:
            _CLASSES[cls.__name__] = cls

    def __reduce_ex__(self, protocol: Any) -> Any:
        usual, name = super().__reduce_ex__(max(protocol, 2)), type(self).__name__
        is_ours = _CLASSES.get(name) is type(self)
        return (restore, (name,), usual[2]) if is_ours else usual


class Versioned(Stored):
    """One that also stamps its pickles, and upgrades those of older releases."""

    def __getstate__(self) -> _State:
        return {**vars(self), _STAMP: PICKLE_FORMAT}

    def __setstate__(self, state: _State) -> None:
        state = dict(state)
        stored = state.pop(_STAMP, 1)
        if stored > PICKLE_FORMAT:
            raise ValueError(
                f"This {type(self).__name__} was pickled in the newer format {stored}, "
                f"and this release reads format {PICKLE_FORMAT}. Upgrade skpacbayes."
            )
        kinds = {cls.__name__ for cls in type(self).__mro__}
        if stored < 2:
            _from_format_1(state, kinds)
        if stored < 3:
            _from_format_2(state, kinds)
            for name, parameter in inspect.signature(type(self)).parameters.items():
                if parameter.default is not parameter.empty:
                    state.setdefault(name, parameter.default)
        vars(self).update(state)


def upgrade_certificate(record: _State, version: int) -> _State:
    """Return the JSON record of a certificate in the newest format."""
    if version < 2:
        record = {"copied_share": 0.0, "capped_share": None, "histogram": ()} | record
    return {"classes": ()} | record if version < 3 else record


def upgrade_report(record: _State, version: int) -> _State:
    """Return the JSON record of a report in the newest format."""
    if version < 2:
        for entry in record["entries"]:
            entry |= dict.fromkeys(["cap", "capped_estimate", "column", "reference"])
            entry["target"] = None
        record |= {"gaps": [], "requirement": None, "about": [], "confusion": []}
    return record


def _from_format_1(state: _State, kinds: set[str]) -> None:
    if "SparseExponentialWeightsRegressor" in kinds:
        state["hold_out"] = False
    if "certificate_" not in state:
        return
    state["_steps_before_"] = tuple((name, None) for name in state["_steps_before_"])
    names, loss = state.get("feature_names_in_"), state["certificate_"].loss
    state["_column_names_"] = None if names is None else list(names)
    if type(loss).__name__ == "RangeSquaredLoss":
        state["_target_range_"] = loss.low, loss.high
    if "PACBayesMajorityVote" in kinds:
        state["families_"] = None
    if "BaseLinearClassifier" in kinds:
        state["_moving_"] = np.arange(state["coef_"].shape[1] + 1)
        for name in {"particles_", "posterior_mean_"} & state.keys():
            state[f"_{name}"] = state.pop(name)
    if "SparseExponentialWeightsRegressor" in kinds:
        # A sampled chance was not stored, but is near this mean.
        found = state["inclusion_probabilities_"]
        state["prior_inclusion_probabilities_"] = np.full(found.size, found.mean())


def _from_format_2(state: _State, kinds: set[str]) -> None:
    if "BaseLinearClassifier" in kinds:
        state["hold_out"] = state["prior_fraction"] >= 0.5
    if "PACBayesMLPClassifier" in kinds and not isinstance(state["lam"], str):
        state["hold_out"] = False
    if "CertificateMonitor" in kinds:  # it did not add up its losses
        state["_total"] = math.nan if state["n_counted_"] else 0.0
    if "MetaLinearRegressor" in kinds and "coef_" in state:  # it predicted by the mean
        state["prior_mean_"] = np.append(state["coef_"], state["intercept_"])
    if "_held_out_" not in state:
        return
    held_out: _State = state["_held_out_"].__dict__
    if "threshold_" in state:
        state["_is_cut_on_one_logit_"] = True
    mass = getattr(held_out["mass"], "__dict__", {})
    if other_class := mass.pop("free_for", None):
        mass.update(other_class=other_class, other_class_complexity=math.log(2))
    bands, even = [], {"knots": np.zeros(1), "scales": np.ones(1)}
    if sizes := held_out.pop("residuals"):
        bands = [_CLASSES["Band"](**even, limits=(-math.inf, math.inf), sizes=sizes)]
    held_out.update(
        bands=tuple(bands),
        known_terms=_known_terms(state, held_out),
        sketches=[],
        keys=(),
        has_repeated_groups="groups" in held_out["fingerprints"],
        row_number=None,
    )


def _known_terms(state: _State, held_out: _State) -> dict[int | None, Any]:
    """Find the bounds that a report of format 2 took from the fit's certificates."""
    found: dict[int | None, Any] = {}
    met = state.get("requirement_")
    if held_out["mass"] is None:
        found = dict(enumerate(state.get("class_certificates_", {}).values()))
        found[None] = state["certificate_"]
    elif met and met.method == "binomial" and not held_out["copied_share"]:
        found[state["_positive_"] ^ (met.loss.name == "specificity")] = met
    return {key: [tuple(one.unit_terms)] for key, one in found.items()}


# Where older pickles, and programs, look for classes that have moved since.
_MOVED = {
    "certificate": "reports:Entry Report",
    "certificate.entry": "reports:Entry",
    "certificate.limits": "reports.limits:Proof",
    "certificate.metrics": "certificate:CappedSquaredLoss CostLoss DeclaredLoss "
    "RangeSquaredLoss",
    "certificate.report": "reports:Report",
    "gibbs._priors": "gibbs.priors:_Dirichlet _Quantiles _Student",
    "monitor": "reports:CertificateMonitor",
    "relabelling": "wrappers:RelabelledClassifier",
    "tree": "vote:RandomTreeClassifier",
    "voters": "vote:BoostedTrees Forest KernelVoter LinearVoter Ramps ScoringVoter",
}


def link_old_paths() -> None:
    """Put each moved class at its old path too, once the package is imported."""
    for old, moved in _MOVED.items():
        path, (new, _, names) = f"skpacbayes.{old}", moved.partition(":")
        module = sys.modules.setdefault(path, ModuleType(path))
        parent, _, leaf = path.rpartition(".")
        setattr(sys.modules[parent], leaf, module)
        for name in names.split():
            setattr(module, name, getattr(sys.modules[f"skpacbayes.{new}"], name))
