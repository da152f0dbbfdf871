"""Who may use the page. Any web site that the user visits can send requests to it, even on loopback."""

import ipaddress
import re
import secrets
import socket
from collections.abc import Collection

from aiohttp import web
from aiohttp.typedefs import Handler

from rtdefocus.core.errors import InputError

_TOKEN = r"[\w.~-]{12,256}"  # safe as it is in a URL and in a cookie


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


class Gate:
    """Admits requests that name this machine, come from our own page and, off loopback, carry the token."""

    def __init__(self, host: str, token: str | None = None, names: Collection[str] = ()) -> None:
        if token is not None and not re.fullmatch(_TOKEN, token, re.ASCII):
            raise InputError("a token is 12 to 256 letters, digits and hyphens; leave it out to have one made")
        own = socket.gethostname()
        self._names = {name.lower() for name in (*names, *([] if is_loopback(host) else [host, own, f"{own}.local"]))}
        self.token = token or (secrets.token_urlsafe(16) if self._names else None)

    @web.middleware
    async def check(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        host, origin = request.headers.get("Host", "").lower(), request.headers.get("Origin")
        if not self._is_ours(host, request):
            raise web.HTTPForbidden(text="This host name is unknown here: start rtdefocus view with --allow-host NAME.")
        if origin is not None and origin.lower() not in (f"http://{host}", f"https://{host}"):
            raise web.HTTPForbidden(text="Only the viewer's own page may do this.")
        if self.token is None:
            return await handler(request)
        cookie = f"rtdefocus-{host.rpartition(':')[2].strip(']')}"  # ports share cookies, so each has its own name
        given = request.query.get("token", request.cookies.get(cookie, ""))
        if not secrets.compare_digest(given.encode(errors="replace"), self.token.encode()):
            raise web.HTTPUnauthorized(text="Open the address that rtdefocus view printed, with its token.")
        if request.path == "/" and "token" in request.query:
            # The token moves to a cookie, out of the address bar and of screenshots.
            response = web.Response(status=303, headers={"Location": "./"})
            response.set_cookie(cookie, self.token, httponly=True, samesite="Lax")
            return response
        return await handler(request)

    def _is_ours(self, host: str, request: web.Request) -> bool:
        """A foreign name that resolves to us is how another site would pass for our page. Tunnels change the port."""
        if not (parts := re.fullmatch(r"(?:\[([0-9a-f:.]+)\]|([a-z0-9._-]+))(?::[0-9]{1,5})?", host)):
            return False
        name = parts[1] or parts[2]
        reached_at = request.get_extra_info("sockname", ("",))[0]
        return is_loopback(name) or name in self._names or name == reached_at
