"""What a source of frames raises."""


class CaptureError(Exception):
    """A source gives no frames. The message is one line: the cause, the remedy, no password."""
