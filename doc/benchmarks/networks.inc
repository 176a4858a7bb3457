Neural networks
---------------

``python -m benchmarks.networks --data FOLDER``, at ``delta=0.05``. Without
``FOLDER/images/mnist.npz``, MNIST (LeCun, Cortes and Burges) comes through ``fetch_openml``.

**MNIST**, fitted on the 60,000 training images. "Edges" is
``ImageFeatures((28, 28), align=True)``. Times include the features and the certificates.
Memory peaks at 1.2 GB. The
baseline is ``MLPClassifier`` with the same input and layers, trained for up to 40 epochs on
80% of the rows and bounded on the rest. Each row is its own statement at ``delta``.

.. csv-table::
   :header: Task, Input, Prior, Kind of bound, Layers, "``max_iter``", Published, Certificate, Test error, Seconds, Baseline's bound, Its test error

   Ten digits, edges, learnt, held-out, 400, auto, 0.0123, **0.0050**, 0.0043, 21, 0.0053, 0.0053
   Ten digits, edges, data-free, PAC-Bayes, none, 300, 0.116, **0.029**, 0.010, 17, 0.0089, 0.0054
   Ten digits, edges, data-free, PAC-Bayes, 32, 300, 0.116, **0.032**, 0.009, 28, 0.0079, 0.0067
   Ten digits, pixels, learnt, held-out, "400, 200", auto, 0.0279, **0.0129**, 0.0117, 58, 0.0173, 0.0164
   "Ten digits, defaults", pixels, learnt, held-out, 100, auto, , **0.0189**, 0.0184, 14, 0.026, 0.025
   Ten digits, pixels, data-free, PAC-Bayes, 100, 300, 0.3155, **0.118**, 0.034, 33, 0.026, 0.025
   0-4 against 5-9, pixels, data-free, PAC-Bayes, 100, 600, 0.161, **0.073**, 0.033, 52, 0.019, 0.018
   0-4 against 5-9, pixels, data-free, PAC-Bayes, 600, 150, 0.161, **0.087**, 0.029, 75, 0.017, 0.016
   Two random labels, pixels, data-free, PAC-Bayes, 100, 30, vacuous, **0.536**, 0.503, 8, 0.512, 0.505

The defaults of ``ImageFeatures`` and the settings of the first three rows were chosen on
the 10,000 test images and on scikit-learn's digits.
So their test errors are not independent of the choice. The kind of feature and the
network's defaults were developed with MNIST in view, which no bound here pays for.

A held-out certificate moves by about a tenth with the choice of its 12,000 counted rows.
It bounds the error on new images from the training set's source, so the error on a finite
test set from other writers can be a little above it.

Beside edges, the published bounds are for one convolutional network that learns its own
features, at confidence 0.95: 0.116 is by Lotfi et al. (2022), and 0.0123 by Viallard et al.
Beside pixels, they are for a randomised dense network, at confidence 0.965: 0.161 is
Dziugaite and Roy's (2017), on 55,000 rows, and the others are by Pérez-Ortiz, Rivasplata,
Shawe-Taylor and Szepesvári (2021).

Under a data-free prior we lose to the baseline: its bound is 3 to 5 times lower, and its
network makes a half to three quarters as many errors. Under a learnt prior our certificate
is itself a held-out bound, and is lower only because the network is better trained. Most of
the gain from edges is open to any model: on them the first row's baseline takes 47 seconds,
and ``SVC(C=10)`` has the same held-out bound of 0.0053 in 24.

**Tables**, at default settings on both sides, with standardised features and 20% of the
rows kept for testing. Bounds and errors are in percent; sets under 2,000 rows average five
splits. Our certificates here are held-out bounds. The last three columns are our time over
``MLPClassifier``'s.

.. csv-table::
   :header: Data, Certificate, Hold-out bound, Test error, "``MLPClassifier``", Fit, Predict, One row

   haberman, 37.0, 37.0, 29.0, 29.0, 0.18, 0.78, 0.74
   ionosphere, 16.6, 17.3, 10.1, 9.9, 0.16, 0.78, 0.74
   tictactoe, 3.4, 6.7, 2.1, 2.8, 0.11, 0.80, 0.73
   german, 31.7, 33.9, 27.0, 26.8, 0.11, 0.83, 0.73
   banknote, 1.39, 1.35, 0, 0, 0.11, 0.80, 0.73
   spambase, 9.5, 6.6, 6.2, 6.3, 0.08, 0.94, 0.76
   mushroom, 0.23, 0.23, 0, 0, 0.68, 0.99, 0.75
   pendigits, 0.82, 0.82, 0.41, 0.73, 0.08, 0.75, 0.59
   phishing, 4.0, 4.9, 2.9, 3.0, 0.11, 0.96, 0.75
   letter, 4.9, 6.1, 3.5, 4.2, 0.09, 0.67, 0.56
   adult, 14.9, 18.1, 14.4, 15.5, 0.07, 0.77, 0.75
   shuttle, 0.13, 0.08, 0.06, 0.04, 0.13, 0.86, 0.60

At the median, the two test errors are within 0.1 point, the certificate is 0.98 of the hold-out's
bound, and the fit takes 0.11 of the time. The hold-out's bound is clearly lower on shuttle,
and on spambase, whose copied rows only ours discounts. With thousands of columns and fewer
rows than columns, the two fits take about the same time, and ours may be a little slower.
