"""A logged chat on its way to the public shape."""

from dataclasses import dataclass, field
from typing import Any

Row = dict[str, Any]
"""The filled cells of a row by column, with its `place` in the source and the number of its `file`."""


@dataclass
class Chat:
    """`record` is the dialogue less its messages, which `rows` become. A chat with `faults` is dropped."""

    place: str
    record: dict[str, Any]
    rows: list[Row]
    faults: list[str] = field(default_factory=list)
    repairs: set[str] = field(default_factory=set)
    listing_id: str | None = None
    listing_outcome: str | None = None

    @property
    def name(self) -> str:
        """Its id and place, for a report."""
        return f"{str(self.record['id'])[:60]} ({self.place})" if self.record.get("id") else self.place
