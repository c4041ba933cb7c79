# SPDX-License-Identifier: MIT-0
"""USDT probes and spans. The middleware is in probekit.wsgi and probekit.asgi."""

from typing import TYPE_CHECKING

from ._core import load_error, native
from ._span import span

if TYPE_CHECKING:
    from ._inert import Probe, Provider
else:
    Probe, Provider = native.Probe, native.Provider

__all__ = ["Probe", "Provider", "load_error", "span"]
