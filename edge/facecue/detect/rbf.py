"""Sums of Gaussian kernels: the one kernel behind both the committee and the mixture."""

from collections.abc import Sequence

import numpy as np

from facecue.detect.jit import inner, kernel
from facecue.detect.simd import astype, full, item, load, minimum, total, view
from facecue.model.parts import BLOCK, Member, Svm


class Machines:
    """Several machines' support vectors, packed as blocks of 16: coefficients, then dimensions."""

    def __init__(self, machines: Sequence[Member | Svm]) -> None:
        blocks = []
        for machine in machines:
            rows = np.column_stack([machine.coefficients, machine.vectors])
            rows = np.pad(rows, ((0, -len(rows) % BLOCK), (0, 0)))
            blocks.append(rows.reshape(-1, BLOCK, rows.shape[1]).transpose(0, 2, 1))
        self._blocks = np.ascontiguousarray(np.concatenate(blocks), np.float32)
        self._starts = np.cumsum([0, *map(len, blocks)])
        self._rates = np.array([machine.gamma / np.log(2) for machine in machines], np.float32)
        self._biases = np.array([getattr(m, "bias", 0) for m in machines], np.float32)
        self._never = np.full(len(machines), np.inf, np.float32)

    def sums(self, patterns: np.ndarray, enough: np.ndarray | None = None) -> np.ndarray:
        """float32 (n, machines): Σ coefficient x K(vector, pattern), plus an SVM's bias.

        With `enough`, a pattern's work ends as soon as one machine's running sum reaches its
        entry there. That machine's sum is then partial, and those of the later ones are 0.
        """
        out = np.zeros((len(patterns), len(self._rates)), np.float32)
        bounds = self._never if enough is None else enough
        _sums(patterns, self._blocks, self._starts, self._rates, self._biases, bounds, out)
        return out


@inner
def _half_to_the(power):  # type: ignore[no-untyped-def]
    """2 ** -power for power >= 0, to 1 part in a million. np.exp would not vectorise."""
    power = minimum(power, 60.0)  # Far from the denormal numbers, which are slow.
    whole = astype(power + 0.5, np.int32)
    x = astype(whole, np.float32) - power
    series = ((x * 1.3276472e-3 + 9.6755413e-3) * x + 5.5507133e-2) * x + 0.24022120
    series = (series * x + 0.69314697) * x + 1.0000001
    return view(view(series, np.int32) - (whole << 23), np.float32)


@kernel
def _sums(
    patterns: np.ndarray,
    blocks: np.ndarray,
    starts: np.ndarray,
    rates: np.ndarray,
    biases: np.ndarray,
    enough: np.ndarray,
    out: np.ndarray,
) -> None:
    dimensions = patterns.shape[1]
    for n in range(len(patterns)):
        for machine in range(len(rates)):
            sums, bound, rate = full(BLOCK, np.float32(0)), enough[machine], rates[machine]
            for block in range(starts[machine], starts[machine + 1]):
                at = block * (dimensions + 1) * BLOCK
                squares = full(BLOCK, np.float32(0))
                for d in range(dimensions):
                    apart = load(blocks, at + (d + 1) * BLOCK, BLOCK) - item(
                        patterns, n * dimensions + d
                    )
                    squares = squares + apart * apart
                sums = sums + load(blocks, at, BLOCK) * _half_to_the(squares * rate)
                if bound < np.inf and total(sums) >= bound:
                    break
            out[n, machine] = total(sums) + biases[machine]
            if out[n, machine] >= bound:
                break
