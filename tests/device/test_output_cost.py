"""What the outputs cost the detection loop. `pytest -rP` shows the figure."""

import statistics
import time

import numpy as np

from tests.outputs.kit import Service, event, free_port

BUDGET_SECONDS = 200e-6


def test_a_frame_with_a_face_costs_microseconds_with_every_output_on(tmp_path):
    service, frame, update = Service(), np.zeros((480, 640), np.uint8), event("update")
    seconds = []
    with service.outputs(
        stdout={"updates": False},
        mqtt={"host": "127.0.0.1", "port": free_port(), "snapshot": True},
        snapshots={"directory": str(tmp_path)},
        command={"on_start": ["true"]},
        preview={"port": free_port()},
    ) as outputs:
        for _ in range(1000):
            time.sleep(0.002)  # As between frames.
            start = time.perf_counter()
            service.link.latest_frame.offer(frame, ())
            outputs.send(update)
            seconds.append(time.perf_counter() - start)
    print(f"median {1e6 * statistics.median(seconds):.1f} us")
    assert statistics.median(seconds) < BUDGET_SECONDS
