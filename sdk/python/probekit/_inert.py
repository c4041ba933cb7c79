# SPDX-License-Identifier: MIT-0
"""No-op stand-ins for the C extension. They also declare its interface to type checkers."""

from collections.abc import Sequence

Handle = tuple[int, int]

# Semaphores: the only item is nonzero while a tracer is attached.
spans: Sequence[int] = (0,)
requests: Sequence[int] = (0,)


class Probe:
    @property
    def enabled(self) -> bool:
        """Whether a tracer is attached."""
        return False

    def fire(self, *arguments: int | float | str | bytes) -> None:
        """Hands the arguments to the tracers, if there are any."""


class Provider:
    def __init__(self, name: str, /, *, module: str | None = None) -> None:
        """A set of USDT probes, which stays loaded while it or one of them is referenced."""

    def probe(self, name: str, /, *types: type[int | float | str | bytes],
              function: str | None = None) -> Probe:
        """Adds a probe, before load()."""
        return Probe()

    def load(self) -> bool:
        """Makes the probes visible to tracers. If it returns False, they do nothing."""
        return False


def span_begin(name: bytes, /) -> Handle:
    return 0, 0


def span_end(handle: Handle, name: bytes, /) -> None:
    """`name` must be the one that was given to span_begin()."""


def http_begin(method: bytes, url: bytes, /) -> Handle:
    return 0, 0


def http_end(handle: Handle, request: tuple[bytes, bytes, bytes, int],
             response: tuple[int, bytes, int], /) -> None:
    """Takes (method, url, peer, size) and (status, route, size)."""
