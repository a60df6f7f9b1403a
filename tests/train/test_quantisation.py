import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

from facecue.capture.images import read_image
from facecue.detect.descriptor import Describer
from facecue.model.parts import Descriptor, Layer
from facecue_train.quantisation import Filters, quantised, standardised


@pytest.mark.parametrize("seed", range(3))
def test_bytes_give_nearly_what_floats_gave_on_other_crops(photos, seed):
    rng, network, inputs = np.random.default_rng(seed), [], 1
    for reach, outputs in (4, 16), (3, 32), (2, 32):
        # Channels of very different scales, and one that is dead.
        gains = np.exp(rng.normal(0, 1, outputs)) * (np.arange(outputs) > 0) / reach / inputs**0.5
        weights = rng.standard_normal((reach, reach, inputs, outputs)) * gains
        network.append(Filters(weights, rng.standard_normal(outputs) * gains, 2))
        inputs = outputs
    head = Layer(rng.standard_normal((32, 32)), np.zeros(32, np.float32))
    windows = sliding_window_view(read_image(photos / "astronaut.jpg"), (12, 12))
    seen, unseen = (windows[tuple(rng.integers(500, size=(2, n)))] for n in (3000, 200))

    x = standardised(unseen)[..., None]
    for weights, biases, stride in network:
        patches = sliding_window_view(x, weights.shape[:2], axis=(1, 2))[:, ::stride, ::stride]
        x = np.maximum(np.einsum("nyxcij,ijco->nyxo", patches, weights) + biases, 0)
    expected = x[:, 0, 0] @ head.weights

    convolutions, layer = quantised(network, head, seen)
    found = Describer(Descriptor(12, 8, convolutions, (layer,))).describe(unseen)
    assert np.abs(found - expected).mean() < 0.05 * expected.std(axis=0).mean()
