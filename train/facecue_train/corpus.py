"""The training data, decoded once into the run's folder and mapped from there."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from facecue.capture.images import ImageError, read_image
from facecue.files import atomic_write
from facecue_train.annotations import Photo
from facecue_train.boxes import to_squares
from facecue_train.errors import TrainingError
from facecue_train.parallel import each
from facecue_train.tiles import SIDE, cut_tiles

MAX_SCENE_SIDE = 640
MIN_FACES = 50
_MIN_SCENE_FACE = 24  # Smaller faces in scenes are too blurred to learn from.
_HELD_OUT_SCENES, _HELD_OUT_FACES = 0.12, 0.04


@dataclass(frozen=True, eq=False)
class Faces:
    """Some of the face tiles. `shapes` are rows of log aspect, then five (x, y) landmarks
    from the face's centre in units of its size, or NaN."""

    tiles: np.ndarray
    shapes: np.ndarray
    confidences: np.ndarray
    rows: np.ndarray

    def draw(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Row numbers, with doubtful labels drawn less often."""
        weights = np.clip(self.confidences[self.rows] * 4 - 2.2, 0.2, 1).astype(float)
        return rng.choice(self.rows, count, p=weights / weights.sum())


@dataclass(frozen=True, eq=False)
class Scene:
    """A grey photo in which everything outside these squares is background."""

    pixels: np.ndarray
    faces: np.ndarray
    ignored: np.ndarray


@dataclass(frozen=True, eq=False)
class Corpus:
    """Nothing is fitted to the held-out parts but radii, thresholds and the calibration."""

    faces: Faces
    held_out_faces: Faces
    scenes: list[Scene]
    held_out_scenes: list[Scene]


def _decode(
    photo: Photo, is_scene: bool
) -> tuple[np.ndarray, np.ndarray, np.ndarray, Scene | None]:
    try:
        pixels = read_image(photo.path)
    except ImageError as error:
        raise TrainingError(str(error)) from error
    squares = to_squares(photo.boxes)
    points = (photo.landmarks - squares[:, None, :2]) / squares[:, None, 2:]
    shapes = np.column_stack(
        [np.log(photo.boxes[:, 3] / photo.boxes[:, 2]), points.reshape(-1, 10)]
    )
    usable = squares[:, 2] >= (_MIN_SCENE_FACE if is_scene else 0)
    tiles, scene = cut_tiles(pixels, squares[usable]), None
    if is_scene:
        scale = min(1.0, MAX_SCENE_SIDE / max(pixels.shape))
        size = [max(1, round(side * scale)) for side in pixels.shape[::-1]]
        pixels = cv2.resize(pixels, size, interpolation=cv2.INTER_AREA)
        scene = Scene(pixels, squares * scale, to_squares(photo.ignored) * scale)
    return tiles, shapes[usable], photo.confidences[usable], scene


def prepare(folder: Path, faces: Sequence[Photo], scenes: Sequence[Photo], seed: int) -> dict:
    """Write the pixels to `folder`, and return the index that `open_corpus` needs."""
    rng = np.random.default_rng(seed)
    jobs = [(photo, False) for photo in faces] + [(photo, True) for photo in scenes]
    shapes, confidences, held_out, index = [], [], [], []
    # Neighbouring faces may come from one photo, so they are held out in runs.
    face_count = sum(len(photo.boxes) for photo in faces)
    period = round(1 / _HELD_OUT_FACES) if face_count > 5000 else 5
    held_out.append(np.arange(face_count) // (1 + face_count // 2000) % period == period - 1)
    held_out_scenes = iter(rng.permutation(len(scenes)) < _HELD_OUT_SCENES * len(scenes))
    with atomic_write(folder / "faces.u8") as tiles, atomic_write(folder / "scenes.u8") as pictures:
        for cut, shape, confidence, scene in each(_decode, jobs, "decoding"):
            tiles.write(cut.tobytes())
            shapes.append(shape)
            confidences.append(confidence)
            if scene:
                held = next(held_out_scenes)
                held_out.append(np.full(len(cut), held))
                index.append(
                    (pictures.tell(), scene.pixels.shape, scene.faces, scene.ignored, held)
                )
                pictures.write(scene.pixels.tobytes())
        if (count := sum(map(len, shapes))) < MIN_FACES:
            raise TrainingError(f"the data has {count} faces; training needs at least {MIN_FACES}")
    return {
        "shapes": np.concatenate(shapes).astype(np.float32),
        "confidences": np.concatenate(confidences),
        "held_out": np.concatenate(held_out),
        "scenes": index,
    }


def map_tiles(path: Path) -> np.ndarray:
    return np.asarray(np.memmap(path, np.uint8, "r")).reshape(-1, SIDE, SIDE)


def open_corpus(folder: Path, index: dict) -> Corpus:
    def faces(held_out: bool) -> Faces:
        rows = np.flatnonzero(index["held_out"] == held_out)
        return Faces(map_tiles(folder / "faces.u8"), index["shapes"], index["confidences"], rows)

    def scenes(held_out: bool) -> Iterator[Scene]:
        if index["scenes"]:
            pixels = np.memmap(folder / "scenes.u8", np.uint8, "r")
        for start, shape, squares, ignored, held in index["scenes"]:
            if held == held_out:
                yield Scene(np.ndarray(shape, np.uint8, pixels, start), squares, ignored)

    return Corpus(faces(False), faces(True), list(scenes(False)), list(scenes(True)))
