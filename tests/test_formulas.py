"""What every function of divergences, bounds and theory has in common."""

import inspect
import math
import pickle

import numpy as np
import pandas as pd
import pytest

from skpacbayes import bounds, divergences, theory

FUNCTIONS = [
    getattr(module, name)
    for module in (divergences, bounds, theory)
    for name in module.__all__
    # These take one sample, and do not broadcast.
    if name not in ("dirichlet_bound", "martingale_bound", "robust_mean")
]
VECTORS = {
    "empirical_risks": [0.1, 0.3],
    "joint": [[0.1, 0.2], [0.3, 0.4]],
    **dict.fromkeys(["posterior", "posterior_alpha", "posterior_mean"], (0.2, 0.8)),
    **dict.fromkeys(["prior", "prior_alpha", "prior_mean"], (0.5, 0.5)),
    **dict.fromkeys(["posterior_var", "posterior_high", "prior_high"], (1.0, 2.0)),
    **dict.fromkeys(["posterior_low", "prior_low"], (0.0, 0.5)),
    **dict.fromkeys(["posterior_cov", "prior_cov"], ((1.0, 0.5), (0.5, 2.0))),
    "prior_var": (3.0, 2.0),
}
EXAMPLES = {
    **VECTORS,
    **dict.fromkeys(["n", "n_draws", "n_hypotheses", "n_pairs"], 200),
    **dict.fromkeys(["dimension", "grid_index", "n_errors", "n_nonzero"], 3),
    **{"vc_dimension": 3, "log_partition": -2.0, "target": 0.5, "c1": 1.1, "c2": 1.1},
    **{"moment_ratio": 3.0, "dependence_range": 3, "order": 2.0},
    **{"low": 0.0, "high": 1.0, "mu": 0.5},
}


def example_arguments(function):
    names = inspect.signature(function).parameters
    return {
        name: EXAMPLES.get(name, 0.25)
        for name in names
        if name not in ("comparator", "method")
    }


@pytest.fixture(params=FUNCTIONS, ids=lambda function: function.__name__)
def function(request):
    return request.param


def test_scalars_give_a_python_number(function):
    arguments = example_arguments(function)
    result = function(**arguments)
    kinds = {bounds.gibbs_posterior: np.ndarray, bounds.required_sample_size: int}
    assert type(result) is kinds.get(function, float)
    assert np.array_equal(result, function(*arguments.values()))


@pytest.mark.parametrize("shape", [(2, 1), (0,)])
def test_every_argument_broadcasts(function, shape):
    arguments = example_arguments(function)
    single = function(**arguments)
    for name, value in arguments.items():
        stacked = np.broadcast_to(value, shape + np.shape(value))
        result = function(**{**arguments, name: stacked})
        assert result.shape == shape + np.shape(single), name
        np.testing.assert_allclose(result, np.broadcast_to(single, result.shape), 1e-13)


@pytest.mark.parametrize("bad", [math.nan, [1, math.nan], None, "0.5", 1j, True])
def test_what_is_no_number_is_refused_by_name(function, bad):
    arguments = example_arguments(function)
    for name in arguments:
        with pytest.raises(ValueError, match=f"^{name} must be"):
            function(**{**arguments, name: bad})


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("delta", [0, 1]),
        ("empirical_risk", [-1e-9, 1 + 1e-9]),
        ("kl", [-1e-9]),
        ("lam", [-1, math.inf]),
        ("n", [0, 10.5, math.inf, 10**400]),
    ],
)
def test_common_arguments_keep_to_their_range(name, values):
    for function in FUNCTIONS:
        arguments = example_arguments(function)
        uncapped = bounds.moment_ratio_bound, bounds.chi_square_bound
        if function in uncapped and name == "empirical_risk":
            continue
        for value in values if name in arguments else []:
            with pytest.raises(ValueError, match=f"^{name} must be"):
                function(**{**arguments, name: value})


@pytest.mark.parametrize(
    ("function", "changes", "message"),
    [
        (bounds.binomial_tail_bound, {"n_errors": 201}, "at most n"),
        (bounds.gibbs_posterior, {"prior": [1, 1]}, "prior must sum to 1"),
        (bounds.log_partition, {"prior": [1.0]}, "same length"),
        (bounds.log_partition_bound, {"log_partition": 1}, "log_partition must"),
        (bounds.thiemann_bound, {"lam": 2}, "lam must"),
        (bounds.split_kl_bound, {"mu": 2}, "mu must"),
        (bounds.split_kl_bound, {"upper_part": 0.6}, "upper_part must"),
        (bounds.dziugaite_roy_bound, {"grid_index": 1.5}, "grid_index must"),
        (bounds.empirical_bernstein_bound, {"n": 1}, "n must"),
        (divergences.kl_discrete, {"posterior": 1, "prior": 1}, "vectors"),
        (divergences.kl_gaussian, {"prior_cov": [[1, 2], [2, 1]]}, "prior_cov must"),
        (divergences.kl_gaussian, {"prior_cov": [[1, 2], [0, 1]]}, "prior_cov must"),
        (divergences.kl_gaussian, {"prior_cov": [1, 1]}, "prior_cov must"),
        (divergences.kl_uniform_box, {"posterior_low": 1}, "posterior_low must"),
        (divergences.kl_spike_slab, {"n_nonzero": 4}, "n_nonzero must"),
        (divergences.mutual_information, {"joint": [0.5, 0.5]}, "joint must"),
        (theory.prior_mass_bound, {"max_level": 1}, "max_level must"),
        (theory.prior_mass_bound, {"lam": 1e300, "dimension": 1e-300}, "extreme"),
    ],
)
def test_arguments_that_do_not_fit_together(function, changes, message):
    with pytest.raises(ValueError, match=message):
        function(**{**example_arguments(function), **changes})


def test_an_infinite_divergence_gives_a_trivial_bound():
    for function in FUNCTIONS:
        name, arguments = function.__name__, example_arguments(function)
        if name in bounds.__all__ and name.endswith("_bound") and "kl" in arguments:
            zeros = {"empirical_risk", "empirical_variance"} & set(arguments)
            changes = {"kl": math.inf, **dict.fromkeys(zeros, 0.0)}
            assert function(**{**arguments, **changes}) >= 1, name


def test_wrong_calls_are_type_errors():
    with pytest.raises(TypeError, match="'lam'"):
        bounds.catoni_bound(0.1, 5, 100)
    with pytest.raises(TypeError, match="positional"):
        bounds.seeger_bound(0.1, 5, 100, 0.05, 1)
    with pytest.raises(TypeError, match="'risk'"):
        bounds.seeger_bound(risk=0.1, kl=5, n=100)


def test_narrow_types_are_widened_before_any_arithmetic():
    narrow = bounds.vc_bound(pd.Series([0.25], dtype="float32"), 3, np.uint8(200))
    assert narrow.tolist() == [bounds.vc_bound(0.25, 3, 200)]


def test_documentation_defaults_and_pickling(function):
    for name, parameter in inspect.signature(function).parameters.items():
        assert f"\n{name} : " in function.__doc__
        assert name != "delta" or parameter.default == 0.05
    assert pickle.loads(pickle.dumps(function)) is function
