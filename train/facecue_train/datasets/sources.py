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
        return _photos(path, "COCO", _coco(path, problems), problems, labels)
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
        pairs = [found for file in cocos for found in _coco(file, problems)]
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
        photos, stems = (
            _photos(path, "YOLO", pairs, problems, labels),
            {t.stem.casefold() for t in texts},
        )
        # By YOLO's convention, an image with no file of labels has no objects.
        if whole and (spare_images := [i for i in images if i.stem.casefold() not in stems]):
            log.info(
                "%s: %d images have no labels, and count as face-free", path, len(spare_images)
            )
            photos += [Photo(image, labelled=True) for image in spare_images]
        return photos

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
    """Those in and below the folder, sorted, without hidden ones."""
    found, seen = [], set()
    for parent, folders, names in os.walk(folder, onerror=_raise, followlinks=True):
        if (real := os.path.realpath(parent)) in seen:
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(name for name in folders if name[0] != "." and name != "__MACOSX")
        found += [Path(parent, name) for name in names if name[0] != "."]
    return sorted(found)


def _raise(error: OSError) -> None:
    raise error


def _survey(folder: Path) -> tuple[Path, list[Path]]:
    """The data set's top folder, and the files in `folder` and its twins.

    `images/train` has the twin `labels/train`, and `Annotations` the twin `JPEGImages`.
    """
    full = folder if len(folder.parts) > 1 else folder.absolute()
    for shelf in full, full.parent:
        if shelf.name.casefold() in SHELVES:
            shelves = [s for s in sorted(shelf.parent.iterdir()) if s.name.casefold() in SHELVES]
            twins = (other / full.relative_to(shelf) for other in shelves)
            return shelf.parent, [file for twin in twins if twin.is_dir() for file in _files(twin)]
    return folder, _files(folder)


def _coco(path: Path, problems: Problems) -> _Pairs:
    entries, folder = read_coco(path, problems), path.parent
    names = [name.replace("\\", "/") for name, _ in entries]
    found: list[Path | None] = [folder / name for name in names]
    if lost := [n for n, name in enumerate(names) if not os.path.isfile(folder / name)]:  # noqa: PTH113
        full = folder.absolute()
        images = _having(
            SUFFIXES, _files(full.parent if full.name.casefold() in SHELVES else folder)
        )
        for foreign in False, True:  # A path from another machine says nothing of the others.
            some = [n for n in range(len(names)) if bool(PureWindowsPath(names[n]).root) == foreign]
            paired = dict(
                zip(some, pair([str(full / names[n]) for n in some], images, True), strict=True)
            )
            for n in paired.keys() & lost:
                found[n] = paired[n]
    pairs = []
    for image, (name, entry) in zip(found, entries, strict=True):
        if image:
            pairs.append((image, entry))
        else:
            problems.add(f"{path}: the image {name!r} is missing, or several files fit its name")
    return pairs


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
    log.info("%s: %s, %d images, %d faces", source, form, len(photos), faces)
    return photos
