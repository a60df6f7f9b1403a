"""The MIT CBCL faces, and draws from them (Liu 4.1, and step 1 of 4.3.3)."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from zipfile import BadZipFile
from zlib import error as ZlibError

import cv2
import numpy as np

from facecue_train.errors import TrainingError
from facecue_train.papers.pixels import equalise

SIDE = 19
_MOST_SHIFT, _MOST_DEGREES, _MOST_BLUR = 1.0, 10.0, 1.2


@dataclass(frozen=True, eq=False)
class Sample:
    """Equalised patches of both classes."""

    faces: np.ndarray
    non_faces: np.ndarray


def read_cbcl(path: Path, needed: Mapping[str, int]) -> dict[str, np.ndarray]:
    """The arrays named in `needed`, which says how many patches each must hold."""
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file) as archive:
            arrays = {name: archive[name] for name in needed if name in archive}
    except (OSError, ValueError, EOFError, BadZipFile, ZlibError) as error:
        raise TrainingError(f"{path} cannot be read as a NumPy archive: {error}") from error
    for name, least in needed.items():
        if (array := arrays.get(name)) is None:
            raise TrainingError(f"{path} has no array {name}; it needs {', '.join(needed)}")
        if array.dtype != np.uint8 or array.shape[1:] != (SIDE, SIDE) or len(array) < least:
            raise TrainingError(
                f"{name} in {path} is {array.dtype} {array.shape}; "
                f"it must be uint8 (n, {SIDE}, {SIDE}) with n at least {least}"
            )
    return arrays


def _vary(patch: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    middle = (SIDE - 1) / 2
    matrix = cv2.getRotationMatrix2D((middle, middle), rng.uniform(-1, 1) * _MOST_DEGREES, 1)
    matrix[:, 2] += rng.uniform(-1, 1, 2) * _MOST_SHIFT
    patch = patch[:, :: rng.choice([-1, 1])]
    patch = cv2.warpAffine(patch, matrix, (SIDE, SIDE), borderMode=cv2.BORDER_REPLICATE)
    return cv2.GaussianBlur(patch, (7, 7), rng.uniform(0.1, _MOST_BLUR))


def draw(
    arrays: Mapping[str, np.ndarray], counts: Mapping[str, int], rng: np.random.Generator
) -> tuple[Sample, Sample]:
    """A training and a test sample.

    Liu's training set is an extended one. In its place, each training face is mirrored, turned,
    moved and blurred at random. None is used twice: its variants would leak between folds.
    """
    chosen = {name: rng.choice(arrays[name], n, replace=False) for name, n in counts.items()}
    chosen["train_face"] = np.array([_vary(face, rng) for face in chosen["train_face"]])
    training, test = (
        Sample(equalise(chosen[f"{part}_face"]), equalise(chosen[f"{part}_nonface"]))
        for part in ("train", "test")
    )
    return training, test
