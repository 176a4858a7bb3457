"""A gambler who bets, row by row, that the losses run above a bound.

While each loss has a conditional mean of at most the bound, no bet is favourable, so
the wealth is a supermartingale that starts at 1. By Ville's inequality it ever reaches
1 / delta with probability at most delta. Part of the capital waits in reserve and joins
later, so that a long good past does not hide a change.
"""

import math

from skpacbayes._utils.kernel import kernel
from skpacbayes._utils.typing import Floats

# Accounts, which stake 1/2, 1/4, ... of themselves. The smallest sees a rise of 1%.
N_ACCOUNTS = 8
# Rows within which about a third of the reserve is staked. The rest goes so slowly that
# the delay grows only as the log of the time of a change.
_RESERVE_SCALE = 100.0


@kernel
def bet(
    ratios: Floats, n_before: int, goal: float, accounts: Floats, wealth: Floats
) -> int:
    """Bet on losses over their bound; return how many, as it stops at ``goal``."""
    reserve = 1 / math.sqrt(1 + n_before / _RESERVE_SCALE)
    for t in range(ratios.size):
        left = 1 / math.sqrt(1 + (n_before + t + 1) / _RESERVE_SCALE)
        stake, total = 1.0, 0.0
        for g in range(N_ACCOUNTS):
            stake /= 2
            accounts[g] = (accounts[g] + (reserve - left)) * (
                1 + stake * (ratios[t] - 1)
            )
            total += accounts[g]
        reserve = left
        wealth[t] = reserve + total / N_ACCOUNTS
        if wealth[t] >= goal:
            return t + 1
    return ratios.size
