"""Each tool's estimate of its cost, beside the CPU time that the target is measured to gain."""
import json
import os
from collections.abc import Iterator
from statistics import mean
from subprocess import Popen

from jobs import medians
from target import BUILD, Figure, cpu_ns, hot_spans, running, time_loop, tool, tracing

TURNS = 5


def compare(what: str, target: Popen[str], loop: str, rounds: int,
            name: str, *options: str) -> Iterator[Figure]:
    """Both goals are met if the measured cost lies within the estimate."""
    def cpu_ms() -> float:
        before = cpu_ns(target.pid)
        time_loop(target, loop, rounds)
        return (cpu_ns(target.pid) - before) / 1e6

    def turn() -> tuple[float, float, float]:
        before = cpu_ms()
        with tracing(tool(name, "--json", *options), target.pid, settles=False) as trace:
            traced = cpu_ms()
        estimate = json.loads(trace.output.splitlines()[-1])["estimated_cost"]
        return (estimate["low_ns"] / 1e6, traced - mean((before, cpu_ms())),
                estimate["high_ns"] / 1e6)

    low, measured, high = medians([turn() for _ in range(TURNS)])
    yield Figure(f"Cost of {what}, ms: the low estimate, measured", low, max(measured, 1e-3), 1)
    yield Figure(f"Cost of {what}, ms: measured, the high estimate", measured, high, 1)


def estimates() -> Iterator[Figure]:
    with hot_spans() as target:
        yield from compare("probes", target, "pair", 20_011, "spanlat", "pair")
        yield from compare("direct spans", target, "span", 500_009, "spanlat", "--direct")
        yield from compare("stacks", target, "ticks", 401, "probesnoop", "bench:tick", "--stack")
    with running(BUILD / "fixtures/crowd") as target:
        yield from compare("a function", target, "work", 2003, "spanlat", "--function", "work")
        yield from compare("sockets", target, "talk", 10_007,
                           "httpsnoop", "--hist", "--source", "socket")
    with running(BUILD / "fixtures/stacks/waits") as target:
        os.sched_setaffinity(target.pid, {max(os.sched_getaffinity(0))})
        yield from compare("context switches", target, "switches", 30_011, "httpsnoop", "--why")
