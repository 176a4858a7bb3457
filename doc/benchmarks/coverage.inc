.. _coverage:

Are the certificates true?
--------------------------

``python -m tests.coverage_audit`` fits each mode 2,000 times at each ``delta``: 400 times in
each of five worlds whose true risk is known exactly. They are pure noise, a rare class (for
regressors, a strong signal), Cauchy tails, 16 rows, and 200 features for 40 rows. A starved
mode gives its sampler or optimiser far too little work. A randomised predictor's risk is a
mean over 30 draws.

Cells are the percentage of fits with a false certificate: that of ``predict``, any of the
classes', and the randomised predictor's. None of these exceeds ``delta``, and no single world
exceeds it by more than binomial error. "Unpaid" is the bound of ``predict`` with its complexity and
payments left out. It is not issued: it shows where this audit could catch a fault, and where
a bound is too loose for that, as are those with a factor of 2 or 4.

.. csv-table::
   :header: Mode, Predict 5%, Classes 5%, Gibbs 5%, Unpaid 5%, Predict 20%, Classes 20%, Gibbs 20%, Unpaid 20%

   "threshold",0.1,0.0,0.0,33.1,0.7,0.1,0.1,55.6
   "threshold, vote",0.0,0.0,0.0,0.0,0.0,0.0,0.1,0.1
   "threshold, infinite lam",0.1,0.0,0.0,37.1,0.8,0.0,0.1,59.8
   "threshold, uniform prior",0.0,0.0,0.1,34.1,0.3,0.2,0.0,58.2
   "threshold, starved sampler",0.1,0.0,0.0,41.6,0.6,0.1,0.1,62.9
   "threshold, scaled and searched",0.1,0.0,,24.1,0.5,0.0,,44.7
   "sparse",0.0,,,10.2,0.0,,,28.4
   "sparse, starved sampler",0.0,,,21.4,0.0,,,49.3
   "sparse, data-free prior",0.0,,,0.8,0.0,,,1.8
   "sparse, uniform slab",0.0,,,16.3,0.0,,,35.2
   "sparse, dense, in a range",0.0,,,0.9,0.0,,,8.9
   "vote",1.6,0.6,0.0,10.6,8.0,3.2,0.1,36.3
   "vote, starved sampler",0.1,0.1,0.0,55.8,0.9,0.1,0.0,71.0
   "vote, of other models",2.5,0.9,0.1,6.7,10.7,5.6,0.1,26.1
   "vote, first order",0.0,0.0,0.1,0.0,0.0,0.0,0.2,0.0
   "vote, tandem",0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0
   "vote, C-bound",0.0,0.0,0.0,0.0,0.0,0.0,0.1,0.0
   "variational",2.3,0.8,0.0,8.2,7.6,2.8,0.1,29.4
   "variational, full, vote",0.0,0.0,0.1,0.0,0.0,0.0,0.2,0.1
   "variational, isotropic, data-free",0.0,0.0,0.0,22.5,0.1,0.1,0.0,32.4
   "variational, rbf, starved",0.0,0.0,0.0,19.1,0.1,0.0,0.0,30.4
   "Gibbs linear",1.9,0.8,0.0,7.0,7.6,2.5,0.1,29.6
   "Gibbs linear, held-out vote",1.8,0.6,0.1,7.0,6.6,2.4,0.6,24.3
   "Gibbs linear, vote",0.0,0.0,0.1,13.5,0.0,0.0,0.1,14.1
   "Gibbs linear, starved sampler",0.1,0.0,0.0,1.6,0.0,0.0,0.0,4.2
   "Gibbs linear, rbf, data-free",0.0,0.0,0.0,26.7,0.0,0.0,0.0,41.5
   "network",2.5,1.3,0.0,2.8,14.1,6.5,0.0,14.8
   "network, numeric lam",0.0,0.0,0.0,19.4,0.0,0.0,0.0,29.6
   "network, data-free prior",0.0,0.0,0.0,2.4,0.1,0.1,0.0,6.7
   "network, data-free, starved",0.0,0.0,0.0,0.1,0.0,0.0,0.0,0.3
   "network, balanced",2.6,1.5,0.0,2.8,12.9,6.7,0.0,13.9
   "network, data-free, balanced",0.0,0.0,0.0,3.0,0.1,0.1,0.0,6.6
   "wrapped classifier",3.4,0.6,,12.7,8.8,4.0,,42.7
   "wrapped classifier, costs",0.4,0.6,,2.0,1.4,2.3,,8.6
   "wrapped classifier, prefit",3.6,2.6,,3.6,15.9,11.1,,15.9
   "wrapped regressor",0.1,,,1.6,0.8,,,9.6
   "wrapped regressor, in a range",0.0,,,0.0,0.0,,,0.9
   "wrapped regressor, prefit",0.3,,,0.3,2.8,,,2.8
   "own model, starved sampler",0.0,,0.0,5.5,0.0,,0.1,13.1
