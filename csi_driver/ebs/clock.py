"""The time that waits and caches go by."""

import asyncio
import time
from datetime import datetime

# EC2's reads trail its writes and can go backwards. AWS states no bound; the longest lag reported
# is 3 s, and EC2's timestamps round to the second. A read that begins this long after a change is
# taken to show it. Whatever would rest on reads alone waits this long first.
SETTLE_SECONDS = 4.0


def now() -> float:
    return asyncio.get_running_loop().time()


class AwsClock:
    """AWS's time of day, from the dates of its replies. It errs only on the early side."""

    def __init__(self) -> None:
        self._offset: float | None = None  # from `now`

    def observe(self, date: datetime) -> None:
        """A date is cut to the second, so keep the one that was cut least, until another contradicts it."""
        at_least = date.timestamp() - now()
        if self._offset is None or not at_least < self._offset < at_least + 1:
            self._offset = at_least

    def time(self) -> float:
        return time.time() if self._offset is None else now() + self._offset
