"""Bounds in expectation and rates of convergence, none of which is a certificate.

Their inputs are means over all samples, or properties of the unknown distribution.
The excess risk is the true risk R minus the least risk in the class. Arguments
broadcast as in NumPy, and scalars give a float.
"""

from skpacbayes.theory._fast_rates import (
    bernstein_lambda,
    bernstein_oracle_bound,
    bernstein_prior_mass_bound,
    convex_loss_constant,
    general_bernstein_lambda,
    general_bernstein_oracle_bound,
    general_bernstein_rate,
    hard_margin_constant,
    margin_constant,
    margin_gamma,
)
from skpacbayes.theory._information import (
    finite_erm_bound,
    localised_erm_bound,
    mi_bernstein_bound,
    mutual_information_bound,
)
from skpacbayes.theory._slow_rates import (
    catoni_expectation_bound,
    catoni_oracle_bound,
    lipschitz_ball_bound,
    prior_mass_bound,
    prior_mass_lambda,
)

__all__ = [
    "bernstein_lambda",
    "bernstein_oracle_bound",
    "bernstein_prior_mass_bound",
    "catoni_expectation_bound",
    "catoni_oracle_bound",
    "convex_loss_constant",
    "finite_erm_bound",
    "general_bernstein_lambda",
    "general_bernstein_oracle_bound",
    "general_bernstein_rate",
    "hard_margin_constant",
    "lipschitz_ball_bound",
    "localised_erm_bound",
    "margin_constant",
    "margin_gamma",
    "mi_bernstein_bound",
    "mutual_information_bound",
    "prior_mass_bound",
    "prior_mass_lambda",
]
