"""Linear and kernel classifiers, with a Gibbs or a Gaussian posterior.

A model gives each class the score ``w . phi(x)`` and predicts the highest. The features
``phi`` are scaled columns, or an approximation of an RBF kernel (``features``).

1. A ridge logistic regression on the prior rows gives a centre and a Hessian
   (``logistic``). The prior is its Laplace approximation, widened or narrowed by one of
   a few scales. Without prior rows it is a standard normal (``prior``).
2. Write the weights as ``centre + scale * root @ z``. The prior of ``z`` is standard
   normal, and the scores of the counted rows are affine in it. Both posteriors work on
   ``z``, where the KL is simple and the coordinates are nearly independent.
3. The Gibbs posterior, ``prior * exp(-lam * error rate)``, minimises ``lam * risk +
   KL``. Tempered SMC samples it, moving one coordinate at a time (``sampler``). The
   best Gaussian for the same objective is found by gradient descent (``variational``).
4. Either gives draws with importance masses. They are turned back into weights for the
   raw columns and scored as ``predict`` scores them (``scores``), so nothing in step 3
   has to be right about the risk, or to converge, for the bound to hold.
"""
