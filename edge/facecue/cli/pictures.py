"""The pictures that `facecue detect` writes when asked: annotated copies, and crops."""

from collections.abc import Sequence

import cv2
import numpy as np

from facecue.detect.face import Face

_GREEN, _BLACK = (80, 220, 60), (0, 0, 0)
_CROP_PADDING = 0.25


def annotate(image: np.ndarray, faces: Sequence[Face]) -> np.ndarray:
    """Draw the faces' boxes, landmarks and scores on a BGR image, and return it."""
    for face in faces:
        weight = max(1, round(face.width / 70), round(max(image.shape) / 900))
        corner = face.x + face.width - 1, face.y + face.height - 1
        cv2.rectangle(image, (face.x, face.y), corner, _GREEN, weight)
        for x, y in face.landmarks or ():
            cv2.circle(image, (round(x), round(y)), weight + 1, _GREEN, -1, cv2.LINE_AA)
        text, scale = f"{face.score:.2f}", max(0.35, face.width / 200)
        (width, height), _ = cv2.getTextSize(text, cv2.FONT_HERSHEY_SIMPLEX, scale, weight)
        top = max(face.y - height - 6, 0)
        cv2.rectangle(image, (face.x, top), (face.x + width + 4, top + height + 6), _GREEN, -1)
        origin = face.x + 2, top + height + 2
        cv2.putText(
            image, text, origin, cv2.FONT_HERSHEY_SIMPLEX, scale, _BLACK, weight, cv2.LINE_AA
        )
    return image


def crop(image: np.ndarray, face: Face) -> np.ndarray:
    """The face with some of its surroundings, as far as the image reaches."""
    pad_x, pad_y = round(face.width * _CROP_PADDING), round(face.height * _CROP_PADDING)
    rows = slice(max(face.y - pad_y, 0), face.y + face.height + pad_y)
    return image[rows, max(face.x - pad_x, 0) : face.x + face.width + pad_x]
