"""Errors that keep their type, and say more."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NoReturn


@contextmanager
def explaining(context: str) -> Iterator[None]:
    """Put ``context`` before the message of an error about a value or a type."""
    try:
        yield
    except (TypeError, ValueError) as error:
        raise_with(error, context)


def raise_with(error: Exception, context: str, advice: str = "") -> NoReturn:
    """Raise an error of the same type, chained to ``error``, that says more."""
    try:
        fuller = type(error)(f"{context} {error}\n{advice}".rstrip())
    except Exception:  # its constructor takes other arguments
        fuller = None
    if fuller is not None:
        raise fuller from error
    vars(error).setdefault("__notes__", []).append(f"{context} {advice}".rstrip())
    raise error
