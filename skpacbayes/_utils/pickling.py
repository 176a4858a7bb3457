"""Pickles that say their format, so that a later release can open them."""

import inspect
from typing import Any

# Version 0.1.0 wrote no stamp; its pickles are format 1.
FORMAT = 2
_STAMP = "_skpacbayes_format"


class Versioned:
    """An estimator that stamps its pickles, and upgrades those of older releases."""

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), _STAMP: FORMAT}

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = dict(state)
        stored = state.pop(_STAMP, 1)
        if stored > FORMAT:
            raise ValueError(
                f"This {type(self).__name__} was pickled in the newer format {stored}, "
                f"and this release reads format {FORMAT}. Upgrade skpacbayes."
            )
        if stored < FORMAT:
            for name, parameter in inspect.signature(type(self)).parameters.items():
                state.setdefault(name, parameter.default)
            self._upgrade(state)
        vars(self).update(state)

    def _upgrade(self, state: dict[str, Any]) -> None:
        """Bring the fitted attributes of format 1 up to date, in place."""
