"""Reading and writing the model file. docs/model-file.md gives the format."""

import dataclasses
import io
import os
import zipfile
from pathlib import Path
from typing import Any, BinaryIO

import msgspec
import numpy as np

from facecue.model.errors import ModelError
from facecue.model.parts import Model
from facecue.model.validation import validate

FORMAT_VERSION = 1
MAX_BYTES = 32 * 2**20
MAX_ARRAYS = 1000
SHIPPED = ("default", "classic")

_VERSION, _HEADER = "facecue_format", "header"


def model_path(model: str | os.PathLike[str]) -> Path:
    """The file of a shipped model's name, or else the path as given."""
    return Path(__file__).with_name(f"{model}.npz") if model in SHIPPED else Path(model)


def load_model(model: str | os.PathLike[str]) -> Model:
    """Read and validate a shipped model or a file.

    Raises:
        ModelError: Naming the file and what is wrong with it.
    """
    path = model_path(model)
    try:
        if not path.is_file():
            raise ModelError(
                f"there is no such file; the shipped models are {' and '.join(SHIPPED)}"
            )
        with path.open("rb") as file:
            return read_model(file)
    except (ModelError, OSError) as error:
        cause = getattr(error, "strerror", None) or error
        raise ModelError(f"cannot use the model {path}: {cause}") from error


def read_model(file: BinaryIO) -> Model:
    arrays = _read_arrays(file)
    version = arrays.get(_VERSION)
    if version is None or version.shape != () or version.dtype.kind != "i" or version < 1:
        raise ModelError("it is not a facecue model")
    if version > FORMAT_VERSION:
        raise ModelError(
            f"it has format {version}, newer than this release's {FORMAT_VERSION}; upgrade facecue"
        )

    def array(_: type, name: Any) -> np.ndarray:
        if not isinstance(name, str) or name not in arrays:
            raise ValueError(f"the array {name!r:.80} is missing")
        return arrays.pop(name)  # Once only, so that a model is no larger than its file.

    try:
        model = msgspec.json.decode(
            array(np.ndarray, _HEADER).tobytes(), type=Model, dec_hook=array
        )
    except (ValueError, msgspec.DecodeError, RecursionError) as error:
        raise ModelError(f"its header is damaged: {error}") from error
    validate(model)
    return model


def _read_arrays(file: BinaryIO) -> dict[str, np.ndarray]:
    too_large = ModelError(f"it is over the limit of {MAX_BYTES >> 20} MB or {MAX_ARRAYS} arrays")
    if file.seek(0, os.SEEK_END) > MAX_BYTES:
        raise too_large
    file.seek(0)
    if file.read(2) != b"PK":
        raise ModelError("it is not a facecue model, which is an .npz file")
    try:
        with zipfile.ZipFile(file) as archive:
            entries = archive.infolist()
            if len(entries) > MAX_ARRAYS or sum(entry.file_size for entry in entries) > MAX_BYTES:
                raise too_large
            if f"{_VERSION}.npy" not in archive.namelist():
                return {}
            return {e.filename.removesuffix(".npy"): _read_array(archive, e) for e in entries}
    except ModelError:
        raise
    except Exception as error:  # zipfile, zlib and NumPy each have their own errors.
        raise ModelError(f"it is damaged or cut short ({error})") from error


def _read_array(archive: zipfile.ZipFile, entry: zipfile.ZipInfo) -> np.ndarray:
    if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise ValueError("its compression is not NumPy's")
    with archive.open(entry) as member:
        whole = member.read(entry.file_size + 1)  # To the end, where the checksum is tested.
    return np.lib.format.read_array(io.BytesIO(whole), allow_pickle=False).copy(order="C")


def write_model(model: Model, file: BinaryIO) -> None:
    """Write `model`; the same model gives the same bytes."""
    arrays = {_VERSION: np.array(FORMAT_VERSION, np.int32)}

    def outline(value: Any, name: str) -> Any:
        if isinstance(value, np.ndarray):
            arrays[name] = value
            return name
        if isinstance(value, tuple):
            return [outline(item, f"{name}.{n}") for n, item in enumerate(value)]
        if dataclasses.is_dataclass(value):
            return {key: outline(v, f"{name}.{key}".lstrip(".")) for key, v in vars(value).items()}
        return value.item() if isinstance(value, np.generic) else value

    arrays[_HEADER] = np.frombuffer(msgspec.json.encode(outline(model, "")), np.uint8)
    with zipfile.ZipFile(file, "w") as archive:
        for name, array in arrays.items():
            with archive.open(zipfile.ZipInfo(f"{name}.npy"), "w") as member:
                np.lib.format.write_array(member, array, allow_pickle=False)
