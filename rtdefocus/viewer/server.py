"""The page's server. The page asks for each update when it has drawn the last, so a slow phone builds no backlog."""

import asyncio
import os
import signal
import socket
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any

import cv2
import msgspec
from aiohttp import WSMsgType, web

from rtdefocus.core.errors import InputError, RtdefocusError
from rtdefocus.viewer.access import Gate
from rtdefocus.viewer.tap import Tap, Wish
from rtdefocus.wire.client import Client

RATE = 15  # updates a second, at most
DUTY = 0.25  # of one core, at most, for each page
NICENESS = 10  # the daemon comes first
MAX_PAGES = 16
MAX_REQUEST_BYTES = 4096
IDLE_S = 30  # a page that stops asking is dropped, and its subscriptions with it
COMMANDS = ("focus", "mode", "move", "refocus")

_PAGE = Path(__file__).parent / "page"
_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'; base-uri 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}


class Viewer:
    def __init__(self, client: Client, gate: Gate) -> None:
        self._client = client
        self._files = {path.name: path for path in _PAGE.iterdir() if path.suffix in _TYPES}
        self._pages = 0
        self.application = web.Application(middlewares=[gate.check], client_max_size=MAX_REQUEST_BYTES)
        routes = web.get("/updates", self._updates), web.post("/command", self._command)
        self.application.add_routes([*routes, web.get("/{name:[^/]*}", self._file)])

    async def _file(self, request: web.Request) -> web.Response:
        if (path := self._files.get(request.match_info["name"] or "index.html")) is None:
            raise web.HTTPNotFound
        return web.Response(body=path.read_bytes(), content_type=_TYPES[path.suffix], charset="utf-8", headers=_HEADERS)

    async def _command(self, request: web.Request) -> web.Response:
        try:
            command = msgspec.json.decode(await request.read(), type=dict[str, float | str | list[float]])
            if command.get("command") not in COMMANDS:
                raise InputError(f"the page's commands are {', '.join(COMMANDS)}")
            reply: dict[str, Any] = await asyncio.to_thread(self._client.request, command)
        except (RtdefocusError, msgspec.DecodeError, UnicodeError, RecursionError) as error:
            return web.json_response({"ok": False, "error": str(error)}, status=400)
        return web.json_response(reply)

    async def _updates(self, request: web.Request) -> web.WebSocketResponse:
        if self._pages >= MAX_PAGES:
            raise web.HTTPServiceUnavailable(text=f"{MAX_PAGES} pages are open already: close one.")
        page = web.WebSocketResponse(receive_timeout=IDLE_S, max_msg_size=MAX_REQUEST_BYTES, compress=False)
        tap, thread = Tap(self._client), ThreadPoolExecutor(1, "rtdefocus-page")
        self._pages += 1
        try:
            await page.prepare(request)
            with suppress(asyncio.TimeoutError, ConnectionError, msgspec.DecodeError, RecursionError):
                await self._serve_page(page, tap, thread)
        except RtdefocusError as error:
            await page.close(message=str(error).encode("ascii", "replace")[:120])
        finally:
            self._pages -= 1
            thread.submit(tap.close)
            thread.shutdown(wait=False)
        return page

    @staticmethod
    async def _serve_page(page: web.WebSocketResponse, tap: Tap, thread: ThreadPoolExecutor) -> None:
        def timed_update(wish: Wish) -> tuple[bytes, float]:
            start = time.thread_time()
            return tap.update(wish), time.thread_time() - start

        due = 0.0
        while (message := await page.receive()).type == WSMsgType.TEXT:
            wish = msgspec.json.decode(message.data, type=Wish)
            await asyncio.sleep(due - time.monotonic())
            start = time.monotonic()
            update, work = await asyncio.wrap_future(thread.submit(timed_update, wish))
            due = start + max(1 / RATE, work / DUTY)
            await page.send_str(update.decode())


def serve(client: Client, gate: Gate, host: str, port: int, announce: Callable[[str], None]) -> None:
    """Serves until SIGINT or SIGTERM. `announce` gets the address to open."""
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except (OSError, TypeError) as error:  # TypeError: a name that cannot be encoded
        cause = (getattr(error, "strerror", None) or str(error)).partition(" (")[0]
        raise InputError(f"cannot listen on {host} port {port}: {cause}; give another --host or --port") from error
    name = socket.gethostname() if host in ("0.0.0.0", "::") else f"[{host}]" if ":" in host else host
    address = f"http://{name}:{listener.getsockname()[1]}/{f'?token={gate.token}' if gate.token else ''}"
    os.nice(NICENESS)
    cv2.setNumThreads(0)

    async def run() -> None:
        stop = asyncio.Event()
        for number in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(number, stop.set)
        runner = web.AppRunner(Viewer(client, gate).application, access_log=None, shutdown_timeout=0.2)
        await runner.setup()
        await web.SockSite(runner, listener).start()
        announce(address)
        await stop.wait()
        await runner.cleanup()

    asyncio.run(run())
