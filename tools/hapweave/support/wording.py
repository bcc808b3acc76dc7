"""Lists in messages."""

from collections.abc import Sequence


def some_of(names: Sequence[object], most: int = 5) -> str:
    """The first few, and how many more there are."""
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(map(str, names[:most])) + more
