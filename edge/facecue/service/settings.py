"""The settings file: what it may hold, and reading it with errors that say what to type."""

import os
import re
import tomllib
from collections.abc import Iterator, Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any

import msgspec
from msgspec import Meta, field, inspect

from facecue.capture.settings import CameraSettings, Text
from facecue.outputs.settings import OutputSettings, Table
from facecue.visits.settings import VisitSettings

MAX_BYTES = 64 * 1024
MAX_LINE_LENGTH = 3000  # The parser's time grows with the square of a dotted key's length.
SECRET_KEYS = {"source", "password", "token"}
PATH_KEYS = {"source", "model", "directory", "ca_file", "cert_file", "key_file"}

FaceSize = Annotated[int, Meta(ge=10, le=8192)]


class SettingsError(ValueError):
    """The settings cannot be used. The message names the key and what it takes."""


class DetectorSettings(Table, frozen=True):
    model: Text = "default"
    min_size: FaceSize = 40
    max_size: FaceSize | None = None
    threshold: Annotated[float, Meta(ge=0.01, le=1)] = 0.5
    threads: Annotated[int, Meta(ge=1, le=64)] = 1

    def __post_init__(self) -> None:
        if self.max_size is not None and self.max_size < self.min_size:
            raise ValueError(f"`max_size` {self.max_size} is below `min_size` {self.min_size}")


class Settings(OutputSettings, frozen=True):
    camera: CameraSettings = field(default_factory=CameraSettings)
    detector: DetectorSettings = field(default_factory=DetectorSettings)
    visits: VisitSettings = field(default_factory=VisitSettings)

    def __post_init__(self) -> None:
        if self.detector.min_size > self.camera.search_size:
            raise ValueError(
                f"`min_size` {self.detector.min_size} is above `search_size` "
                f"{self.camera.search_size}, so no face could be found"
            )


def load_settings(path: Path | None = None, **tables: Mapping[str, Any]) -> Settings:
    """Read a settings file, or take the defaults; then let `tables` override single keys."""
    root = inspect.type_info(Settings)
    assert isinstance(root, inspect.StructType)
    try:
        document = _clean_table(_parse(path), root, "", root) if path else {}
    except SettingsError as error:
        raise SettingsError(f"{path}: {error}") from None
    for name, table in _clean_table(tables, root, "", root).items():
        document[name] = document.get(name, {}) | table
    try:
        return msgspec.convert(document, Settings)
    except msgspec.ValidationError as error:
        # What is left is a missing key, or a rule between keys.
        message, _, table = str(error).partition(" - at `$.")
        message = re.sub(r"Object missing required field (.*)", r"\1 must be set", message)
        where = (f"{path}: " if path else "") + (f"[{table[:-1]}] " if table else "")
        raise SettingsError(where + message) from None


def _parse(path: Path) -> dict[str, Any]:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except PermissionError:
        remedy = "; run this with `sudo -u facecue`" * path.is_relative_to("/etc/facecue")
        raise SettingsError(f"no permission to read it{remedy}") from None
    except OSError as error:
        raise SettingsError(f"cannot read it: {error.strerror}") from None
    if len(data) > MAX_BYTES:
        raise SettingsError(f"larger than {MAX_BYTES // 1024} KB; is it the right file?")
    try:
        lines = re.split(r"\r\n|\r|\n", data.decode("utf-8-sig"))
    except UnicodeDecodeError:
        raise SettingsError("not UTF-8 text; save it again as UTF-8") from None
    if max(map(len, lines)) > MAX_LINE_LENGTH:
        raise SettingsError(f"a line is longer than {MAX_LINE_LENGTH} characters")
    try:
        return tomllib.loads("\n".join(lines))
    except RecursionError:
        raise SettingsError("brackets are nested too deeply") from None
    except ValueError as error:
        # The line itself is not quoted, as it may hold a password.
        raise SettingsError(
            f"not valid TOML: {error}. Write each table and key once, as key = value, with plain "
            "spaces, text in straight quotes ('single' if it holds a \\), decimals as 0.5, "
            "and true and false in lower case"
        ) from None


def _clean_table(
    table: Mapping[str, Any], kind: inspect.StructType, name: str, root: inspect.StructType
) -> dict[str, Any]:
    """Check each key and value of one table. Letter case and - for _ make no difference."""
    fields = {entry.name: entry.type for entry in kind.fields}
    types = {entry.name: entry.type for entry in msgspec.structs.fields(kind.cls)}
    where = f"[{name}] " if name else ""
    clean: dict[str, Any] = {}
    for typed, value in table.items():
        key = str(typed).lower().replace("-", "_")
        if key not in fields:
            raise SettingsError(f"{where}unknown key {typed!r:.60}; {_hint(key, name, root)}")
        if key in clean:
            raise SettingsError(f"{where}`{key}` is set twice")
        if inner := _table_type(fields[key]):
            if not isinstance(value, Mapping):
                raise SettingsError(f"`{key}` is a table: write [{key}] once, and its keys below")
            clean[key] = _clean_table(value, inner, key, root)
            continue
        try:
            clean[key] = msgspec.convert(value, types[key])
        except msgspec.ValidationError:
            shown = "" if key in SECRET_KEYS else f", not {value!r:.60}"
            raise SettingsError(
                f"{where}`{key}` takes {_describe(fields[key])}{shown}"
                + ("" if key in SECRET_KEYS else _nearest(value, fields[key]))
            ) from None
        if isinstance(value, str):
            clean[key] = _clean_text(value, key, where)
    return clean


def _clean_text(text: str, key: str, where: str) -> str:
    # Between double quotes, the \t of a password or a path has silently become a tab.
    if re.search(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]", text):
        raise SettingsError(
            f"{where}`{key}` holds a control character; "
            "write it on one line, and in 'single quotes' if it holds a \\"
        )
    # Path.expanduser would raise at a ~name that is no user's.
    return os.path.expanduser(text) if key in PATH_KEYS else text  # noqa: PTH111


def _options(kind: inspect.Type) -> list[inspect.Type]:
    members = kind.types if isinstance(kind, inspect.UnionType) else (kind,)
    return [member for member in members if not isinstance(member, inspect.NoneType)]


def _table_type(kind: inspect.Type) -> inspect.StructType | None:
    return next((each for each in _options(kind) if isinstance(each, inspect.StructType)), None)


def all_keys(root: inspect.StructType) -> Iterator[tuple[str, str]]:
    """Every (table, key); the table is empty at the top of the file."""
    for entry in root.fields:
        yield "", entry.name
        if inner := _table_type(entry.type):
            yield from ((entry.name, each.name) for each in inner.fields)


def _hint(key: str, table: str, root: inspect.StructType) -> str:
    keys = list(all_keys(root))
    if homes := [home for home, known in keys if known == key]:
        places = (f"under [{home}]" if home else "at the top, above every table" for home in homes)
        return f"it belongs {' or '.join(places)}"
    here = [known for home, known in keys if home == table]
    near = get_close_matches(key, here, 1) or [known for known in here if key and key in known]
    return f"did you mean `{near[0]}`?" if near else f"the keys here are {', '.join(here)}"


def _describe(kind: inspect.Type) -> str:
    match kind:
        case inspect.UnionType():
            return " or ".join(map(_describe, _options(kind)))
        case inspect.BoolType():
            return "true or false, without quotes"
        case inspect.LiteralType():
            return f"one of {', '.join(map(str, kind.values))}"
        case inspect.IntType() | inspect.FloatType():
            noun = "a whole number" if isinstance(kind, inspect.IntType) else "a number"
            low = f"from {kind.ge:g}" if kind.ge is not None else f"above {kind.gt:g} and up"
            return f"{noun} {low} to {kind.le:.10g}"
        case inspect.StrType() if kind.max_length:
            return f"text in quotes, of {kind.min_length or 0} to {kind.max_length} characters"
        case inspect.VarTupleType():
            return f"a list of up to {kind.max_length} items, each {_describe(kind.item_type)}"
        case inspect.TupleType():
            return f"a list of {len(kind.item_types)}, each {_describe(kind.item_types[0])}"
        case _:
            return "text in quotes"


def _nearest(value: Any, kind: inspect.Type) -> str:
    """The closest value that the key would take, as the end of a sentence."""
    kind = _options(kind)[0]
    if isinstance(kind, inspect.BoolType):
        words = {"true": "true yes on 1", "false": "false no off 0"}
        return "".join(f"; try {k}" for k in words if str(value).lower() in words[k].split())
    try:
        number = float(value)
        whole = round(number)
    except (TypeError, ValueError, OverflowError):
        return ""
    bare = ", without quotes" if isinstance(value, str) else ""
    if isinstance(kind, inspect.LiteralType):  # `rotation` is the only choice.
        return f"; try {round(whole % 360 / 90) % 4 * 90}{bare}"
    if isinstance(kind, inspect.IntType | inspect.FloatType) and kind.ge is not None and kind.le:
        number = whole if isinstance(kind, inspect.IntType) else number
        return f"; try {min(max(number, kind.ge), kind.le):.10g}{bare}"
    return ""
