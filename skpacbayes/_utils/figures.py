"""Numbers as a reader wants them."""

import math
from decimal import ROUND_HALF_EVEN, Context


def figure(value: float, rounding: str = ROUND_HALF_EVEN) -> str:
    """Write a number to four significant figures, and without an exponent if it can."""
    if not math.isfinite(value):
        return "none" if math.isnan(value) else str(value)
    rounded = Context(4, rounding).create_decimal(repr(float(value))).normalize() + 0
    return f"{rounded:{'f' if -12 < rounded.adjusted() < 15 else 'g'}}"
