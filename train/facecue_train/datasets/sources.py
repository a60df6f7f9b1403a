"""From a path that the user names to its photos, whichever form the data has."""

import logging
import os
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path, PureWindowsPath

from facecue.capture.images import SUFFIXES
from facecue_train.datasets.coco import is_coco, read_coco
from facecue_train.datasets.entries import Entry, face_kinds, to_photo
from facecue_train.datasets.pairing import SHELVES, pair
from facecue_train.datasets.photos import CLIP_SUFFIXES, Photo, Problems
from facecue_train.datasets.voc import is_voc, read_voc
from facecue_train.datasets.yolo import class_names, may_be_yolo, read_yolo
from facecue_train.errors import TrainingError
from facecue_train.run import SETTINGS, Run

_Pairs = list[tuple[Path, Entry]]

log = logging.getLogger(__name__)


def read_sources(
    paths: Iterable[Path], problems: Problems, labels: Sequence[str] = ()
) -> list[Photo]:
    """Read files and folders. An image that several of them hold counts once.

    Args:
        problems: Gains a line for each image or row that is left out.
        labels: The classes that are faces, where there are several.
    """
    photos: dict[str, Photo] = {}
    for path in paths:
        for photo in _read(path, problems, labels):
            known = photos.setdefault(os.path.realpath(photo.path), photo)
            if known.labelled != photo.labelled or known.boxes.tolist() != photo.boxes.tolist():
                raise TrainingError(f"{photo.path} is given twice, with different labels; keep one")
    return list(photos.values())


def _read(path: Path, problems: Problems, labels: Sequence[str]) -> list[Photo]:
    suffix = path.suffix.lower() if path.is_file() else ""
    if suffix == ".json":
        return _photos(path, "COCO", _coco(path, path.parent, problems), problems, labels)
    if suffix in SUFFIXES | CLIP_SUFFIXES:
        return [Photo(path)]
    if path.is_file() and suffix not in (".xml", ".txt", ".yaml", ".yml"):
        raise TrainingError(f"{path} is not an image, a clip, or a COCO, Pascal VOC or YOLO file")

    root, files = _survey(path.parent if path.is_file() else path)
    images = _having(SUFFIXES, files)
    whole = suffix not in (".xml", ".txt")
    own = files if whole else [path]
    if cocos := [file for file in _having({".json"}, own) if is_coco(file)]:
        folder, count = Counter(file.parent for file in cocos).most_common(1)[0]
        if count > 1:
            raise TrainingError(f"{folder} holds {count} COCO files; name the one that you mean")
        pairs = [found for file in cocos for found in _coco(file, root, problems)]
        return _photos(path, "COCO", pairs, problems, labels)

    if any(map(is_voc, xmls := _having({".xml"}, own))):
        pairs = _voc(xmls, images, problems)
        if whole and (spare := len(images) - len(pairs)) > 0:
            log.info("%s: %d images have no XML file, and are not used", path, spare)
        return _photos(path, "Pascal VOC", pairs, problems, labels)

    texts, stems = list(filter(may_be_yolo, own)), {image.stem.casefold() for image in images}
    if folders := {text.parent for text in texts if text.stem.casefold() in stems}:
        names = class_names([*files, *sorted(root.iterdir())])
        texts = [text for text in texts if text.parent in folders]
        pairs = _yolo(texts, images, names, problems)
        photos = _photos(path, "YOLO", pairs, problems, labels)
        return photos + _without_objects(path, images, texts, photos) if whole else photos

    # Taking labelled photos for plain ones would teach a model that their faces are background.
    if strays := _having({".json", ".xml", ".csv"}, own) or ([path] if suffix else []):
        raise TrainingError(
            f"{strays[0]} is not COCO, Pascal VOC or YOLO labels of the images beside it; "
            "convert it, or move it away if the images have no labels"
        )
    if not (plain := _having(SUFFIXES | CLIP_SUFFIXES, files)):
        raise TrainingError(f"{path} holds no images or clips")
    log.info("%s: %d files with no labels", path, len(plain))
    return list(map(Photo, plain))


def _having(suffixes: Iterable[str], files: Iterable[Path]) -> list[Path]:
    return [file for file in files if file.suffix.lower() in suffixes]


def _files(folder: Path) -> list[Path]:
    """Those in and below the folder, sorted, without hidden ones and those of runs."""
    found, seen = [], set()
    for parent, folders, names in os.walk(folder, onerror=_raise, followlinks=True):
        is_run = SETTINGS in names and Path(parent) != folder and Run(Path(parent)).settings()
        if (real := os.path.realpath(parent)) in seen or is_run:
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(name for name in folders if name[0] != "." and name != "__MACOSX")
        found += [Path(parent, name) for name in names if name[0] != "."]
    return sorted(found)


def _raise(error: OSError) -> None:
    raise error


def _shelf(folder: Path) -> Path | None:
    """The folder, or the one above it, if that is named like `images` or `labels`."""
    full = folder if len(folder.parts) > 1 else folder.absolute()
    return next((path for path in (full, full.parent) if path.name.casefold() in SHELVES), None)


def _survey(folder: Path) -> tuple[Path, list[Path]]:
    """The data set's top folder, and the files in `folder` and its twins.

    `images/train` has the twin `labels/train`, and `Annotations` the twin `JPEGImages`.
    """
    if not (shelf := _shelf(folder)):
        return folder, _files(folder)
    below = folder.absolute().relative_to(shelf.absolute())
    twins = [s / below for s in sorted(shelf.parent.iterdir()) if s.name.casefold() in SHELVES]
    return shelf.parent, [file for twin in twins if twin.is_dir() for file in _files(twin)]


def _coco(path: Path, top: Path, problems: Problems) -> _Pairs:
    """File names are relative to the COCO file; failing that, they are sought below `top`."""
    entries = read_coco(path, problems)
    names = [name.replace("\\", "/") for name, _ in entries]
    found = {n: path.parent / name for n, name in enumerate(names)}
    found = {n: image for n, image in found.items() if os.path.isfile(image)}  # noqa: PTH113
    if len(found) < len(names):
        images = _having(SUFFIXES, _files(shelf.parent if (shelf := _shelf(top)) else top))
        for foreign in False, True:  # A path from another machine says nothing of the others.
            some = [
                n for n, name in enumerate(names) if bool(PureWindowsPath(name).root) == foreign
            ]
            paired = pair([str(path.parent.absolute() / names[n]) for n in some], images, True)
            found = {n: image for n, image in zip(some, paired, strict=True) if image} | found
    for n in sorted(set(range(len(names))) - found.keys()):
        problems.add(
            f"{path}: the image {entries[n][0]!r} is missing, or several files fit its name"
        )
    return [(found[n], entries[n][1]) for n in sorted(found)]


def _beside(files: Sequence[Path], images: Sequence[Path]) -> list[Path | None]:
    return pair([str(file.absolute()) for file in files], images, with_suffix=False)


def _voc(files: list[Path], images: list[Path], problems: Problems) -> _Pairs:
    read = {}
    for file in files:
        try:
            read[file] = read_voc(file)
        except (ValueError, OSError) as error:
            problems.add(f"{file}: {error}")
    # The name inside goes stale when files are renamed, so the file's own name comes first.
    inside = [file.parent / PureWindowsPath(name).name for file, (name, _) in read.items()]
    own, pairs = _beside(list(read), images), []
    taken = set(own)
    for file, first, second in zip(read, own, _beside(inside, images), strict=True):
        if image := first or (second not in taken and second):
            pairs.append((image, read[file][1]))
        else:
            problems.add(_no_image(file))
    return pairs


def _yolo(
    files: list[Path], images: list[Path], names: dict[str, str], problems: Problems
) -> _Pairs:
    pairs = []
    for file, image in zip(files, _beside(files, images), strict=True):
        try:
            if image:
                pairs.append((image, read_yolo(file, names)))
            else:
                problems.add(_no_image(file))
        except (ValueError, OSError) as error:
            problems.add(f"{file}: {error}")
    return pairs


def _without_objects(
    source: Path, images: list[Path], texts: list[Path], labelled: list[Photo]
) -> list[Photo]:
    """By YOLO's convention, an image with no file of labels shows no object.

    In a folder where most images have none, they are more likely to be waiting for theirs.
    """
    stems = {text.stem.casefold() for text in texts}
    spare = [image for image in images if image.stem.casefold() not in stems]
    balance = Counter(photo.path.parent for photo in labelled)
    balance.subtract(image.parent for image in spare)
    empty = [Photo(image, labelled=True) for image in spare if balance[image.parent] >= 0]
    if spare:
        counts = len(empty), len(spare) - len(empty)
        log.info(
            "%s: of the images without labels, %d count as face-free and %d are not used",
            source,
            *counts,
        )
    return empty


def _no_image(file: Path) -> str:
    return f"{file}: its image is missing, or several files fit its name"


def _photos(
    source: Path, form: str, pairs: _Pairs, problems: Problems, labels: Sequence[str]
) -> list[Photo]:
    kinds, photos = face_kinds(source, [entry for _, entry in pairs], labels), []
    for image, entry in pairs:
        try:
            photos.append(to_photo(entry, image, kinds, problems))
        except ValueError as error:
            problems.add(str(error))
    faces = sum(len(photo.boxes) for photo in photos)
    classes = f" of the class {' or '.join(map(repr, sorted(kinds)))}" if kinds else ""
    log.info("%s: %s, %d images, %d faces%s", source, form, len(photos), faces, classes)
    return photos
