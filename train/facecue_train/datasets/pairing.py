"""Finding the image that a label means, on another machine and in another folder."""

import os
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path, PureWindowsPath

SHELVES = frozenset({"images", "labels", "annotations", "jpegimages"})
"""Folders that part a data set by the kind of file, and so say nothing of which image is meant."""

_Key = tuple[str, ...]


def _key(name: str, with_suffix: bool) -> _Key:
    text = unicodedata.normalize("NFC", name).casefold()
    path = PureWindowsPath(os.path.normpath(text.replace("\\", "/")))
    folders = (part for part in path.parts[:-1] if part not in SHELVES)
    return "", *folders, path.name if with_suffix else path.stem


def _tails(key: _Key) -> Iterator[_Key]:
    return (key[start:] for start in range(len(key)))


def pair(names: Sequence[str], images: Sequence[Path], with_suffix: bool) -> list[Path | None]:
    """The image for each full name, in any letter case and slashes; None unless just one fits.

    If no name fits as a whole, the images were moved. A name's end is then enough, provided
    that no other name ends in the same way.
    """
    by_tail = defaultdict(list)
    for image in images:
        for tail in _tails(_key(str(image.absolute()), with_suffix)):
            by_tail[tail].append(image)
    keys = [_key(name, with_suffix) for name in names]
    claims = Counter(tail for key in set(keys) for tail in _tails(key))
    moved = not any(key in by_tail for key in keys)

    def find(key: _Key) -> Path | None:
        tails = _tails(key) if moved else [key]
        tail = next((tail for tail in tails if tail in by_tail), None)
        return by_tail[tail][0] if tail and len(by_tail[tail]) == claims[tail] == 1 else None

    return list(map(find, keys))
