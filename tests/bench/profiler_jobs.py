"""cpuflame beside py-spy and rbspy, at the same rate and on the same program."""
import os
import re
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path
from statistics import median
from subprocess import DEVNULL, Popen, run
from tempfile import TemporaryDirectory
from typing import NamedTuple

from target import BUILD, Figure, cpu_ns, interrupt, running, time_loop, tool

RATE = "97"
WORK_NS = 3_000_000_000
WATCH_NS = 5 * 1_000_000_000 // int(RATE)  # Each watch has the same number of samples.
WATCHES = 30

# The programs take two commands, and run both 30 calls deep. "work N" sorts a list N times.
# "watch NS" reads the clock for that long, and adds up the gaps of over 1.5 µs between readings:
# the time that interrupts and other threads took. Unlike the speed of a loop, that does not vary
# with the processor's clock rate or its other hyperthread.
PYTHON = """
import json, sys, time
def work(rounds):
    began = time.monotonic_ns()
    for _ in range(rounds):
        json.dumps(sorted((str(number * 7919 % 1009) for number in range(500)), key=int))
    return time.monotonic_ns() - began
def watch(duration):
    last = time.monotonic_ns()
    end, taken = last + duration, 0
    while last < end:
        now = time.monotonic_ns()
        if now - last > 1500:
            taken += now - last
        last = now
    return taken
def descend(depth, command, amount):
    return descend(depth - 1, command, amount) if depth else globals()[command](int(amount))
print("ready", flush=True)
for line in sys.stdin:
    print("done", descend(30, *line.split()), flush=True)"""
RUBY = """
def clock = Process.clock_gettime(Process::CLOCK_MONOTONIC, :nanosecond)
def work(rounds)
  began = clock
  rounds.times { (0...500).map { |number| (number * 7919 % 1009).to_s }.sort_by(&:to_i).inspect }
  clock - began
end
def watch(duration)
  last = clock
  finish, taken = last + duration, 0
  while last < finish
    now = clock
    taken += now - last if now - last > 1500
    last = now
  end
  taken
end
def descend(depth, command, amount)
  depth > 0 ? descend(depth - 1, command, amount) : send(command, amount.to_i)
end
$stdout.sync = true
puts "ready"
$stdin.each_line { |line| puts "done #{descend(30, *line.split)}" }"""


class Cost(NamedTuple):
    cpu_percent: float
    resident_mb: float
    second_ms: float  # How long a second of the target's work takes.


def peer(name: str) -> str:
    """Fetches the program from conda-forge, to where scripts/test-runtimes keeps its own."""
    prefix = Path(os.environ.get("PREFIXES", BUILD / "runtimes")) / name
    if not (prefix / "bin").exists():
        if not shutil.which("micromamba"):
            sys.exit(f"{name} comes through micromamba; install it, and put it on the PATH")
        run(["micromamba", "create", "-q", "-y", "-p", prefix, "--override-channels",
             "-c", "conda-forge", name], stdout=DEVNULL, check=True)
    return str(prefix / "bin" / name)


def cost(target: Popen[str], rounds: int, command: list[str]) -> Cost:
    """The command lacks only the name of its output. Its start-up is not counted."""
    def watch(count: int) -> list[int]:
        return [WATCH_NS - time_loop(target, "watch", WATCH_NS) for _ in range(count)]

    left_alone = watch(WATCHES // 2)
    with TemporaryDirectory(prefix="probekit-bench-") as directory:
        output = Path(directory, "profile")
        with Popen([*command, str(output), "-p", str(target.pid)], stdout=DEVNULL, stderr=DEVNULL,
                   text=True, env=os.environ | {"HOME": directory}) as profiler:
            try:
                time_loop(target, "work", rounds // 3)
                before = cpu_ns(profiler.pid)
                elapsed = time_loop(target, "work", rounds)
                spent = cpu_ns(profiler.pid) - before
                left_sampled = watch(WATCHES)
                status = Path(f"/proc/{profiler.pid}/status").read_text()
            finally:
                interrupt(profiler)
        if not output.exists() or "descend" not in output.read_text():
            sys.exit(f"{command} did not see the program's functions; run it alone to see why")
    left_alone += watch(WATCHES // 2)
    return Cost(100 * spent / elapsed, int(re.findall(r"VmHWM:\s*(\d+)", status)[0]) / 1024,
                1000 * median(left_alone) / median(left_sampled))


def compare(language: str, program: list[str], command: list[str]) -> Iterator[Figure]:
    name = Path(command[0]).name
    with running(*program) as target:
        rounds = 100 * WORK_NS // min(time_loop(target, "work", 100) for _ in range(9))
        ours = cost(target, rounds, tool("cpuflame", "-F", RATE, "--format", "folded", "-o"))
        theirs = cost(target, rounds, command)
    yield Figure(f"{language}, the profiler's % of a CPU: cpuflame, {name}",
                 ours.cpu_percent, theirs.cpu_percent, 1 / 2)
    yield Figure(f"{language}, a second's work, ms: under cpuflame, alone",
                 ours.second_ms, 1000, 1.01)
    yield Figure(f"{language}, a second's work, ms: under {name}, alone", theirs.second_ms, 1000)
    yield Figure(f"{language}, resident MB: cpuflame, {name}", ours.resident_mb, theirs.resident_mb)
    yield Figure(f"{language}, resident MB: cpuflame, the goal", ours.resident_mb, 20, 1)


def python_profile() -> Iterator[Figure]:
    return compare("Python", ["/usr/bin/python3", "-c", PYTHON],
                   [peer("py-spy"), "record", "-r", RATE, "-f", "raw", "-o"])


def ruby_profile() -> Iterator[Figure]:
    return compare("Ruby", ["/usr/bin/ruby", "-e", RUBY],
                   [peer("rbspy"), "record", "-r", RATE, "--silent", "-o", "collapsed", "-f"])
