.. _workflow-benchmarks:

What a pipeline and a search cost
---------------------------------

``python -m benchmarks.workflows --data FOLDER --seed 11`` gives ratios to the estimator alone, as
geometric means over six real sets of under 5,000 rows. The pipeline has an imputer, whose own time
is left out. The search tries five values of ``lam``.

.. csv-table::
   :header: Estimator, Pipeline's bound, Its time, Search's bound

   threshold, 1.02, 2.08, 1.01
   sparse, 1.00, 1.34, 1.11
   sparse-classifier, 1.00, 1.24, 1.16
   vote, 1.00, 1.06, 1.15
   vote for numbers, 1.00, 1.03, 1.11
   variational, 1.00, 1.45, 1.21
   gibbs, 1.00, 1.27, 1.14
   network, 1.00, 1.12, 1.18

The threshold's fits take a few milliseconds, so the pipeline's checks double them, and it gives up
15% of its rows to the steps. Its search is free. The others divide ``delta`` by five, which costs
most on small tables with few errors.
