"""Image files, cameras, streams and video files, as pixels."""

CAMERA_THREAD = "facecue-camera"
"""The name of the thread that reads a live camera."""
