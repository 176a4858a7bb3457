"""``delta``, and the union bounds that share it out."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

from skpacbayes._utils.constraints import check, interval
from skpacbayes.stored import Stored

# Shares such as 0.9, 0.05 and 0.05 add up to 1 only to within rounding.
_ROUNDING = 1e-14


@dataclass(frozen=True)
class Budget(Stored):
    """The chance of failure that one candidate may use.

    If each candidate's bound fails with probability at most its ``level``, and the
    levels add up to at most ``delta``, then all the bounds hold together and any rule
    may pick among them. So shares must be fixed without the rows that count. The core
    refuses candidates whose levels add up to more.

    Attributes
    ----------
    delta : float
        The whole chance of failure.
    payments : tuple of (str, float)
        Each choice that has been paid for, and the factor that it divides ``delta`` by.

    Examples
    --------
    >>> from skpacbayes.certificate import Budget
    >>> likely, unlikely = Budget(0.1).one_of("folds", 2).split("models", 0.8, 0.2)
    >>> round(likely.level, 6), round(unlikely.level, 6)
    (0.04, 0.01)
    """

    delta: float
    payments: tuple[tuple[str, float], ...] = ()

    def __post_init__(self) -> None:
        for choice, factor in self.payments:
            check(f"The number of {choice}", factor, interval(1, math.inf, "[)"))

    @property
    def level(self) -> float:
        """``delta`` after all payments."""
        return self.delta / math.prod(factor for _, factor in self.payments)

    def one_of(self, choice: str, n_options: float) -> "Budget":
        """Return the share of any one of ``n_options`` equal options.

        Options that are never tried have their share too. For a countable list of
        unequal ones, ``n_options`` is the inverse of this one's share.
        """
        if n_options == 1:
            return self
        return Budget(self.delta, (*self.payments, (choice, float(n_options))))

    def split(self, choice: str, *shares: float) -> list["Budget"]:
        """Return a budget for each share. The shares add up to at most 1."""
        if not (min(shares) > 0 and math.fsum(shares) <= 1 + _ROUNDING):
            raise ValueError(
                f"The shares of {choice} must be positive and add up to at most 1; got "
                f"{shares}."
            )
        return [self.one_of(choice, 1 / share) for share in shares]

    def check_covers(self, budgets: Iterable["Budget"]) -> None:
        """Refuse budgets that spend more than this one between them."""
        budgets = list(budgets)
        if any(budget.delta != self.delta for budget in budgets):
            raise ValueError(
                "A candidate has a Budget of its own. Share out the one that propose "
                "receives, with one_of or split."
            )
        spent = math.fsum(budget.level for budget in budgets)
        if not spent <= self.level * (1 + _ROUNDING):
            raise ValueError(
                f"The candidates spend {spent:.6g} between them, but delta is "
                f"{self.level:.6g}. Share the budget out with one_of or split."
            )
