Neural networks
---------------

``python -m benchmarks.networks --data FOLDER``, at ``delta=0.05``. Without
``FOLDER/images/mnist.npz``, MNIST (LeCun, Cortes and Burges) comes through ``fetch_openml``.

**MNIST**, fitted on the 60,000 training images. "Edges" is
``ImageFeatures((28, 28), align=True)``. Times include the features and the certificates.
Memory peaks at 2.1 GB. The
baseline is ``MLPClassifier`` with the same input and layers, trained for up to 40 epochs on
80% of the rows and bounded on the rest. Each row is its own statement at ``delta``.

.. csv-table::
   :header: Task, Input, Prior, Kind of bound, Layers, "``max_iter``", Published, Certificate, Test error, Seconds, Baseline's bound, Its test error

   Ten digits, edges, learnt, held-out, 400, auto, 0.0123, **0.0056**, 0.0041, 13, 0.0056, 0.0049
   Ten digits, edges, data-free, PAC-Bayes, none, 300, 0.116, **0.029**, 0.010, 12, 0.0089, 0.0054
   Ten digits, edges, data-free, PAC-Bayes, 32, 300, 0.116, **0.032**, 0.009, 17, 0.0079, 0.0067
   Ten digits, pixels, learnt, held-out, "400, 200", auto, 0.0279, **0.0129**, 0.0117, 37, 0.0173, 0.0164
   "Ten digits, defaults", pixels, learnt, held-out, 100, auto, , **0.0189**, 0.0184, 10, 0.026, 0.025
   Ten digits, pixels, data-free, PAC-Bayes, 100, 300, 0.3155, **0.117**, 0.037, 43, 0.026, 0.025
   0-4 against 5-9, pixels, data-free, PAC-Bayes, 100, 600, 0.161, **0.073**, 0.032, 70, 0.019, 0.018
   0-4 against 5-9, pixels, data-free, PAC-Bayes, 600, 150, 0.161, **0.088**, 0.029, 112, 0.017, 0.016
   Two random labels, pixels, data-free, PAC-Bayes, 100, 30, vacuous, **0.535**, 0.503, 9, 0.512, 0.505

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
is itself a held-out bound, and is lower only where the network is better trained. Most of
the gain from edges is open to any model: on them the first row's baseline takes 26 seconds,
and ``SVC(C=10)`` has a lower held-out bound, of 0.0053, in 12.

**Tables** (``--tasks tables``): the twelve classification sets, standardised, beside
``MLPClassifier`` at its defaults. At the median, the test errors are within 0.1 point, our held-out
certificate is 0.98 of its hold-out, and the fit takes 0.13 of the time. Its hold-out is clearly lower
on shuttle, and on spambase, whose copied rows only ours discounts.
