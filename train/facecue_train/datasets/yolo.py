"""YOLO: one text file an image, a line a box, in shares of the image's width and height."""

import re
from collections.abc import Iterable
from pathlib import Path

import yaml
from globox import BoundingBox, ParsingError

from facecue_train.datasets.entries import FRACTIONS, Entry, Label, landmarks_of
from facecue_train.errors import TrainingError

_NOT_LABELS = re.compile(r"(classes|labels|train|val|valid|test|readme.*|licen[cs]e)\.txt", re.I)
_NAME_LISTS = re.compile(r"(classes|labels)\.txt|.*\.names", re.I)


def may_be_yolo(path: Path) -> bool:
    return path.suffix.lower() == ".txt" and not _NOT_LABELS.fullmatch(path.name)


def class_names(files: Iterable[Path]) -> dict[str, str]:
    """By number, from the first list among `files`: data.yaml, classes.txt or obj.names."""
    for path in files:
        try:
            if path.suffix.lower() in (".yaml", ".yml"):
                settings = yaml.safe_load(path.read_bytes())
                names = settings.get("names") if isinstance(settings, dict) else None
            elif _NAME_LISTS.fullmatch(path.name):
                names = path.read_text("utf-8-sig").strip().splitlines()
            else:
                continue
        except (yaml.YAMLError, UnicodeError) as error:
            raise TrainingError(f"the classes in {path} cannot be read: {error}") from error
        if isinstance(names, list | dict):
            pairs = names.items() if isinstance(names, dict) else enumerate(names)
            return {str(number): str(name).strip() for number, name in pairs}
    return {}


def read_yolo(path: Path, names: dict[str, str]) -> Entry:
    """Read the labels. A sixth column is a confidence; fifteen more are five keypoints.

    Raises:
        ValueError: If the file is not text.
    """
    try:
        lines = path.read_text("utf-8-sig").splitlines()
    except UnicodeError as error:
        raise ValueError("it is not text in UTF-8") from error
    labels, faults, place = [], [], f"{path}, line"
    for number, line in enumerate(lines, 1):
        fields = _fields(line.partition("#")[0])
        if not any(re.match(r"[-+.]*\d", field) for field in fields):
            continue  # A blank line, a comment or a title.
        try:
            labels.append(_label(number, fields, names))
        except (ParsingError, ValueError, AssertionError):  # globox asserts sizes and confidences.
            faults.append(
                f"{place} {number}: {line.strip()!r:.70} is not a class and then centre x, "
                "centre y, width and height, each from 0 to 1"
            )
    return Entry.of(place, FRACTIONS, labels, faults)


def _fields(line: str) -> list[str]:
    """A comma is a decimal point if something else already parts the fields."""
    fields = [field.strip(",") for field in re.findall(r'[^\s;|"]+', line) if field.strip(",")]
    if len(fields) >= 5:
        return [field.replace(",", ".") for field in fields]
    return re.findall(r'[^\s,"]+', line)


def _label(number: int, fields: list[str], names: dict[str, str]) -> Label:
    keypoints = list(map(float, fields[5:])) if len(fields) == 20 else []
    box = BoundingBox.from_yolo_v5(" ".join(fields[:5] if keypoints else fields), image_size=(1, 1))
    if max(box.xywh) > 2:
        raise ValueError("pixels")
    kind = re.sub(r"^(\d)\.0*(e\+0+)?$", r"\1", box.label)  # As numpy.savetxt writes a class.
    confidence = 1 if box.confidence is None else box.confidence
    return Label(
        number, names.get(kind, kind), box.ltwh, confidence, False, landmarks_of(keypoints)
    )
