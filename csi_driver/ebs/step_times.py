"""Learns how long one kind of step takes in this account, and says when a wait for it should read."""

import math
import random
from collections import deque

_REMEMBERED = 64
_FIRST_GUESS_SECONDS = 1.0
_SHORTEST_GAP_SECONDS = 0.1
_LONGEST_GAP_SECONDS = 30.0
# Reading every c·√t during steps of about t seconds gives the least total delay for the reads spent.
_GAP_PER_ROOT_SECOND = 0.18
_BACKOFF = 0.25  # each gap after the usual time is this much longer than the last


class StepTimes:
    def __init__(self) -> None:
        self._seconds: deque[float] = deque(maxlen=_REMEMBERED)
        self._earliest, self._usual_limit = _FIRST_GUESS_SECONDS / 4, _FIRST_GUESS_SECONDS * 4

    def record(self, unfinished_at: float, finished_at: float) -> None:
        """The step ended between these two reads. With no earlier read the estimate errs early."""
        self._seconds.append((unfinished_at + finished_at) / 2)
        known = sorted(self._seconds)
        tenth = len(known) // 10
        doubt = 1 + 1 / len(known)  # A few samples understate the spread.
        self._earliest, self._usual_limit = known[tenth] / doubt, known[-1 - tenth] * doubt * 1.5

    def next_read(self, waited: float) -> float:
        """When to read, given a read at `waited` (or none, at 0). Both count from the step's start."""
        gap = max(
            _SHORTEST_GAP_SECONDS,
            _GAP_PER_ROOT_SECOND * math.sqrt(waited),
            (waited - self._usual_limit) * _BACKOFF,
            # However slow steps usually are: under one read a second by 20 s, and one in 10 s by 120 s.
            (waited / 17) ** 1.3,
        )
        gap = min(gap, _LONGEST_GAP_SECONDS) * random.uniform(1, 1.1)
        return max(waited + gap, min(self._earliest, waited + _LONGEST_GAP_SECONDS))
