#!/usr/bin/python3
"""The tools beside bpftrace at the same job: peers.py [ROUNDS], as root, after `make`.

Each round runs every contender once, so that a busy moment hits them all, and gives one ratio.
"""
import json
import os
import re
import signal
import sys
from glob import glob
from pathlib import Path
from statistics import median
from subprocess import DEVNULL, PIPE, Popen, run
from time import perf_counter
from typing import NamedTuple

from target import BUILD, await_line, time_loop

SPANS = 2003
LOOPS = 25
ATTACHED = "__BPFTRACE_NOTIFY_PROBES_ATTACHED"
HISTOGRAM = """usdt:*:{start} {{ @start[tid] = nsecs; }}
    usdt:*:{end} /@start[tid]/ {{ @ns = hist(nsecs - @start[tid]); delete(@start[tid]); }}"""
PAIR = HISTOGRAM.format(start="bench:pair__start", end="bench:pair__end")
WIDE = HISTOGRAM.format(start="bench:wide__start", end="bench:wide__end")
EMPTY = "usdt:*:bench:pair__start { } usdt:*:bench:pair__end { }"

Comparison = tuple[str, float, float]


class Run(NamedTuple):
    live_ms: float
    peak_mb: float
    span_ns: float
    exit_ms: float
    output: str


def trace(target: Popen[str], command: list[str], word: str, loop: str) -> Run:
    began = perf_counter()
    with Popen(command, stdout=PIPE, stderr=PIPE, text=True,
               env=os.environ | {ATTACHED: "1"}) as tool:
        try:
            await_line(tool, word, from_stderr=True)
            live = perf_counter()
            best = min(time_loop(target, loop, SPANS) for _ in range(LOOPS))
            peak = re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{tool.pid}/status").read_text())
        finally:
            stopped = perf_counter()
            tool.send_signal(signal.SIGINT)
        output = tool.communicate()[0]
    return Run((live - began) * 1e3, int(peak[0]) / 1024, best / SPANS,
               (perf_counter() - stopped) * 1e3, output)


def bpftrace(target: Popen[str], program: str, loop: str) -> Run:
    return trace(target, ["bpftrace", "-p", str(target.pid), "-e", program], ATTACHED, loop)


def spanlat(target: Popen[str], name: str, *options: str) -> Run:
    command = [str(BUILD / "bin/spanlat"), "-p", str(target.pid), "--json", *options, name]
    result = trace(target, command, "Tracing", name)
    summary = json.loads(result.output.splitlines()[-1])
    if summary["events"] != LOOPS * (1 if name == "wide" else SPANS):
        sys.exit(f"spanlat did not see each span of {name}: {summary}")
    return result


def elapsed_ms(*command: str) -> float:
    began = perf_counter()
    run(command, stdout=DEVNULL, check=True)
    return (perf_counter() - began) * 1e3


def one_round(target: Popen[str], libjvm: str) -> list[Comparison]:
    ours, theirs = spanlat(target, "pair"), bpftrace(target, PAIR, "pair")
    return [
        ("Start until live, ms: spanlat, bpftrace", ours.live_ms, theirs.live_ms),
        ("Peak memory, MB: spanlat, bpftrace", ours.peak_mb, theirs.peak_mb),
        ("Ctrl-C until exit with 2 sites, ms: spanlat, bpftrace", ours.exit_ms, theirs.exit_ms),
        ("Ctrl-C until exit with 71 sites, ms: spanlat, bpftrace",
         spanlat(target, "wide").exit_ms, bpftrace(target, WIDE, "wide").exit_ms),
        ("A span, ns: spanlat's pair, bpftrace's", ours.span_ns, theirs.span_ns),
        ("A span, ns: spanlat's pair, empty programs",
         ours.span_ns, bpftrace(target, EMPTY, "pair").span_ns),
        ("A span, ns: the SDK's, bpftrace's pair", spanlat(target, "span").span_ns, theirs.span_ns),
        ("A span, ns: `--direct`, spanlat's pair",
         spanlat(target, "span", "--direct").span_ns, ours.span_ns),
        ("Listing libjvm, ms: probelist, bpftrace",
         elapsed_ms(str(BUILD / "bin/probelist"), libjvm),
         elapsed_ms("bpftrace", "-l", f"usdt:{libjvm}:*")),
    ]


def main() -> None:
    libjvm = max(glob("/usr/lib/jvm/*/lib/server/libjvm.so"))
    count = int(sys.argv[1]) if sys.argv[1:] else 5
    with Popen([BUILD / "fixtures/hot_spans"], stdin=PIPE, stdout=PIPE, text=True) as target:
        await_line(target, "ready")
        rounds = [one_round(target, libjvm) for _ in range(count)]
    print("| | First | Second | Ratio | Its range |\n|---|--:|--:|--:|--:|")
    for row in zip(*rounds):
        labels, first, second = zip(*row)
        ratios = [ours / theirs for ours, theirs in zip(first, second)]
        print(f"| {labels[0]} | {median(first):.1f} | {median(second):.1f} | {median(ratios):.4f} "
              f"| {min(ratios):.4f} to {max(ratios):.4f} |")


if __name__ == "__main__":
    main()
