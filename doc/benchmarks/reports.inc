.. _report-benchmarks:

Reports, thresholds and intervals
---------------------------------

**Are they true?** ``python -m tests.report_audit --fits 100`` fits each of 23 modes 100 times
at ``delta=0.2``, on a finite population whose metrics are known exactly. The modes cover each
metric, groups, subgroups, gaps, rivals, both ends, requirements and models that learnt from the
rows that count. At most 2% of the reports of any mode had a false limit. Required thresholds
failed in at most 6% of the fits, and intervals in at most 15%. With each estimate taken for its
limit, 76% or more of the classifiers' reports were false.

**How wide?** ``python -m benchmarks.reports`` gives the rest. The first table is the slack of
one metric on 1,000 rows, over the 1.645 standard deviations of normal theory, which
guarantees nothing. Scores are normal with a gap of 2 between the classes, so the AUC is 0.92.
Each cell is a mean of 200 runs, good to about 3%.

.. csv-table::
   :header: Metric, 50% positives, 30%, 10%

   accuracy, 1.05, 1.08, 1.08
   recall, 1.08, 1.05, 1.02
   specificity, 1.14, 1.12, 1.22
   precision, 1.04, 1.13, 1.13
   npv, 1.08, 1.12, 1.10
   f1, 1.06, 1.11, 1.05
   balanced_accuracy, 1.09, 1.16, 1.17
   roc_auc, 1.64, 1.54, 1.81
   brier, 1.07, 1.10, 1.18
   log_loss, 1.26, 1.21, 1.25
   accuracy against a rival, 1.03, 1.05, 1.10

For normal errors and an R2 of 0.5, with errors capped at three standard deviations, the ratios
are 1.14 for ``mse``, 1.16 for ``rmse``, 1.08 for ``mae`` and 1.37 for ``r2``. The automatic cap
is more than twice as far out, so that it rarely binds, and makes them 2.3, 2.3, 1.4 and 2.6. If
you know a cap, state it.

**Gaps, intervals and new rows** are from ``python -m benchmarks.sign_off --data FOLDER``. A gap in
recall or in selection rate is 1.18 to 1.22 times as wide as normal theory's 95% interval, on 1,000
to 20,000 rows, with the report's three other lines paid for. On 1,000 honest tables,
``check_new_rows`` gave a p-value below 0.001 once, and below 0.1 in 108. On a million rows, texts
take 0.9 of the time of integer codes as 500 subgroups, and 1.2 as 1,000 classes.

The table has 90% intervals, as means over a ridge regression, a booster and a forest, on two
splits. The first four targets are skewed, and the wrapper has ``cv=5``. The worst single case was a
forest on ames, which covered 0.80 of its worst fifth. Figures in brackets are for intervals of one width,
as release 0.2.0 gives them.

.. csv-table::
   :header: Data, Coverage, Of the worst fifth of predictions, Mean width / one width

   diamonds, 0.91, 0.88 (0.65), 0.67
   ames, 0.94, 0.87 (0.78), 0.99
   CPS1988, 0.91, 0.89 (0.76), 0.91
   txhousing, 0.92, 0.88 (0.65), 0.87
   concrete, 0.92, 0.85 (0.87), 0.88
   solubility, 0.93, 0.89 (0.88), 1.01
   wine_white, 0.92, 0.88 (0.88), 0.99

**Thresholds.** Cells are the true false-alarm rate at a guaranteed recall of 0.9, for a
finished model, as a mean of 25 runs. The peer is MAPIE 1.6's risk control.

.. csv-table::
   :header: Gap, Positives, Rows, Ours, MAPIE, Its fixed sequence, Best possible

   2, 12%, 500, 0.413, 1.000, 0.476, 0.236
   2, 12%, "2,000", 0.323, 0.454, 0.352, 0.236
   2, 12%, "10,000", 0.268, 0.322, 0.282, 0.236
   3, 2%, "10,000", 0.072, 0.677, 0.193, 0.043

**Time.** Seven metrics take 1 ms on 200 rows and 21 ms on 100,000. That is 18 to 900 times as fast as
1,000 resamples of ``scipy.stats.bootstrap`` with vectorised metrics.
On ten million predictions, a report's peak **memory** is 0.8 times that of its inputs, or 2.9
times if they are int8 and float32. For the four regression metrics in float64 it is 2.8 times.

**The plain error.** ``python -m benchmarks.moment_ratio --data FOLDER`` wraps a ridge regression on
five real sets. With ``moment_ratio=10`` the bound is 1.3 to 2.2 times the cross-validated MSE, and the
rows show ratios of 3 to 8. With 3 it is 1.1 to 1.3 times the MAE. No certificate was withheld.
