"""Results as rows with named fields."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, TypeVar

if TYPE_CHECKING:
    import pandas

Row = TypeVar("Row", bound=tuple[Any, ...])


class Table(list[Row]):
    """A list of named tuples, which knows its `columns` even when it is empty."""

    def __init__(self, row: type[Row], rows: Iterable[Iterable[Any]] = ()) -> None:
        super().__init__(row(*values) for values in rows)
        self.columns: tuple[str, ...] = vars(row)["_fields"]

    def to_pandas(self) -> "pandas.DataFrame":
        """The rows as a `DataFrame`. This alone needs pandas."""
        import pandas

        return pandas.DataFrame(list(self), columns=list(self.columns))
