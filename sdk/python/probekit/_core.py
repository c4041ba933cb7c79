# SPDX-License-Identifier: MIT-0
"""Imports the C extension, or the no-op stand-ins of _inert.py if it cannot be loaded."""

from typing import TYPE_CHECKING

__all__ = ["encode", "load_error", "native"]

load_error: ImportError | None = None

if TYPE_CHECKING:
    from . import _inert as native
else:
    try:
        from . import _native as native
    except ImportError as error:
        from . import _inert as native
        load_error = error


def encode(text: str) -> bytes:
    """Encodes as UTF-8. Lone surrogates are escaped, so that tracing never raises."""
    return text.encode("utf-8", "backslashreplace")
