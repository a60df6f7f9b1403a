"""Checks that two machines find the same faces: the first run writes FILE, and later ones compare.

python -m benchmarks.arm.agreement DATA FILE
"""

import json
import sys
from pathlib import Path

import numpy as np

from facecue import Detector
from facecue.capture.images import read_image


def main(data: Path, record: Path) -> None:
    images = [read_image(path) for path in sorted((data / "eval/wider").iterdir())[::12]]
    found = [
        [(f.x, f.y, f.width, f.height, f.score) for f in detector.detect(image)]
        for detector in (Detector(), Detector("classic"))
        for image in images
    ]
    if not record.exists():
        record.write_text(json.dumps(found))
        return
    for ours, theirs in zip(found, json.loads(record.read_text()), strict=True):
        ours, theirs = (np.reshape(sorted(map(tuple, rows)), (-1, 5)) for rows in (ours, theirs))
        np.testing.assert_array_equal(ours[:, :4], theirs[:, :4])
        np.testing.assert_allclose(ours[:, 4], theirs[:, 4], atol=1e-3)
    print(f"the same {sum(map(len, found))} faces")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
