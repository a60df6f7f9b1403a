"""Numba checks no bounds, so every shape, index and value is checked here before a kernel runs."""

from collections.abc import Sized

import numpy as np

from facecue.model import parts
from facecue.model.errors import ModelError
from facecue.model.parts import BLOCK, DEPTH, GEOMETRY

_LARGEST_VALUE = 1e6


def validate(model: parts.Model) -> None:
    """Raise `ModelError` unless the kernels can run `model` safely."""
    _cascade(model.cascade)
    _count("looks", model.looks, 4)
    for look in model.looks:
        _descriptor(look.descriptor)
        length = look.descriptor.length
        _array("the eigenfaces' mean", look.eigenfaces.mean, "float32", length)
        _array("the eigenfaces", look.eigenfaces.components, "float32", None, length)
        dimensions = len(look.eigenfaces.components) + 1
        _count("committee members", look.committee, 64)
        for member in look.committee:
            _member(member, dimensions)
    if model.mixture:
        _count("first-layer SVMs", model.mixture.experts, 64)
        for expert in model.mixture.experts:
            _svm(expert, dimensions)
        _svm(model.mixture.arbiter, len(model.mixture.experts))
    for calibration in model.detection, model.classification:
        for name, value in vars(calibration).items():
            _number(f"the calibration's {name}", value)
    if model.face_moments is not None:
        layers = model.looks[-1].descriptor.layers
        units = len(layers[-1].weights) if layers else 0
        _array("the faces' moments", model.face_moments, "float32", units + 1, units)
    _number("the least evidence", model.min_evidence, 0)
    _number("the boxes' aspect", model.aspect, 0.25, 4)


def _require(holds: bool | np.bool_, otherwise: str) -> None:
    if not holds:
        raise ModelError(otherwise)


def _number(
    name: str, value: float, low: float = -_LARGEST_VALUE, high: float = _LARGEST_VALUE
) -> None:
    _require(low <= value <= high, f"{name} is {value}, and must be from {low:g} to {high:g}")


def _count(name: str, items: Sized, most: int) -> None:
    _number(f"the number of {name}", len(items), 1, most)


def _array(name: str, array: np.ndarray, dtype: str, *shape: int | None) -> None:
    """Each None in `shape` allows any length but 0."""
    fits = array.ndim == len(shape) and all(
        n in (None, m) for n, m in zip(shape, array.shape, strict=True)
    )
    wanted = ", ".join(str(n or "n") for n in shape)
    _require(
        fits and array.size > 0 and array.dtype == dtype,
        f"{name} must be {dtype} ({wanted}), not {array.dtype} {array.shape}",
    )
    for extreme in array.min(), array.max():
        _number(f"a value in {name}", float(extreme))


def _cascade(cascade: parts.Cascade) -> None:
    _array("the cascade's features", cascade.features, "int16", None, 4, 2)
    _count("ferns", cascade.features, 4096)
    ferns = len(cascade.features)
    _array("the cascade's thresholds", cascade.thresholds, "uint8", ferns, 4)
    _array("the cascade's leaves", cascade.leaves, "int8", ferns, 16)
    _array("the cascade's stages", cascade.stage_ends, "int32", None)
    _array("the cascade's floors", cascade.stage_floors, "int32", len(cascade.stage_ends))
    for feature in cascade.features.min(), cascade.features.max():
        _number("a cascade feature", feature, 0, parts.CHANNELS * parts.GRID**2 - 1)
    _require(
        (np.diff(cascade.stage_ends, prepend=0) > 0).all() and cascade.stage_ends[-1] == ferns,
        "the cascade's stages must rise to its number of ferns",
    )
    reach = np.abs(cascade.leaves.astype(int)).max(axis=1).sum()
    _number("the cascade's largest score", reach, 0, parts.MAX_CASCADE_SCORE)
    _number("a cascade floor", np.abs(cascade.stage_floors).max(), 0, parts.MAX_CASCADE_SCORE)


def _descriptor(descriptor: parts.Descriptor) -> None:
    side, inputs = descriptor.side, 1
    _number("a crop's side", side, 4, 64)
    _require(side % 4 == 0, f"a crop's side is {side}, and must be a multiple of 4")
    _number("the face's side in a crop", descriptor.face_side, side / 4, side)
    if not descriptor.convolutions and not descriptor.layers:
        return
    _count("convolutions", descriptor.convolutions, 16)
    for convolution in descriptor.convolutions:
        filters = convolution.filters
        _array("a convolution's filters", filters, "int8", None, None, inputs, None)
        reach, width, _, outputs = filters.shape
        _array("a convolution's biases", convolution.biases, "int16", outputs)
        _number("a convolution's stride", convolution.stride, 1, side)
        _number("a convolution's shift", convolution.shift, 0, 15)
        what = f"filters of shape {filters.shape}"
        _require(reach == width <= side, f"{what} do not fit an input of {side} x {side}")
        _require(reach * inputs % DEPTH == 0, f"{what} need a multiple of {DEPTH} inputs a row")
        _require(outputs % BLOCK == 0, f"{what} need a multiple of {BLOCK} outputs")
        side, inputs = (side - reach) // convolution.stride + 1, outputs
        _number("a convolution's output size", side * side * outputs, 1, 2**16)
    _require(side == 1, "the last convolution must give one vector")
    _count("layers", descriptor.layers, 16)
    for layer in descriptor.layers:
        _array("a layer's weights", layer.weights, "float32", inputs, None)
        inputs = layer.weights.shape[1]
        _array("a layer's biases", layer.biases, "float32", inputs)
        _require(inputs % BLOCK == 0, f"a layer has {inputs} outputs, not a multiple of {BLOCK}")
    _require(inputs > GEOMETRY, "the last layer must give a vector, and geometry")


def _machine(name: str, machine: parts.Member | parts.Svm, dimensions: int) -> None:
    _array(f"{name}'s support vectors", machine.vectors, "float32", None, dimensions)
    _array(f"{name}'s coefficients", machine.coefficients, "float32", len(machine.vectors))
    _number(f"{name}'s gamma", machine.gamma, 1e-12)


def _svm(svm: parts.Svm, dimensions: int) -> None:
    _machine("an SVM", svm, dimensions)
    _number("an SVM's bias", svm.bias)


def _member(member: parts.Member, dimensions: int) -> None:
    _machine("a member", member, dimensions)
    _require(
        member.coefficients.min() > 0 and abs(member.coefficients.sum() - 1) < 1e-3,
        "a member's coefficients must be positive and sum to 1",
    )
    _number("a member's centre norm", member.centre_norm, 0, 1.001)
    _number("a member's radius", member.radius, 0, 2)
    _number("a member's enlargement", member.enlargement, 0, 2)
    _require(member.bound > 1e-12, "a member's radius is so large that it accepts everything")
