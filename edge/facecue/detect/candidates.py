"""From an image to the few squares that deserve the last look."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from facecue.detect.cascade import Scanner
from facecue.detect.grouping import group
from facecue.detect.look import Looker
from facecue.detect.pyramid import Pyramid
from facecue.detect.workers import ALONE, Workers
from facecue.model.parts import Cascade, Look

# Windows merge within two strides and one level; a look brings a face's squares closer still.
_WINDOWS_REACH, _WINDOWS_RATIO = 0.26, 1.3
_LOOKED_REACH, _LOOKED_RATIO = 0.22, 1.45


class Proposer:
    """The cascade, and then any quick looks that come before the last.

    Candidates are float32 rows of centre x, centre y, size and evidence: the sum of the
    scores of the windows that they came from.
    """

    def __init__(self, cascade: Cascade, min_evidence: float, looks: Sequence[Look]) -> None:
        self._scanner, self._min_evidence = Scanner(cascade), min_evidence
        self._lookers = [Looker(look) for look in looks]

    def propose(self, pyramid: Pyramid, tiles: np.ndarray, workers: Workers = ALONE) -> np.ndarray:
        windows = self._scanner.scan(pyramid, tiles, workers)
        _, candidates = group(windows, _WINDOWS_REACH, _WINDOWS_RATIO)
        candidates = candidates.compress(candidates[:, 3] >= self._min_evidence, axis=0)
        for looker in self._lookers:
            accepted, *_ = workers.by_rows(
                partial(looker.examine, pyramid), candidates, looker.share
            )
            _, candidates = group(accepted, _LOOKED_REACH, _LOOKED_RATIO)
        return candidates
