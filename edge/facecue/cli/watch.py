"""`facecue watch`: the camera service."""

import logging
import os
import signal
import sys
import threading
from pathlib import Path
from typing import NoReturn

import click

from facecue.capture import CAMERA_THREAD

config_option = click.option(
    "--config", type=click.Path(path_type=Path), metavar="FILE", help="The settings file."
)
source_option = click.option(
    "--source",
    metavar="SOURCE",
    help="picamera, picamera:1, /dev/video0, rtsp://... or a video file. Overrides the settings.",
)


class BadSetup(click.ClickException):
    exit_code = 2


@click.command()
@config_option
@source_option
@click.option("--check", is_flag=True, help="Check the settings, compile the kernels, and exit.")
@click.option("-v", "--verbose", is_flag=True, help="Log every retry, and libcamera's messages.")
def watch(config: Path | None, source: str | None, check: bool, verbose: bool) -> None:
    """Watch a camera, and print one JSON line as each visit starts, moves and ends.

    SIGUSR1 pauses detection and SIGUSR2 resumes it.
    """
    from facecue.service.settings import SettingsError, load_settings

    prepare_process(verbose)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    for number in (signal.SIGUSR1, signal.SIGUSR2):
        signal.signal(number, signal.SIG_IGN)
    try:
        settings = load_settings(config, camera={} if source is None else {"source": source})
    except SettingsError as error:
        raise BadSetup(str(error)) from None

    import cv2

    from facecue.capture.errors import CaptureError
    from facecue.capture.source import open_source
    from facecue.model.errors import ModelError
    from facecue.outputs.base import OutputError
    from facecue.service.memory import release_compiler
    from facecue.service.pipeline import Watcher, serve, warm_detector

    cv2.setNumThreads(1)  # At these sizes its workers cost more than they save.
    try:
        detector = warm_detector(settings.detector)
        if check:
            click.echo("The settings and the model are fine.", err=True)
            return
        release_compiler()
        watcher = Watcher(settings, detector, open_source(settings.camera))
        signal.signal(signal.SIGTERM, lambda *_: watcher.stop())
        signal.signal(signal.SIGINT, lambda *_: watcher.stop())
        signal.signal(signal.SIGUSR1, lambda *_: watcher.pause())
        signal.signal(signal.SIGUSR2, lambda *_: watcher.resume())
        delivered = serve(watcher, settings)
    except (ModelError, OutputError) as error:
        raise BadSetup(str(error)) from None
    except CaptureError as error:
        raise click.ClickException(str(error)) from None
    leave(0 if delivered or watcher.source.live else 1)


def prepare_process(verbose: bool) -> None:
    """Log to stderr, and keep the libraries from adding lines, or idle threads, of their own."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    stamp = "" if "JOURNAL_STREAM" in os.environ else "%(asctime)s "
    logging.basicConfig(format=f"{stamp}%(levelname)s %(message)s", datefmt="%H:%M:%S")
    logging.getLogger("facecue").setLevel(logging.DEBUG if verbose else logging.INFO)
    if not verbose:
        os.environ.setdefault("LIBCAMERA_LOG_LEVELS", "*:FATAL")
        logging.getLogger("picamera2.picamera2").disabled = True


def leave(status: int) -> NoReturn:
    """Exit at once, even if the camera's thread is inside a driver. A normal exit would wait."""
    if any(thread.name == CAMERA_THREAD for thread in threading.enumerate()):
        os._exit(status)
    sys.exit(status)
