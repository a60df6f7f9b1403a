"""Labelled photos, read from a COCO file."""

from pathlib import Path

from facecue_train.datasets.photos import Photo, Problems
from facecue_train.datasets.sources import read_sources


def read_coco(path: Path) -> list[Photo]:
    return read_sources([path], Problems())
