# SPDX-License-Identifier: MIT-0
"""Picks the extension, or no-ops where it cannot load."""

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
    """Takes lone surrogates too: no text may make a traced program raise."""
    return text.encode("utf-8", "backslashreplace")
