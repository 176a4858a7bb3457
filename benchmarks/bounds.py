"""Speed of the kl inverse and of the binomial tail, beside SciPy.

Run as ``python -m benchmarks.bounds``; it reads no data.
"""

import math

import numpy as np
from scipy.optimize import brentq
from scipy.stats import beta
from threadpoolctl import threadpool_limits

from benchmarks.common import cpu_seconds, make_parser, print_row
from skpacbayes.bounds import binomial_tail_bound
from skpacbayes.divergences import kl_inverse_upper

N_VECTOR = 1_000_000
N_LOOP = 10_000


def brentq_inverse(q, budget):
    """Invert kl by the quickest plain use of SciPy: ``math``, default tolerances."""

    def excess(p):
        return q * math.log(q / p) + (1 - q) * math.log((1 - q) / (1 - p)) - budget

    return brentq(excess, q, 1 - 1e-15)


def beta_quantile(n_errors, n, delta=0.05):
    return beta.isf(delta, n_errors + 1, n - n_errors)


def microseconds_in_loop(function, first, second):
    pairs = list(zip(first[:N_LOOP].tolist(), second[:N_LOOP].tolist(), strict=True))
    _, seconds = cpu_seconds(lambda: [function(*pair) for pair in pairs], repeats=3)
    return 1e6 * seconds / len(pairs)


def microseconds_in_vector(function, first, second):
    return 1e6 * cpu_seconds(function, first, second, repeats=3)[1] / first.size


def report(task, ours, peer):
    print(task.ljust(32), end="")
    print_row(ours, peer, peer / ours)


def main():
    rng = np.random.default_rng(make_parser(__doc__).parse_args().seed)
    print("microseconds per value".ljust(32), end="")
    print_row("ours", "SciPy", "speed-up")

    rates = rng.uniform(0.001, 0.5, N_VECTOR), 10 ** rng.uniform(-4, 0, N_VECTOR)
    loop = microseconds_in_loop(brentq_inverse, *rates)
    report(
        "kl inverse, 1e6 at once",
        microseconds_in_vector(kl_inverse_upper, *rates),
        loop,
    )
    report(
        "kl inverse, scalar calls", microseconds_in_loop(kl_inverse_upper, *rates), loop
    )

    n = (10 ** rng.uniform(2, 5, N_LOOP)).astype(int)
    counts = rng.binomial(n, rates[0][:N_LOOP]), n
    for task, clock in (
        ("1e4 at once", microseconds_in_vector),
        ("scalar calls", microseconds_in_loop),
    ):
        times = clock(binomial_tail_bound, *counts), clock(beta_quantile, *counts)
        report(f"binomial tail, {task}", *times)


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
