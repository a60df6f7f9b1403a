"""One picture a visit in a folder, replaced as it improves, and capped by bytes and age."""

import errno
import re
import tempfile
import time
from collections import OrderedDict
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from facecue.capture.jpeg import jpeg
from facecue.files import PARTIAL_SUFFIX, atomic_write
from facecue.outputs.base import Output, OutputError
from facecue.outputs.encoding import slug
from facecue.outputs.settings import SnapshotSettings
from facecue.visits.events import Event

# Only files with these names are ever deleted.
SNAPSHOT_NAME = re.compile(r"facecue_\d{8}-\d{6}_[a-z0-9-]+_[a-z0-9-]+\.jpg")
PARTIAL_NAME = re.compile(r"\.[0-9a-f]{16}" + re.escape(PARTIAL_SUFFIX))

SCAN_SECONDS = 3600
REMEMBERED_VISITS = 1024
BLOCK_BYTES = 4096


def check_directory(directory: Path) -> str | None:
    """Why no picture could be saved in `directory`, or None.

    A missing folder is not created: a check run as root would leave it closed to the service.
    """
    directory = directory.absolute()
    try:
        nearest = next(path for path in (directory, *directory.parents) if path.exists())
        tempfile.TemporaryFile(dir=nearest).close()
    except OSError as error:
        if not _is_full(error):  # A full disk must not keep the service from starting.
            return (
                f"cannot write snapshots in {directory}: {error.strerror}; choose a folder that "
                "this user owns. The systemd unit may write only under /var/lib/facecue, "
                "unless you add ReadWritePaths="
            )
    return None


def _is_full(error: OSError) -> bool:
    return error.errno in (errno.ENOSPC, errno.EDQUOT)


class Snapshots(Output):
    name = "snapshots"
    tick_seconds = 60

    def __init__(
        self, settings: SnapshotSettings, camera: str, clock: Callable[[], float] = time.time
    ) -> None:
        self._directory = Path(settings.directory).absolute()
        if problem := check_directory(self._directory):
            raise OutputError(problem)
        self._max_bytes = settings.max_megabytes * 1e6
        self._max_age_seconds = settings.max_age_days * 86400
        self._camera = slug(camera)
        self._clock = clock
        # Each file's time and bytes, oldest first.
        self._files: OrderedDict[str, tuple[float, int]] = OrderedDict()
        self._bytes = 0
        self._scanned_at: float | None = None
        self._names: OrderedDict[str, str] = OrderedDict()  # By visit.
        self._deleting_helps = True

    def path_of(self, visit_id: str) -> Path | None:
        """The file of a recent visit, if it was saved."""
        name = self._names.get(visit_id, "")
        return self._directory / name if name in self._files else None

    def wants(self, event: Event) -> bool:
        return event.new_shot

    def handle(self, event: Event) -> None:
        assert event.shot is not None
        picture = jpeg(event.shot.image)
        if len(picture) > self._max_bytes:
            raise OutputError("one picture is larger than `max_megabytes`; raise it")
        name = self._name_for(event.id)
        try:
            self._save(name, picture)
        except OSError as error:
            raise OutputError(f"cannot save in {self._directory}: {error.strerror}") from error
        self._forget(name)
        self._remember(name, self._clock(), len(picture))

    def tick(self) -> None:
        try:
            if self._scanned_at is None or abs(self._clock() - self._scanned_at) > SCAN_SECONDS:
                self._scan()
            while self._files and (self._bytes > self._max_bytes or self._oldest_has_expired()):
                self._delete(next(iter(self._files)))
        except OSError as error:
            raise OutputError(f"cannot tidy {self._directory}: {error.strerror}") from error

    def _name_for(self, visit_id: str) -> str:
        stamp = time.strftime("%Y%m%d-%H%M%S", time.localtime(self._clock()))
        name = self._names.setdefault(visit_id, f"facecue_{stamp}_{self._camera}_{visit_id}.jpg")
        if len(self._names) > REMEMBERED_VISITS:
            self._names.popitem(last=False)
        return name

    def _save(self, name: str, picture: bytes) -> None:
        try:
            self._write(name, picture)
        except FileNotFoundError:  # Another camera's service took it for the remains of a crash.
            self._write(name, picture)
        except OSError as error:
            if not (_is_full(error) and self._deleting_helps):
                raise
            # If another program takes the room as fast as we make it, stop making it.
            self._deleting_helps = False
            goal = self._bytes - len(picture) - BLOCK_BYTES
            for oldest in [other for other in self._files if other != name]:
                if self._bytes <= goal:
                    break
                self._delete(oldest)
            self._write(name, picture)
        self._deleting_helps = True

    def _write(self, name: str, picture: bytes) -> None:
        self._directory.mkdir(parents=True, exist_ok=True)
        with atomic_write(self._directory / name) as file:
            file.write(picture)

    def _scan(self) -> None:
        """Learn what is in the folder, which people also change, and clear up after a crash."""
        self._scanned_at = self._clock()
        found = []
        with suppress(FileNotFoundError):
            for path in self._directory.iterdir():
                with suppress(FileNotFoundError):
                    if PARTIAL_NAME.fullmatch(path.name):
                        path.unlink()
                    elif SNAPSHOT_NAME.fullmatch(path.name) and path.is_file():
                        facts = path.stat()
                        found.append((facts.st_mtime, path.name, facts.st_size))
        self._files, self._bytes = OrderedDict(), 0
        for written, name, size in sorted(found):
            self._remember(name, written, size)

    def _oldest_has_expired(self) -> bool:
        written, _ = next(iter(self._files.values()))
        return self._clock() - written > self._max_age_seconds

    def _remember(self, name: str, written: float, size: int) -> None:
        self._files[name] = (written, size)
        self._bytes += size

    def _forget(self, name: str) -> None:
        self._bytes -= self._files.pop(name, (0, 0))[1]

    def _delete(self, name: str) -> None:
        self._forget(name)  # First, so that one undeletable file does not shield the rest.
        (self._directory / name).unlink(missing_ok=True)
