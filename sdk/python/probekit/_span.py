# SPDX-License-Identifier: MIT-0
"""Named spans, for spanlat."""

import functools
import inspect
from collections.abc import Callable, Generator
from typing import Any, TypeVar, cast, overload

from ._core import encode, native

Function = TypeVar("Function", bound=Callable[..., Any])

_traced = native.spans


class Span:
    """Times one `with` block at a time, or every call of a function that it decorates."""

    __slots__ = ("_name", "_is_open", "_begun")

    def __init__(self, name: str) -> None:
        self._name = name
        self._is_open = False
        self._begun: tuple[tuple[int, int], bytes] | None = None

    def __enter__(self) -> None:
        if self._is_open:
            raise RuntimeError(f"span {self._name!r} is in use; call span() for each block")
        self._is_open = True
        if _traced[0]:
            name = encode(self._name)
            self._begun = native.span_begin(name), name

    def __exit__(self, *exception: object) -> None:
        if self._begun:
            native.span_end(*self._begun)
            self._begun = None
        self._is_open = False

    def __call__(self, function: Function) -> Function:
        if inspect.isasyncgenfunction(function):
            raise TypeError("span cannot wrap an async generator; use `with span()` inside it")
        return cast(Function, functools.wraps(function)(_wrap(self._name, function)))


def _wrap(name: str, function: Callable[..., Any]) -> Callable[..., Any]:
    """Keeps the function's kind (coroutine, generator or plain), which frameworks inspect."""

    def plain(*args: Any, **keywords: Any) -> Any:
        if not _traced[0]:
            return function(*args, **keywords)
        with Span(name):
            return function(*args, **keywords)

    async def coroutine(*args: Any, **keywords: Any) -> Any:
        if not _traced[0]:
            return await function(*args, **keywords)
        with Span(name):
            return await function(*args, **keywords)

    def generator(*args: Any, **keywords: Any) -> Generator[Any, Any, Any]:
        with Span(name):
            return (yield from function(*args, **keywords))

    if inspect.iscoroutinefunction(function):
        return coroutine
    return generator if inspect.isgeneratorfunction(function) else plain


@overload
def span(target: str, /) -> Span: ...
@overload
def span(target: Function, /) -> Function: ...


def span(target: str | Function, /) -> Span | Function:
    """`with span("name"):`, `@span("name")`, or `@span` for the function's qualified name."""
    if isinstance(target, str):
        if not target:
            raise ValueError("a span needs a name")
        return Span(target)
    if not callable(target) or not hasattr(target, "__qualname__"):
        raise TypeError(f"span takes a name or a function, not {type(target).__name__}")
    return Span(target.__qualname__)(target)
