"""Fits picamera2 to libcamera's virtual camera, which has no raw stream and no DMA heap.

The rigs' picamera2 imports this last, so programs under test run unchanged.
"""

import mmap
import os
from contextlib import nullcontext

import libcamera
import picamera2.picamera2 as core
from picamera2.allocators.allocator import Allocator


class SharedMemoryAllocator(Allocator):
    """Frame buffers in anonymous files, with a plane for each of Y, U and V."""

    def __init__(self):
        self.mapped_buffers = {}
        self._by_stream = {}

    def allocate(self, libcamera_config, use_case):
        self.close()
        for stream in libcamera_config:
            self._by_stream[stream.stream] = [
                self._buffer(stream) for _ in range(stream.buffer_count)
            ]

    def _buffer(self, stream):
        lengths = [stream.frame_size]
        if str(stream.pixel_format) == "YUV420":
            luma = stream.stride * stream.size.height
            lengths = [luma, luma // 4, luma // 4]
        with os.fdopen(os.memfd_create("frame"), "wb") as file:
            file.truncate(stream.frame_size)
            planes = []
            for index, length in enumerate(lengths):
                plane = libcamera.FrameBuffer.Plane()
                plane.fd, plane.offset, plane.length = file.fileno(), sum(lengths[:index]), length
                planes.append(plane)
            buffer = libcamera.FrameBuffer(planes)
            self.mapped_buffers[buffer] = mmap.mmap(file.fileno(), stream.frame_size)
        return buffer

    def buffers(self, stream):
        return self._by_stream[stream]

    def sync(self, allocator, buffer, write):
        return nullcontext(self.mapped_buffers[buffer])

    def close(self):
        self.mapped_buffers = {}
        self._by_stream = {}


def sensor_modes(camera):
    return [{"format": "YUV420", "size": (1280, 960)}]


core.DmaAllocator = SharedMemoryAllocator
core.Picamera2._get_raw_modes = sensor_modes
