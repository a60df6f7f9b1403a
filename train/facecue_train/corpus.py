"""The training data, decoded once into the run's folder and mapped from there."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from facecue.capture.images import ImageError
from facecue.files import atomic_write
from facecue_train.boxes import to_squares
from facecue_train.datasets.photos import Photo
from facecue_train.errors import TrainingError
from facecue_train.parallel import each
from facecue_train.run import Run
from facecue_train.tiles import FACE, SIDE, cut_tiles

MAX_SCENE_SIDE = 640
MIN_FACES = 50
MIN_SCENES = 10
_MIN_FACE, _MIN_SCENE_FACE = 12, 24  # Smaller faces are too blurred to learn from.
_HELD_OUT_SCENES, _HELD_OUT_FACES = 0.12, 0.04
_SAME_FACE = 0.99  # The correlation of two copies of one picture, however they were compressed.


@dataclass(frozen=True, eq=False)
class Faces:
    """Some of the face tiles. `shapes` are rows of log aspect, then five (x, y) landmarks
    from the face's centre in units of its size, or NaN."""

    tiles: np.ndarray
    shapes: np.ndarray
    confidences: np.ndarray
    rows: np.ndarray

    def draw(
        self, count: int | tuple[int, ...], rng: np.random.Generator, odds: np.ndarray | float = 1
    ) -> np.ndarray:
        """Some of `rows`, in proportion to their `odds`, with doubtful labels drawn less often."""
        weights = np.clip(self.confidences[self.rows] * 4 - 2, 0.5, 1).astype(float) * odds
        return rng.choice(self.rows, count, p=weights / weights.sum())


@dataclass(frozen=True, eq=False)
class Scene:
    """A grey photo in which everything outside these squares is background."""

    pixels: np.ndarray
    faces: np.ndarray
    ignored: np.ndarray

    @classmethod
    def of(cls, pixels: np.ndarray, photo: Photo) -> "Scene":
        """One of the photo's pictures, no larger than the service would search it."""
        scale = min(1.0, MAX_SCENE_SIDE / max(pixels.shape))
        size = [max(1, round(side * scale)) for side in pixels.shape[::-1]]
        pixels = cv2.resize(pixels, size, interpolation=cv2.INTER_AREA)
        return cls(pixels, to_squares(photo.boxes) * scale, to_squares(photo.ignored) * scale)


class Scenes(Sequence[Scene]):
    """Scenes in a run's folder. They travel to a Dask worker as that folder's name."""

    def __init__(self, folder: Path, index: dict, held_out: bool) -> None:
        self._origin = folder.resolve(), held_out
        self._rows = [row for *row, held in index["scenes"] if held == held_out]
        self._pixels = np.memmap(folder / "scenes.u8", np.uint8, "r") if self._rows else None

    def __len__(self) -> int:
        return len(self._rows)

    def __getitem__(self, number: Any) -> Any:
        if isinstance(number, slice):
            return [self[n] for n in range(len(self))[number]]
        start, shape, faces, ignored = self._rows[number]
        return Scene(np.ndarray(shape, np.uint8, self._pixels, start), faces, ignored)

    def __reduce__(self) -> tuple[Any, ...]:
        return _reopen, (*self._origin, (self._origin[0] / "scenes.u8").stat().st_mtime_ns)


@lru_cache(maxsize=2)
def _reopen(folder: Path, held_out: bool, _written: int) -> Scenes:
    return Scenes(folder, Run(folder).result("corpus"), held_out)


@dataclass(frozen=True, eq=False)
class Corpus:
    """Nothing is fitted to the held-out parts but radii, thresholds and the calibration."""

    faces: Faces
    held_out_faces: Faces
    scenes: Sequence[Scene]
    held_out_scenes: Sequence[Scene]


def _decode(
    photo: Photo, is_scene: bool
) -> tuple[np.ndarray, np.ndarray, np.ndarray, list[Scene]] | str:
    """The photo's tiles with their shapes and confidences, and its scenes; or why it has none."""
    try:
        pictures = [pixels for _, pixels in photo.pictures()]
    except ImageError as error:
        return str(error)
    squares = to_squares(photo.boxes)
    points = (photo.landmarks - squares[:, None, :2]) / squares[:, None, 2:]
    shapes = np.column_stack(
        [np.log(photo.boxes[:, 3] / photo.boxes[:, 2]), points.reshape(-1, 10)]
    )
    usable = squares[:, 2] >= (_MIN_SCENE_FACE if is_scene else _MIN_FACE)
    scenes = [Scene.of(pixels, photo) for pixels in pictures if is_scene and photo.complete]
    return (
        cut_tiles(pictures[0], squares[usable]),
        shapes[usable],
        photo.confidences[usable],
        scenes,
    )


def prepare(folder: Path, faces: Sequence[Photo], scenes: Sequence[Photo], seed: int) -> dict:
    """Write the pixels to `folder`, and return the index that `open_corpus` needs."""
    jobs = [(photo, False) for photo in faces] + [(photo, True) for photo in scenes]
    shapes, confidences, owners, problems = [], [], [], []
    index: list[tuple] = []
    kinds: list[np.ndarray] = []
    places: dict[int, float] = {}  # How far each frame of a clip is from its end, from 0 to 1.
    with atomic_write(folder / "faces.u8") as tiles, atomic_write(folder / "scenes.u8") as pictures:
        for result in each(_decode, jobs, "decoding", here=True):
            if isinstance(result, str):
                problems.append(result)
                continue
            cut, shape, confidence, found = result
            tiles.write(cut.tobytes())
            shapes.append(shape.astype(np.float32))
            confidences.append(confidence)
            owners += [len(index) if found else -1] * len(cut)
            _add_kinds(kinds, cut)
            for number, scene in enumerate(found, 1):
                if len(found) > 1:
                    places[len(index)] = 1 - number / len(found)
                index.append((pictures.tell(), scene.pixels.shape, scene.faces, scene.ignored))
                pictures.write(scene.pixels.tobytes())
        _check(len(owners), len(kinds), len(index) if scenes else None, problems)
    order = np.random.default_rng(seed).permutation(len(index))
    held_out_scenes = order < _HELD_OUT_SCENES * len(index)
    # Neighbouring frames are nearly copies, so a clip gives up its end.
    held_out_scenes[list(places)] = np.array(list(places.values())) < _HELD_OUT_SCENES
    return {
        "shapes": np.concatenate(shapes),
        "confidences": np.concatenate(confidences),
        "held_out": _held_out_faces(np.array(owners), held_out_scenes),
        "scenes": [(*row, held) for row, held in zip(index, held_out_scenes, strict=True)],
        "problems": problems,
    }


def _add_kinds(kinds: list[np.ndarray], tiles: np.ndarray) -> None:
    """Keep thumbnails of faces that differ from each other, until there are enough."""
    middle = slice((SIDE - FACE) // 2 - 8, (SIDE + FACE) // 2 + 8)
    for tile in tiles:
        if len(kinds) == MIN_FACES:
            return
        small = cv2.resize(tile[middle, middle], (24, 24), interpolation=cv2.INTER_AREA).ravel()
        centred = small - small.mean()
        length = np.linalg.norm(centred)
        if length and all(kind @ centred < _SAME_FACE * length for kind in kinds):
            kinds.append(centred / length)


def _check(faces: int, kinds: int, scenes: int | None, problems: list[str]) -> None:
    unread = f"; {len(problems)} files were unreadable, such as {problems[0]}" if problems else ""
    if faces < MIN_FACES:
        raise TrainingError(
            f"the data has {faces} faces of {_MIN_FACE} pixels or more ({_MIN_SCENE_FACE} in "
            f"scenes), and training needs at least {MIN_FACES}{unread}"
        )
    if kinds < MIN_FACES:
        raise TrainingError(
            f"the {faces} faces are blank, or copies of only {kinds} different ones; "
            f"training needs at least {MIN_FACES} that differ"
        )
    if scenes is not None and scenes < MIN_SCENES:
        raise TrainingError(
            f"training needs at least {MIN_SCENES} scenes to take background from, not {scenes}; "
            f"add some, or leave out --scenes to fit from faces alone{unread}"
        )


def _held_out_faces(owners: np.ndarray, held_out_scenes: np.ndarray) -> np.ndarray:
    """A scene's faces go where it does. `owners` are their scenes' numbers, or -1 for none."""

    def in_runs(count: int) -> np.ndarray:
        """Neighbouring faces may come from one photo, so they are held out together."""
        period = round(1 / _HELD_OUT_FACES) if count > 5000 else 5
        return np.arange(count) // (1 + count // 2000) % period == period - 1

    held_out = np.append(held_out_scenes, False)[owners]
    held_out[owners < 0] = in_runs(int((owners < 0).sum()))
    # With few photos, nearly all the faces may fall on one side.
    return (
        held_out if MIN_FACES // 10 <= held_out.sum() <= len(owners) / 2 else in_runs(len(owners))
    )


def map_tiles(path: Path) -> np.ndarray:
    return np.asarray(np.memmap(path, np.uint8, "r")).reshape(-1, SIDE, SIDE)


def open_corpus(folder: Path, index: dict) -> Corpus:
    def faces(held_out: bool) -> Faces:
        rows = np.flatnonzero(index["held_out"] == held_out)
        return Faces(map_tiles(folder / "faces.u8"), index["shapes"], index["confidences"], rows)

    return Corpus(
        faces(False), faces(True), *(Scenes(folder, index, held) for held in (False, True))
    )
