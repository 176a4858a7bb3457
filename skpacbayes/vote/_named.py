"""The parameters of named voters, as ``get_params`` and ``set_params`` see them."""

from collections.abc import Sequence
from typing import Any


class NamedVotersMixin:
    """For an estimator whose ``estimators`` may hold pairs of a name and a model."""

    estimators: Sequence[Any] | None

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the parameters.

        Parameters
        ----------
        deep : bool, default=True
            Also list named voters, and inner parameters as ``name__parameter``.

        Returns
        -------
        dict
            The values, by name.
        """
        found: dict[str, Any] = super().get_params(deep)  # type: ignore[misc]
        for name, model in self._named().items() if deep else ():
            inner = model.get_params() if hasattr(model, "get_params") else {}
            found.setdefault(name, model)
            found |= {f"{name}__{key}": value for key, value in inner.items()}
        return found

    def set_params(self, **params: Any) -> Any:
        """Set parameters, replace named voters, or set theirs as ``name__parameter``.

        Parameters
        ----------
        **params : dict
            The new values.

        Returns
        -------
        self : object
            The vote.
        """
        self.estimators = params.pop("estimators", self.estimators)
        own = self.get_params(deep=False).keys()
        for name in self._named().keys() & params.keys() - own:
            new = name, params.pop(name)
            entries = self.estimators or ()
            self.estimators = [new if _name_of(old) == name else old for old in entries]
        return super().set_params(**params)  # type: ignore[misc]

    def _named(self) -> dict[str, Any]:
        entries = self.estimators if isinstance(self.estimators, list | tuple) else ()
        return {name: entry[-1] for entry in entries if (name := _name_of(entry))}

    def _check_names(self) -> None:
        taken = set(self.get_params(deep=False))
        for name in filter(None, map(_name_of, self.estimators or ())):
            if name in taken or "__" in name:
                raise ValueError(
                    "Names in estimators must differ from each other and from the "
                    f"vote's parameters, and hold no '__'; got {name!r}."
                )
            taken.add(name)


def _name_of(entry: Any) -> str | None:
    is_pair = isinstance(entry, tuple) and len(entry) == 2
    return entry[0] if is_pair and isinstance(entry[0], str) else None
