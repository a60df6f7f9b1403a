"""The preview in headless Chromium. Screenshots are left in pytest's temporary folder."""

import os
import threading
from contextlib import contextmanager

import cv2
import pytest

from facecue.detect.face import Face
from facecue.visits.events import Shot
from tests.outputs.kit import REPOSITORY, event, eventually, free_port
from tests.outputs.mosquitto import program

webdriver = pytest.importorskip("selenium.webdriver")

PHOTO = cv2.imread(str(REPOSITORY / "examples/photos/astronaut.jpg"))
FRAME = cv2.cvtColor(cv2.resize(PHOTO, (640, 640))[:480], cv2.COLOR_BGR2GRAY)
FACE = Face(222, 85, 116, 140, 0.97)
PORTRAIT = Shot(cv2.resize(PHOTO, (640, 640))[40:270, 165:395], 1.0, 0.0)
NAME = "<b>Front Door/é $(id)"


@pytest.fixture(scope="module")
def browser():
    options = webdriver.ChromeOptions()
    options.binary_location = program("chromium")
    for flag in ("headless", "disable-gpu", "disable-quic", "disable-component-update"):
        options.add_argument(f"--{flag}")
    if os.geteuid() == 0:
        options.add_argument("--no-sandbox")
    with webdriver.Chrome(options, webdriver.ChromeService(program("chromedriver"))) as driver:
        yield driver


@contextmanager
def filming(service, **table):
    """Runs the preview with a camera behind it, and yields the outputs and the page's address."""
    port, done = free_port(), threading.Event()

    def film():
        while not done.wait(0.2):
            service.link.latest_frame.offer(FRAME, [FACE])

    threading.Thread(target=film).start()
    try:
        with service.outputs(name=NAME, preview={"port": port, **table}) as outputs:
            yield outputs, f"http://127.0.0.1:{port}/"
    finally:
        done.set()


def text(browser, selector):
    return browser.execute_script(
        "return document.querySelector(arguments[0])?.innerText", selector
    )


def place(browser, selector):
    """Where an element lies on the picture, as fractions of it."""
    return browser.execute_script(
        """const [it, on] = [arguments[0], "#picture"].map(
               (selector) => document.querySelector(selector).getBoundingClientRect());
           return [(it.x - on.x) / on.width, (it.y - on.y) / on.height,
                   it.width / on.width, it.height / on.height];""",
        selector,
    )


@pytest.mark.parametrize(
    ("width", "height", "scheme"), [(360, 740, "dark"), (1280, 720, "light")], ids=["phone", "desk"]
)
def test_the_page_shows_picture_boxes_zones_and_visits(
    service, browser, tmp_path, width, height, scheme
):
    screen = {"width": width, "height": height, "deviceScaleFactor": 1.5, "mobile": width < 600}
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", screen)
    features = [{"name": "prefers-color-scheme", "value": scheme}]
    browser.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": features})
    with filming(service) as (outputs, address):
        for number in range(3):
            outputs.send(event("end", f"abc-{number}", PORTRAIT, last_seen=12 + 50 * number))
        outputs.send(event("start", "abc-3", PORTRAIT))
        browser.get(address)
        eventually(lambda: text(browser, "#faces span") == "0.97")
        loaded = "return [...document.querySelectorAll('li img')].filter((i) => i.naturalWidth)"
        eventually(lambda: len(browser.execute_script(loaded)) == 4)
        browser.save_screenshot(tmp_path / "page.png")

        assert text(browser, "h1") == NAME
        assert (text(browser, "#count"), text(browser, "#fps")) == ("1", "29.8")
        assert text(browser, "#latency") == "12 ms"
        assert "here now" in text(browser, "li")
        expected = [FACE.x / 640, FACE.y / 480, FACE.width / 640, FACE.height / 480]
        assert place(browser, "#faces div") == pytest.approx(expected, abs=0.005)
        assert place(browser, "#zones div") == pytest.approx(service.link.zones[0], abs=0.005)
        corner = "return picture.getContext('2d').getImageData(20, 400, 1, 1).data[0]"
        assert browser.execute_script(corner) == pytest.approx(int(FRAME[400, 20]), abs=12)
        assert browser.execute_script("return document.documentElement.scrollWidth") <= width


def test_signing_in_pausing_and_losing_camera_and_service(service, browser, tmp_path):
    with filming(service, token="p@ss#w%rd/0123456789") as (_, address):
        browser.get(address)
        browser.save_screenshot(tmp_path / "sign-in.png")
        browser.find_element("id", "token").send_keys("p@ss#w%rd/0123456789\n")
        eventually(lambda: text(browser, "#badge") == "Live")
        assert browser.current_url == address

        browser.find_element("id", "pause").click()
        eventually(lambda: text(browser, "#pause") == "Resume detection")
        assert service.status.paused

        service.set(paused=False, online=False, problem="the camera <i>is</i> busy")
        eventually(lambda: text(browser, "#badge") == "Offline")
        assert text(browser, "#problem").endswith("camera <i>is</i> busy")
        browser.save_screenshot(tmp_path / "offline.png")
    eventually(lambda: text(browser, "#badge") == "No connection")
