import os
import subprocess
import sys

import pytest

CODE = """
import numpy as np
from facecue.detect import grouping
assert len(grouping.group(np.ones((3, 4), np.float32), 0.3, 1.3)[0]) == 1
print(sum(grouping._group.stats.cache_hits.values()))
"""


def cache_hits(cache, before=""):
    environment = os.environ | {"NUMBA_CACHE_DIR": str(cache)}
    return int(subprocess.check_output([sys.executable, "-c", before + CODE], env=environment))


@pytest.mark.parametrize("pattern", ["*.nbi", "*.nbc"])
def test_a_cache_emptied_by_a_power_cut_mends_itself(tmp_path, pattern):
    assert cache_hits(tmp_path) == 0
    (file,) = tmp_path.rglob(f"*._group{pattern}")
    file.write_bytes(b"")
    assert [cache_hits(tmp_path), cache_hits(tmp_path)] == [0, 1]


def test_nothing_is_left_to_compile_after_warming_up(photos):
    code = f"""
import gc, cv2
from numba.core.dispatcher import Dispatcher
from facecue import Detector, Region
for model in "default", "classic":
    detector, image = Detector(model, threads=2), cv2.imread({str(photos / "astronaut.jpg")!r})
    detector.warm_up()
    kernels = [each for each in gc.get_objects() if isinstance(each, Dispatcher)]
    before = [len(kernel.signatures) for kernel in kernels]
    assert detector.detect(image[..., 0], [Region(100, 50, 200, 200)])
    assert detector.detect(cv2.repeat(image, 4, 4))
    detector.classify(image[None, 40:200, 145:305, 0])
    assert [len(kernel.signatures) for kernel in kernels] == before
"""
    subprocess.run([sys.executable, "-c", code], check=True)


def test_kernels_run_where_nothing_is_writable(tmp_path):
    read_only = "import os\ndef refuse(*_, **__): raise PermissionError\nos.makedirs = refuse\n"
    assert cache_hits(tmp_path, read_only) == 0
    assert not list(tmp_path.iterdir())
