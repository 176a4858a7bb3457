.. _workflow-benchmarks:

What a pipeline and a search cost
---------------------------------

``python -m benchmarks.workflows --data FOLDER --seed 11`` gives ratios to the estimator alone, as
geometric means over six real sets of under 5,000 rows. The pipeline has an imputer, whose own time
is left out. The search tries five values of ``lam``.

.. csv-table::
   :header: Estimator, Pipeline's bound, Its time, Search's bound

   threshold, 1.02, 2.03, 1.01
   sparse, 1.00, 1.29, 1.11
   sparse-classifier, 1.00, 1.13, 1.17
   vote, 1.00, 1.08, 1.18
   vote for numbers, 1.00, 1.04, 1.10
   variational, 1.00, 1.44, 1.21
   gibbs, 1.00, 1.33, 1.15
   network, 1.00, 1.10, 1.18

The threshold's fits take a few milliseconds, so the pipeline's checks double them, and it gives up
15% of its rows to the steps. Its search is free. The others divide ``delta`` by five, which costs
most on small tables with few errors.
