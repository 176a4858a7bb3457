Neural networks
---------------

``python -m benchmarks.networks --data FOLDER``, on one core of an AMD EPYC with
OpenBLAS's AVX-512 kernels, at ``delta=0.05``. Without ``FOLDER/images/mnist.npz``, MNIST
(LeCun, Cortes and Burges) comes through ``fetch_openml``.

**MNIST**, from the raw pixels of the 60,000 training images. Times are CPU seconds,
certification included, and the process peaked at 1.2 GB. The hold-out is
``MLPClassifier`` with the same layers, trained for up to 40 epochs on 80% of the rows and
bounded on the rest.

.. csv-table::
   :header: Task, Prior, Layers, "``max_iter``", Published, Certificate, Test error, Gibbs certificate, Seconds, Hold-out bound, Its test error

   0-4 against 5-9, data-free, 100, 600, 0.161, **0.073**, 0.034, 0.090, 52, 0.019, 0.018
   0-4 against 5-9, data-free, 600, 150, 0.161, **0.087**, 0.032, 0.115, 75, 0.017, 0.016
   Ten digits, data-free, 100, 300, 0.3155, **0.116**, 0.039, 0.147, 33, 0.026, 0.025
   Ten digits, learnt, "400, 200", auto, 0.0279, **0.0126**, 0.0129, 0.0166, 32, 0.0173, 0.0164
   "Ten digits, defaults", learnt, 100, auto, , **0.0183**, 0.0183, 0.0234, 9, 0.026, 0.025
   Two random labels, data-free, 100, 30, vacuous, **0.511**, 0.495, 0.515, 8, 0.512, 0.505

With ``--seed 1`` and the AVX2 kernels, the certificates are 0.074, 0.086, 0.116, 0.0148,
0.0209 and 0.512, and the longest fit takes 119 seconds. A learnt prior's certificate moves
with the choice of the 12,000 counted rows: at the defaults, seeds 0 to 4 give 0.0183 to
0.0214, with a mean of 0.0202.

The published bounds are for a randomised network, at confidence 0.965: 0.161 is Dziugaite
and Roy's (2017), on 55,000 rows, and the others are by Pérez-Ortiz, Rivasplata,
Shawe-Taylor and Szepesvári (2021).

Under a data-free prior we lose to the hold-out: its bound is 4 to 5 times lower, and its
network makes a half to two thirds as many errors. Under a learnt prior our certificate is
itself a hold-out bound, and is lower only because the network is better trained.

**Tables**, at default settings on both sides, with standardised features and 20% of the
rows kept for testing. Bounds and errors are in percent; sets under 2,000 rows average five
splits. The last three columns are our time over ``MLPClassifier``'s.

.. csv-table::
   :header: Data, Certificate, Hold-out bound, Test error, "``MLPClassifier``", Fit, Predict, One row

   haberman, 36.8, 37.0, 29.7, 29.0, 0.18, 0.78, 0.74
   ionosphere, 15.2, 17.3, 9.3, 9.9, 0.16, 0.78, 0.74
   tictactoe, 3.5, 6.7, 1.9, 2.8, 0.11, 0.80, 0.73
   german, 32.0, 33.9, 26.2, 26.8, 0.11, 0.83, 0.73
   banknote, 1.38, 1.35, 0, 0, 0.11, 0.80, 0.73
   spambase, 8.1, 6.6, 5.7, 6.3, 0.08, 0.94, 0.76
   mushroom, 0.23, 0.23, 0, 0, 0.68, 0.99, 0.75
   pendigits, 0.75, 0.82, 0.32, 0.73, 0.08, 0.75, 0.59
   phishing, 3.5, 4.9, 2.9, 3.0, 0.11, 0.96, 0.75
   letter, 4.6, 6.1, 3.5, 4.2, 0.09, 0.67, 0.56
   adult, 15.9, 18.1, 14.5, 15.5, 0.07, 0.77, 0.75
   shuttle, 0.11, 0.08, 0.03, 0.04, 0.13, 0.86, 0.60

At the median, our test error is half a point lower, the certificate is 0.93 of the
hold-out's bound, and the fit takes 0.11 of the time. The hold-out's bound is clearly lower
on spambase and shuttle. With thousands of columns and fewer rows than columns, the two
fits take about the same time, and ours may be a little slower.
