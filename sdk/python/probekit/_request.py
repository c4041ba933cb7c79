# SPDX-License-Identifier: MIT-0
"""The state of a traced request, shared by the WSGI and ASGI middleware."""

from urllib.parse import quote

from ._core import encode, native

# An application names its own route under this key of the environ or the scope.
ROUTE_KEY = "probekit.route"
ABORTED = 0


class Request:
    """A traced request. Its middleware fills in the response as it goes by."""

    def __init__(self, method: str, url: bytes, peer: bytes, size: int) -> None:
        self._request = encode(method), url, peer, size
        self.status = ABORTED
        self.route = ""
        self.sent = 0
        self.is_committed = False  # True once the server can no longer send an error page
        self._handle: tuple[int, int] | None = native.http_begin(*self._request[:2])

    def end(self, status: int) -> None:
        """Only the first call counts."""
        handle, self._handle = self._handle, None
        if handle:
            native.http_end(handle, self._request, (status, encode(self.route), self.sent))

    def fail(self, error: BaseException | None) -> None:
        """Ends a request that the application failed: as a 500, or as aborted if too late."""
        is_cancelled = error is not None and not isinstance(error, Exception)
        self.end(ABORTED if self.is_committed or is_cancelled else 500)


def number(text: str | bytes) -> int:
    """Parses a length or a status code. Returns 0 if the text is not a number."""
    return int(text) if len(text) < 20 and text.isascii() and text.isdigit() else 0


def join_url(decoded_path: bytes, query: bytes, raw_path: bytes | None = None) -> bytes:
    path = raw_path or quote(decoded_path, safe="/:@!$&'()*+,;=").encode()
    return path + b"?" + query if query else path


def join_peer(host: str | None, port: object) -> bytes:
    if not host or not port:
        return encode(host or "")
    return encode(f"[{host}]:{port}" if ":" in host else f"{host}:{port}")


def choose_route(own: object, mount: str, matched: object) -> str:
    """The route that the application set, or else the template that its framework matched."""
    if isinstance(own, str):
        return own
    return mount + matched if isinstance(matched, str) else ""
