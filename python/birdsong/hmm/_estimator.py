"""What scikit-learn asks of an estimator, without needing scikit-learn."""

import inspect
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from typing_extensions import Self


class Estimator:
    """An object that keeps each argument of its constructor, unchanged, as an attribute."""

    @classmethod
    def _defaults(cls) -> dict[str, Any]:
        arguments = inspect.signature(cls).parameters.values()
        named = (
            one
            for one in arguments
            if one.kind not in (one.VAR_KEYWORD, one.VAR_POSITIONAL)
        )
        return {one.name: one.default for one in named}

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The constructor's arguments. `deep` is moot, since none is an estimator."""
        return {name: getattr(self, name) for name in self._defaults()}

    def set_params(self, **arguments: Any) -> "Self":
        """Change some of the constructor's arguments."""
        known = self._defaults()
        for name in arguments.keys() - known.keys():
            raise ValueError(
                f"there is no argument {name!r}; there are {', '.join(known)}"
            )
        vars(self).update(arguments)
        return self

    def __repr__(self) -> str:
        shown = {name: repr(value) for name, value in self.get_params().items()}
        defaults = self._defaults()
        own = (
            f"{name}={text}"
            for name, text in shown.items()
            if text != repr(defaults[name])
        )
        return f"{type(self).__name__}({', '.join(own)})"

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import Tags, TargetTags

        return Tags(estimator_type=None, target_tags=TargetTags(required=False))
