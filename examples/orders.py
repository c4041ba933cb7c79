# SPDX-License-Identifier: MIT
"""Four workers that are slow although the CPU is idle: each holds a lock while it waits."""
import json
import threading
import time

stock_lock = threading.Lock()


def ask_warehouse() -> None:
    time.sleep(0.02)  # as a call to another service would


def reserve() -> None:
    with stock_lock:
        ask_warehouse()


def work() -> None:
    while True:
        reserve()
        json.dumps([{"item": number} for number in range(500)])


for _ in range(3):
    threading.Thread(target=work, daemon=True).start()
work()
