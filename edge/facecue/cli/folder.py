"""A folder that pictures are added to."""

import itertools
import os
from pathlib import Path

from facecue.files import atomic_write

_LONGEST_STEM_BYTES = 200


class Folder:
    """Writes new files only: a name that is taken gets a number."""

    def __init__(self, path: Path) -> None:
        path.mkdir(parents=True, exist_ok=True)
        self._path = path
        self._numbers: dict[str, itertools.count[int]] = {}

    def add(self, stem: str, ending: str, jpeg: bytes) -> Path:
        stem = os.fsencode(stem)[:_LONGEST_STEM_BYTES].decode(errors="ignore") + ending
        numbers = self._numbers.setdefault(stem, itertools.count(1))
        while True:
            number = next(numbers)
            path = self._path / (f"{stem}.jpg" if number == 1 else f"{stem}-{number}.jpg")
            try:
                path.touch(exist_ok=False)
            except FileExistsError:
                continue
            try:
                with atomic_write(path) as file:
                    file.write(jpeg)
            except BaseException:
                path.unlink()
                raise
            return path
