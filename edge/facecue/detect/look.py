"""One look at candidates: crop, descriptor, eigenfaces, committee."""

from typing import NamedTuple

import numpy as np

from facecue.detect.committee import Committee
from facecue.detect.descriptor import Describer
from facecue.detect.eigenfaces import project
from facecue.detect.jit import kernel
from facecue.detect.pyramid import Pyramid
from facecue.model.parts import GEOMETRY, Look

SHAPE = 11
# In a mirror, left and right landmarks trade places, and every x changes sign.
_MIRROR_COLUMNS = np.array([0, 1, 2, 3, 6, 7, 4, 5, 8, 9, 12, 13, 10, 11])
_MIRROR_SIGNS = np.array([-1, 1, 1, 1] + [-1, 1] * 5, np.float32)
_NO_VOTES = np.zeros((0, 0), bool)
_SHARE_PIXELS = 20_000  # Crops of this many pixels in all are worth waking a thread for.


class Sightings(NamedTuple):
    """The candidates that a committee accepted, one a row."""

    candidates: np.ndarray  # centre x, centre y, size, evidence: moved onto the face
    patterns: np.ndarray
    shapes: np.ndarray  # height over width, then five (x, y); unset without a learned descriptor


class Looker:
    """Runs a look."""

    def __init__(self, look: Look) -> None:
        self.descriptor, self._eigenfaces = look.descriptor, look.eigenfaces
        self._describer = Describer(look.descriptor)
        self.committee = Committee(look.committee)
        self.share = _SHARE_PIXELS // look.descriptor.side**2

    def crops(self, pyramid: Pyramid, squares: np.ndarray) -> np.ndarray:
        return pyramid.crops(squares, self.descriptor.side, self.descriptor.face_side)

    def patterns(self, crops: np.ndarray) -> np.ndarray:
        return project(self._eigenfaces, self._describer.describe(crops))

    def examine(
        self, pyramid: Pyramid, candidates: np.ndarray, mirrored: bool = False
    ) -> Sightings:
        """`mirrored` is for a second opinion: the committee is not asked, so every row stays."""
        crops = self.crops(pyramid, candidates)
        outputs = self._describer.describe(crops[..., ::-1].copy() if mirrored else crops)
        patterns = project(self._eigenfaces, outputs)
        moved, shapes = np.empty_like(candidates), np.empty((len(candidates), SHAPE), np.float32)
        votes = _NO_VOTES if mirrored else self.committee.votes(patterns)
        learned = bool(self.descriptor.layers)
        count = _keep(votes, candidates, outputs, learned, mirrored, patterns, moved, shapes)
        return Sightings(moved[:count], patterns[:count], shapes[:count])


@kernel
def _keep(
    votes: np.ndarray,
    candidates: np.ndarray,
    outputs: np.ndarray,
    learned: bool,
    mirrored: bool,
    patterns: np.ndarray,
    moved: np.ndarray,
    shapes: np.ndarray,
) -> int:
    """Pack the accepted rows at the start of `patterns`, `moved` and `shapes`; count them."""
    kept, geometry = 0, outputs.shape[1] - GEOMETRY
    for n in range(len(candidates)):
        accepted = mirrored
        for member in range(votes.shape[1]):
            accepted |= votes[n, member]
        if not accepted:
            continue
        for column in range(patterns.shape[1]):
            patterns[kept, column] = patterns[n, column]
        for column in range(4):
            moved[kept, column] = candidates[n, column]
        for column in range(3 + SHAPE if learned else 0):
            value = outputs[n, geometry + column]
            if mirrored:
                value = outputs[n, geometry + _MIRROR_COLUMNS[column]] * _MIRROR_SIGNS[column]
            # Bounded, and NaN too, so that no model can send a crop or a box anywhere it likes.
            value = min(value, 1.0) if value > -1 else -1.0
            if column < 2:
                moved[kept, column] += value * candidates[n, 2]
            elif column == 2:
                moved[kept, 2] *= np.exp(value)
            elif column == 3:
                shapes[kept, 0] = np.exp(value)
            else:
                shapes[kept, column - 3] = candidates[n, column % 2] + value * candidates[n, 2]
        kept += 1
    return kept
