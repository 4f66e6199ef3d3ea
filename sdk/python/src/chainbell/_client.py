from collections.abc import Iterator
from dataclasses import dataclass

from .api import Operations, TransactionState


@dataclass(frozen=True)
class Changes:
    """A page of the changes feed."""

    items: list[TransactionState]
    """Oldest change first. A transaction appears again when its `state` changes."""
    cursor: str
    """Store it with what the items caused, and pass it as `after` next time."""


class Client(Operations):
    """Calls one installation with one key. A refusal raises ApiError, and nothing is retried."""

    def changes(self, after: str | None = None, limit: int = 1000) -> Iterator[Changes]:
        """Yield the changes feed from a cursor, or from its start, until it has caught up.

        The last page has no items: store its cursor too, or a quiet project's would pass the retention and be refused
        with 410.
        """
        while True:
            page = self.list_transaction_changes(after=after, limit=limit)
            after = page["meta"]["next_cursor"]
            if not after:
                raise ValueError("the answer is not a page of the changes feed")
            yield Changes(page["items"], after)
            if not page["items"]:
                return
