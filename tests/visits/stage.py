"""Made-up scenes, in which a "face" is a chequered square that a stand-in detector can find."""

import math
from functools import cache

import cv2
import numpy as np

from facecue.capture.errors import CaptureError
from facecue.capture.frame import DecodedPixels, Frame
from facecue.capture.settings import CameraSettings
from facecue.detect.face import Face, Region
from facecue.service.pipeline import Watcher
from facecue.service.settings import load_settings

CAMERA = CameraSettings()
FACE_LEVEL = 170


@cache
def room():
    tiles = np.random.default_rng(0).integers(40, 130, (15, 20), np.uint8)
    return cv2.cvtColor(cv2.resize(tiles, (640, 480)), cv2.COLOR_GRAY2BGR)


def scene(*squares):
    """The room with a face at each (x, y, size), cut off by the picture's edges."""
    image = room().copy()
    for x, y, size in squares:
        x, y = round(x), round(y)
        patch = image[max(y, 0) : max(y + size, 0), max(x, 0) : max(x + size, 0)]
        rows, columns = np.indices(patch.shape[:2]) * 8 // size
        patch[:] = (190 + 60 * ((rows + columns) % 2))[..., None]
    return image


def frame(clock, image=None, wall_offset=0.0):
    pixels = DecodedPixels(room() if image is None else image)
    return Frame(pixels, CAMERA, clock, clock + wall_offset)


def face(x=200, y=150, size=80, score=0.9, nose=0.0):
    """A detection. `nose` moves the nose sideways, in eye spacings."""
    points = (0.3, 0.4), (0.7, 0.4), (0.5 + 0.4 * nose, 0.62), (0.35, 0.8), (0.65, 0.8)
    landmarks = tuple((x + u * size, y + v * size) for u, v in points)
    return Face(round(x), round(y), round(size), round(size), score, landmarks)


def holds(region, found):
    size = math.sqrt(found.width * found.height)
    return (
        0 <= found.x + found.width / 2 - region.x <= region.width
        and 0 <= found.y + found.height / 2 - region.y <= region.height
        and region.min_size <= size <= (region.max_size or math.inf)
    )


class SquareDetector:
    """Finds the squares that lie in the regions, and adds up the area that it was asked for."""

    def __init__(self):
        self.searched = 0

    def detect(self, image, regions=None):
        regions = regions or [Region(0, 0, *image.shape[::-1])]
        self.searched += sum(region.width * region.height for region in regions)
        mask = (image > FACE_LEVEL).view(np.uint8)
        outlines = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
        faces = [Face(*cv2.boundingRect(outline), 0.9) for outline in outlines]
        return [f for f in faces if f.width * f.height >= 900 and any(holds(r, f) for r in regions)]


class Script:
    """A source that plays `picture(clock)` on a clock of its own. None is an outage."""

    dropped_frames = 0
    wedged = closed = False

    def __init__(self, picture, seconds, fps=30, live=False):
        self.picture, self.seconds, self.fps, self.live = picture, seconds, fps, live
        self.reads = 0
        self.clock = 0.0

    def read(self, timeout):
        self.clock = self.reads / self.fps
        self.reads += 1
        if self.clock >= self.seconds:
            raise EOFError
        if (image := self.picture(self.clock)) is None:
            raise CaptureError("the cable is out")
        return frame(self.clock, image)

    def close(self):
        self.closed = True


def watcher(script, detector=None, **visits):
    settings = load_settings(visits=visits)
    return Watcher(settings, detector or SquareDetector(), script, lambda: script.clock)


def of_type(events, kind):
    return [event for event in events if event.type == kind]
