"""Things that will happen later, and the lock that makes the sandbox one sequence of events."""

import heapq
import itertools
import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from csi_driver.sandbox.clock import Clock

log = logging.getLogger(__name__)


class Timeline:
    """Events run when somebody next looks, each as of the moment it was due."""

    def __init__(self, clock: Clock) -> None:
        self.now = clock.now()
        self._clock = clock
        self._changed = threading.Condition()
        self._events: list[tuple[float, int, Callable[[], object]]] = []
        self._order = itertools.count()
        self._stopped = False

    def at(self, when: float, event: Callable[[], object]) -> None:
        heapq.heappush(self._events, (max(when, self.now), next(self._order), event))

    @contextmanager
    def present(self) -> Iterator[None]:
        """Hold the lock, with everything that is due already done."""
        with self._changed:
            self._catch_up()
            try:
                yield
            finally:
                self._catch_up()
                self._changed.notify()

    def keep_time(self) -> None:
        """Run events on time until stopped: a device must appear though nobody calls."""
        with self._changed:
            while not self._stopped:
                self._catch_up()
                due = self._clock.real(self._events[0][0] - self.now) if self._events else None
                self._changed.wait(due)

    def stop(self) -> None:
        with self._changed:
            self._stopped = True
            self._changed.notify()

    def _catch_up(self) -> None:
        present = max(self.now, self._clock.now())
        while self._events and self._events[0][0] <= present and not self._stopped:
            self.now, _, event = heapq.heappop(self._events)
            try:
                event()
            except OSError:
                # A full disk or a lack of loop devices must not fail an unrelated call.
                log.exception("the sandbox could not carry out a state change")
        self.now = present
