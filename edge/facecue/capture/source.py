"""Opens whatever the settings name."""

from functools import partial
from typing import Protocol

from facecue.capture.frame import Frame
from facecue.capture.live import LiveSource
from facecue.capture.picamera import PiCamera
from facecue.capture.settings import CameraSettings, PiPort, Stream, UsbDevice
from facecue.capture.video import VideoFile, open_stream, open_usb


class Source(Protocol):
    live: bool
    dropped_frames: int

    @property
    def wedged(self) -> bool:
        """Whether only a restart of the process can bring frames back."""

    def read(self, timeout: float) -> Frame | None:
        """The next frame, or None if it has not come within `timeout` seconds.

        Raises:
            CaptureError: A camera is offline for now, or a file cannot be decoded at all.
            EOFError: A file has ended.
        """

    def close(self) -> None: ...


def open_source(settings: CameraSettings) -> Source:
    """Return at once for a camera, present or not. Raise CaptureError for an unreadable file."""
    match address := settings.address():
        case PiPort():
            return LiveSource(partial(PiCamera, address, settings), settings)
        case UsbDevice():
            return LiveSource(partial(open_usb, address, settings), settings)
        case Stream():
            return LiveSource(partial(open_stream, address, settings), settings)
        case _:
            return VideoFile(address, settings)
