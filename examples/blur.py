"""Blurs the faces in a folder of photos: python examples/blur.py PHOTOS NEW-FOLDER

Every detector misses some faces, so look at the results before you share them.
"""

import sys
from pathlib import Path

import cv2

from facecue import Detector
from facecue.capture.images import ImageError, find_images, read_image

if len(sys.argv) != 3:
    sys.exit(__doc__)
source, target = map(Path, sys.argv[1:])
if not source.is_dir() or target.exists():
    sys.exit(f"{source} must be a folder, and {target} must not exist yet")
paths = find_images(source)
target.mkdir(parents=True)
detector = Detector(min_size=24, threshold=0.1)  # A needless blur is better than a missed face.

for path in paths:
    try:
        image = read_image(path, colour=True)
    except ImageError as error:
        print(error, file=sys.stderr)
        continue
    faces = detector.detect(image)
    for face in faces:
        patch = image[face.y : face.y + face.height, face.x : face.x + face.width]
        coarse = cv2.resize(patch, (4, 5), interpolation=cv2.INTER_AREA)
        patch[:] = cv2.resize(coarse, (face.width, face.height))
    copy = target / f"{path.relative_to(source)}.jpg"
    copy.parent.mkdir(parents=True, exist_ok=True)
    copy.write_bytes(cv2.imencode(".jpg", image)[1].tobytes())
    print(f"{copy}: {len(faces)} blurred")
