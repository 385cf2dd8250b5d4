"""The time that waits and caches go by."""

import asyncio

# EC2's reads trail its writes and can go backwards. AWS states no bound; the longest lag reported
# is 3 s, and EC2's timestamps round to the second. A read that begins this long after a change is
# taken to show it. Whatever would rest on reads alone waits this long first.
SETTLE_SECONDS = 4.0


def now() -> float:
    return asyncio.get_running_loop().time()
