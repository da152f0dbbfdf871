import asyncio
import base64
import re
import socket
from pathlib import Path
from urllib.request import urlopen

import cv2
import numpy as np
import pytest
from aiohttp import CookieJar, WSServerHandshakeError
from aiohttp.test_utils import TestClient, TestServer
from click.testing import CliRunner

import rtdefocus.viewer
from rtdefocus import Client, Picture
from rtdefocus.cli import main
from rtdefocus.core.errors import InputError
from rtdefocus.viewer import drawing, server
from rtdefocus.viewer.access import Gate
from rtdefocus.wire.messages import DepthMessage, Header

TOKEN = "a-token-of-our-own"


@pytest.fixture
def visit(sockets):
    """Runs `steps(browser)` against a viewer on loopback, whatever address its gate was made for."""

    def run(steps, gate=None):
        async def session():
            viewer = server.Viewer(Client(*sockets, timeout=0.05), gate or Gate("127.0.0.1"))
            async with TestClient(TestServer(viewer.application), cookie_jar=CookieJar(unsafe=True)) as browser:
                return await steps(browser)

        return asyncio.run(session())

    return run


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({}, 200),
        ({"Host": "localhost:9000", "Origin": "http://localhost:9000"}, 200),
        ({"Host": "[::1]:9000"}, 200),
        ({"Host": "foreign.example"}, 403),
        ({"Host": "localhost.foreign.example"}, 403),
        ({"Host": "foreign.example@localhost"}, 403),
        ({"Host": "localhost:9000", "Origin": "http://localhost:9001"}, 403),
        ({"Origin": "http://foreign.example"}, 403),
        ({"Origin": "null"}, 403),
    ],
)
def test_foreign_hosts_and_origins_are_refused_everywhere(visit, headers, status):
    async def steps(browser):
        assert (await browser.get("/", headers=headers)).status == status
        if status == 403:
            assert (await browser.post("/command", json={"command": "focus"}, headers=headers)).status == 403
            with pytest.raises(WSServerHandshakeError, match="403"):
                await browser.ws_connect("/updates", headers=headers)

    visit(steps)


def test_off_loopback_everything_needs_the_token(visit):
    async def steps(browser):
        for path in ("/", "/main.js", "/updates", "/?token=wrong", "/?token=é"):
            assert (await browser.get(path)).status == 401
        assert (await browser.post("/command", json={"command": "focus"})).status == 401
        page = await browser.get(f"/?token={TOKEN}")
        assert (page.status, page.url.query_string) == (200, "")
        assert await browser.ws_connect("/updates")
        for name, status in (("robot.lan", 200), (socket.gethostname(), 200), ("foreign.example", 403)):
            assert (await browser.get(f"/main.js?token={TOKEN}", headers={"Host": name})).status == status

    visit(steps, Gate("0.0.0.0", TOKEN, ["Robot.lan"]))
    assert Gate("127.0.0.1").token is None
    assert len({Gate("0.0.0.0").token, Gate("::").token, Gate("localhost", names=["proxy"]).token, None}) == 4
    with pytest.raises(InputError, match="12 to 256"):
        Gate("0.0.0.0", "")


def test_only_the_pages_files_are_served_and_they_name_no_other_host(visit):
    async def steps(browser):
        for path in (Path(rtdefocus.viewer.__file__).parent / "page").iterdir():
            response = await browser.get(f"/{path.name}")
            assert "default-src 'self'" in response.headers["Content-Security-Policy"]
            assert not re.search(r"(?<!xmlns=\")https?://", await response.text())
        assert (await browser.get("/..%2Fserver.py")).status == 404

    visit(steps)


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (b"\xff", "malformed"),
        (b"[" * 4000, "Expected `object`"),
        (b'{"command": "describe"}', "the page's commands are"),
        (b'{"command": "focus"}', "no daemon is there"),
    ],
)
def test_a_bad_command_gets_an_error(visit, body, message):
    async def steps(browser):
        return await (await browser.post("/command", data=body)).json()

    assert message in visit(steps)["error"]


def test_pages_are_limited_in_number_and_junk_closes_only_its_own(visit, monkeypatch):
    monkeypatch.setattr(server, "MAX_PAGES", 2)

    async def steps(browser):
        good, bad = [await browser.ws_connect("/updates") for _ in range(2)]
        with pytest.raises(WSServerHandshakeError, match="503"):
            await browser.ws_connect("/updates")
        await bad.send_str('{"pointer": [2, 2]}')
        assert (await bad.receive()).type.name == "CLOSE"
        await good.send_json({"camera": "unknown"})
        assert await good.receive_json() == {"status": [], "focus": [], "defocus": []}

    visit(steps)


def test_a_page_gets_pictures_and_maps_and_steers_the_daemon(visit, start_daemon):
    daemon = start_daemon("--device", "simulated")

    async def steps(browser):
        page, seen = await browser.ws_connect("/updates"), {}
        while not {"frame", "defocus"} <= seen.keys() or seen.get("focus", [{}])[-1].get("position") != 7.5:
            await browser.post("/command", json={"command": "move", "position": 7.5})
            await page.send_json({"camera": "camera"})
            seen |= {topic: news for topic, news in (await page.receive_json()).items() if news}
        return seen

    seen = visit(steps)
    assert cv2.imdecode(np.frombuffer(base64.b64decode(seen["frame"]["jpeg"]), np.uint8), 1).shape == (480, 640, 3)
    assert np.shape(seen["defocus"][0]["magnitude"]) == (7, 10)
    assert daemon.client.status()[0].lens.mode == "manual"


def test_depth_is_drawn_bright_when_near_and_read_at_full_resolution():
    disparity = np.repeat(np.float32([[1, 5, 5]]), 16, 1).repeat(16, 0)
    metres = np.where(np.arange(48) < 32, 2 / disparity, np.nan)
    depth = DepthMessage(*Header.of("", "", 0, 0), disparity, disparity / 10, 0, 9, 0, metres)
    picture = cv2.imdecode(np.frombuffer(drawing.depth_picture(depth, (1, 5))["jpeg"], np.uint8), 0)
    far, near, unknown = picture[8, 8::16]
    assert near > 2 * max(far, unknown)
    assert drawing.depth_at(depth, (0.5, 1)) == pytest.approx({"disparity": 5, "confidence": 0.5, "metres": 0.4})
    assert np.isnan(drawing.depth_at(depth, (1, 0))["metres"])


def test_a_large_picture_is_shrunk():
    small = drawing.jpeg(Picture(np.zeros((2160, 3840), np.uint8), "GREY"))
    assert cv2.imdecode(np.frombuffer(small, np.uint8), 0).shape == (720, 1280)


def test_the_command_listens_on_loopback_refuses_a_taken_port_and_stops_cleanly(start_viewer):
    viewer = start_viewer()
    port = re.fullmatch(r"http://127\.0\.0\.1:(\d+)/", viewer.url)[1]
    with urlopen(viewer.url) as page:
        assert b"<title>rtdefocus" in page.read()
    second = CliRunner().invoke(main, ["view", "--port", port, "--publish", "ipc:///nowhere/publish"])
    assert second.exit_code == 1
    assert "Address already in use; give another --host or --port" in second.output
    viewer.process.terminate()
    assert viewer.process.wait(60) == 0
