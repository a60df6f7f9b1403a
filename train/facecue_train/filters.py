"""Learning a descriptor's filters. This is the only module that needs PyTorch.

The descriptor is trained to serve the committee: a crop's log odds of being a face fall with
its vector's distance from the nearest of three fixed centres, one for each way a head turns.
Faces so gather in a few tight balls, which is the shape that an SVDD describes.
"""

import logging

import numpy as np
import torch
from torch import nn
from torch.nn import functional
from tqdm import tqdm

from facecue.detect.descriptor import Describer
from facecue.model.parts import GEOMETRY, Descriptor, Layer
from facecue_train.corpus import Faces
from facecue_train.lessons import FACES, Lessons
from facecue_train.quantisation import Filters, quantised, standardised
from facecue_train.recipe import LookRecipe

_THREADS = 2  # On every machine, because their number changes how sums round.
_RADIUS, _SPACING = 8.0, 4.0  # Where the odds are even, and the centres' distance from 0.
_TURNED = 0.12  # A nose this far from the box's middle, as a share of its size.
_VECTOR_GAIN, _GEOMETRY_GAIN = 3.0, 0.1  # The last layer itself works at unit scale.

log = logging.getLogger(__name__)


class _Network(nn.Module):
    """Convolutions with batch normalisation.

    The first one's would take a fifth of the time, so it is worked out from `crops` instead.
    """

    def __init__(self, recipe: LookRecipe, crops: torch.Tensor) -> None:
        super().__init__()
        self.shapes, self.strides, inputs = [], [], 1
        for reach, stride, outputs in recipe.layers:
            self.shapes.append((outputs, reach, reach, inputs))
            self.strides.append(stride)
            inputs = outputs
        # Filters are kept as matrices, which is what Muon optimises.
        matrices = [torch.randn(shape).flatten(1) for shape in self.shapes]
        self.filters = nn.ParameterList(matrix / matrix.shape[1] ** 0.5 for matrix in matrices)
        self.norms = nn.ModuleList(nn.BatchNorm2d(shape[0], momentum=0.02) for shape in self.shapes)
        self.head = nn.Linear(inputs, recipe.length + GEOMETRY)
        self.gains = torch.tensor([_VECTOR_GAIN] * recipe.length + [_GEOMETRY_GAIN] * GEOMETRY)
        patches = functional.unfold(crops[:, None], recipe.layers[0][0])
        self.covariance = patches.transpose(0, 1).flatten(1).cov()

    def forward(self, crops: torch.Tensor) -> torch.Tensor:
        x, first = crops[..., None].permute(0, 3, 1, 2), self._folded(0)
        fast = torch.cpu.get_capabilities().get("avx512_bf16", False)
        with torch.autocast("cpu", enabled=fast and self.training):
            x = functional.conv2d(x, first[0].permute(0, 3, 1, 2), first[1], self.strides[0])
            x = x.contiguous(memory_format=torch.channels_last).relu_()
            for n in range(1, len(self.shapes)):
                filters = self.filters[n].view(self.shapes[n]).permute(0, 3, 1, 2)
                x = self.norms[n](functional.conv2d(x, filters, stride=self.strides[n])).relu_()
        return self.head(x.float().flatten(1)) * self.gains

    def _folded(self, n: int) -> tuple[torch.Tensor, torch.Tensor]:
        """A convolution's filters and biases, with its normalisation folded in."""
        matrix, norm = self.filters[n], self.norms[n]
        variance = norm.running_var if n else (matrix @ self.covariance * matrix).sum(1)
        gain = norm.weight * (variance + norm.eps).rsqrt()
        return (matrix * gain[:, None]).view(self.shapes[n]), norm.bias - norm.running_mean * gain

    @torch.no_grad()
    def export(self) -> tuple[list[Filters], Layer]:
        convolutions = []
        for n, stride in enumerate(self.strides):
            filters, biases = self._folded(n)
            convolutions.append(
                Filters(filters.permute(1, 2, 3, 0).numpy(), biases.numpy(), stride)
            )
        weights, biases = self.head.weight.T * self.gains, self.head.bias * self.gains
        return convolutions, Layer(weights.numpy(), biases.numpy())


def _loss(
    outputs: torch.Tensor, geometry: torch.Tensor, weights: torch.Tensor
) -> tuple[torch.Tensor, torch.Tensor]:
    """The batch's loss, and each crop's log odds of being mistaken. Faces come first."""
    vectors, predicted = outputs[:, :-GEOMETRY], outputs[:FACES, -GEOMETRY:-2]
    centres = _SPACING * torch.eye(3, vectors.shape[1])
    closeness = _RADIUS - ((vectors[:, None] - centres).square().sum(2) + 1).sqrt()
    odds = closeness.logsumexp(1)
    mistaken = torch.cat([-odds[:FACES], odds[FACES:]])

    turn = geometry[:, 8] - geometry[:, 0]
    pose = torch.where(turn.isnan(), -100, (turn > -_TURNED).long() + (turn > _TURNED))
    astray = functional.cross_entropy(closeness[:FACES], pose, reduction="sum")
    errors = functional.smooth_l1_loss(
        predicted, geometry.nan_to_num(), reduction="none", beta=0.02
    )
    misplaced = (errors * ~geometry.isnan() * weights).sum()
    scatter = vectors[:FACES, len(centres) :].square().sum()
    total = functional.softplus(mistaken).sum() + 0.1 * astray + 0.02 * scatter + misplaced
    return total / len(outputs), mistaken.detach()


def learn_descriptor(
    faces: Faces, false: list[np.ndarray], recipe: LookRecipe, seed: int
) -> Descriptor:
    """Learn from faces and sets of false tiles, the last of which passed the most stages."""
    torch.manual_seed(seed)
    torch.set_num_threads(_THREADS)
    lessons = Lessons(faces, false, recipe, seed)
    samples = lessons.samples()
    network = _Network(recipe, torch.from_numpy(standardised(samples)))
    others = [*network.norms.parameters(), *network.head.parameters()]
    optimisers = (
        torch.optim.Muon(network.filters, lr=0.015, weight_decay=0.02, ns_steps=3),
        torch.optim.AdamW(others, lr=6e-3, weight_decay=0.01, fused=True),
    )

    def pace(step: int) -> float:
        return min((step + 1) / 50, 1.0, 1.25 * (1 - step / len(lessons)))

    schedules = [torch.optim.lr_scheduler.LambdaLR(optimiser, pace) for optimiser in optimisers]
    weights, usual = torch.tensor(recipe.geometry_weights), 0.0
    with tqdm(lessons, "filters", leave=False, mininterval=1) as progress:
        for rows, crops, geometry in progress:
            outputs = network(torch.from_numpy(crops))
            loss, mistaken = _loss(outputs, torch.from_numpy(geometry), weights)
            loss.backward()
            for optimiser, schedule in zip(optimisers, schedules, strict=True):
                optimiser.step()
                optimiser.zero_grad()
                schedule.step()
            lessons.mark(rows, mistaken.sigmoid().numpy())
            usual += (loss.item() - usual) / 50
            progress.set_postfix(loss=f"{usual:.3f}", refresh=False)
    floats, head = network.export()
    convolutions, head = quantised(floats, head, samples)
    descriptor = Descriptor(recipe.side, recipe.face_side, convolutions, (head,))
    error = _rounding_error(network, descriptor, lessons.samples())
    log.info("in bytes, the descriptor strays by %.1f%% of its spread", 100 * error)
    return descriptor


@torch.no_grad()
def _rounding_error(network: _Network, descriptor: Descriptor, crops: np.ndarray) -> float:
    exact = network.eval()(torch.from_numpy(standardised(crops))).numpy()
    errors = Describer(descriptor).describe(crops) - exact
    return float(errors.std() / (exact - exact.mean(axis=0)).std())
