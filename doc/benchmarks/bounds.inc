The bounds themselves
---------------------

``python -m benchmarks.bounds --seed 1``, with SciPy 1.17, in CPU
microseconds per value. The kl inverse is timed against ``scipy.optimize.brentq`` on a plain
``math`` function, over the first 10,000 of the same inputs. The binomial tail is timed
against ``scipy.stats.beta.isf``, for n from 100 to 100,000. Our times include the argument
checks.

=================================== ====== ====== ========
Task                                Ours   SciPy  Speed-up
=================================== ====== ====== ========
kl inverse, a million at once       0.14   12.8   89
kl inverse, scalar calls            2.3    12.8   5.6
Binomial tail, scalar calls         4.2    30     7.2
Binomial tail, 10,000 at once       2.0    0.85   0.42
=================================== ====== ====== ========

We lose on a vector of binomial tails, where we sum each tail term by term to check that the
answer is on the safe side.
