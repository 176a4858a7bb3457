.. _coverage:

Are the certificates true?
--------------------------

``python -m tests.coverage_audit --fits 30`` fits each mode 150 times at each ``delta``: 30 times in
each of five worlds whose true risk is known exactly. They are pure noise, a rare class (for
regressors, a strong signal), Cauchy tails, 16 rows, and 200 features for 40 rows. A starved
mode gives its sampler or optimiser far too little work. A randomised predictor's risk is a
mean over 30 draws.

Cells are the percentage of fits with a false certificate: that of ``predict``, any of the
classes', and the randomised predictor's. None of these exceeds ``delta``, and no single world
exceeds it by more than binomial error. The plain and the prefit wrapped classifier come so close
to ``delta`` that 150 fits cannot tell (6.0 each, give or take 1.8), so their rows have 2,000.
With 150 fits the audit notices a rate of about 10% where 5% is promised, and no smaller excess.
"Unpaid" is the bound of ``predict`` with its complexity and
payments left out. It is not issued: it shows where this audit could catch a fault, and where
a bound is too loose for that, as are those with a factor of 2 or 4.

.. csv-table::
   :header: Mode, Predict 5%, Classes 5%, Gibbs 5%, Unpaid 5%, Predict 20%, Classes 20%, Gibbs 20%, Unpaid 20%

   "threshold",0.0,0.0,0.0,36.7,1.3,0.0,0.0,60.0
   "threshold, vote",0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0
   "threshold, held out",2.7,0.7,0.0,11.3,10.0,4.0,0.0,32.0
   "threshold, held-out vote",4.0,0.0,0.0,10.7,6.7,2.0,0.0,32.0
   "threshold, infinite lam",0.0,0.0,0.0,42.7,1.3,0.0,0.0,63.3
   "threshold, uniform prior",0.0,0.0,0.0,36.0,0.0,0.0,0.0,62.7
   "threshold, starved sampler",0.0,0.0,0.0,36.7,0.0,0.0,0.0,60.7
   "threshold, scaled and searched",0.0,0.0,,26.7,0.0,0.0,,46.7
   "sparse",0.0,,,0.0,0.0,,,13.3
   "sparse, held out, starved",0.0,,,0.0,0.0,,,14.0
   "sparse, all rows, no intercept",0.0,,,6.0,0.0,,,36.0
   "sparse classifier",2.0,0.0,,12.0,5.3,0.0,,29.3
   "sparse classifier, all rows, starved",0.0,0.0,,10.0,0.0,0.0,,14.0
   "sparse, starved sampler",0.0,,,14.7,0.0,,,65.3
   "sparse, data-free prior",0.0,,,2.7,0.0,,,1.3
   "sparse, uniform slab",0.0,,,0.0,0.0,,,11.3
   "sparse, dense, in a range",0.0,,,0.0,0.0,,,1.3
   "vote",2.7,0.7,0.0,12.7,7.3,0.7,0.0,26.0
   "vote, balanced, scaled and searched",0.7,0.7,,6.0,6.0,0.7,,25.3
   "vote, forest",0.0,0.0,0.0,0.7,5.3,4.0,0.0,22.7
   "vote, huge lam",1.3,1.3,0.0,2.7,8.7,6.0,0.0,19.3
   "vote, of other models",3.3,0.0,0.0,7.3,8.7,5.3,0.0,20.0
   "vote, first order",0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0
   "vote, tandem",0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0
   "vote, tandem, balanced",0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0
   "vote, C-bound",0.0,0.0,0.0,0.0,0.0,0.0,0.7,0.0
   "vote for numbers",0.0,,,0.7,0.0,,,10.0
   "variational",3.3,2.0,0.0,10.7,5.3,1.3,0.0,26.7
   "variational, weighted, rbf",2.0,0.0,0.0,8.0,4.7,0.7,0.0,24.7
   "variational, scaled and searched",2.7,1.3,,13.3,2.0,0.7,,32.7
   "variational, full, vote",0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.7
   "variational, isotropic, data-free",0.0,0.0,0.0,23.3,0.0,0.0,0.0,32.0
   "variational, rbf, starved",0.0,0.0,0.0,26.0,0.7,0.0,0.0,46.0
   "Gibbs linear",4.7,2.0,0.0,7.3,4.7,1.3,0.0,26.7
   "Gibbs linear, held-out vote",3.3,2.0,0.7,8.0,4.7,1.3,0.7,24.0
   "Gibbs linear, weighted draw",0.0,0.0,0.7,34.0,0.0,0.0,0.0,36.7
   "Gibbs linear, vote",0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.7
   "Gibbs linear, starved sampler",0.0,0.0,0.0,2.0,0.0,0.7,0.0,4.0
   "Gibbs linear, rbf, data-free",0.0,0.0,0.0,24.7,0.0,0.0,0.0,36.7
   "network",4.7,1.3,0.0,4.7,18.0,8.0,0.0,18.0
   "network, numeric lam",4.7,0.7,0.0,4.7,12.7,9.3,0.0,12.7
   "network, drawn",0.0,0.0,0.0,23.3,0.0,0.0,0.0,34.0
   "network, data-free prior",0.0,0.0,0.0,5.3,0.0,0.0,0.0,8.7
   "network, data-free, starved",0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.7
   "network, balanced",3.3,2.0,0.0,3.3,16.7,8.7,0.0,16.7
   "network, data-free, balanced",0.0,0.0,0.0,4.0,0.0,0.0,0.0,7.3
   "network, images, searched",4.0,0.7,,6.7,7.3,4.0,,18.0
   "pipeline, selection",2.0,1.3,,8.7,8.7,2.7,,27.3
   "pipeline, selection, threshold",1.3,0.0,,36.0,0.7,0.0,,67.3
   "pipeline, PCA",0.0,,,0.0,0.0,,,14.0
   "pipeline, target encoding",0.7,0.0,,2.0,6.7,3.3,,27.3
   "wrapped classifier",3.4,0.6,,12.7,8.8,4.0,,42.7
   "wrapped classifier, costs",2.7,0.7,,12.0,5.3,2.0,,30.7
   "wrapped classifier, prefit",3.6,2.6,,3.6,15.9,11.1,,15.9
   "wrapped regressor",0.0,,,2.0,2.0,,,10.7
   "wrapped regressor, in a range",0.0,,,0.0,0.0,,,2.0
   "wrapped regressor, prefit",0.7,,,0.7,2.0,,,2.0
   "own model, starved sampler",0.0,,0.0,6.0,0.0,,0.0,13.3
