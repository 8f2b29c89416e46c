"""The web server, in a thread of its own. It has two addresses, serves no file, and wants a token at both."""

import asyncio
import errno
import ipaddress
import logging
import secrets
import socket
import threading
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress

from aiohttp import web

from autodal_mpi.errors import AutodalError, InputError
from autodal_mpi.serve.desk import Desk
from autodal_mpi.serve.messages import visit_of

LOOPBACK = "127.0.0.1"
REQUEST_BYTES = 1 << 18
_HEADERS = {
    "Cache-Control": "no-store",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
    "Cross-Origin-Resource-Policy": "same-origin",
}


def listen(host: str, port: int | None, usual_port: int) -> socket.socket:
    """With no `port`, the usual one if it is free, so that a tunnel and a page's unsent answers outlast a restart."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, usual_port if port is None else port), family=family)
    except (OSError, OverflowError) as error:
        if port is None and getattr(error, "errno", None) == errno.EADDRINUSE:
            return listen(host, 0, 0)
        raise InputError(f"cannot listen on {host}, port {usual_port if port is None else port}: {error}") from error


def is_own_host(name: str, names: Collection[str]) -> bool:
    """Another site's name may be made to point here, to get round the browser's guards. A bare address cannot."""
    with suppress(ValueError):
        return bool(ipaddress.ip_address(name))
    return name.lower() in ("localhost", *names)


class Site:
    def __init__(self, desk: Desk, pages: dict[str, str], names: Collection[str]) -> None:
        """`pages` holds each person's page, and `names` what this host may be called besides localhost."""
        self._desk, self._pages, self._names = desk, pages, [name.lower() for name in names]
        self.tokens = {person: secrets.token_urlsafe(24) for person in pages}

    @contextmanager
    def serving(self, listener: socket.socket) -> Iterator[None]:
        application = web.Application(client_max_size=REQUEST_BYTES)
        application.add_routes([web.get("/", self._page), web.post("/sync", self._sync)])
        application.on_response_prepare.append(_add_headers)
        quiet = logging.Logger("autodal.serve", logging.CRITICAL)  # a malformed request would be logged with its token
        runner = web.AppRunner(application, access_log=None, logger=quiet, shutdown_timeout=2, auto_decompress=False)
        loop = asyncio.new_event_loop()
        thread = threading.Thread(target=loop.run_forever, daemon=True)
        thread.start()

        def finish(step: Callable) -> None:
            asyncio.run_coroutine_threadsafe(step(), loop).result()

        try:
            finish(runner.setup)
            finish(lambda: _start(runner, listener))
            yield
        finally:
            finish(runner.cleanup)
            finish(loop.shutdown_default_executor)
            loop.call_soon_threadsafe(loop.stop)
            thread.join()
            loop.close()

    async def _page(self, request: web.Request) -> web.Response:
        page = self._pages[self._person(request, request.query.get("token", ""))]
        return web.Response(text=page, content_type="text/html")

    async def _sync(self, request: web.Request) -> web.Response:
        person = self._person(request, request.headers.get("Authorization", "").removeprefix("Bearer "))
        try:
            visit = visit_of(await request.json())
        except (LookupError, TypeError, ValueError, RecursionError):
            raise web.HTTPBadRequest(text="The server cannot read this request. Reload the page.") from None
        try:
            return web.json_response(await asyncio.to_thread(self._desk.sync, person, visit))
        except AutodalError as error:
            raise web.HTTPServiceUnavailable(text=f"The server says: {error}.") from None

    def _person(self, request: web.Request, token: str) -> str:
        host = request.headers.get("Host", "")
        name = host.partition("]")[0][1:] if host.startswith("[") else host.partition(":")[0]
        if not is_own_host(name, self._names):
            raise web.HTTPForbidden(text="This server does not go by that name.")
        if request.headers.get("Origin") not in (None, f"http://{host}", f"https://{host}"):
            raise web.HTTPForbidden(text="Only this server's own page may call it.")
        for person, own in self.tokens.items():
            if secrets.compare_digest(token.encode(errors="replace"), own.encode()):
                return person
        raise web.HTTPForbidden(text="This link is not valid. Open the one that `autodal label` printed last.")


async def _start(runner: web.AppRunner, listener: socket.socket) -> None:
    await web.SockSite(runner, listener).start()


async def _add_headers(_: web.Request, response: web.StreamResponse) -> None:
    response.headers.update(_HEADERS)
