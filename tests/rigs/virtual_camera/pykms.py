"""Debian lacks the display library that picamera2 imports for a preview nobody opens here."""

from unittest.mock import Mock

PixelFormat = Mock()
