"""The Detector, which joins the stages."""

import math
import os
import threading
from collections.abc import Iterable
from numbers import Integral, Real
from operator import attrgetter

import numpy as np

from facecue.detect.candidates import Proposer
from facecue.detect.face import Face, Region
from facecue.detect.pyramid import Pyramid, middle_crops
from facecue.detect.scoring import decide, probabilities
from facecue.detect.simd import aligned
from facecue.detect.verdicts import Judge
from facecue.detect.windows import image_tiles, region_tiles
from facecue.detect.workers import Workers
from facecue.model.file import load_model
from facecue.model.parts import Model

SMALLEST_FACE = 10
MAX_THREADS = 64
SIZE_TOLERANCE = 0.8
"""A box's size is an estimate, so one this much under `min_size`, or over `max_size`, is kept."""

_PATCHES_AT_ONCE = 1000


class _Room(threading.local):
    """A thread's pyramid, up to 1080p. Fresh pages would cost more than building it does."""

    def __init__(self) -> None:
        self.pixels = aligned(3 * 2**20, np.uint8)


_room = _Room()


class Detector:
    """Finds faces in images. One detector may serve several threads, and any image size.

    Args:
        model: "default", "classic", or the path of a model file. A `Model` is taken unchecked.
        min_size, max_size: The faces to search for, in pixels. A face's size is the square
            root of its box's area. Halving `min_size` makes a search about four times dearer.
        threshold: The least score to report, from 0 to 1. It only filters.
        threads: How many cores may share one image. The results do not depend on it.

    Raises:
        ModelError: If the model cannot be used.
        ValueError: If a setting is out of range.
    """

    def __init__(
        self,
        model: str | os.PathLike[str] | Model = "default",
        min_size: float = 40,
        max_size: float | None = None,
        threshold: float = 0.5,
        threads: int = 1,
    ) -> None:
        _check("min_size", min_size, Real, SMALLEST_FACE, math.inf)
        if max_size is not None:
            _check("max_size", max_size, Real, min_size, math.inf)
        _check("threshold", threshold, Real, 0, 1)
        _check("threads", threads, Integral, 1, MAX_THREADS)
        self._sizes = float(min_size), float(max_size or math.inf)
        self._threshold, self._workers = float(threshold), Workers(int(threads))

        self.model = model = model if isinstance(model, Model) else load_model(model)
        self._proposer = Proposer(model.cascade, model.min_evidence, model.looks[:-1])
        self._judge = Judge(model)
        self._looker = self._judge.looker

    @property
    def margin(self) -> float:
        """How much of a box's width and height `classify` expects to see on each side of it."""
        return self.model.margin

    def detect(self, image: np.ndarray, regions: Iterable[Region] | None = None) -> list[Face]:
        """Return the faces in an image, best first.

        Args:
            image: uint8 grey (height, width), BGR (height, width, 3) or BGRA (height, width, 4),
                with any strides.
            regions: Where to search, if not everywhere. Boxes are in the whole image's pixels.
        """
        image = _checked_image(image)
        height, width = image.shape[:2]
        if regions is None:
            tiles = image_tiles(width, height, *self._sizes)
        else:
            tiles = region_tiles(width, height, *self._sizes, regions)
        if not len(tiles):
            return []

        pyramid = Pyramid.of(image, self._workers, _room.pixels)
        candidates = self._proposer.propose(pyramid, tiles, self._workers)
        candidates = large_enough(candidates, self._sizes[0])
        if not len(candidates):
            return []
        squares, shapes, margins = self._judge.weigh(pyramid, candidates, self._workers)
        scores, best = decide(self.model.detection, squares, margins)
        squares[:, 3] = scores
        faces = [self._face(squares[n].tolist(), shapes[n], width, height) for n in best.tolist()]
        return sorted(filter(None, faces), key=attrgetter("score"), reverse=True)

    def classify(self, patches: np.ndarray) -> np.ndarray:
        """Score patches without searching: one look, from descriptor to mixture.

        Args:
            patches: uint8 grey (n, height, width), of any size. Each shows a `Face` box grown
                on every side by `margin`.

        Returns:
            float32 (n,) scores from 0 to 1; 0 where the committee rejects.
        """
        _check_bytes("patches", patches)
        if patches.ndim != 3 or 0 in patches.shape[1:]:
            raise ValueError(f"patches must have the shape (n, height, width), not {patches.shape}")
        descriptor = self._looker.descriptor
        size = (
            math.sqrt(patches.shape[1] * patches.shape[2]) * descriptor.face_side / descriptor.side
        )
        scores = np.zeros(len(patches), np.float32)
        for start in range(0, len(patches), _PATCHES_AT_ONCE):
            part = slice(start, start + _PATCHES_AT_ONCE)
            crops = middle_crops(patches[part], size, descriptor.side, descriptor.face_side)
            patterns = self._looker.patterns(crops)
            accepted = self._looker.committee.accepts(patterns).nonzero()[0]
            if len(accepted):
                margins = self._judge.margins(patterns.take(accepted, axis=0))
                scores[part][accepted] = probabilities(self.model.classification, margins)
        return scores

    def warm_up(self) -> None:
        """Compile the kernels, or load them from their cache, so that no later call has to."""
        pyramid = Pyramid.of(np.zeros((32, 32), np.uint8))
        self._proposer.propose(pyramid, image_tiles(32, 32, 16.0, 16.0))
        self._judge.weigh(pyramid, np.array([[16, 16, 16, 1]], np.float32))
        self.classify(np.zeros((1, 32, 32), np.uint8))
        probabilities(self.model.detection, np.zeros(1, np.float32))

    def _face(self, square: list[float], shape: np.ndarray, width: int, height: int) -> Face | None:
        """The face to report for a scored square, unless the settings exclude it."""
        x, y, size, score = square
        smallest, largest = self._sizes[0] * SIZE_TOLERANCE, self._sizes[1] / SIZE_TOLERANCE
        if not (score >= self._threshold and smallest <= size <= largest):
            return None
        aspect, landmarks = self.model.aspect, None
        if self._looker.descriptor.layers:
            aspect, *points = shape.tolist()
            if self.model.landmarks:
                landmarks = tuple(zip(points[::2], points[1::2], strict=True))
        half_width = size / math.sqrt(aspect) / 2
        half_height = half_width * aspect
        left, right = max(round(x - half_width), 0), min(round(x + half_width), width)
        top, bottom = max(round(y - half_height), 0), min(round(y + half_height), height)
        if right <= left or bottom <= top:
            return None
        return Face(left, top, right - left, bottom - top, score, landmarks)


def large_enough(candidates: np.ndarray, min_size: float) -> np.ndarray:
    """A crowd's small faces would take the last look only to be left out for their size."""
    return candidates.compress(candidates[:, 2] >= min_size * SIZE_TOLERANCE * 0.95, axis=0)


def _check(name: str, value: float, kind: type, low: float, high: float) -> None:
    if not (isinstance(value, kind) and low <= value <= high):
        number = "a whole number" if kind is Integral else "a number"
        limits = f"of at least {low}" if high == math.inf else f"from {low} to {high}"
        raise ValueError(f"{name} must be {number} {limits}, not {value!r}")


def _check_bytes(name: str, array: np.ndarray) -> None:
    if not isinstance(array, np.ndarray):
        raise TypeError(f"{name} must be a NumPy array of uint8, not {type(array).__name__}")
    if array.dtype != np.uint8:
        raise TypeError(f"{name} must have the dtype uint8 (0 to 255), not {array.dtype}")


def _checked_image(image: np.ndarray) -> np.ndarray:
    _check_bytes("image", image)
    if image.ndim == 2 or (image.ndim == 3 and image.shape[2] in (3, 4)):
        return image
    if image.ndim == 3 and image.shape[2] == 1:
        return image[..., 0]
    raise ValueError(
        "image must be grey (height, width), BGR (height, width, 3) or BGRA (height, width, 4), "
        f"not of shape {image.shape}"
    )
