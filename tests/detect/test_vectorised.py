"""Each hot loop must be vector code, on whatever processor Numba compiles for."""

import os
import re
import subprocess
import sys
from operator import attrgetter

import pytest

import facecue.detect
from facecue import Detector
from facecue.detect.cpu import DOT_PRODUCT, NEON, REGISTER_BYTES

FLOATS = r"fmla\s+v\d+\.4s", r"vfmadd\d+ps.*%[yz]mm"
BYTES = r"sdot\s+v\d+\.4s" if DOT_PRODUCT else r"smlal\s+v\d+\.8h", r"vpmaddubsw.*%[yz]mm"
SHUFFLE = r"tbl\s+v\d+\.16b", r"vpshufb.*%[yz]mm"
AVERAGE = r"urhadd\s+v\d+\.16b", r"vpavgb.*%[yz]mm"
KERNELS = {
    "pyramid._build": AVERAGE,
    "pyramid.resample": SHUFFLE,
    "channels.compute_channels": AVERAGE,
    "cascade._run_stage": SHUFFLE,
    "network._convolve": BYTES,
    "network._run": FLOATS,
    "eigenfaces._project": FLOATS,
    "rbf._sums": FLOATS,
}


def check():
    """A cached kernel has no assembly, so this needs a process with an empty cache."""
    Detector().warm_up()
    for name, patterns in KERNELS.items():
        kernel = attrgetter(name)(facecue.detect)
        assembly = kernel.inspect_asm(kernel.signatures[0])
        assert re.search(patterns[0 if NEON else 1], assembly), f"{name} is not vectorised"
        assert not re.search(r"\bexpf?\b", assembly), f"{name} calls exp"
    print(len(KERNELS), "kernels are vectorised")


def test_kernels_are_vectorised(tmp_path):
    if REGISTER_BYTES == 16 and not NEON:
        pytest.skip("needs NEON or AVX2")
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path), "NUMBA_BOUNDSCHECK": "0"}
    subprocess.run([sys.executable, __file__], env=environment, check=True)


if __name__ == "__main__":
    check()
