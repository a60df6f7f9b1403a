"""Face crops come tight or padded, so a detector finds where in each the face lies."""

import logging
import math
from collections.abc import Sequence
from itertools import chain
from pathlib import Path

import cv2
import numpy as np

from facecue.capture.images import ImageError, read_image
from facecue.detect.detector import Detector
from facecue.model.parts import Model
from facecue_train.datasets.photos import Photo
from facecue_train.errors import TrainingError
from facecue_train.parallel import each, in_batches

_SEARCHED_SIDE = 96  # The square root of a crop's area, as it is searched.
_SMALLEST, _LEAST_SCORE = 22, 0.1
_ALIKE = 0.15  # How far the usual crop strays from the usual framing, in units of the face's size.
_LEAST_FOUND = 0.1
_GUESSED = 0.6  # The confidence of a box that is only the usual one, and may be off the face.

log = logging.getLogger(__name__)

_Found = tuple[Path, np.ndarray, np.ndarray | None]
"""A crop, its width and height, and its face's box and landmarks as seven (x, y) shares of them."""


def _find(detector: Detector, path: Path) -> _Found | str:
    try:
        pixels = read_image(path)
    except ImageError as error:
        return str(error)
    size = np.array(pixels.shape[::-1])
    scale = _SEARCHED_SIDE / math.sqrt(pixels.size)
    small = np.clip((size * scale).round().astype(int), 1, 4 * _SEARCHED_SIDE)
    method = cv2.INTER_AREA if scale < 1 else cv2.INTER_CUBIC
    # With a border, the box of a tightly cut face is not clipped.
    pad = _SEARCHED_SIDE // 6
    pixels = cv2.resize(pixels, small.tolist(), interpolation=method)
    faces = detector.detect(cv2.copyMakeBorder(pixels, *[pad] * 4, cv2.BORDER_REPLICATE))
    if not faces:
        return path, size, None
    face = max(faces, key=lambda face: face.score * face.width)  # A bystander's is smaller.
    points = np.array([(face.x, face.y), *(face.landmarks or [(np.nan, np.nan)] * 5)]) - pad
    return path, size, np.insert(points, 1, (face.width, face.height), axis=0) / small


def _find_all(detector: Detector, paths: Sequence[Path]) -> list[_Found | str]:
    return [_find(detector, path) for path in paths]


def label_crops(crops: Sequence[Photo], model: Model) -> tuple[list[Photo], list[str]]:
    """Give each crop a model-labelled box; also return a line for each that is left out.

    Faces that the model misses are worth learning too. They get the box that the others
    usually have, if the others are framed alike.
    """
    detector = Detector(model, min_size=_SMALLEST, threshold=_LEAST_SCORE)
    jobs = [(detector, batch) for batch in in_batches([crop.path for crop in crops], 100)]
    results = list(chain.from_iterable(each(_find_all, jobs, "finding faces", here=True)))
    problems = [result for result in results if isinstance(result, str)]
    read = [result for result in results if not isinstance(result, str)]
    if not read:
        return [], problems
    boxes = np.array([shares[:2].ravel() for _, _, shares in read if shares is not None])
    if len(boxes) < _LEAST_FOUND * len(read):
        raise TrainingError(
            f"a face was found in only {len(boxes)} of the {len(read)} images without labels; "
            "each must be a crop of one upright face, or else needs a labelled box"
        )
    usual = np.median(boxes, axis=0)
    alike = np.median(np.abs(boxes - usual).max(axis=1)) <= _ALIKE * usual[2:].mean()
    guess = np.vstack([usual.reshape(2, 2), np.full((5, 2), np.nan)]) if alike else None

    photos = []
    for path, size, found in read:
        if (shares := guess if found is None else found) is None:
            log.info("%s: passed over, as no face was found in it", path)
        else:
            box, points = np.split(shares * size, [2])
            confidence = np.array([_GUESSED if found is None else 1.0])
            photos.append(Photo(path, box.reshape(1, 4), points[None], confidence, labelled=True))
    log.info(
        "crops: found the face in %d, and gave %d the usual box",
        len(boxes),
        len(photos) - len(boxes),
    )
    return photos, problems
