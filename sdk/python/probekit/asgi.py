# SPDX-License-Identifier: MIT-0
"""ASGI middleware that reports each request to httpsnoop."""

from collections.abc import Awaitable, Callable, MutableMapping
from typing import Any

from ._core import encode, native
from ._request import ABORTED, ROUTE_KEY, Request, choose_route, join_peer, join_url, number

__all__ = ["Middleware"]

Scope = MutableMapping[str, Any]
Message = MutableMapping[str, Any]
Receive = Callable[[], Awaitable[Message]]
Send = Callable[[Message], Awaitable[None]]
Application = Callable[[Scope, Receive, Send], Awaitable[None]]

_BODIES = ("http.response.body", "http.response.pathsend", "http.response.zerocopysend")
_traced = native.requests


class Middleware:
    """`app = Middleware(app)`. Untraced, it passes everything through untouched."""

    def __init__(self, app: Application) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if not _traced[0] or scope["type"] != "http":
            return await self.app(scope, receive, send)
        exchange = _Exchange(scope, receive, send)
        try:
            await self.app(scope, exchange.receive, exchange.send)
        except BaseException as error:
            exchange.fail(error)
            raise
        exchange.fail(None)  # counts only if the response is unfinished


class _Exchange(Request):
    def __init__(self, scope: Scope, receive: Receive, send: Send) -> None:
        self._scope = scope
        self._receive = receive
        self._send = send
        self._is_abandoned = False
        url = join_url(encode(scope["path"]), scope.get("query_string", b""), scope.get("raw_path"))
        size = next((number(value) for name, value in scope.get("headers", ())
                     if name == b"content-length"), 0)
        super().__init__(scope["method"], url, join_peer(*scope.get("client") or ("", 0)), size)

    async def receive(self) -> Message:
        message = await self._receive()
        if message["type"] == "http.disconnect":
            self._is_abandoned = self.is_committed = True
        return message

    async def send(self, message: Message) -> None:
        # Read this first: servers also report "disconnect" after a complete response.
        was_abandoned = self._is_abandoned
        try:
            await self._send(message)
        except OSError:
            self.end(ABORTED)
            raise
        if message["type"] == "http.response.start":
            self.status = message["status"]
            self.is_committed = True
        elif message["type"] in _BODIES:
            self.sent += 0 if was_abandoned else len(message.get("body") or b"")
            if not message.get("more_body"):
                self.end(ABORTED if was_abandoned else self.status)

    def end(self, status: int) -> None:
        self.route = choose_route(self._scope.get(ROUTE_KEY), self._scope.get("root_path", ""),
                                  getattr(self._scope.get("route"), "path", None))
        super().end(status)
