"""Image files, cameras, streams and video files, as pixels."""
