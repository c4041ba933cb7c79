"""The jobs of all tools but httpsnoop."""
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack
from glob import glob
from statistics import median
from subprocess import DEVNULL, Popen, run
from time import perf_counter, sleep

from target import (SETTLING_SECONDS, Figure, Trace, await_line, bpftrace, cpu_ns, floor,
                    histogram_between, hot_spans, running, time_loop, tool, tracing)

SPANS = 2003
LOOPS = 41
THREADS = 8
REPEATS = 3  # Where a process happens to lie in memory moves its times by several percent.
TRAP_NS_AT_LEAST = 50
MANY = 1_000_003
PRINT_TICKS = bpftrace(
    'usdt:*:bench:tick { printf("%llu %d %s tick %d\\n", nsecs, pid, comm, arg0); }')
PRINT_PAUSES = bpftrace("""usdt:*:python:gc__start { @start[tid] = nsecs; }
    usdt:*:python:gc__done /@start[tid]/ { $ns = nsecs - @start[tid]; @ns = hist($ns);
        printf("%llu %d %llu\\n", nsecs, pid, $ns); delete(@start[tid]); }""")
COLLECTOR = """
import gc, sys, time
gc.disable()
print("ready", flush=True)
for line in sys.stdin:
    began = time.monotonic_ns()
    for _ in range(int(line.split()[1])):
        gc.collect(0)
    print("done", time.monotonic_ns() - began, flush=True)"""


def spanlat(*arguments: str) -> list[str]:
    return tool("spanlat", "--json", *arguments)


def bpftrace_pair(stem: str) -> list[str]:
    return histogram_between(f"usdt:*:bench:{stem}__start", f"usdt:*:bench:{stem}__end")


def medians(turns: Sequence[Sequence[float]]) -> list[float]:
    return [median(column) for column in zip(*turns)]


def short_run(command: list[str], loop: str) -> Trace:
    with hot_spans() as target, tracing(command, target.pid) as trace:
        time_loop(target, loop, SPANS)
        sleep(SETTLING_SECONDS)
    return trace


def start_and_end() -> Iterator[Figure]:
    runs = [(short_run(spanlat("pair"), "pair"), short_run(bpftrace_pair("pair"), "pair"))
            for _ in range(REPEATS)]
    ours, theirs = sorted(runs, key=lambda both: both[0].live_ms / both[1].live_ms)[REPEATS // 2]
    ours.expect_events(SPANS)
    yield Figure("Start until live, ms: spanlat, bpftrace", ours.live_ms, theirs.live_ms, 1 / 3)
    yield Figure("Peak memory with the kernel's part, MB: spanlat, bpftrace",
                 ours.peak_mb, theirs.peak_mb, 1 / 10)
    yield Figure("Ctrl-C until exit with 2 sites, ms: spanlat, bpftrace",
                 ours.exit_ms, theirs.exit_ms, 1 / 5)
    yield Figure("Ctrl-C until exit with 71 sites, ms: spanlat, bpftrace",
                 short_run(spanlat("wide"), "wide").exit_ms,
                 short_run(bpftrace_pair("wide"), "wide").exit_ms, 1 / 50)


def ns_in_turns(*contenders: tuple[list[str], str],
                start: Callable[[], AbstractContextManager[Popen[str]]] = hot_spans) -> list[float]:
    """Each tracer has a process of its own, and these take turns of a few milliseconds."""
    with ExitStack() as stack:
        targets = [(stack.enter_context(start()), loop) for _, loop in contenders]
        untraced = [min(time_loop(target, loop, SPANS) for _ in range(5))
                    for target, loop in targets]
        traces = []
        for (target, _), (command, _) in zip(targets, contenders):
            os.sched_setaffinity(target.pid, {max(os.sched_getaffinity(0))})
            traces.append(stack.enter_context(tracing(command, target.pid)))
        turns = [[time_loop(target, loop, SPANS) for target, loop in targets] for _ in range(LOOPS)]
    for trace, (command, _), before, after in zip(traces, contenders, untraced, medians(turns)):
        if "--json" in command:
            trace.expect_events(LOOPS * SPANS)
        elif after < before + TRAP_NS_AT_LEAST * SPANS:
            sys.exit(f"the probes of {command} seem not to have fired")
    return [ns / SPANS for ns in medians(turns)]


def spans() -> Iterator[Figure]:
    pair, theirs, empty, span, computed, direct = medians([ns_in_turns(
        (spanlat("pair"), "pair"),
        (bpftrace_pair("pair"), "pair"),
        (floor("bench:pair__*"), "pair"),
        (spanlat("span"), "span"),
        (spanlat("span"), "computed"),
        (spanlat("--direct", "span"), "span")) for _ in range(REPEATS)])
    yield Figure("A pair of probes, ns: spanlat, bpftrace", pair, theirs, 0.85)
    yield Figure("A pair of probes, ns: spanlat, empty programs", pair, empty, 1.1)
    yield Figure("A span, ns: the SDK's, bpftrace's pair", span, theirs, 1 / 2)
    yield Figure("The same, if its name is no literal", computed, theirs)
    yield Figure("A span, ns: `--direct`, spanlat's pair", direct, pair, 1 / 15)


def direct_spans() -> Iterator[Figure]:
    each_turn = THREADS * 100 * SPANS  # So many that starting the threads does not count.
    with hot_spans() as target, hot_spans() as neighbour:
        def cpu_of(loop: str, rounds: int) -> float:
            before = cpu_ns(target.pid)
            time_loop(target, loop, rounds)
            return (cpu_ns(target.pid) - before) / each_turn

        def beside_neighbour() -> float:
            """A second busy core may slow the first, whatever they share."""
            print("span", each_turn, file=neighbour.stdin, flush=True)
            ns = cpu_of("span", each_turn)
            await_line(neighbour, "done")
            return ns

        untraced = min(time_loop(target, "span", MANY) for _ in range(LOOPS)) / MANY
        command = spanlat("--direct", "span")
        with tracing(command, target.pid) as trace, tracing(command, neighbour.pid):
            turns = [(cpu_of("threads", each_turn // THREADS), beside_neighbour())
                     for _ in range(9)]
    trace.expect_events(2 * len(turns) * each_turn)
    together, alone = medians(turns)
    yield Figure(f"`--direct`, CPU ns a span: in {THREADS} threads, in one", together, alone, 1.05)
    yield Figure("An untraced span and its loop, ns: the SDK's, the goal", untraced, 1, 1)


def print_flat_out(command: list[str]) -> tuple[int, float]:
    """How many hits were not printed, and the tracer's own time for each that was."""
    with hot_spans() as target, tracing(command, target.pid) as trace:
        before = cpu_ns(trace.pid)
        time_loop(target, "ticks", MANY)
        sleep(2 * SETTLING_SECONDS)  # For what is left in its buffer.
        spent = cpu_ns(trace.pid) - before
    printed = trace.output.count("tick")
    return MANY - printed, spent / printed


def printing() -> Iterator[Figure]:
    ours = print_flat_out(tool("probesnoop", "bench:tick"))
    theirs = print_flat_out(PRINT_TICKS)
    yield Figure(f"Lost of {MANY:,} hits printed: probesnoop, bpftrace", ours[0], theirs[0], 0)
    yield Figure("The tracer's CPU for a line, ns: probesnoop, bpftrace", ours[1], theirs[1])


def hits() -> Iterator[Figure]:
    ours, theirs, empty = ns_in_turns((tool("probesnoop", "--json", "bench:tick"), "ticks"),
                                      (PRINT_TICKS, "ticks"), (floor("bench:tick"), "ticks"))
    yield Figure("A printed hit, ns: probesnoop, bpftrace", ours, theirs)
    yield Figure("A printed hit, ns: probesnoop, an empty program", ours, empty)


def pauses() -> Iterator[Figure]:
    ours, theirs, empty = ns_in_turns(
        (tool("gclat", "--json"), "collect"),
        (PRINT_PAUSES, "collect"),
        (floor("python:gc__*"), "collect"),
        start=lambda: running("/usr/bin/python3", "-c", COLLECTOR))
    yield Figure("An empty Python collection, printed, ns: gclat, bpftrace", ours, theirs)
    yield Figure("An empty Python collection, printed, ns: gclat, empty programs", ours, empty)


def sampling() -> Iterator[Figure]:
    with hot_spans() as target:
        def loop_ms(command: list[str]) -> float:
            with tracing(command, target.pid):
                return min(time_loop(target, "span", 50 * MANY) for _ in range(9)) / 1e6

        ours = loop_ms(tool("cpuflame", "--frequency", "997", "--format", "folded"))
        theirs = loop_ms(bpftrace(
            f"profile:hz:997 /pid == {target.pid}/ {{ @[kstack, ustack] = count(); }}"))
    yield Figure("A loop that is sampled at 997 Hz, ms: cpuflame, bpftrace", ours, theirs)


def elapsed_ms(command: list[str]) -> float:
    began = perf_counter()
    run(command, stdout=DEVNULL, check=True)
    return (perf_counter() - began) * 1e3


def listing() -> Iterator[Figure]:
    libjvm = max(glob("/usr/lib/jvm/*/lib/server/libjvm.so"))
    turns = [(elapsed_ms(tool("probelist", libjvm)),
              elapsed_ms(["bpftrace", "-l", f"usdt:{libjvm}:*"])) for _ in range(5)]
    ours, theirs = medians(turns)
    yield Figure("Listing libjvm, ms: probelist, bpftrace", ours, theirs, 1 / 10)
