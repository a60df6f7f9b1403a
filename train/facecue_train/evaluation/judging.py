"""Which detections count as true, which as false, and which neither way."""

from dataclasses import dataclass

import numpy as np

from facecue.detect.detector import SIZE_TOLERANCE
from facecue_train.boxes import overlaps, to_squares
from facecue_train.datasets.photos import Photo
from facecue_train.scenes import MATCH

FALSE_PER_IMAGE = 0.1
"""Recall is quoted at this rate."""

_TOUCH = 0.15  # A detection that overlaps an uncounted face by more is not false.


@dataclass(frozen=True, eq=False)
class Verdict:
    """One image's detections, judged."""

    scores: np.ndarray  # For each counted face, its detection's; -inf if it has none.
    overlaps: np.ndarray  # For each counted face.
    false: np.ndarray  # Rows of centre x, centre y, size, score.


class Truth:
    """A photo's faces. Those that are small or marked as a crowd count neither way."""

    def __init__(self, photo: Photo, min_size: float) -> None:
        squares = to_squares(photo.boxes)
        counted = squares[:, 2] >= min_size
        self.faces, self._min_size, self._complete = squares[counted], min_size, photo.complete
        self._others = np.concatenate([squares[~counted], to_squares(photo.ignored)])

    def judge(self, found: np.ndarray) -> Verdict:
        """Match rows of centre x, centre y, size and score, best first; a face has one match."""
        found = found[found[:, 2] >= SIZE_TOLERANCE * self._min_size]
        found = found[np.argsort(-found[:, 3], kind="stable")]
        scores, fits = np.full(len(self.faces), -np.inf), np.zeros(len(self.faces))
        false = self._could_be_false(found)
        for n, row in enumerate(overlaps(found, self.faces)):
            row = row * (fits == 0)
            if row.max(initial=0) >= MATCH:
                scores[row.argmax()], fits[row.argmax()], false[n] = found[n, 3], row.max(), False
        return Verdict(scores, fits, found[false])

    def tally(self, candidates: np.ndarray) -> tuple[int, int]:
        """The faces that some candidate is on, and the candidates that are on no face."""
        on = overlaps(candidates, self.faces) >= MATCH
        return on.any(axis=0).sum(), (self._could_be_false(candidates) & ~on.any(axis=1)).sum()

    def _could_be_false(self, squares: np.ndarray) -> np.ndarray:
        return (overlaps(squares, self._others).max(axis=1, initial=0) <= _TOUCH) & self._complete


@dataclass(frozen=True, eq=False)
class Curve:
    """Recall against false detections, as the threshold falls."""

    faces: np.ndarray  # Each face's score, or -inf.
    false: np.ndarray  # The false detections' scores, highest first.
    images: int

    @classmethod
    def of(cls, verdicts: list[Verdict]) -> "Curve":
        false = np.sort(np.concatenate([verdict.false[:, 3] for verdict in verdicts]))[::-1]
        return cls(np.concatenate([verdict.scores for verdict in verdicts]), false, len(verdicts))

    def bar(self, false_per_image: float) -> float:
        """The score that a face must beat, at this rate."""
        allowed = int(false_per_image * self.images + 1e-9)
        return self.false[allowed] if allowed < len(self.false) else -np.inf

    def recall(self, false_per_image: float = FALSE_PER_IMAGE) -> float | None:
        return percent((self.faces > self.bar(false_per_image)).sum(), len(self.faces))


def percent(part: float, whole: float) -> float | None:
    return round(float(100 * part / whole), 2) if whole else None
