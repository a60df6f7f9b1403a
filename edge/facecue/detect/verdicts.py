"""From candidates to margins: the last look, the mixture, and a second look in the mirror."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from facecue.detect.jit import kernel
from facecue.detect.look import Looker
from facecue.detect.mixture import Experts
from facecue.detect.pyramid import Pyramid
from facecue.detect.workers import ALONE, Workers
from facecue.model.parts import Model

HOPELESS = -1.0
"""A candidate with a lower margin gets no second look, which would hardly ever save it."""

_REJECTED = np.float32(-1)
_TRUST = 0.7  # The share of the second look in the box: it starts nearer to the face.


class Judge:
    """Decides on the candidates that reach a model's last look."""

    def __init__(self, model: Model) -> None:
        self.looker = Looker(model.looks[-1])
        self.margins = (Experts(model.mixture) if model.mixture else self.looker.committee).margins

    def weigh(
        self, pyramid: Pyramid, candidates: np.ndarray, workers: Workers = ALONE
    ) -> Sequence[np.ndarray]:
        """The candidates that the committee accepts, their shapes, and their margins.

        A learned descriptor looks again, at the mirror image of the box that it has refined. The
        two looks err differently, so their mean ranks better and gives a steadier box.
        """
        return workers.by_rows(partial(self._weigh, pyramid), candidates, self.looker.share)

    def _weigh(self, pyramid: Pyramid, candidates: np.ndarray) -> Sequence[np.ndarray]:
        squares, patterns, shapes = self.looker.examine(pyramid, candidates)
        margins = self.margins(patterns)
        if self.looker.descriptor.layers:
            hopeful = (margins > HOPELESS).nonzero()[0]
            again = self.looker.examine(pyramid, squares.take(hopeful, axis=0), mirrored=True)
            votes, second = (
                self.looker.committee.votes(again.patterns),
                self.margins(again.patterns),
            )
            _blend(hopeful, squares, shapes, margins, again.candidates, again.shapes, second, votes)
        return squares, shapes, margins


@kernel
def _blend(
    rows: np.ndarray,
    squares: np.ndarray,
    shapes: np.ndarray,
    margins: np.ndarray,
    new_squares: np.ndarray,
    new_shapes: np.ndarray,
    new_margins: np.ndarray,
    votes: np.ndarray,
) -> None:
    for n in range(len(rows)):
        row, second = rows[n], _REJECTED
        # The mixture has seen nothing that the committee rejects, and may say anything of it.
        for member in range(votes.shape[1]):
            if votes[n, member]:
                second = new_margins[n]
        margins[row] = (margins[row] + second) / 2
        for column in range(3):
            squares[row, column] += _TRUST * (new_squares[n, column] - squares[row, column])
        for column in range(shapes.shape[1]):
            shapes[row, column] += _TRUST * (new_shapes[n, column] - shapes[row, column])
