"""What the benchmarks share: the build, talking to a target, and running a tracer."""
import json
import os
import re
import shutil
import signal
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from selectors import EVENT_READ, DefaultSelector
from subprocess import PIPE, Popen
from tempfile import TemporaryDirectory, TemporaryFile
from time import clock_gettime_ns, perf_counter, sleep
from typing import NamedTuple

BUILD = Path(os.environ.get("BUILD", "build")).resolve()
ATTACHED = "__BPFTRACE_NOTIFY_PROBES_ATTACHED"

# After any tracer has left, the kernel makes the next one wait for a grace period of RCU.
SETTLING_SECONDS = 0.3


class Figure(NamedTuple):
    """One round of one row of the table. The goal is the highest ratio that meets it."""
    label: str
    ours: float
    theirs: float
    goal: float | None = None


def await_line(process: Popen[str], word: str, from_stderr: bool = False) -> str:
    """Returns the rest of the next line that starts with the word."""
    for line in (process.stderr if from_stderr else process.stdout) or ():
        if line.startswith(word):
            return line.removeprefix(word)
    sys.exit(f"{process.args!r} ended before it printed '{word}'; run it alone to see why")


def time_loop(target: Popen[str], loop: str, rounds: int) -> int:
    print(loop, rounds, file=target.stdin, flush=True)
    return int(await_line(target, "done"))


@contextmanager
def private_copy(program: str | Path) -> Iterator[Path]:
    """Probes are on a file, so tracers that run side by side each need their own."""
    with TemporaryDirectory(prefix="probekit-bench-") as directory:
        yield Path(shutil.copy(program, directory))


@contextmanager
def running(program: str | Path, *arguments: str) -> Iterator[Popen[str]]:
    with private_copy(program) as copy, \
            Popen([copy, *arguments], stdin=PIPE, stdout=PIPE, text=True) as target:
        await_line(target, "ready")
        yield target


def hot_spans() -> AbstractContextManager[Popen[str]]:
    return running(BUILD / "fixtures/hot_spans")


def cpu_ns(pid: int) -> int:
    """By the clock that clock_getcpuclockid(3) gives."""
    return clock_gettime_ns(~pid << 3 | 2)


def resident_mb(pid: int) -> float:
    """At its peak. The event buffer counts twice, since it is mapped twice."""
    return int(re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[0]) / 1024


def peak_mb(pid: int) -> float:
    """Its own resident memory, and what its BPF maps and programs take in the kernel."""
    process = Path(f"/proc/{pid}")
    objects: dict[str, int] = {}
    for path in (process / "fdinfo").iterdir():
        with suppress(FileNotFoundError):
            text = path.read_text()
            for size, name in re.findall(r"(?s)memlock:\s*(\d+).*?(\w+_id:\s*\d+)", text):
                objects[name] = int(size)
    return resident_mb(pid) + sum(objects.values()) / (1 << 20)


def physical_mb(pid: int) -> float:
    """The same, but each ring buffer counts once: as a map, and not for its two mappings."""
    text = ""
    for path in Path(f"/proc/{pid}/fdinfo").iterdir():
        with suppress(FileNotFoundError):
            text += path.read_text()
    ring = r"(?s)map_type:\s*27\n.*?max_entries:\s*(\d+).*?map_id:\s*(\d+)"
    rings = set(re.findall(ring, text))
    return peak_mb(pid) - 2 * sum(int(size) for size, _ in rings) / (1 << 20)


@dataclass
class Trace:
    """All but the first two are known when the tracer has ended."""
    pid: int
    live_ms: float
    peak_mb: float = 0
    exit_ms: float = 0
    output: str = ""

    def summary(self) -> dict[str, int]:
        return dict(json.loads(self.output.rsplit("\n", 2)[-2]))

    def expect_events(self, count: int) -> None:
        if self.summary()["events"] != count:
            sys.exit(f"the tool did not see each of {count} events: {self.summary()}")


def interrupt(tracer: Popen[str]) -> None:
    """bpftrace can miss a signal that comes while it prints."""
    with open(os.pidfd_open(tracer.pid)) as exited, DefaultSelector() as selector:
        selector.register(exited, EVENT_READ)
        for _ in range(3):
            os.kill(tracer.pid, signal.SIGINT)
            if selector.select(15):
                return
    tracer.kill()
    sys.exit(f"{tracer.args!r} does not end at Ctrl-C")


@contextmanager
def tracing(command: list[str], pid: int, settles: bool = True) -> Iterator[Trace]:
    sleep(SETTLING_SECONDS * settles)
    began = perf_counter()
    with TemporaryFile("w+") as output, \
            Popen([*command, "-p", str(pid)], stdout=output, stderr=PIPE, text=True,
                  env=os.environ | {ATTACHED: "1"}) as tracer:
        try:
            await_line(tracer, ATTACHED if command[0] == "bpftrace" else "Tracing", True)
            trace = Trace(tracer.pid, (perf_counter() - began) * 1e3)
            yield trace
            trace.peak_mb = peak_mb(tracer.pid)
        finally:
            stopped = perf_counter()
            interrupt(tracer)
        trace.exit_ms = (perf_counter() - stopped) * 1e3
        output.seek(0)
        trace.output = output.read()


def tool(name: str, *arguments: str) -> list[str]:
    return [str(BUILD / "bin" / name), *arguments]


def bpftrace(program: str) -> list[str]:
    return ["bpftrace", "-e", program]


def floor(*patterns: str) -> list[str]:
    return [str(BUILD / "bench/floor"), *patterns]


def histogram_between(start: str, end: str) -> list[str]:
    return bpftrace(f"""{start} {{ @start[tid] = nsecs; }}
        {end} /@start[tid]/ {{ @ns = hist(nsecs - @start[tid]); delete(@start[tid]); }}""")
