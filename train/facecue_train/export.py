"""Writing the device's file, once the runtime has shown that it computes what was fitted."""

import io
from pathlib import Path

import numpy as np

from facecue.detect.look import Looker
from facecue.detect.mixture import Experts
from facecue.detect.rbf import Machines
from facecue.files import atomic_write
from facecue.model.errors import ModelError
from facecue.model.file import read_model, write_model
from facecue.model.parts import Model
from facecue_train.errors import TrainingError
from facecue_train.fit import Fitted

TOLERANCE = 0.01
"""For margins, whose unit is half the gap between the classes, and for the sums' logarithms."""


def export(fitted: Fitted, path: Path) -> float:
    """Write the model to `path` atomically; return the largest difference from scikit-learn."""
    buffer = io.BytesIO()
    write_model(fitted.model, buffer)
    try:
        differences = _differences(read_model(buffer), fitted)
    except ModelError as error:
        raise TrainingError(f"not exported, because the device would refuse it: {error}") from error
    for what, difference in differences.items():
        if not difference <= TOLERANCE:
            raise TrainingError(
                f"not exported, because the runtime and scikit-learn differ by {difference:.3g} "
                f"in {what}, and may differ by {TOLERANCE}"
            )
    with atomic_write(path) as file:
        file.write(buffer.getvalue())
    return max(differences.values())


def _differences(model: Model, fitted: Fitted) -> dict[str, float]:
    differences = {}
    for number, (look, original, crops) in enumerate(
        zip(model.looks, fitted.looks, fitted.probes, strict=True)
    ):
        ours, theirs = Looker(look).patterns(crops), original.patterns(crops)
        # As shares of the bound, so that the radii are checked too.
        shares = Machines(look.committee).sums(ours) / [member.bound for member in look.committee]
        expected = np.column_stack([m.sums(theirs) / m.export().bound for m in original.members])
        differences[f"committee {number + 1}"] = np.abs(np.log1p(shares) - np.log1p(expected)).max()
    if model.mixture:
        margins = Experts(model.mixture).margins(ours)
        differences["the mixture"] = np.abs(margins - fitted.mixture.margins(theirs)).max()
    return differences
