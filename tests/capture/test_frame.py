import numpy as np
import pytest

from facecue.capture.frame import DecodedPixels, Frame
from facecue.capture.settings import CameraSettings

LARGE = np.random.default_rng(0).integers(0, 256, (96, 128, 3), np.uint8)


def frame(**settings):
    return Frame(DecodedPixels(LARGE), CameraSettings(search_size=64, **settings), 0, 0)


@pytest.mark.parametrize("rotation", [0, 90, 180, 270])
@pytest.mark.parametrize("across", [False, True])
@pytest.mark.parametrize("down", [False, True])
def test_a_crop_is_the_same_part_of_the_large_picture(rotation, across, down):
    def oriented(image):
        return np.rot90(image, -rotation // 90)[:: -1 if down else 1, :: -1 if across else 1]

    turned = frame(rotation=rotation, flip_horizontal=across, flip_vertical=down)
    assert np.array_equal(turned.grey, oriented(frame().grey))
    assert np.array_equal(turned.crop((5, 11, 20, 13)), oriented(LARGE)[22:48, 10:50])


@pytest.mark.parametrize(
    ("box", "shape"),
    [((-9, -9, 99, 99), (96, 128)), ((60, 40, 20, 20), (16, 8)), ((500, -70, 0, 0), (1, 1))],
)
def test_a_crop_is_a_clipped_copy_and_never_empty(box, shape):
    crop = frame().crop(box)
    assert crop.shape == (*shape, 3)
    assert not np.shares_memory(crop, LARGE)


def test_a_small_picture_is_not_enlarged():
    assert Frame(DecodedPixels(LARGE), CameraSettings(), 0, 0).grey.shape == (96, 128)
