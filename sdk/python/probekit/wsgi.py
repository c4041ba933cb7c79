# SPDX-License-Identifier: MIT-0
"""WSGI middleware that reports each request to httpsnoop."""

from collections.abc import Callable, Iterable, Iterator, Sized
from typing import Any, cast

from ._core import native
from ._request import ABORTED, ROUTE_KEY, Request, choose_route, join_peer, join_url, number

__all__ = ["Middleware"]

Environ = dict[str, Any]
Write = Callable[[bytes], object]
StartResponse = Callable[..., Write]
Application = Callable[[Environ, StartResponse], Iterable[bytes]]

_traced = native.requests


class Middleware:
    """`app = Middleware(app)`. Untraced, it passes everything through untouched."""

    def __init__(self, app: Application) -> None:
        self.app = app

    def __call__(self, environ: Environ, start_response: StartResponse) -> Iterable[bytes]:
        if not _traced[0]:
            return self.app(environ, start_response)
        exchange = _Exchange(environ, start_response)
        try:
            body = self.app(environ, exchange.start_response)
        except BaseException as error:
            exchange.fail(error)
            raise
        return (_SizedBody if isinstance(body, Sized) else _Body)(body, exchange)


def _wire(environ: Environ, *keys: str) -> bytes:
    """WSGI holds the request's bytes as Latin-1."""
    return "".join(environ.get(key) or "" for key in keys).encode("latin-1", "backslashreplace")


def _route(environ: Environ) -> str:
    rule = getattr(environ.get("werkzeug.request"), "url_rule", None)
    return choose_route(environ.get(ROUTE_KEY), environ.get("SCRIPT_NAME", ""),
                        getattr(rule, "rule", None))


class _Exchange(Request):
    def __init__(self, environ: Environ, start_response: StartResponse) -> None:
        self._environ = environ
        self._start_response = start_response
        self._method = environ.get("REQUEST_METHOD", "")
        self._content_length: int | None = None
        url = _wire(environ, "RAW_URI") or _wire(environ, "REQUEST_URI") or join_url(
            _wire(environ, "SCRIPT_NAME", "PATH_INFO"), _wire(environ, "QUERY_STRING"))
        super().__init__(self._method, url,
                         join_peer(environ.get("REMOTE_ADDR"), environ.get("REMOTE_PORT")),
                         number(str(environ.get("CONTENT_LENGTH"))))

    def start_response(self, status: str, headers: list[tuple[str, str]], *args: Any,
                       **keywords: Any) -> Write:
        write = self._start_response(status, headers, *args, **keywords)
        self.status = number(status[:3])
        self.route = _route(self._environ)  # Flask clears it before the response ends
        self._content_length = next((number(str(value)) for name, value in headers
                                     if name.lower() == "content-length"), None)
        if self._method == "HEAD" or self.status in (204, 304):
            self._content_length = 0
        return lambda chunk: write(self.count(chunk))

    def count(self, chunk: bytes) -> bytes:
        self.sent += len(chunk)
        self.is_committed = self.sent > 0
        return chunk

    def has_sent_all(self) -> bool:
        """A server may stop reading a body once it has Content-Length bytes."""
        return self._content_length is not None and self.sent >= self._content_length

    def end(self, status: int) -> None:
        self.route = _route(self._environ) or self.route
        super().end(status)


class _Body:
    """Ends the request when the server has sent the last chunk, or closes it before that."""

    def __init__(self, body: Iterable[bytes], exchange: _Exchange) -> None:
        self._body = body
        self._exchange = exchange
        self._chunks: Iterator[bytes] | None = None

    def __iter__(self) -> Iterator[bytes]:
        return self

    def __next__(self) -> bytes:
        try:
            if self._chunks is None:
                self._chunks = iter(self._body)
            return self._exchange.count(next(self._chunks))
        except StopIteration:
            self._exchange.end(self._exchange.status)
            raise
        except BaseException as error:
            self._exchange.fail(error)
            raise

    def close(self) -> None:
        self._exchange.end(self._exchange.status if self._exchange.has_sent_all() else ABORTED)
        if hasattr(self._body, "close"):
            self._body.close()


class _SizedBody(_Body):
    """Servers add a Content-Length to a body of one chunk, and must do so under a tracer too."""

    def __len__(self) -> int:
        return len(cast(Sized, self._body))
