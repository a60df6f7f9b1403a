"""Data of the kind that Meynet used: 20x15 frontal faces, and windows of face-free photos."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from facecue.capture.images import ImageError, read_image
from facecue_train.datasets.photos import Photo, Problems
from facecue_train.datasets.sources import read_sources
from facecue_train.errors import TrainingError
from facecue_train.papers.pixels import equalise

HEIGHT, WIDTH = 20, 15
_EYES, _MOUTH = complex(WIDTH / 2, 6.5), complex(WIDTH / 2, 15)  # Their midpoints in a patch.
_LEAST_CONFIDENCE = 0.88
_MOST_TURN = 0.15  # The nose's distance from the face's axis, over that between the eyes.
_SCALES = 0.64 * 0.8 ** np.arange(5)  # The first shrinks a photo as much as a 32 px face shrinks.
_BATCH = 20_000


@dataclass(frozen=True, eq=False)
class Material:
    """Some faces, as shuffled equalised vectors, and some photos to cut non-faces from."""

    faces: np.ndarray
    backgrounds: list[np.ndarray]

    def non_faces(self, count: int, rng: np.random.Generator) -> Iterator[np.ndarray]:
        """Batches of equalised windows, each equally likely, at any place and scale."""
        views = [sliding_window_view(level, (HEIGHT, WIDTH)) for level in self.backgrounds]
        sizes = np.array([view.shape[0] * view.shape[1] for view in views])
        starts = sizes.cumsum() - sizes
        if sizes.sum() < count:
            raise TrainingError(
                f"the face-free photos hold {sizes.sum()} windows, and {count} are needed"
            )
        chosen = np.sort(rng.choice(sizes.sum(), count, replace=False))
        for batch in np.array_split(chosen, -(-count // _BATCH)):
            levels = np.searchsorted(starts, batch, "right") - 1
            windows = [
                views[n][np.divmod(batch[levels == n] - starts[n], views[n].shape[1])]
                for n in np.unique(levels)
            ]
            yield equalise(np.concatenate(windows))


def frontal_landmarks(photo: Photo) -> np.ndarray:
    """Complex (n, 5) landmarks of the photo's clear faces that look at the camera."""
    points = photo.landmarks @ [1, 1j]
    eyes = points[:, 1] - points[:, 0]
    with np.errstate(invalid="ignore", divide="ignore"):  # Faces without landmarks give NaN.
        turn = ((points[:, 2] - points[:, :2].mean(axis=1)) / eyes).real
    return points[(np.abs(turn) < _MOST_TURN) & (photo.confidences >= _LEAST_CONFIDENCE)]


def align(image: np.ndarray, points: np.ndarray) -> np.ndarray:
    """The upright patch of the face with these five complex landmarks."""
    eyes, mouth = points[:2].mean(), points[3:].mean()
    step = (mouth - eyes) / (_MOUTH - _EYES)
    fine = max(int(np.ceil(abs(step))), 1)  # Cut at no less than full resolution, then average.
    # OpenCV counts from a pixel's centre, and landmarks from its corner.
    origin = eyes + step * ((0.5 + 0.5j) / fine - _EYES) - (0.5 + 0.5j)
    columns = np.array([step / fine, 1j * step / fine, origin])
    patch = cv2.warpAffine(
        image,
        np.array([columns.real, columns.imag]),
        (fine * WIDTH, fine * HEIGHT),
        flags=cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP,
        borderMode=cv2.BORDER_REPLICATE,
    )
    return cv2.resize(patch, (WIDTH, HEIGHT), interpolation=cv2.INTER_AREA)


def _pixels(photo: Photo) -> np.ndarray:
    try:
        return read_image(photo.path)
    except ImageError as error:
        raise TrainingError(str(error)) from error


def _faces(photos: Sequence[Photo], count: int, rng: np.random.Generator) -> np.ndarray:
    patches = []
    for photo in photos:
        if len(faces := frontal_landmarks(photo)):
            image = _pixels(photo)
            patches += [align(image, points) for points in faces]
    if len(patches) < count:
        raise TrainingError(
            f"half of faces.json has {len(patches)} clear frontal faces with five landmarks, "
            f"and Meynet's experiment needs {count}"
        )
    return equalise(rng.permutation(np.array(patches))[:count])


def _backgrounds(photos: Sequence[Photo]) -> list[np.ndarray]:
    return [
        cv2.resize(image, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
        for image in map(_pixels, photos)
        for scale in _SCALES
        if min(image.shape) * scale >= HEIGHT
    ]


def read_material(
    faces: Path, scenes: Path, counts: tuple[int, int], rng: np.random.Generator
) -> tuple[Material, Material]:
    """For training and for validation, with `counts` faces. No image file serves both."""
    problems = Problems()
    portraits, photos = (read_sources([path], problems) for path in (faces, scenes))
    if problems:
        raise TrainingError(
            f"the experiment needs all of its data. Faults: {len(problems)}; first, {problems[0]}"
        )
    empty = [photo for photo in photos if not len(photo.boxes) + len(photo.ignored)]
    if len(empty) < 2:
        raise TrainingError(f"{scenes} needs two or more photos without faces, to cut non-faces")
    training, validation = (
        Material(_faces(portraits[half::2], count, rng), _backgrounds(empty[half::2]))
        for half, count in enumerate(counts)
    )
    return training, validation
