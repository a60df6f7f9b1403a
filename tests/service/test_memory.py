import numba
import pytest

from facecue.service.memory import release_compiler
from tests.service.running import resources


@pytest.mark.skipif("sys.platform != 'linux'")
def test_the_compiler_leaves_memory_and_still_works(detector, astronaut):
    faces = detector.detect(astronaut)
    assert numba.njit(lambda n: n + 1)(1) == 2
    before = resources()["megabytes"]
    release_compiler()
    assert resources()["megabytes"] < before - 20
    assert detector.detect(astronaut) == faces
    assert numba.njit(lambda n: n * 3)(2) == 6
