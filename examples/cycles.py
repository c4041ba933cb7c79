# SPDX-License-Identifier: MIT
"""Builds trees whose nodes point back at their parents, so only the collector can free them."""

from __future__ import annotations

from collections import deque


class Node:
    def __init__(self, parent: Node | None, depth: int) -> None:
        self.parent = parent
        self.children = [Node(self, depth - 1) for _ in range(4 if depth else 0)]


def main() -> None:
    recent: deque[Node] = deque(maxlen=50)
    for _ in range(200):
        recent.append(Node(None, 5))


if __name__ == "__main__":
    main()
