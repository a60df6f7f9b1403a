"""Labelled photos, read from COCO files."""

from dataclasses import dataclass
from pathlib import Path

import msgspec
import numpy as np

from facecue_train.errors import TrainingError


@dataclass(frozen=True, eq=False)
class Photo:
    """An image file and its labels, in the pixels of the upright image."""

    path: Path
    boxes: np.ndarray  # (n, 4): x, y, width, height
    landmarks: np.ndarray  # (n, 5, 2): NaN where there are none
    confidences: np.ndarray  # (n,): the labeller's, or 1
    ignored: np.ndarray  # (m, 4): boxes that are neither faces nor background


class _Image(msgspec.Struct):
    id: int | str
    file_name: str


class _Label(msgspec.Struct):
    image_id: int | str
    bbox: tuple[float, float, float, float]
    iscrowd: int | bool = 0
    score: float = 1.0
    keypoints: list[float] = []


class _Coco(msgspec.Struct):
    images: list[_Image]
    annotations: list[_Label] = []


def read_coco(path: Path) -> list[Photo]:
    """Read a COCO file whose file names are relative to it. Every category counts as a face."""
    try:
        coco = msgspec.json.decode(path.read_text("utf-8-sig"), type=_Coco)
    except (OSError, UnicodeError, msgspec.DecodeError) as error:
        raise TrainingError(f"{path} cannot be read as a COCO file: {error}") from error
    labels: dict[int | str, list[_Label]] = {image.id: [] for image in coco.images}
    for label in coco.annotations:
        if label.image_id not in labels:
            raise TrainingError(f"{path} has a box for image {label.image_id!r}, but no such image")
        labels[label.image_id].append(label)
    return [_photo(path.parent / image.file_name, labels[image.id]) for image in coco.images]


def _photo(path: Path, labels: list[_Label]) -> Photo:
    faces = [label for label in labels if not label.iscrowd and min(label.bbox[2:]) > 0]
    points = np.array([f.keypoints if len(f.keypoints) == 15 else [0] * 15 for f in faces], float)
    points = points.reshape(-1, 5, 3)
    return Photo(
        path,
        np.array([face.bbox for face in faces]).reshape(-1, 4),
        np.where(points[..., 2:] > 0, points[..., :2], np.nan),
        np.array([face.score for face in faces]),
        np.array([label.bbox for label in labels if label.iscrowd]).reshape(-1, 4),
    )
