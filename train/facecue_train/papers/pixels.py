"""Patches as both papers describe them: equalised grey pixels."""

from functools import cache
from itertools import count
from math import isqrt

import numpy as np

from facecue.detect.descriptor import Describer
from facecue.model.parts import Descriptor


@cache
def _describer(side: int) -> Describer:
    return Describer(Descriptor(side, side))


def equalise(patches: np.ndarray) -> np.ndarray:
    """float32 (n, height x width) vectors of uint8 (n, height, width) patches, by the runtime.

    The runtime takes squares. Repeating a patch until it fills one changes no pixel's rank.
    """
    length = patches.shape[1] * patches.shape[2]
    copies = next(n for n in count(1) if isqrt(n * length) ** 2 == n * length)
    side = isqrt(copies * length)
    squares = np.tile(patches.reshape(-1, length), copies).reshape(-1, side, side)
    return np.ascontiguousarray(_describer(side).describe(squares)[:, :length])
