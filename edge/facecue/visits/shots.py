"""Choosing a visit's best picture by size, sharpness, pose and completeness."""

import math

import cv2
import numpy as np

from facecue.capture.frame import Frame
from facecue.detect.face import Face
from facecue.visits.events import Shot

CLEARLY_BETTER = 1.15
PATCH_SIZE = 32
HALF_SHARP = 0.5  # The share of fine detail at which sharpness counts one half.
HEAD_MARGIN = 0.15  # A face is whole if this much around its box is in view.


def better_shot(
    frame: Frame, face: Face, turn: float | None, best: Shot | None, padding: float
) -> Shot | None:
    """Crop the face, if it clearly beats `best`; otherwise return `best`."""
    bar = CLEARLY_BETTER * best.quality if best else -1
    pose = 1 / (1 + min(turn or 0, 4) ** 2)
    # A low score is the only sign of a hand or a cup in front of the face.
    quality = math.sqrt(face.width * face.height) * pose * face.score
    quality *= completeness(face, *frame.grey.shape)
    if quality > bar:  # Sharpness can only lower it, and costs more than all the rest.
        quality *= sharpness(frame.grey[face.y :, face.x :][: face.height, : face.width])
    if quality <= bar:
        return best
    across, down = padding * face.width, padding * face.height
    box = face.x - across, face.y - down, face.width + 2 * across, face.height + 2 * down
    return Shot(frame.crop(box), quality, frame.time)


def completeness(face: Face, height: int, width: int) -> float:
    """1 for a head that is wholly in view; about 0.5 when the box touches one edge."""
    share = 1.0
    for start, length, limit in ((face.x, face.width, width), (face.y, face.height, height)):
        low, high = start - HEAD_MARGIN * length, start + (1 + HEAD_MARGIN) * length
        share *= (min(high, limit) - max(low, 0)) / (high - low)
    return share**6


def sharpness(grey: np.ndarray) -> float:
    """From 0 to 1: fine detail against all contrast, so that lighting does not matter."""
    patch = cv2.resize(grey, (PATCH_SIZE, PATCH_SIZE))
    detail = cv2.norm(cv2.Laplacian(patch, cv2.CV_16S)) / PATCH_SIZE
    contrast = float(cv2.meanStdDev(patch)[1][0, 0])
    return detail**2 / (detail**2 + (HALF_SHARP * contrast) ** 2 + 1e-6)
