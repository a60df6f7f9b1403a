"""A Raspberry Pi camera, through picamera2: a small stream to search and a large one to crop."""

import atexit
import gc
import os
import time
from pathlib import Path
from types import ModuleType
from typing import Any

import cv2
import numpy as np

from facecue.capture.errors import CaptureError
from facecue.capture.settings import CameraSettings, PiPort
from facecue.capture.video import denied

Size = tuple[int, int]

# Left to itself, picamera2 serves a small picture from a mode that crops the sensor. These
# modes (size, bit depth) bin it instead. Any other sensor runs at its full resolution.
FULL_VIEW_MODES = {
    "ov5647": ((1296, 972), 10),
    "imx219": ((1640, 1232), 10),
    "imx708": ((2304, 1296), 10),
    "imx477": ((2028, 1520), 12),
    "imx500": ((2028, 1520), 10),
    "imx519": ((2328, 1748), 10),
}
BUFFERS = 5  # One being searched, one waiting, three for the camera.
LONGEST_EXPOSURE_SECONDS = 1 / 15  # In dim light the frame rate may fall this far.
DEVICE_NODES = ("media*", "dma_heap/linux,cma", "dma_heap/vidbuf_cached")


def import_picamera2() -> ModuleType:
    """Import picamera2, or raise CaptureError saying how to mend the install."""
    try:
        import picamera2
    except Exception as error:  # A clash of binary modules raises all sorts.
        if "numpy" in str(error).lower() or "_ARRAY_API" in str(error):
            raise CaptureError(
                f"picamera2's modules were built for another numpy than {np.__version__}; "
                "run `pip uninstall numpy` in facecue's environment, so that the system's is "
                "used, or run the installer again"
            ) from error
        raise CaptureError(
            f"cannot import picamera2 ({error}); run `sudo apt install python3-picamera2`, "
            "and make facecue's environment with `python3 -m venv --system-site-packages`"
        ) from error
    return picamera2


def forbidden_node(folder: Path = Path("/dev")) -> Path | None:
    """The first device file that libcamera needs and this user may not open."""
    nodes = (node for pattern in DEVICE_NODES for node in sorted(folder.glob(pattern)))
    return next((node for node in nodes if not os.access(node, os.R_OK | os.W_OK)), None)


def plan_streams(model: str, resolution: Size, settings: CameraSettings) -> dict[str, Any]:
    """The sensor mode and stream sizes that keep the whole field of view."""
    sensor: dict[str, Any] = {"output_size": resolution}
    if binned := FULL_VIEW_MODES.get(model.split("_")[0]):  # As in imx708_wide_noir.
        size, bit_depth = binned
        if size[0] >= _fit(resolution, settings.width, settings.height)[0]:
            sensor = {"output_size": size, "bit_depth": bit_depth}
    large = _fit(sensor["output_size"], settings.width, settings.height)
    small = _fit(large, settings.search_size, settings.search_size)
    return {
        "sensor": sensor,
        "main": {"size": large, "format": "YUV420"},
        "lores": {"size": small, "format": "YUV420"},
    }


def _fit(size: Size, width: int, height: int) -> Size:
    """Shrink `size` to lie within the bounds, keeping its shape, to even numbers."""
    scale = min(1, width / size[0], height / size[1])
    return round(size[0] * scale) // 2 * 2, round(size[1] * scale) // 2 * 2


def yuv420_to_bgr(buffer: np.ndarray, rows: slice, columns: slice) -> np.ndarray:
    """Convert one part of a full-range YUV420 buffer, shaped (height * 3 / 2, stride)."""
    height, stride = buffer.shape[0] * 2 // 3, buffer.shape[1]
    blue, red = buffer[height:].reshape(2, height // 2, stride // 2)
    halves = np.ix_(
        np.arange(rows.start, rows.stop) // 2, np.arange(columns.start, columns.stop) // 2
    )
    planes = np.dstack([buffer[rows, columns], red[halves], blue[halves]])
    return cv2.cvtColor(planes, cv2.COLOR_YCrCb2BGR)


class RequestPixels:
    """The two streams of one completed request, read in place."""

    def __init__(self, request: Any, mapped_array: Any) -> None:
        self._request = request
        self._mapped_array = mapped_array
        self.size: Size = tuple(request.config["main"]["size"])

    def grey(self) -> np.ndarray:
        width, height = self._request.config["lores"]["size"]
        with self._mapped_array(self._request, "lores", write=False) as mapped:
            return mapped.array[:height, :width].copy()

    def colour(self, rows: slice, columns: slice) -> np.ndarray:
        with self._mapped_array(self._request, "main", write=False) as mapped:
            return yuv420_to_bgr(mapped.array, rows, columns)

    def release(self) -> None:
        self._request.release()


class PiCamera:
    """An open, running camera."""

    def __init__(self, port: PiPort, settings: CameraSettings) -> None:
        self._picamera2 = import_picamera2()
        self._timeout = settings.timeout_seconds
        self._camera = self._acquire(port.number)
        try:
            self._start(settings)
        except Exception as error:
            self.close()
            raise CaptureError(
                f"the Pi camera did not start ({error}); "
                "if memory is short, lower `width` and `height` under [camera]"
            ) from error

    def _acquire(self, number: int) -> Any:
        kind = self._picamera2.Picamera2
        found = len(kind.global_camera_info())
        if number >= found:
            if node := forbidden_node():
                raise CaptureError(denied(node))
            raise CaptureError(
                f"no Pi camera number {number}: libcamera finds {found}; check the ribbon cable "
                "with the power off, and config.txt; `rpicam-hello --list-cameras` should list it"
            )
        # A failed constructor leaks a pipe, and a busy camera is retried for ever.
        # Making the object first lets us close it.
        camera = kind.__new__(kind)
        try:
            camera.__init__(number)
        except Exception as error:
            if hasattr(camera, "notifyme_w") and not getattr(camera, "is_open", False):
                os.close(camera.notifyme_w)
                camera.notifymeread.close()
            if node := forbidden_node():
                raise CaptureError(denied(node)) from error
            raise CaptureError(
                f"the Pi camera is busy ({error.__cause__ or error}); stop the program that uses "
                "it, which may be the facecue service: `sudo fuser -v /dev/media*` names it"
            ) from error
        atexit.unregister(camera.close)  # It would close the camera under the reading thread.
        return camera

    def _start(self, settings: CameraSettings) -> None:
        import libcamera

        camera = self._camera
        period = 1 / settings.fps
        wanted = {
            "AfMode": libcamera.controls.AfModeEnum.Continuous,
            "FrameDurationLimits": (
                round(1e6 * period),
                round(1e6 * max(period, LONGEST_EXPOSURE_SECONDS)),
            ),
        }
        model = camera.camera_properties.get("Model", "")
        configuration = camera.create_video_configuration(
            **plan_streams(model, camera.sensor_resolution, settings),
            raw=None,
            colour_space=libcamera.ColorSpace.Sycc(),  # Full range, as photos are.
            buffer_count=BUFFERS,
            queue=False,
            controls={name: wanted[name] for name in wanted if name in camera.camera_controls},
        )
        camera.configure(configuration)
        camera.start()

    def read(self) -> tuple[RequestPixels, float]:
        try:
            request = self._camera.capture_request(wait=self._timeout)
        except TimeoutError:
            # The abandoned job would keep a buffer, and block `close` behind it.
            self._camera.cancel_all_and_flush()
            raise CaptureError(
                "the Pi camera stopped giving frames; check its ribbon cable and the power supply"
            ) from None
        # The sensor's clock also counts time spent suspended, unlike ours.
        age = (
            time.clock_gettime(time.CLOCK_BOOTTIME)
            - request.get_metadata().get("SensorTimestamp", 0) / 1e9
        )
        captured = time.monotonic() - (age if 0 <= age < self._timeout else 0)
        return RequestPixels(request, self._picamera2.MappedArray), captured

    def close(self) -> None:
        self._camera.close()
        del self._camera
        gc.collect()  # It sits in reference cycles, and holds descriptors until collected.
