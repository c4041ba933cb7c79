"""What cpuflame --off-cpu adds to a context switch, and whether its memory grows."""
import os
from collections.abc import Iterator
from subprocess import Popen

from jobs import medians
from target import BUILD, Figure, running, time_loop, tool, tracing

SWITCHES = 200_000
TURNS = 5
CROWD = 1000
TRACED_NS_AT_MOST = 600
OTHER_NS_AT_MOST = 200
SHORT_SECONDS = 2
OFF_CPU = tool("cpuflame", "--off-cpu", "--format", "folded")
WAITS = BUILD / "fixtures/stacks/waits"


def switch_ns(target: Popen[str]) -> float:
    return time_loop(target, "switches", SWITCHES) / SWITCHES


def switch_costs(crowd: int) -> Iterator[Figure]:
    """All share one CPU, so the time that the tool itself takes counts too."""
    with running(WAITS) as traced, running(WAITS) as other:
        time_loop(traced, "crowd", crowd)
        turns = []
        for _ in range(TURNS):
            alone = switch_ns(traced), switch_ns(other)
            with tracing(OFF_CPU, traced.pid):
                turns.append((*alone, switch_ns(traced), switch_ns(other)))
    traced_alone, other_alone, traced_ns, other_ns = medians(turns)
    label = f"context switch, {crowd:,} idle threads, ns: cpuflame --off-cpu, untraced"
    yield Figure(f"A traced {label}", traced_ns, traced_alone, 1 + TRACED_NS_AT_MOST / traced_alone)
    yield Figure(f"Another {label}", other_ns, other_alone, 1 + OTHER_NS_AT_MOST / other_alone)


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
