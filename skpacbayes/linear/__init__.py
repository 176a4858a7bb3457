"""Linear and kernel classifiers, with a Gibbs or a Gaussian posterior.

A model gives each class the score ``w . phi(x)`` and predicts the highest. The features
``phi`` are scaled columns, or an approximation of an RBF kernel (``_features``).

1. A split is chosen (``_split_choice``). A ridge logistic regression on its prior rows
   gives a centre and a Hessian (``_logistic``), whose Laplace approximation shapes the
   prior.
2. Write the weights as ``centre + root @ z``. The prior of ``z`` is standard normal,
   and the scores of the rows are affine in it. Both posteriors work on ``z``, where the
   KL is simple and the coordinates are nearly independent.
3. The Gibbs posterior, ``prior * exp(-lam * error rate)``, minimises ``lam * risk +
   KL``. It is sampled one coordinate at a time (``_coordinate_moves``). The best
   Gaussian for the same objective is found by gradient descent (``_gaussian_fit``).
4. By default the posterior learns from the prior rows too, under a wide prior
   (``_local``, ``_annealing``), and its mean is certified on rows that it never saw.
   With ``hold_out=False`` it learns from the rows that count, under a prior that is
   paid for (``_linear_prior``), and gives draws with importance masses.
5. Either way, models are turned back into weights for the raw columns and scored as
   ``predict`` scores them (``_scores``). So nothing in step 3 has to be right about the
   risk, or to converge, for the bound to hold.
"""

from skpacbayes.linear.classifiers import (
    GibbsLinearClassifier,
    VariationalLinearClassifier,
)

__all__ = ["GibbsLinearClassifier", "VariationalLinearClassifier"]
