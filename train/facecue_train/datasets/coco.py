"""COCO: one JSON file for all images. Rows are decoded one by one, so a bad one costs no other."""

from collections import defaultdict
from pathlib import Path

import msgspec

from facecue_train.datasets.entries import Entry, Label, landmarks_of, stated_size
from facecue_train.datasets.photos import Problems
from facecue_train.errors import TrainingError

MAX_BYTES = 2 * 10**9
_Id = int | str


class _Image(msgspec.Struct):
    id: _Id
    file_name: str
    width: float | None = None
    height: float | None = None


class _Owner(msgspec.Struct):
    image_id: _Id


class _Label(msgspec.Struct):
    bbox: tuple[float, float, float, float]
    category_id: _Id | None = None
    iscrowd: int | bool | None = None
    ignore: int | bool | None = None
    score: float | None = None
    keypoints: list[float] | None = None


class _Category(msgspec.Struct):
    id: _Id
    name: str = ""


class _Coco(msgspec.Struct):
    images: list[msgspec.Raw]
    annotations: list[msgspec.Raw]
    categories: list[_Category] | None = None


def is_coco(path: Path) -> bool:
    return path.stat().st_size > MAX_BYTES or b'"annotations"' in path.read_bytes()


def read_coco(path: Path, problems: Problems) -> list[tuple[str, Entry]]:
    """Each image's file name as it is written, and its labels."""
    if path.stat().st_size > MAX_BYTES:
        raise TrainingError(f"{path} is over the limit of {MAX_BYTES // 10**9} GB; split it")
    try:
        coco = msgspec.json.decode(path.read_text("utf-8-sig"), type=_Coco, strict=False)
    except (UnicodeError, msgspec.DecodeError, RecursionError) as error:
        raise TrainingError(f"{path} is not a COCO file in UTF-8: {error}") from error

    images: dict[str, _Image] = {}
    for number, raw in enumerate(coco.images, 1):
        try:
            image = msgspec.json.decode(raw, type=_Image, strict=False)
        except msgspec.DecodeError as error:
            problems.add(f"{path}, image {number}: {error}")
            continue
        if images.setdefault(str(image.id), image) != image:
            raise TrainingError(f"{path} gives two images the id {image.id!r}; make each unique")

    rows = defaultdict(list)
    for number, raw in enumerate(coco.annotations, 1):
        try:
            owner = str(msgspec.json.decode(raw, type=_Owner, strict=False).image_id)
            if owner not in images:
                raise ValueError(f"no image has the id {owner!r}")
            rows[owner].append((number, raw))
        except (ValueError, msgspec.DecodeError) as error:
            problems.add(f"{path}, annotation {number}: {error}")

    names = {str(category.id): category.name.strip() for category in coco.categories or ()}
    place = f"{path}, annotation"
    return [(i.file_name, _entry(place, i, rows[key], names)) for key, i in images.items()]


def _entry(
    place: str, image: _Image, rows: list[tuple[int, msgspec.Raw]], names: dict[str, str]
) -> Entry:
    labels, faults = [], []
    for number, raw in rows:
        try:
            row = msgspec.json.decode(raw, type=_Label, strict=False)
        except msgspec.DecodeError as error:
            faults.append(f"{place} {number}: {error}")
            continue
        kind = names.get(str(row.category_id)) or str(row.category_id)
        confidence, ignored = 1 if row.score is None else row.score, bool(row.iscrowd or row.ignore)
        points = landmarks_of(row.keypoints or ())
        labels.append(Label(number, kind, row.bbox, confidence, ignored, points))
    return Entry.of(place, stated_size(image.width, image.height), labels, faults)
