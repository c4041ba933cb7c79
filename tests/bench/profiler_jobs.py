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
TURNS = 15
LOOP_NS = 200_000_000  # Long enough that each loop has its share of the samples.
PYTHON = """
import json, sys, time
def descend(depth):
    if depth:
        return descend(depth - 1)
    return json.dumps(sorted((str(number * 7919 % 1009) for number in range(500)), key=int))
print("ready", flush=True)
for line in sys.stdin:
    began = time.monotonic_ns()
    for _ in range(int(line.split()[1])):
        descend(30)
    print("done", time.monotonic_ns() - began, flush=True)"""
RUBY = """
def descend(depth)
  return descend(depth - 1) if depth > 0
  (0...500).map { |number| (number * 7919 % 1009).to_s }.sort_by(&:to_i).inspect
end
def now = Process.clock_gettime(Process::CLOCK_MONOTONIC, :nanosecond)
$stdout.sync = true
puts "ready"
$stdin.each_line do |line|
  began = now
  line.split[1].to_i.times { descend(30) }
  puts "done #{now - began}"
end"""


class Cost(NamedTuple):
    cpu_percent: float
    resident_mb: float
    loop_ms: float
    bare_loop_ms: float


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
    def loops(count: int) -> list[int]:
        return [time_loop(target, "descend", rounds) for _ in range(count)]

    bare = loops(TURNS // 2)
    with TemporaryDirectory(prefix="probekit-bench-") as directory:
        output = Path(directory, "profile")
        with Popen([*command, str(output), "-p", str(target.pid)], stdout=DEVNULL, stderr=DEVNULL,
                   text=True, env=os.environ | {"HOME": directory}) as profiler:
            try:
                loops(5)
                before = cpu_ns(profiler.pid)
                sampled = loops(TURNS)
                spent = cpu_ns(profiler.pid) - before
                status = Path(f"/proc/{profiler.pid}/status").read_text()
            finally:
                interrupt(profiler)
        if not output.exists() or "descend" not in output.read_text():
            sys.exit(f"{command} did not see the program's functions; run it alone to see why")
    bare += loops(TURNS // 2)
    return Cost(100 * spent / sum(sampled), int(re.findall(r"VmHWM:\s*(\d+)", status)[0]) / 1024,
                median(sampled) / 1e6, median(bare) / 1e6)


def compare(language: str, program: list[str], command: list[str]) -> Iterator[Figure]:
    name = Path(command[0]).name
    with running(*program) as target:
        rounds = 100 * LOOP_NS // min(time_loop(target, "descend", 100) for _ in range(9))
        ours = cost(target, rounds, tool("cpuflame", "-F", RATE, "--format", "folded", "-o"))
        theirs = cost(target, rounds, command)
    yield Figure(f"{language}, the profiler's % of a CPU: cpuflame, {name}",
                 ours.cpu_percent, theirs.cpu_percent, 1 / 2)
    yield Figure(f"{language}, a loop, ms: under cpuflame, alone",
                 ours.loop_ms, ours.bare_loop_ms, 1.01)
    yield Figure(f"{language}, a loop, ms: under {name}, alone",
                 theirs.loop_ms, theirs.bare_loop_ms)
    yield Figure(f"{language}, resident MB: cpuflame, {name}", ours.resident_mb, theirs.resident_mb)
    yield Figure(f"{language}, resident MB: cpuflame, the goal", ours.resident_mb, 20, 1)


def python_profile() -> Iterator[Figure]:
    return compare("Python", ["/usr/bin/python3", "-c", PYTHON],
                   [peer("py-spy"), "record", "-r", RATE, "-f", "raw", "-o"])


def ruby_profile() -> Iterator[Figure]:
    return compare("Ruby", ["/usr/bin/ruby", "-e", RUBY],
                   [peer("rbspy"), "record", "-r", RATE, "--silent", "-o", "collapsed", "-f"])
