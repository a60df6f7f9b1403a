"""The mixture of SVMs: a second layer decides on the first layer's margins (Meynet 2.2)."""

import numpy as np

from facecue.detect.rbf import Machines
from facecue.model.parts import Mixture


class Experts:
    """Runs a mixture on patterns."""

    def __init__(self, mixture: Mixture) -> None:
        self._first, self._second = Machines(mixture.experts), Machines([mixture.arbiter])

    def first_layer(self, patterns: np.ndarray) -> np.ndarray:
        """float32 (n, experts) margins."""
        return self._first.sums(patterns)

    def margins(self, patterns: np.ndarray) -> np.ndarray:
        """The second layer's margins: positive for faces."""
        return self._second.sums(self.first_layer(patterns)).ravel()
