"""Recall at the default threshold as the picture gets worse, beside YuNet at half size.

python -m benchmarks.robustness DATA RUN

RUN is the folder in which the shipped model was trained, which knows the held-out faces.
"""

import sys
from collections.abc import Callable, Iterable
from pathlib import Path

import cv2
import numpy as np

from benchmarks import peers
from facecue_train.boxes import overlaps, to_squares
from facecue_train.corpus import open_corpus
from facecue_train.datasets.photos import Problems
from facecue_train.datasets.sources import read_sources
from facecue_train.run import Run
from facecue_train.scenes import MATCH
from facecue_train.tiles import FACE, SIDE

SIZE = 80
Portrait = tuple[np.ndarray, float]  # A picture, and the size of the face in its middle.


def portrait(image: np.ndarray, square: np.ndarray, size: int = SIZE, roll: float = 0) -> Portrait:
    zoom = size / square[2]
    image = cv2.resize(image, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA)
    matrix = cv2.getRotationMatrix2D((square[:2] * zoom).tolist(), roll, 1)
    matrix[:, 2] += 1.5 * size - square[:2] * zoom
    return cv2.warpAffine(
        image, matrix, (3 * size, 3 * size), borderMode=cv2.BORDER_REPLICATE
    ), size


def degradations() -> dict[str, tuple[Callable, list[float]]]:
    rng = np.random.default_rng(0)

    def noisy(image: np.ndarray, sigma: float) -> np.ndarray:
        return (image + rng.normal(0, sigma, image.shape)).round().clip(0, 255).astype(np.uint8)

    def jpeg(image: np.ndarray, quality: int) -> np.ndarray:
        data = cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, quality])[1]
        return cv2.imdecode(data, cv2.IMREAD_COLOR)

    return {
        "Blur, sigma in px": (
            lambda image, sigma: cv2.GaussianBlur(image, (0, 0), sigma),
            [2, 4, 6],
        ),
        "Noise, sigma in levels": (noisy, [10, 25, 50]),
        "JPEG quality": (jpeg, [30, 10, 5]),
        "Brightness, with noise of 2": (
            lambda image, gain: noisy(image * gain, 2),
            [0.5, 0.25, 0.1],
        ),
    }


def main(data: Path, run: Path) -> None:
    finders = peers.facecue(), peers.yunet(data / peers.YUNET, 0.5)

    def recalls(portraits: Iterable[Portrait]) -> list[float]:
        found = []
        for image, size in portraits:
            face = np.array([[len(image) / 2, len(image) / 2, size]])
            found.append(
                [(overlaps(to_squares(find(image)), face) >= MATCH).any() for find in finders]
            )
        return 100 * np.mean(found, axis=0)

    def row(title: str, steps: dict[object, Iterable[Portrait]]) -> None:
        columns = [[str(step) for step in steps]]
        columns += [
            [f"{r:.0f}" for r in column]
            for column in zip(*map(recalls, steps.values()), strict=True)
        ]
        print(f"| {title} | {' | '.join(map(' / '.join, columns))} |", flush=True)

    photos = read_sources([data / "eval/fddb.json"], Problems())
    large = [(p.path, s) for p in photos for s in to_squares(p.boxes) if s[2] >= SIZE][::3]
    faces = [(cv2.imread(str(path)), square) for path, square in large]
    print(f"{len(faces)} faces\n| Change | Steps | facecue | YuNet at 0.5 |\n|---|---|---|---|")
    row("Size, px", {size: [portrait(*face, size) for face in faces] for size in (40, 50, 80, 160)})
    row(
        "Roll, degrees",
        {
            r: [portrait(*f, roll=r * (-1) ** n) for n, f in enumerate(faces)]
            for r in (10, 20, 30, 45)
        },
    )
    plain = [portrait(*face)[0] for face in faces]
    for title, (degrade, steps) in degradations().items():
        row(title, {step: [(degrade(image, step), SIZE) for image in plain] for step in steps})

    # No evaluation set labels pose or masks, so these are the held-out training faces.
    held = open_corpus(run, Run(run).result("corpus")).held_out_faces
    sheets = read_sources([data / "train/faces.json"], Problems())
    masked = np.flatnonzero(
        [s.path.name.startswith(("masks", "mafa")) for s in sheets for _ in s.boxes]
    )

    def tiles(rows: np.ndarray) -> list[Portrait]:
        side = SIDE * 64 // FACE
        return [(np.dstack([cv2.resize(held.tiles[r], (side, side))] * 3), 64) for r in rows[:500]]

    bare = np.random.default_rng(0).permutation(np.setdiff1d(held.rows, masked))
    yaw = np.digitize(
        np.abs(held.shapes[bare, 5]), [0.1, 0.2, 0.3]
    )  # How far the nose is off centre.
    row(
        "Yaw",
        {
            name: tiles(bare[yaw == n])
            for n, name in enumerate(["frontal", "slight", "half", "profile"])
        },
    )
    row("Masks and covered faces", {"all": tiles(np.intersect1d(held.rows, masked))})


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
