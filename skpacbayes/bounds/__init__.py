"""Bounds on the risk that hold with probability ``1 - delta`` over the rows.

The rows are i.i.d., unless a function says otherwise. Arguments broadcast as in NumPy,
except where one is the sample itself, and scalars give a float. No value is clipped to
1 unless its formula says so. To pick the best of G bounds, or of G values of something
that a bound needs fixed, pass ``delta / G`` to each.
"""

from skpacbayes.bounds._comparator import comparator_bound, comparator_log_moment
from skpacbayes.bounds._dependent import dependent_bound, martingale_bound
from skpacbayes.bounds._dirichlet import dirichlet_bound
from skpacbayes.bounds._kl import (
    disintegrated_kl_bound,
    dziugaite_roy_bound,
    empirical_bernstein_bound,
    maurer_bound,
    maurer_xi,
    seeger_bound,
    split_kl_bound,
    thiemann_bound,
    thiemann_lambda,
    tolstikhin_seldin_bound,
)
from skpacbayes.bounds._linear import (
    catoni_2007_bound,
    catoni_bound,
    catoni_derandomised_bound,
    gibbs_posterior,
    log_partition,
    log_partition_bound,
    mcallester_bound,
    mcallester_lambda,
    mcallester_lambda_bound,
)
from skpacbayes.bounds._other_divergences import (
    chi_square_bound,
    renyi_bound,
    wasserstein_bound,
)
from skpacbayes.bounds._robust_mean import robust_mean
from skpacbayes.bounds._sample_size import required_sample_size
from skpacbayes.bounds._single import (
    binomial_tail_bound,
    moment_ratio_bound,
    monte_carlo_risk_bound,
    occam_bound,
    vc_bound,
)
from skpacbayes.bounds._vote import c_bound, first_order_bound, tandem_bound

__all__ = [
    "binomial_tail_bound",
    "c_bound",
    "catoni_2007_bound",
    "catoni_bound",
    "catoni_derandomised_bound",
    "chi_square_bound",
    "comparator_bound",
    "comparator_log_moment",
    "dependent_bound",
    "dirichlet_bound",
    "disintegrated_kl_bound",
    "dziugaite_roy_bound",
    "empirical_bernstein_bound",
    "first_order_bound",
    "gibbs_posterior",
    "log_partition",
    "log_partition_bound",
    "martingale_bound",
    "maurer_bound",
    "maurer_xi",
    "mcallester_bound",
    "mcallester_lambda",
    "mcallester_lambda_bound",
    "moment_ratio_bound",
    "monte_carlo_risk_bound",
    "occam_bound",
    "renyi_bound",
    "required_sample_size",
    "robust_mean",
    "seeger_bound",
    "split_kl_bound",
    "tandem_bound",
    "thiemann_bound",
    "thiemann_lambda",
    "tolstikhin_seldin_bound",
    "vc_bound",
    "wasserstein_bound",
]
