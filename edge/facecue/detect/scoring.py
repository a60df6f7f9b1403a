"""From margins to scores, and from scored squares to one for each face."""

import numpy as np

from facecue.detect.grouping import group
from facecue.model.parts import Calibration

# Two faces' centres are seldom this close, while a part of a face may be much smaller than it.
_SAME_FACE_REACH, _SAME_FACE_RATIO = 0.42, 2.5


def probabilities(
    calibration: Calibration, margins: np.ndarray, evidence: np.ndarray | float = 1.0
) -> np.ndarray:
    """Scores above 0, and at most 1."""
    odds = margins * calibration.slope + np.log(evidence) * calibration.cascade + calibration.offset
    return 1 / (1 + np.exp(np.minimum(-odds, 80)))


def best_of_each_face(squares: np.ndarray) -> np.ndarray:
    """The row numbers, best first, of the scored squares that no better one lies on."""
    return group(squares, _SAME_FACE_REACH, _SAME_FACE_RATIO)[0]
