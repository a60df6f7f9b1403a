"""Every release's model file still opens whole, and still means what it did."""

import json
from pathlib import Path

import numpy as np
import pytest

from facecue import Detector
from facecue.capture.images import read_image


@pytest.mark.parametrize(
    "path", sorted(Path(__file__).parent.glob("*/model.npz")), ids=lambda path: path.parent.name
)
def test_a_released_model_finds_what_it_found(path, photos):
    detector = Detector(path, threshold=0.1)
    expected = json.loads(path.with_name("hopper.json").read_text())
    found = detector.detect(read_image(photos / "hopper.jpg"))[0].as_dict()
    assert found.pop("score") == pytest.approx(expected.pop("score"), abs=0.02)
    for name, value in expected.items():
        np.testing.assert_allclose(found[name], value, atol=4)
    assert detector.model.record["facecue"] == path.parent.name
    assert detector.model.mixture
    assert detector.model.face_moments is not None
