"""Public names for classes that are defined in private modules."""

from collections.abc import Callable
from typing import TypeVar

_Class = TypeVar("_Class", bound=type)


def public(module: str) -> Callable[[_Class], _Class]:
    """Make pickles name a class by ``module``, so that they survive a moved file."""

    def rename(cls: _Class) -> _Class:
        cls.__module__ = module
        return cls

    return rename
