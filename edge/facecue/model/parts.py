"""What a model consists of. docs/model-file.md describes each array."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

CHANNELS, GRID = 16, 12
"""A cascade's features are numbered by channel, then by row and column of a GRID x GRID window."""
MAX_CASCADE_SCORE = 10_000
"""No sum of leaves may pass this, so that the cascade can add in 16 bits."""
BLOCK = 16
"""Convolutions and layers have a multiple of this many outputs."""
DEPTH = 4
"""A row of a convolution's filter has a multiple of this many inputs."""
TOP = 127
"""The highest level that a convolution takes or gives."""
GEOMETRY = 16
"""The last layer ends with these outputs: shift x and y, log size, log aspect, five (x, y)
landmarks, and two unused. Lengths are in units of the square that was looked at."""


@dataclass(frozen=True, eq=False)
class Cascade:
    """Ferns in stages. Test d of a fern, `a > min(b + threshold, 255)`, is bit d of its leaf."""

    features: np.ndarray  # int16 (ferns, 4, 2): a and b
    thresholds: np.ndarray  # uint8 (ferns, 4)
    leaves: np.ndarray  # int8 (ferns, 16)
    stage_ends: np.ndarray  # int32 (stages,): the ferns so far
    stage_floors: np.ndarray  # int32 (stages,): a window goes on if its sum is greater


@dataclass(frozen=True, eq=False)
class Convolution:
    """Has no padding. An output is its sum in 16 bits, shifted right, and held from 0 to TOP."""

    filters: np.ndarray  # int8 (reach, reach, inputs, outputs)
    biases: np.ndarray  # int16 (outputs,)
    stride: int
    shift: int


@dataclass(frozen=True, eq=False)
class Layer:
    """A matrix product. All but a descriptor's last are followed by max(0, x)."""

    weights: np.ndarray  # float32 (inputs, outputs)
    biases: np.ndarray  # float32 (outputs,)


@dataclass(frozen=True, eq=False)
class Descriptor:
    """Turns a crop into a vector: by convolutions and then layers, or by equalising its pixels."""

    side: int
    face_side: float
    convolutions: tuple[Convolution, ...] = ()
    layers: tuple[Layer, ...] = ()

    @property
    def length(self) -> int:
        return len(self.layers[-1].biases) - GEOMETRY if self.layers else self.side**2


@dataclass(frozen=True, eq=False)
class Eigenfaces:
    """A pattern is z = components (x - mean), and then the distance from that space."""

    mean: np.ndarray  # float32 (length,)
    components: np.ndarray  # float32 (k, length), orthonormal


@dataclass(frozen=True, eq=False)
class Svm:
    """Its margin is bias + Σ coefficient exp(-gamma ‖vector - x‖²); faces are positive."""

    vectors: np.ndarray  # float32 (n, dimensions)
    coefficients: np.ndarray  # float32 (n,)
    gamma: float
    bias: float


@dataclass(frozen=True, eq=False)
class Member:
    """An SVDD: accepts what lies within radius + enlargement of its centre in kernel space."""

    vectors: np.ndarray  # float32 (n, dimensions)
    coefficients: np.ndarray  # float32 (n,): positive, and summing to 1
    gamma: float
    centre_norm: float  # αᵀKα
    radius: float
    enlargement: float

    @property
    def bound(self) -> float:
        """The least Σ αK that is accepted."""
        return (1 + self.centre_norm - (self.radius + self.enlargement) ** 2) / 2


@dataclass(frozen=True, eq=False)
class Look:
    """One look at a candidate, which the committee accepts or rejects."""

    descriptor: Descriptor
    eigenfaces: Eigenfaces
    committee: tuple[Member, ...]


@dataclass(frozen=True, eq=False)
class Mixture:
    """First-layer SVMs on the last look's pattern, and one SVM on their margins."""

    experts: tuple[Svm, ...]
    arbiter: Svm


@dataclass(frozen=True, eq=False)
class Calibration:
    """A score is the logistic function of margin x `slope` + `offset` + `cascade` x evidence,

    where evidence is the logarithm of the summed scores of the candidate's windows.
    """

    slope: float
    offset: float
    cascade: float = 0.0


@dataclass(frozen=True, eq=False)
class Model:
    """Everything that the device needs."""

    cascade: Cascade
    min_evidence: float  # Candidates with less are not looked at.
    looks: tuple[Look, ...]
    mixture: Mixture | None
    detection: Calibration
    classification: Calibration
    aspect: float  # A box's height over its width, where the descriptor does not say.
    landmarks: bool  # Whether the last descriptor was taught them.
    record: dict[str, Any] = field(default_factory=dict)  # How it was trained.
    # float32 (n + 1, n): how faces excite the last look's last n hidden units. Detection does not
    # use it; it lets a workstation adapt the model without the faces that it was trained on.
    face_moments: np.ndarray | None = None

    @property
    def margin(self) -> float:
        """What a pattern shows on each side of a face, as a share of the face's size."""
        descriptor = self.looks[-1].descriptor
        return (descriptor.side / descriptor.face_side - 1) / 2
