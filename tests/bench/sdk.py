#!/usr/bin/python3
"""What a probe costs in each language: sdk.py [LANGUAGE...], as root, after `make`.

Each executable in sdk/ prints "ready". It answers "bare N" and "probe N", a loop of N rounds
without and with the probe bench:tick, with "done NANOSECONDS". The fastest loop counts,
because other work on the machine only ever adds time.
"""
import os
import sys
from pathlib import Path
from subprocess import PIPE, Popen

from target import BUILD, await_line, time_loop, tool, tracing

TARGETS = Path(__file__).resolve().parent / "sdk"
LOOP_NS = 20_000_000
REPEATS = 9
TRACED_ROUNDS = 10_007


def rounds_for(target: Popen[str], loop: str) -> int:
    rounds = 1000
    while min(time_loop(target, loop, rounds) for _ in range(2)) < LOOP_NS and rounds < 1 << 28:
        rounds *= 4
    return rounds


def untraced_rounds(target: Popen[str]) -> tuple[float, float]:
    """Without the probe and with it, in turns, so that a busy moment hits both."""
    loops = [(loop, rounds_for(target, loop)) for loop in ("bare", "probe")]
    turns = [[time_loop(target, loop, rounds) / rounds for loop, rounds in loops]
             for _ in range(REPEATS)]
    return min(turn[0] for turn in turns), min(turn[1] for turn in turns)


def traced_round(target: Popen[str]) -> float:
    command = tool("probesnoop", "--json", "--buffer-size", "32M", "bench:tick")
    with tracing(command, target.pid) as trace:
        best = min(time_loop(target, "probe", TRACED_ROUNDS) for _ in range(REPEATS))
    trace.expect_events(REPEATS * TRACED_ROUNDS)
    return best / TRACED_ROUNDS


def main() -> None:
    os.environ["BUILD"] = str(BUILD)
    for name in "MAKEFLAGS", "MFLAGS":  # They name descriptors that the targets do not get.
        os.environ.pop(name, None)
    print("| Nanoseconds a round | No probe | Disabled | Traced |\n|---|--:|--:|--:|")
    for name in sys.argv[1:] or sorted(path.name for path in TARGETS.iterdir()
                                       if path.is_file() and os.access(path, os.X_OK)):
        with Popen([TARGETS / name], stdin=PIPE, stdout=PIPE, text=True) as target:
            await_line(target, "ready")
            bare, disabled = untraced_rounds(target)
            traced = traced_round(target)
        print(f"| {name} | {bare:.2f} | {disabled:.2f} | {traced:.0f} |", flush=True)


if __name__ == "__main__":
    main()
