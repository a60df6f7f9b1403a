"""A run folder: each finished stage is one file in it, so an interrupted run resumes."""

import hashlib
import io
import logging
import pickle
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from facecue.files import PARTIAL_SUFFIX, atomic_write
from facecue.model.file import write_model
from facecue.model.parts import Model
from facecue_train.errors import TrainingError

SETTINGS = "settings.json"

Result = TypeVar("Result")

log = logging.getLogger(__name__)


def model_digest(model: Model) -> str:
    write_model(model, buffer := io.BytesIO())
    return hashlib.sha256(buffer.getvalue()).hexdigest()


class Run:
    """Stages are pickled, so open only run folders that you made."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def begin(self, settings: dict[str, Any]) -> None:
        """Start in an empty folder, or go on with a run that has the same settings."""
        self.folder.mkdir(parents=True, exist_ok=True)
        path, wanted = (
            self.folder / SETTINGS,
            msgspec.json.format(msgspec.json.encode(settings)),
        )
        partials = list(self.folder.glob(f".*{PARTIAL_SUFFIX}"))
        if path.exists():
            before, now = self.settings(), msgspec.json.decode(wanted)
            if not before:
                raise TrainingError(f"{path} is not a run's settings; choose another folder")
            changed = [name for name in now if before.get(name) != now[name]]
            # A run whose data was refused has nothing to lose, and is tried again with more.
            if changed and any(self.folder.glob("*.pickle")):
                raise TrainingError(
                    f"{self.folder} holds a run that differs in its {', '.join(changed)}; "
                    "repeat that run's command to resume it, or choose another folder"
                )
        elif len(list(self.folder.iterdir())) > len(partials):
            raise TrainingError(
                f"{self.folder} is not empty, and holds no run; choose another folder"
            )
        for partial in partials:
            partial.unlink()
        with atomic_write(path) as file:
            file.write(wanted)

    def settings(self) -> dict[str, Any]:
        """Empty if the folder's file of that name is some other program's."""
        try:
            settings = msgspec.json.decode((self.folder / SETTINGS).read_bytes(), type=dict)
        except msgspec.DecodeError:
            return {}
        return settings if "seed" in settings else {}

    def stage(self, name: str, work: Callable[..., Result], *args: Any) -> Result:
        """`work(*args)`, unless an earlier attempt finished it."""
        if not (self.folder / f"{name}.pickle").exists():
            start = time.monotonic()
            self.save(name, work(*args))
            log.info("%s: done in %.0f s", name, time.monotonic() - start)
        return self.result(name)

    def save(self, name: str, result: Any) -> None:
        with atomic_write(self.folder / f"{name}.pickle") as file:
            pickle.dump(result, file)

    def result(self, name: str) -> Any:
        try:
            return pickle.loads((self.folder / f"{name}.pickle").read_bytes())
        except FileNotFoundError:
            raise TrainingError(
                f"{self.folder} holds no finished run; run `fit` to its end"
            ) from None
        except (pickle.UnpicklingError, EOFError) as error:
            raise TrainingError(
                f"{self.folder / name}.pickle is damaged; delete it, and fit again"
            ) from error
