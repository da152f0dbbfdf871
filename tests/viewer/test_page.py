"""The page in a real browser, on the default simulated camera and array."""

import base64
import re
from urllib.parse import urlsplit

import cv2
import numpy as np
import pytest

from rtdefocus.core import srgb
from rtdefocus.files.sweeps import write_sweep
from rtdefocus.scenes.textures import texture
from tests.devices.contracts import eventually
from tests.viewer.browser import CHROMIUM, chromium, point

expect = pytest.importorskip("playwright.sync_api").expect
expect.set_options(timeout=60_000)
pytestmark = [pytest.mark.slow, pytest.mark.skipif(not CHROMIUM, reason="needs Chromium")]

NEAR_CARD, WALL = (0.1, 0.8), (0.88, 0.15)  # at 5 D and 0.5 D


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def open_page(browser):
    contexts, faults = [], []

    def open_page(url, **options):
        contexts.append(context := browser.new_context(**{"viewport": {"width": 1400, "height": 860}} | options))
        context.set_default_timeout(60_000)
        page = context.new_page()
        page.on("pageerror", faults.append)
        page.on("request", lambda sent: sent.url.startswith((url[:20], "data:")) or faults.append(sent.url))
        page.goto(url)
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert not faults


def detail(page, selector, x, y):
    """The fine detail around a point of the picture that the page shows."""
    expect(page.locator(selector)).to_be_visible()
    jpeg = base64.b64decode(page.get_attribute(selector, "src").partition(",")[2])
    image = cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_GRAYSCALE)
    row, column, reach = round(y * image.shape[0]), round(x * image.shape[1]), image.shape[0] // 12
    return cv2.Laplacian(image, cv2.CV_32F)[row - reach : row + reach, column - reach : column + reach].std()


def lens_stands_at(page, dioptres):
    def there():
        shown = page.text_content("#position").removesuffix(" D")
        return page.text_content("#state") != "scanning" and shown and abs(float(shown) - dioptres) < 0.3

    return eventually(there, pause=0.1)


def test_a_click_on_a_blurred_object_makes_it_sharp_and_the_controls_steer(start_daemon, start_viewer, open_page):
    daemon, page = start_daemon(), open_page(start_viewer().url)
    assert lens_stands_at(page, 3)
    expect(page.locator("#health")).to_contain_text(re.compile(r"640×480 · [\d.]+ Hz · [\d.]+ ms"))
    for place, dioptres in ((NEAR_CARD, 5), (WALL, 0.5)):
        blurred = detail(page, "#picture", *place)
        page.mouse.click(*point(page, "#stage", *place))
        assert lens_stands_at(page, dioptres)
        assert eventually(lambda: detail(page, "#picture", *place) > 2 * blurred, pause=0.1)  # noqa: B023
        expect(page.locator("#state")).to_have_text("focused")
        expect(page.locator("#advice")).to_have_text("Sharp")

    page.mouse.move(*point(page, "#stage", 0.7, 0.7))
    page.mouse.down()
    page.mouse.move(*point(page, "#stage", 0.4, 0.3))
    page.mouse.up()
    assert lens_stands_at(page, 3)
    assert daemon.client.focus().window == pytest.approx((0.4, 0.3, 0.3, 0.4), abs=0.01)

    page.fill("#lens", "4.5")
    expect(page.locator("#modes [aria-pressed=true]")).to_have_text("Manual")
    expect(page.locator("#advice")).to_have_text("Focus farther")
    page.click("#modes [value=continuous]")
    assert lens_stands_at(page, 3)

    page.mouse.move(*point(page, "#rig-stage", 0.2, 0.15))
    expect(page.locator("#distance")).to_have_text(re.compile(r"[\d.]+ m"))
    far, near = daemon.client.status("array")[0].rig.disparity_range
    page.fill("#plane", str(round(near - 0.1, 1)))
    expect(page.locator("#plane-value")).to_have_text(re.compile(r"[\d.]+ m"))
    blurred = detail(page, "#rig-picture", 0.2, 0.15)
    page.mouse.click(*point(page, "#rig-stage", 0.2, 0.15))
    assert eventually(lambda: daemon.client.status("array")[0].rig.plane < (far + near) / 2)
    assert eventually(lambda: detail(page, "#rig-picture", 0.2, 0.15) > blurred, pause=0.1)


def test_on_a_phone_with_a_token_it_outlasts_restarts_of_both_servers(start_daemon, start_viewer, open_page):
    viewer = start_viewer("--token", "a-token-of-our-own")
    page = open_page(viewer.url, viewport={"width": 360, "height": 740}, is_mobile=True, has_touch=True)
    expect(page.locator("#link")).to_have_text("no daemon")
    expect(page.locator("#waiting")).to_be_visible()
    daemon = start_daemon("--device", "simulated")
    assert lens_stands_at(page, 3)
    assert page.evaluate("document.documentElement.scrollWidth") == 360

    daemon.process.terminate()
    expect(page.locator("#link")).to_have_text("no daemon")
    viewer.process.terminate()
    expect(page.locator("#link")).to_have_text("reconnecting")
    assert daemon.process.wait(60) == viewer.process.wait(60) == 0
    start_daemon("--device", "simulated")
    start_viewer("--token", "a-token-of-our-own", port=urlsplit(viewer.url).port)
    expect(page.locator("#link")).to_have_text("live")
    page.touchscreen.tap(*point(page, "#stage", *NEAR_CARD))
    assert lens_stands_at(page, 5)


def test_with_no_lens_it_says_which_way_to_turn_and_how_far(start_daemon, start_viewer, open_page):
    start_daemon("--device", "simulated", "--lens", "none")  # it stands at 1 D, and the middle card is at 3 D
    page = open_page(start_viewer().url)
    expect(page.locator("#advice")).to_have_text("Focus nearer")
    expect(page.locator("#amount")).to_have_text(re.compile(r"−(1\.[6-9]|2\.[0-3])\d D"))
    expect(page.locator("#lens")).to_be_hidden()
    page.mouse.click(*point(page, "#stage", *WALL))
    expect(page.locator("#advice")).to_have_text("Focus farther")


def test_a_soft_lens_at_its_best_is_called_sharp(start_daemon, start_viewer, open_page, tmp_path):
    light = texture(np.random.default_rng(0), 320, 448, "leaves")
    blurs = {position: np.hypot(1.2, 0.3 * (position - 12)) for position in range(21)}
    shots = ((position, srgb.encode(cv2.GaussianBlur(light, (0, 0), blur))) for position, blur in blurs.items())
    start_daemon("--sweep", write_sweep(tmp_path / "sweep", shots).folder)
    page = open_page(start_viewer().url)
    expect(page.locator("#state")).to_have_text("focused")
    expect(page.locator("#advice")).to_have_text("Sharp")
    page.fill("#lens", "18")
    expect(page.locator("#advice")).to_have_text("Go lower")
