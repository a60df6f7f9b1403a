"""From margins to scores, and from scored squares to one for each face."""

import numpy as np

from facecue.detect.grouping import group
from facecue.detect.jit import kernel
from facecue.model.parts import Calibration

# Two faces' centres are seldom this close, while a part of a face may be much smaller than it.
_SAME_FACE_REACH, _SAME_FACE_RATIO = 0.42, 2.5
_EVIDENCE_POWER = np.float32(1 / 8)


def probabilities(
    calibration: Calibration, margins: np.ndarray, evidence: np.ndarray | None = None
) -> np.ndarray:
    """float32 scores above 0, and at most 1. Without `evidence`, the cascade has no say."""
    scores = margins.astype(np.float32)
    weight = 0.0 if evidence is None else float(calibration.cascade)
    evidence = scores if evidence is None else evidence.astype(np.float32)
    _logistic(scores, float(calibration.slope), float(calibration.offset), evidence, weight)
    return scores


@kernel
def _logistic(
    margins: np.ndarray, slope: float, offset: float, evidence: np.ndarray, weight: float
) -> None:
    for n in range(len(margins)):
        odds = margins[n] * slope + offset + (weight * np.log(evidence[n]) if weight else 0.0)
        margins[n] = 1 / (1 + np.exp(min(-odds, 80.0)))


def decide(
    calibration: Calibration, squares: np.ndarray, margins: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each candidate's score, and the row numbers of those that stand for a face each.

    Between two sure scores the margins are noise, while the better box has the more evidence.
    """
    scores, ranked = probabilities(calibration, margins, squares[:, 3]), squares.copy()
    ranked[:, 3] = scores * squares[:, 3] ** _EVIDENCE_POWER
    return scores, best_of_each_face(ranked)


def best_of_each_face(squares: np.ndarray) -> np.ndarray:
    """The row numbers, best first, of the scored squares that no better one lies on."""
    return group(squares, _SAME_FACE_REACH, _SAME_FACE_RATIO)[0]
