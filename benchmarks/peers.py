"""facecue and its peers behind one interface, on one thread, and the frames that they race on."""

import json
import math
import os
import statistics
import time
from collections.abc import Callable, Sequence
from pathlib import Path

os.environ["OPENBLAS_NUM_THREADS"] = "1"

import cv2
import numpy as np

from facecue import Detector

cv2.setNumThreads(1)

Finder = Callable[[np.ndarray], np.ndarray]
"""From a BGR image to rows of x, y, width, height, score."""

PHOTOS = Path(__file__).parents[1] / "examples" / "photos"
YUNET = "peers/yunet_s_dynamic.onnx"
_STRIDES = (8, 16, 32)


def facecue(model: str = "default", **settings: float) -> Finder:
    detector = Detector(model, **settings)

    def find(image: np.ndarray) -> np.ndarray:
        rows = [(f.x, f.y, f.width, f.height, f.score) for f in detector.detect(image)]
        return np.reshape(rows, (-1, 5))

    return find


def cascade_classifier(kind: type, neighbours: int = 3) -> Finder:
    """Haar, given OpenCV 4's class; or facecue's stand-in for it."""
    classifier = kind(cv2.data.haarcascades + "haarcascade_frontalface_alt2.xml")

    def find(image: np.ndarray) -> np.ndarray:
        grey = cv2.cvtColor(image, cv2.COLOR_BGR2GRAY)
        boxes, counts = classifier.detectMultiScale2(grey, 1.1, neighbours, minSize=(40, 40))
        return np.column_stack([np.reshape(boxes, (-1, 4)), counts])

    return find


def yunet_maps(path: Path, scale: float) -> Callable[[np.ndarray], tuple[int, list[np.ndarray]]]:
    """YuNet-s on a shrunken image: its input's width, and three outputs for each stride."""
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.inter_op_num_threads, options.log_severity_level = 1, 1, 3
    session = onnxruntime.InferenceSession(path, options)
    name = session.get_inputs()[0].name
    heads = [f"{head}_{stride}" for stride in _STRIDES for head in ("cls", "obj", "bbox")]

    def run(image: np.ndarray) -> tuple[int, list[np.ndarray]]:
        image = cv2.resize(image, None, fx=scale, fy=scale)
        below, right = (-side % 32 for side in image.shape[:2])
        image = cv2.copyMakeBorder(image, 0, below, 0, right, cv2.BORDER_CONSTANT)
        planes = np.ascontiguousarray(image.transpose(2, 0, 1), np.float32)
        return image.shape[1], session.run(heads, {name: planes[None]})

    return run


def yunet(path: Path, scale: float, threshold: float = 0.7) -> Finder:
    run = yunet_maps(path, scale)

    def find(image: np.ndarray) -> np.ndarray:
        width, maps = run(image)
        boxes, scores = [], []
        for stride, face, anything, shapes in zip(
            _STRIDES, maps[::3], maps[1::3], maps[2::3], strict=True
        ):
            squared = (face * anything).ravel()
            for cell in np.flatnonzero(squared >= threshold**2).tolist():
                dx, dy, log_w, log_h = shapes[0, cell].tolist()
                (y, x), w, h = divmod(cell, width // stride), math.exp(log_w), math.exp(log_h)
                boxes.append([n * stride / scale for n in (x + dx - w / 2, y + dy - h / 2, w, h)])
                scores.append(math.sqrt(squared[cell]))
        kept = cv2.dnn.NMSBoxes(boxes, scores, 0, 0.3)
        return np.reshape([(*boxes[n], scores[n]) for n in kept], (-1, 5))

    return find


def fill(image: np.ndarray, width: int, height: int) -> np.ndarray:
    """The middle of the image, scaled to cover a frame."""
    zoom = max(width / image.shape[1], height / image.shape[0])
    image = cv2.resize(image, None, fx=zoom, fy=zoom)
    left, top = (image.shape[1] - width) // 2, (image.shape[0] - height) // 2
    return image[top:, left:][:height, :width].copy()


def busy_frames(data: Path, count: int, width: int = 640, height: int = 480) -> list[np.ndarray]:
    """Photos from across the `wider` set."""
    images = json.loads((data / "eval/wider.json").read_bytes())["images"][: 300 : 300 // count]
    return [fill(cv2.imread(str(data / "eval" / i["file_name"])), width, height) for i in images]


def race(entrants: dict[str, Callable], inputs: Sequence, rounds: int = 9) -> dict[str, float]:
    """Median milliseconds an input. Entrants take turns, so that noise hits them all."""
    times: dict[str, list[float]] = {name: [] for name in entrants}
    for _ in range(rounds):
        for name, entrant in entrants.items():
            entrant(inputs[-1])
            start = time.perf_counter()
            for item in inputs:
                entrant(item)
            times[name].append(1000 * (time.perf_counter() - start) / len(inputs))
    return {name: statistics.median(values) for name, values in times.items()}
