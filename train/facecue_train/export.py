"""Writing the device's file, once the runtime has shown that it computes what was fitted."""

import io
from pathlib import Path
from typing import Protocol

from facecue.files import atomic_write
from facecue.model.errors import ModelError
from facecue.model.file import read_model, write_model
from facecue.model.parts import Model
from facecue_train.errors import TrainingError

TOLERANCE = 0.01
"""For margins, whose unit is half the gap between the classes, and for the sums' logarithms."""


class Finished(Protocol):
    """The result of `fit` or of `adapt`."""

    @property
    def model(self) -> Model: ...

    def differences(self, model: Model) -> dict[str, float]: ...


def export(fitted: Finished, path: Path) -> float:
    """Write the model to `path` atomically; return the largest difference from the fit."""
    buffer = io.BytesIO()
    write_model(fitted.model, buffer)
    try:
        differences = fitted.differences(read_model(buffer))
    except ModelError as error:
        raise TrainingError(f"not exported, because the device would refuse it: {error}") from error
    for what, difference in differences.items():
        if not difference <= TOLERANCE:
            raise TrainingError(
                f"not exported, because the runtime and the fit differ by {difference:.3g} "
                f"in {what}, and may differ by {TOLERANCE}"
            )
    with atomic_write(path) as file:
        file.write(buffer.getvalue())
    return max(differences.values())
