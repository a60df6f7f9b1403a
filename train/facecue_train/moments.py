"""How faces spread over a descriptor's last hidden layer: all that `adapt` needs of them."""

from dataclasses import replace

import numpy as np

from facecue.detect.descriptor import Describer
from facecue.model.parts import Descriptor, Layer
from facecue_train.corpus import Faces
from facecue_train.looks import face_crops
from facecue_train.views import Jitter

_VIEWS = 20_000


def activations(descriptor: Descriptor, crops: np.ndarray) -> np.ndarray:
    """What the descriptor's last layer reads."""
    *hidden, last = descriptor.layers
    same = np.eye(len(last.weights), dtype=np.float32)
    bare = replace(descriptor, layers=(*hidden, Layer(same, np.zeros_like(same[0]))))
    return Describer(bare).describe(crops)


def face_moments(descriptor: Descriptor, faces: Faces, jitter: Jitter, seed: int) -> np.ndarray:
    """float32 (1 + n, n): the activations' mean, and then their covariance."""
    crops = face_crops(faces, _VIEWS, descriptor, jitter, np.random.default_rng(seed))
    rows = activations(descriptor, crops).astype(float)
    return np.vstack([rows.mean(axis=0), np.cov(rows.T)]).astype(np.float32)
