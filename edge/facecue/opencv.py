"""A stand-in for `cv2.CascadeClassifier`, which OpenCV 5's main wheel lacks. See docs/opencv.md.

Importing this module also gives `cv2` the `CASCADE_*` flags if it has none: scripts pass them.
"""

import math
import os
import re
from collections.abc import Sequence
from functools import lru_cache

import cv2
import numpy as np

from facecue.detect.detector import SMALLEST_FACE, Detector
from facecue.detect.face import Face
from facecue.model.file import SHIPPED, load_model
from facecue.model.parts import Model

CASCADE_DO_CANNY_PRUNING = 1
CASCADE_SCALE_IMAGE = 2
CASCADE_FIND_BIGGEST_OBJECT = 4
CASCADE_DO_ROUGH_SEARCH = 8

for _name in [name for name in globals() if name.startswith("CASCADE_")]:
    vars(cv2).setdefault(_name, globals()[_name])

_FACE_CASCADE = re.compile(
    r"(haar|lbp)cascade_(frontalface(_default|_alt|_alt2|_alt_tree|_improved)?|profileface)(\.xml)?"
)
_WINDOW = 24
# Where Haar's square lies on a face, in units of the face's size: medians over training photos.
_SQUARE, _RAISED = 1.056, 0.022

Column = np.ndarray | tuple[()]
Size = Sequence[float] | None


class CascadeClassifier:
    """Finds faces, with OpenCV's names, arguments and return types."""

    def __init__(self, filename: str | os.PathLike[str] | None = None) -> None:
        self._model: Model | None = None
        if filename is not None:
            self.load(filename)

    def load(self, filename: str | os.PathLike[str]) -> bool:
        """Take a stock face cascade's name, whose file need not exist, or a facecue model.

        Raises:
            ValueError: For any other cascade: faces in place of eyes would be a wrong answer.
        """
        name = re.split(r"[/\\]", os.fspath(filename))[-1].lower()
        if _FACE_CASCADE.fullmatch(name):
            self._model = load_model("default")
        elif filename in SHIPPED or name.endswith(".npz"):
            self._model = load_model(filename)
        else:
            raise ValueError(
                f"facecue finds only human faces, and cannot stand in for {name!r}. If that is a "
                "face cascade, pass 'default' instead; eyes and mouths are in Face.landmarks"
            )
        return True

    def empty(self) -> bool:
        return self._model is None

    def getOriginalWindowSize(self) -> tuple[int, int]:
        return _WINDOW, _WINDOW

    def detectMultiScale(
        self,
        image: np.ndarray,
        scaleFactor: float = 1.1,
        minNeighbors: int = 3,
        flags: int = 0,
        minSize: Size = None,
        maxSize: Size = None,
    ) -> Column:
        """int32 rows of x, y, width, height, best first; or the empty tuple.

        `minNeighbors` sets the strictness. `scaleFactor` and `flags` change nothing.
        """
        return self.detectMultiScale2(image, scaleFactor, minNeighbors, flags, minSize, maxSize)[0]

    def detectMultiScale2(
        self,
        image: np.ndarray,
        scaleFactor: float = 1.1,
        minNeighbors: int = 3,
        flags: int = 0,
        minSize: Size = None,
        maxSize: Size = None,
    ) -> tuple[Column, Column]:
        """The boxes, and for each the least `minNeighbors` that would drop it."""
        boxes, _, odds = self.detectMultiScale3(
            image, scaleFactor, minNeighbors, flags, minSize, maxSize
        )
        return boxes, np.array([_neighbours(value) for value in odds], np.int32) if len(
            boxes
        ) else ()

    def detectMultiScale3(
        self,
        image: np.ndarray,
        scaleFactor: float = 1.1,
        minNeighbors: int = 3,
        flags: int = 0,
        minSize: Size = None,
        maxSize: Size = None,
        outputRejectLevels: bool = False,
    ) -> tuple[Column, Column, Column]:
        """The boxes, the number of stages that each passed, and its log odds of being a face."""
        if self._model is None:
            raise cv2.error("the classifier is empty; load a face cascade first")
        if not scaleFactor > 1:
            raise cv2.error(f"scaleFactor must be greater than 1, not {scaleFactor}")
        smallest = max(_WINDOW, *_pair(minSize))
        largest = min(_pair(maxSize)) or math.inf
        if image is None or smallest > largest:  # A camera's failed read gives None.
            return (), (), ()
        image = image.get() if isinstance(image, cv2.UMat) else image
        boxes, odds = [], []
        for face in _detector(self._model, smallest, largest).detect(image):
            box, value = _square(face, *image.shape[:2]), _log_odds(face.score)
            if smallest <= box[2] <= largest and _neighbours(value) > minNeighbors:
                boxes.append(box)
                odds.append(value)
        if not boxes:
            return (), (), ()
        stages = np.full(len(boxes), len(self._model.cascade.stage_ends), np.int32)
        return np.array(boxes, np.int32), stages, np.array(odds)


def _pair(size: Size) -> tuple[float, float]:
    width, height = (0, 0) if size is None else size
    return max(width, 0), max(height, 0)


@lru_cache(maxsize=8)
def _detector(model: Model, smallest: float, largest: float) -> Detector:
    return Detector(
        model, max(smallest / _SQUARE, SMALLEST_FACE), largest / _SQUARE, threshold=0.05
    )


def _log_odds(score: float) -> float:
    return math.log(score / max(1 - score, 1e-7))


def _neighbours(log_odds: float) -> int:
    """Four at even odds, so that OpenCV's default `minNeighbors` is facecue's default threshold."""
    return int(4 * math.exp(log_odds / 2))


def _square(face: Face, height: int, width: int) -> tuple[int, int, int, int]:
    size = math.sqrt(face.width * face.height)
    side = min(round(size * _SQUARE), width, height)
    left = round(face.x + (face.width - side) / 2)
    top = round(face.y + (face.height - side) / 2 - size * _RAISED)
    return min(max(left, 0), width - side), min(max(top, 0), height - side), side, side
