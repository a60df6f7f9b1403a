"""Image files as upright 8-bit pixels."""

import os
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

MAX_PIXELS = 120_000_000

_BAND_PIXELS = 2**18
_FORMATS = ("JPEG", "PNG", "WEBP", "BMP", "GIF", "TIFF", "PPM")
_READABLE = "JPEG, PNG, WebP, BMP, GIF, TIFF or PNM"
_UNSUPPORTED = {
    **dict.fromkeys([b"ftypheic", b"ftypheix", b"ftyphevc", b"ftypmif1", b"ftypmsf1"], "HEIC"),
    **dict.fromkeys([b"ftypavif", b"ftypavis"], "AVIF"),
}
SUFFIXES = frozenset({
    ".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".webp", ".bmp", ".gif", ".tif", ".tiff",
    ".ppm", ".pgm", ".pbm", ".pnm", ".heic", ".heif", ".avif",
})  # fmt: skip
"""What counts as an image in a folder. Unsupported ones are here so that they are reported."""

# Pillow warns of sizes below our own limit, and of odd metadata in files that decode well.
warnings.filterwarnings("ignore", module=r"PIL\.")


class ImageError(ValueError):
    """A file cannot be read as an image. The message names the file and the cause."""


def find_images(
    folder: Path, skip: Sequence[Path] = (), on_error: Callable[[OSError], None] | None = None
) -> list[Path]:
    """The images in and below a folder, sorted, but for hidden names and the folders in `skip`."""
    skipped, found = {path.resolve() for path in skip}, []
    for parent, folders, names in os.walk(folder, onerror=on_error):
        folders[:] = [
            f for f in folders if f[0] != "." and Path(parent, f).resolve() not in skipped
        ]
        found += [Path(parent, name) for name in names if name[0] != "."]
    return sorted(path for path in found if path.suffix.lower() in SUFFIXES)


def read_image(path: Path, *, colour: bool = False) -> np.ndarray:
    """Read uint8 grey (height, width) or BGR (height, width, 3), turned as its EXIF says."""
    too_large = f"it is larger than the limit of {MAX_PIXELS // 10**6} megapixels"
    try:
        # Given a name, Pillow would map a turned grey TIFF with its sides swapped.
        with path.open("rb") as file, Image.open(file, formats=_FORMATS) as image:
            if image.width * image.height <= MAX_PIXELS:
                return _decode(image, colour)
        cause = too_large
    except Image.DecompressionBombError:
        cause = too_large
    except UnidentifiedImageError:
        cause = _why_unidentified(path)
    except MemoryError:
        cause = "there is not enough memory to decode it"
    except Exception as error:  # Pillow's decoders raise many kinds of error on damaged data.
        cause = getattr(error, "strerror", None) or f"it is truncated or damaged ({error})"
    raise ImageError(f"{path}: {cause}")


def _decode(image: Image.Image, colour: bool) -> np.ndarray:
    if not colour:
        image.draft("L", None)  # A JPEG holds its grey plane, and need not decode the others.
    image.load()
    ImageOps.exif_transpose(image, in_place=True)
    if image.mode[0] in "IF":  # Pillow would clip deep pixels to 255, not scale them.
        deep = np.asarray(image)
        # Cameras store 10 to 14 bits in 16, and floats have no agreed range.
        white = deep.max() if image.mode == "F" else max(2 ** int(deep.max()).bit_length(), 256) - 1
        image = Image.fromarray((deep.clip(0) * np.float32(255 / (white or 1)) + 0.5).astype("u1"))
    # In bands: converting a large photo whole would take several more copies of it.
    width, height = image.size
    pixels = np.empty((height, width, 3) if colour else (height, width), np.uint8)
    rows = max(_BAND_PIXELS // width, 1)
    for top in range(0, height, rows):
        band = image.crop((0, top, width, min(top + rows, height)))
        data = band.convert("RGB").tobytes("raw", "BGR") if colour else band.convert("L").tobytes()
        pixels[top : top + rows].reshape(-1)[:] = np.frombuffer(data, np.uint8)
    return pixels


def _why_unidentified(path: Path) -> str:
    with path.open("rb") as file:
        start = file.read(12)
    if not start:
        return "the file is empty"
    if kind := _UNSUPPORTED.get(start[4:]):
        return f"{kind} is not supported; convert it to JPEG"
    return f"it is not a {_READABLE} image, or its header is damaged"
