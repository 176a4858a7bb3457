"""Slow, plain, high-precision versions of the quantities behind the bounds."""

import mpmath
from hypothesis import settings
from hypothesis import strategies as st

mp = mpmath.mp.clone()
mp.dps = 40

seeded = settings(max_examples=60, derandomize=True, deadline=None, database=None)

rates = st.floats(0, 1)
deltas = st.floats(1e-300, 0.99)
nats = st.floats(0, 1e4)
sizes = st.integers(1, 1000) | st.integers(1, 10**12)


def kl(q, p):
    with mp.workdps(700):  # 1 - p is exact for every float, with digits to cancel
        q, p = mp.mpf(q), mp.mpf(p)
        pairs = [(q, p), (1 - q, 1 - p)]
        return sum(a * mp.log(a / b) if b else mp.inf for a, b in pairs if a)


def kl_inverse(q, budget, end=1):
    inside, outside = mp.mpf(q), mp.mpf(end)
    for _ in range(70):
        middle = (inside + outside) / 2
        if kl(q, middle) <= budget:
            inside = middle
        else:
            outside = middle
    return outside


def xi(n):
    return mp.fsum(
        mp.binomial(n, k) * (mp.mpf(k) / n) ** k * (mp.mpf(n - k) / n) ** (n - k)
        for k in range(n + 1)
    )


def binomial_cdf(k, n, p):
    if p == 1:
        return mp.mpf(k == n)
    p = mp.mpf(p)
    total = term = mp.binomial(n, k) * p**k * mp.exp((n - k) * mp.log1p(-p))
    while term > 1e-25 * total:
        term *= k * (1 - p) / ((n - k + 1) * p)
        total += term
        k -= 1
    return total


def assert_close(value, exact, tolerance=1e-11):
    assert abs(value - exact) <= tolerance * abs(exact), (value, exact)
