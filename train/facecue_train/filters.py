"""Learning a descriptor's filters. This is the only module that needs PyTorch.

The descriptor is trained to serve the committee: a crop's log odds of being a face fall with
its vector's distance from the nearest of three fixed centres, one for each way a head turns.
Faces so gather in a few tight balls, which is the shape that an SVDD describes.
"""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import torch
from torch import nn
from torch.nn import functional
from tqdm import tqdm

from facecue.detect.descriptor import CONTRAST_FLOOR
from facecue.model.parts import GEOMETRY, Descriptor, Layer
from facecue_train.corpus import Faces
from facecue_train.decoys import make_decoys
from facecue_train.drawings import draw_tiles
from facecue_train.recipe import LookRecipe
from facecue_train.views import Jitter, render

_FACES, _NON_FACES = 104, 152  # In a batch.
_BATCHES_A_ROUND = 40
_RADIUS, _SPACING = 8.0, 4.0  # Where the odds are even, and the centres' distance from 0.
_POLISH_PACE, _FILTER_NORM = 0.2, 1.5  # The norm is about where weight decay holds a filter.
_TURNED = 0.12  # A nose this far from the box's middle, as a share of its size.
_VECTOR_GAIN, _GEOMETRY_GAIN = 3.0, 0.1  # The last layer itself works at unit scale.
_GEOMETRY_WEIGHTS = torch.tensor([1.5, 1.5, 1.5, 0.5] + [0.2] * 10)


def _standardised(crops: torch.Tensor) -> torch.Tensor:
    x = crops.float()
    x = x - x.mean((1, 2), keepdim=True)
    return x * (x.square().mean((1, 2), keepdim=True) + CONTRAST_FLOOR**2).rsqrt()


class _Network(nn.Module):
    def __init__(self, recipe: LookRecipe) -> None:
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

    def forward(self, crops: torch.Tensor) -> torch.Tensor:
        x = _standardised(crops)[..., None].permute(0, 3, 1, 2)
        fast = torch.cpu.get_capabilities().get("avx512_bf16", False)
        with torch.autocast("cpu", enabled=self.training and fast):
            for matrix, shape, stride, norm in self._layers():
                x = functional.conv2d(x, matrix.view(shape).permute(0, 3, 1, 2), stride=stride)
                x = norm(x.contiguous(memory_format=torch.channels_last)).relu_()
        return self.head(x.float().flatten(1)) * self.gains

    def _layers(self) -> Iterator[tuple[torch.Tensor, tuple[int, ...], int, nn.BatchNorm2d]]:
        return zip(self.filters, self.shapes, self.strides, self.norms, strict=True)

    @torch.no_grad()
    def resume(self, layers: tuple[Layer, ...], crops: torch.Tensor) -> None:
        """Undo `export`. The normalisations are set from the statistics of `crops`."""
        x = _standardised(crops)[:, None]
        for (matrix, shape, stride, norm), layer in zip(self._layers(), layers, strict=False):
            filters = torch.tensor(layer.filters).permute(3, 0, 1, 2)
            x = functional.conv2d(
                x, filters.permute(0, 3, 1, 2), torch.tensor(layer.biases), stride
            )
            norm.weight.copy_(x.std((0, 2, 3)))
            norm.bias.copy_(x.mean((0, 2, 3)))
            matrix.copy_(_FILTER_NORM * functional.normalize(filters.reshape(shape[0], -1)))
            x = x.relu()
        self.head.weight.copy_((torch.tensor(layers[-1].filters[0, 0]) / self.gains).T)
        self.head.bias.copy_(torch.tensor(layers[-1].biases) / self.gains)

    @torch.no_grad()
    def export(self) -> tuple[Layer, ...]:
        """The layers, with each normalisation folded into its filters."""
        folded = []
        for matrix, shape, stride, norm in self._layers():
            gain = norm.weight * (norm.running_var + norm.eps).rsqrt()
            filters = (matrix * gain[:, None]).view(shape).permute(1, 2, 3, 0)
            folded.append((filters, norm.bias - norm.running_mean * gain, stride))
        folded.append(
            ((self.head.weight.T * self.gains)[None, None], self.head.bias * self.gains, 1)
        )
        return tuple(Layer(f.contiguous().numpy(), b.numpy(), stride) for f, b, stride in folded)


def _loss(outputs: torch.Tensor, geometry: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """The batch's loss, and the non-faces' log odds. Faces come first in a batch."""
    vectors, predicted = outputs[:, :-GEOMETRY], outputs[:_FACES, -GEOMETRY:-2]
    centres = _SPACING * torch.eye(3, vectors.shape[1])
    closeness = _RADIUS - ((vectors[:, None] - centres).square().sum(2) + 1).sqrt()
    odds = closeness.logsumexp(1)
    wrong = functional.softplus(-odds[:_FACES]).sum() + functional.softplus(odds[_FACES:]).sum()

    turn = geometry[:, 8] - geometry[:, 0]
    pose = torch.where(turn.isnan(), -100, (turn > -_TURNED).long() + (turn > _TURNED))
    astray = functional.cross_entropy(closeness[:_FACES], pose, reduction="sum")
    errors = functional.smooth_l1_loss(
        predicted, geometry.nan_to_num(), reduction="none", beta=0.02
    )
    misplaced = (errors * ~geometry.isnan() * _GEOMETRY_WEIGHTS).sum()
    scatter = vectors[:_FACES, len(centres) :].square().sum()
    return (wrong + 0.1 * astray + 0.02 * scatter + misplaced) / len(outputs), odds[
        _FACES:
    ].detach()


def _round(
    faces: Faces, false: list[np.ndarray], rows: np.ndarray, recipe: LookRecipe, seed: int
) -> tuple[torch.Tensor, torch.Tensor]:
    """A round's crops and geometry, by batch. `rows` count through the sets of `false`."""
    rng, frame = np.random.default_rng(seed), (recipe.side, recipe.face_side)
    drawn = faces.draw(_BATCHES_A_ROUND * _FACES, rng)
    positives, geometry = render(faces.tiles, drawn, faces.shapes, *frame, recipe.jitter, rng)
    # A false candidate is hard just where it was found, so it is moved less.
    jitter = Jitter(0.08, 0.1, bell=True, harshness=recipe.jitter.harshness)
    negatives, start = np.empty((len(rows), *positives.shape[1:]), np.uint8), 0
    for tiles in false:
        here = (rows >= start) & (rows < start + len(tiles))
        if here.any():
            negatives[here], _ = render(tiles, rows[here] - start, None, *frame, jitter, rng)
        start += len(tiles)
    halves = [
        part.reshape(_BATCHES_A_ROUND, -1, *part.shape[1:]) for part in (positives, negatives)
    ]
    crops = torch.from_numpy(np.concatenate(halves, axis=1))
    return crops, torch.from_numpy(geometry).view(_BATCHES_A_ROUND, _FACES, -1)


def learn_descriptor(
    faces: Faces,
    false: list[np.ndarray],
    recipe: LookRecipe,
    seed: int,
    start: Descriptor | None = None,
) -> Descriptor:
    """Learn from faces and sets of false tiles, drawing those that fool it more often.

    Given a `start`, polish that descriptor instead: briefly, gently, and against decoys too.
    """
    torch.manual_seed(seed)
    torch.set_num_threads(1)  # The other core renders the next round.
    rng, network = np.random.default_rng([seed, 1] if start else seed), _Network(recipe)
    if drawings := round(recipe.drawings * len(false[-1])):
        false = [draw_tiles(faces, false[0], drawings, rng), *false]
    if start:
        false = [make_decoys(false[0], round(recipe.decoys * len(false[-1])), rng), *false]
    others = [*network.norms.parameters(), *network.head.parameters()]
    optimisers = (
        torch.optim.Muon(network.filters, lr=recipe.rate, weight_decay=recipe.decay, ns_steps=3),
        torch.optim.AdamW(others, lr=6e-3, weight_decay=0.01),
    )
    samples = recipe.polish_samples if start else recipe.samples
    rounds = max(1, samples // (_BATCHES_A_ROUND * (_FACES + _NON_FACES)))
    steps = rounds * _BATCHES_A_ROUND

    def pace(step: int) -> float:
        return min((step + 1) / 50, 1.0, 1.25 * (1 - step / steps)) * (_POLISH_PACE if start else 1)

    schedules = [torch.optim.lr_scheduler.LambdaLR(optimiser, pace) for optimiser in optimisers]
    # Sets that passed fewer stages are easier, and start with less weight.
    hardness = np.concatenate([np.full(len(t), 0.1 if t is false[-1] else 0.01) for t in false])

    with ThreadPoolExecutor(1) as pool, tqdm(range(rounds), "filters", leave=False) as progress:

        def order():  # type: ignore[no-untyped-def]
            weights = hardness + 0.01
            rows = rng.choice(
                len(weights), _BATCHES_A_ROUND * _NON_FACES, p=weights / weights.sum()
            )
            return rows, pool.submit(_round, faces, false, rows, recipe, int(rng.integers(2**31)))

        coming = order()
        if start:
            network.resume(start.layers, coming[1].result()[0][:8].flatten(0, 1))
        for _ in progress:
            (rows, ready), coming, losses = coming, order(), []
            for batch, crops, geometry in zip(
                rows.reshape(-1, _NON_FACES), *ready.result(), strict=True
            ):
                loss, odds = _loss(network(crops), geometry)
                loss.backward()
                for optimiser, schedule in zip(optimisers, schedules, strict=True):
                    optimiser.step()
                    optimiser.zero_grad()
                    schedule.step()
                # Capped, because the hardest of all are faces that the labels missed.
                hardness[batch] = (hardness[batch] + odds.sigmoid().clamp(max=0.3).numpy()) / 2
                losses.append(loss.item())
            progress.set_postfix(loss=f"{np.mean(losses):.3f}", refresh=False)
    return Descriptor(recipe.side, recipe.face_side, network.export())
