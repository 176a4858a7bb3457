.. _coverage:

Are the certificates true?
--------------------------

``python -m tests.coverage_audit --fits 80`` fits each mode 400 times at each ``delta``: 80 times in
each of five worlds whose true risk is known exactly. They are pure noise, a rare class (for
regressors, a strong signal), Cauchy tails, 16 rows, and 200 features for 40 rows. A starved
mode gives its sampler or optimiser far too little work. A randomised predictor's risk is a
mean over 30 draws.

Cells are the percentage of fits with a false certificate: that of ``predict``, any of the
classes', and the randomised predictor's. None of these exceeds ``delta``, and no single world
exceeds it by more than binomial error. The plain and the prefit wrapped classifier come so close
to ``delta`` that 400 fits cannot tell (5.5 and 6.0, give or take 1.1), so their rows have 2,000.
"Unpaid" is the bound of ``predict`` with its complexity and
payments left out. It is not issued: it shows where this audit could catch a fault, and where
a bound is too loose for that, as are those with a factor of 2 or 4.

.. csv-table::
   :header: Mode, Predict 5%, Classes 5%, Gibbs 5%, Unpaid 5%, Predict 20%, Classes 20%, Gibbs 20%, Unpaid 20%

   "threshold",0.2,0.0,0.0,34.8,0.8,0.0,0.2,56.0
   "threshold, vote",0.0,0.0,0.0,0.0,0.0,0.0,0.2,0.2
   "threshold, infinite lam",0.2,0.0,0.0,39.8,0.8,0.0,0.2,59.0
   "threshold, uniform prior",0.0,0.0,0.0,36.0,0.5,0.8,0.0,59.2
   "threshold, starved sampler",0.0,0.0,0.0,41.8,0.5,0.0,0.2,61.8
   "threshold, scaled and searched",0.2,0.0,,23.8,0.2,0.0,,45.5
   "sparse",0.0,,,0.0,0.0,,,12.5
   "sparse, held out, starved",0.0,,,0.0,1.0,,,16.5
   "sparse, all rows, no intercept",0.0,,,3.0,0.0,,,17.0
   "sparse classifier",0.5,0.0,,9.5,4.5,0.8,,28.8
   "sparse classifier, all rows, starved",0.0,0.0,,5.2,0.0,0.0,,11.0
   "sparse, starved sampler",0.0,,,2.8,0.0,,,23.2
   "sparse, data-free prior",0.0,,,2.0,0.0,,,2.5
   "sparse, uniform slab",0.0,,,0.0,0.0,,,12.2
   "sparse, dense, in a range",0.0,,,0.0,0.0,,,0.8
   "vote",3.8,0.2,0.0,7.8,7.2,4.2,0.0,21.5
   "vote, balanced, scaled and searched",1.0,0.5,,4.5,5.2,2.0,,22.2
   "vote, forest",2.0,0.2,0.0,10.0,9.8,3.0,0.0,42.0
   "vote, starved sampler",0.0,0.0,0.0,53.0,1.2,0.2,0.0,70.5
   "vote, of other models",2.2,0.8,0.2,7.2,8.0,5.2,0.0,24.2
   "vote, first order",0.0,0.0,0.2,0.0,0.0,0.0,0.0,0.0
   "vote, tandem",0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0
   "vote, tandem, balanced",0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0
   "vote, C-bound",0.0,0.0,0.0,0.0,0.0,0.0,0.2,0.0
   "variational",3.0,1.5,0.0,8.8,6.8,2.0,0.2,28.2
   "variational, weighted, rbf",1.0,0.5,0.0,6.5,6.0,1.2,0.8,27.0
   "variational, scaled and searched",1.5,0.5,,10.0,2.0,0.8,,30.5
   "variational, full, vote",0.0,0.0,0.0,0.0,0.0,0.0,0.5,0.0
   "variational, isotropic, data-free",0.0,0.0,0.0,21.5,0.2,0.2,0.0,31.2
   "variational, rbf, starved",0.0,0.0,0.0,20.8,0.5,0.0,0.0,32.0
   "Gibbs linear",3.0,1.8,0.0,8.2,6.5,2.5,0.2,29.0
   "Gibbs linear, held-out vote",1.8,0.8,0.2,6.5,6.2,2.2,0.8,24.8
   "Gibbs linear, weighted draw",0.0,0.0,0.0,26.0,0.2,0.0,0.2,38.8
   "Gibbs linear, vote",0.0,0.0,0.0,13.8,0.0,0.0,0.5,15.0
   "Gibbs linear, starved sampler",0.0,0.0,0.0,1.2,0.5,0.2,0.5,5.2
   "Gibbs linear, rbf, data-free",0.0,0.0,0.0,28.2,0.0,0.0,0.0,40.2
   "network",2.0,0.8,0.0,2.2,14.5,7.0,0.0,15.5
   "network, numeric lam",0.0,0.0,0.0,20.8,0.0,0.0,0.0,29.8
   "network, data-free prior",0.0,0.0,0.0,4.2,0.0,0.0,0.0,5.5
   "network, data-free, starved",0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0
   "network, balanced",2.5,1.0,0.0,2.5,13.0,7.8,0.0,14.5
   "network, data-free, balanced",0.0,0.0,0.0,3.2,0.0,0.0,0.0,6.0
   "network, images, searched",2.2,1.2,,2.5,9.2,4.5,,10.0
   "wrapped classifier",3.4,0.6,,12.7,8.8,4.0,,42.7
   "wrapped classifier, costs",2.5,1.0,,10.0,5.8,2.2,,30.8
   "wrapped classifier, prefit",3.6,2.6,,3.6,15.9,11.1,,15.9
   "wrapped regressor",0.0,,,0.2,0.5,,,10.8
   "wrapped regressor, in a range",0.0,,,0.0,0.0,,,2.8
   "wrapped regressor, prefit",0.5,,,0.5,3.2,,,3.2
   "own model, starved sampler",0.0,,0.0,4.5,0.0,,0.0,12.8
