"""What cpuflame --off-cpu adds to a context switch, and whether its memory grows."""
import os
import signal
from collections.abc import Iterator
from subprocess import Popen

from jobs import medians
from target import BUILD, Figure, running, time_loop, tool, tracing

SWITCHES = 30_000
TURNS = 21
CROWD = 1000
TRACED_NS_AT_MOST = 600
OTHER_NS_AT_MOST = 200
SHORT_SECONDS = 2
OFF_CPU = tool("cpuflame", "--off-cpu", "--format", "folded")
WAITS = BUILD / "fixtures/stacks/waits"


def switch_ns(target: Popen[str]) -> float:
    return time_loop(target, "switches", SWITCHES) / SWITCHES


def turn(target: Popen[str], tracer: int) -> tuple[float, float]:
    """A switch's time alone, and what the tool adds. It hooks nothing, so stopped it is free."""
    os.kill(tracer, signal.SIGSTOP)
    try:
        alone = switch_ns(target)
    finally:
        os.kill(tracer, signal.SIGCONT)
    return alone, switch_ns(target) - alone


def switch_costs(crowd: int) -> Iterator[Figure]:
    """All share one CPU, so the time that the tool itself takes counts too."""
    label = f"context switch, {crowd:,} idle threads, ns: cpuflame --off-cpu, untraced"
    with running(WAITS) as traced, running(WAITS) as other:
        time_loop(traced, "crowd", crowd)
        with tracing(OFF_CPU, traced.pid) as trace:
            for kind, target, most in (("A traced", traced, TRACED_NS_AT_MOST),
                                       ("Another", other, OTHER_NS_AT_MOST)):
                alone, added = medians([turn(target, trace.pid) for _ in range(TURNS)])
                yield Figure(f"{kind} {label}", alone + added, alone, 1 + most / alone)


def peak_mb(seconds: int) -> float:
    with running(WAITS) as target:
        time_loop(target, "crowd", CROWD)
        with tracing(OFF_CPU, target.pid) as trace:
            time_loop(target, "schedule", 6 * seconds)
    return trace.peak_mb


def waits() -> Iterator[Figure]:
    cpus = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {max(cpus)})
    try:
        yield from switch_costs(0)
        yield from switch_costs(CROWD)
    finally:
        os.sched_setaffinity(0, cpus)
    yield Figure("Peak memory of cpuflame --off-cpu, MB: ten times as long, a short run",
                 peak_mb(10 * SHORT_SECONDS), peak_mb(SHORT_SECONDS), 1.02)
