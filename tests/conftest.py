import os
from pathlib import Path

import pytest

from facecue import Detector
from facecue.capture.images import read_image


@pytest.fixture(scope="session")
def photos():
    return Path(__file__).parents[1] / "examples" / "photos"


@pytest.fixture(scope="session")
def shared_data():
    if not os.environ.get("FACECUE_DATA"):
        pytest.skip("set FACECUE_DATA to the folder of data sets")
    return Path(os.environ["FACECUE_DATA"]).resolve()


@pytest.fixture(scope="session")
def detector():
    return Detector()


@pytest.fixture
def astronaut(photos):
    return read_image(photos / "astronaut.jpg", colour=True)
