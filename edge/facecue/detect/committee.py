"""The SVDD committee: a pattern is a face if any member accepts it (Liu 3.2)."""

from collections.abc import Sequence

import numpy as np

from facecue.detect.rbf import Machines
from facecue.model.parts import Member


class Committee:
    """Members are asked in the model's order, which is by how often they accept."""

    def __init__(self, members: Sequence[Member]) -> None:
        self._machines = Machines(members)
        self._bounds = np.array([member.bound for member in members], np.float32)

    def votes(self, patterns: np.ndarray) -> np.ndarray:
        """bool (n, members): true at the first member that accepts each pattern, if any does.

        Later members are not asked. Every term of a member's sum is positive, so the member also
        stops once the sum passes its bound. Neither exit can change a decision.
        """
        return self._machines.sums(patterns, self._bounds) >= self._bounds

    def accepts(self, patterns: np.ndarray) -> np.ndarray:
        return np.logical_or.reduce(self.votes(patterns), axis=1)

    def depths(self, patterns: np.ndarray) -> np.ndarray:
        """(n, members): each member's full sum over its bound: at least 1 if it accepts."""
        return self._machines.sums(patterns) / self._bounds

    def margins(self, patterns: np.ndarray) -> np.ndarray:
        """The logarithm of the best member's depth."""
        return np.log(self.depths(patterns).max(axis=1))
