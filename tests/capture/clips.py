"""Small video files, made from the sample photos, and waiting for a live frame."""

from contextlib import suppress
from pathlib import Path

import cv2
import numpy as np

from facecue.capture.errors import CaptureError
from tests.outputs.kit import eventually

PHOTOS = Path(__file__).parents[2] / "examples/photos"


def write_clip(path, images, fps=10):
    height, width = images[0].shape[:2]
    writer = cv2.VideoWriter(
        str(path), cv2.CAP_OPENCV_MJPEG, cv2.VideoWriter.fourcc(*"MJPG"), fps, (width, height)
    )
    for image in images:
        writer.write(image)
    writer.release()
    return path


def photo(name):
    """A sample photo, stretched over a grey 640x480 frame's height."""
    image = np.full((480, 640, 3), 110, np.uint8)
    image[:, 80:560] = cv2.resize(cv2.imread(str(PHOTOS / f"{name}.jpg")), (480, 480))
    return image


def next_frame(source):
    def attempt():
        with suppress(CaptureError):
            return source.read(1)

    return eventually(attempt)
