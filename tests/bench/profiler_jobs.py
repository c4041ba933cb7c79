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

from target import BUILD, Figure, cpu_ns, interrupt, running, time_loop, tool, tracing

RATE = "97"
WORK_NS = 3_000_000_000
WATCH_NS = 5 * 1_000_000_000 // int(RATE)  # Each watch has the same number of samples.
WATCHES = 5
TURNS = 15

# The programs take two commands, and run both 30 calls deep. "work N" sorts a list N times.
# "watch NS" reads the clock for that long. A gap of over 1.5 µs between readings is time that was
# taken from it, by an interrupt or a pause. It answers with the millionths of its time that were
# left, not counting waits for a CPU. Unlike a loop's speed, that hardly varies with other load.
PYTHON = """
import json, sys, time
def work(rounds):
    began = time.monotonic_ns()
    for _ in range(rounds):
        json.dumps(sorted((str(number * 7919 % 1009) for number in range(500)), key=int))
    return time.monotonic_ns() - began
def queued():
    with open("/proc/self/schedstat") as file:
        return int(file.read().split()[1])
def watch(duration):
    waited, left = queued(), 0
    began = last = time.monotonic_ns()
    while last - began < duration:
        now = time.monotonic_ns()
        if now - last < 1500:
            left += now - last
        last = now
    return 1_000_000 * left // (last - began - (queued() - waited))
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
def queued = File.read("/proc/self/schedstat").split[1].to_i
def watch(duration)
  waited, left = queued, 0
  began = last = clock
  while last - began < duration
    now = clock
    left += now - last if now - last < 1500
    last = now
  end
  1_000_000 * left / (last - began - (queued - waited))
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
    left: float  # See time_left().


def peer(name: str) -> str:
    """Fetches the program from conda-forge, to where scripts/test-runtimes keeps its own."""
    prefix = Path(os.environ.get("PREFIXES", BUILD / "runtimes")) / name
    if not (prefix / "bin").exists():
        if not shutil.which("micromamba"):
            sys.exit(f"{name} comes through micromamba; install it, and put it on the PATH")
        run(["micromamba", "create", "-q", "-y", "-p", prefix, "--override-channels",
             "-c", "conda-forge", name], stdout=DEVNULL, check=True)
    return str(prefix / "bin" / name)


def time_left(target: Popen[str]) -> float:
    return median(time_loop(target, "watch", WATCH_NS) for _ in range(WATCHES))


def slowdown(target: Popen[str], command: list[str]) -> float:
    """The cost of the machine's own interrupts drifts by more than 1%, so the turns are short."""
    ratios = []
    for _ in range(TURNS):
        before = time_left(target)
        with tracing(command, target.pid, settles=False):
            time_left(target)  # The tool reads its symbols meanwhile.
            sampled = time_left(target)
        ratios.append((before + time_left(target)) / 2 / sampled)
    return median(ratios)


def cost(target: Popen[str], rounds: int, command: list[str]) -> Cost:
    """The command lacks only the name of its output. Its start-up is not counted."""
    with TemporaryDirectory(prefix="probekit-bench-") as directory:
        output = Path(directory, "profile")
        with Popen([*command, str(output), "-p", str(target.pid)], stdout=DEVNULL, stderr=DEVNULL,
                   text=True, env=os.environ | {"HOME": directory}) as profiler:
            try:
                time_loop(target, "work", rounds // 3)
                before = cpu_ns(profiler.pid)
                elapsed = time_loop(target, "work", rounds)
                spent = cpu_ns(profiler.pid) - before
                left = time_left(target)
                status = Path(f"/proc/{profiler.pid}/status").read_text()
            finally:
                interrupt(profiler)
        if not output.exists() or "descend" not in output.read_text():
            sys.exit(f"{command} did not see the program's functions; run it alone to see why")
    return Cost(100 * spent / elapsed, int(re.findall(r"VmHWM:\s*(\d+)", status)[0]) / 1024,
                left)


def compare(language: str, program: list[str], command: list[str]) -> Iterator[Figure]:
    name = Path(command[0]).name
    cpuflame = tool("cpuflame", "-F", RATE, "--format", "folded")
    with running(*program) as target:
        rounds = 100 * WORK_NS // min(time_loop(target, "work", 100) for _ in range(9))
        ours = cost(target, rounds, [*cpuflame, "-o"])
        theirs = cost(target, rounds, command)
        their_slowdown = time_left(target) / theirs.left
        our_slowdown = slowdown(target, cpuflame)
    yield Figure(f"{language}, the profiler's % of a CPU: cpuflame, {name}",
                 ours.cpu_percent, theirs.cpu_percent, 1 / 2)
    yield Figure(f"{language}, a second's work, ms: under cpuflame, alone",
                 1000 * our_slowdown, 1000, 1.01)
    yield Figure(f"{language}, a second's work, ms: under {name}, alone",
                 1000 * their_slowdown, 1000)
    yield Figure(f"{language}, resident MB: cpuflame, {name}", ours.resident_mb, theirs.resident_mb)
    yield Figure(f"{language}, resident MB: cpuflame, the goal", ours.resident_mb, 20, 1)


def python_profile() -> Iterator[Figure]:
    return compare("Python", ["/usr/bin/python3", "-c", PYTHON],
                   [peer("py-spy"), "record", "-r", RATE, "-f", "raw", "-o"])


def ruby_profile() -> Iterator[Figure]:
    return compare("Ruby", ["/usr/bin/ruby", "-e", RUBY],
                   [peer("rbspy"), "record", "-r", RATE, "--silent", "-o", "collapsed", "-f"])
