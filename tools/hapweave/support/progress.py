"""Progress: a bar on a terminal, plain log lines elsewhere."""

import logging
import sys
import time
from collections.abc import Iterable, Iterator
from typing import TypeVar

T = TypeVar("T")
SECONDS_BETWEEN_LINES = 10.0

log = logging.getLogger("hapweave")


def track(items: Iterable[T], label: str, total: int | None = None) -> Iterator[T]:
    """Yield `items`, showing how many are done once the work has taken a while."""
    if log.isEnabledFor(logging.INFO) and sys.stderr.isatty():
        from tqdm import tqdm

        tqdm.monitor_interval = 0  # its monitor would be one more thread
        yield from tqdm(items, desc=label, total=total, delay=1, leave=False)
        return
    last_line = time.monotonic()
    for done, item in enumerate(items, 1):
        yield item
        if time.monotonic() - last_line > SECONDS_BETWEEN_LINES:
            log.info("%s: %s%s", label, f"{done:,}", f" of {total:,}" if total else "")
            last_line = time.monotonic()
