"""Pixels as a JPEG. It is apart from `images`, which must not wait for OpenCV to load."""

import cv2
import numpy as np


def jpeg(image: np.ndarray, quality: int = 90) -> bytes:
    done, data = cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, quality])
    if not done:
        raise OSError(f"a picture of {image.shape[1]}x{image.shape[0]} pixels does not fit a JPEG")
    return data.tobytes()
