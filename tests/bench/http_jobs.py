"""httpsnoop's cost to nginx, and to a process that it does not trace."""
import os
import re
import shutil
import socket
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import mean
from subprocess import DEVNULL, PIPE, Popen
from time import sleep
from typing import NamedTuple

from target import (Figure, cpu_ns, floor, histogram_between, hot_spans, private_copy, time_loop,
                    tool, tracing)

CALLS = 20_011
WINDOW_SECONDS = 0.1
CONFIGURATION = """
daemon off; master_process off; user root; pid nginx.pid; error_log stderr notice;
events {{ worker_connections 12000; }}
http {{
    client_body_temp_path .; fastcgi_temp_path .; proxy_temp_path .;
    scgi_temp_path .; uwsgi_temp_path .;
    access_log access.log;
    keepalive_requests 1000000;
    server {{
        listen 127.0.0.1:{port} {listen};
        root .;
        location /memory {{ access_log off; return 200 "hello"; }}
    }}
}}"""


class Server(NamedTuple):
    pid: int
    program: Path
    url: str


def share_last_core(pid: int) -> None:
    """Server and client then take turns in whole batches, and neither ever waits to be woken."""
    for task in Path(f"/proc/{pid}/task").iterdir():
        os.sched_setaffinity(int(task.name), {max(os.sched_getaffinity(0))})
        os.sched_setscheduler(int(task.name), os.SCHED_BATCH, os.sched_param(0))


@contextmanager
def nginx(listen: str = "") -> Iterator[Server]:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    with private_copy(shutil.which("nginx", path="/usr/sbin:/usr/bin") or "nginx") as program:
        home = program.parent
        (home / "nginx.conf").write_text(CONFIGURATION.format(port=port, listen=listen))
        (home / "file").write_text(600 * "x")
        with Popen([program, "-e", "stderr", "-p", home, "-c", "nginx.conf"], stderr=PIPE,
                   text=True) as server:
            try:
                if not any("getrlimit" in line for line in server.stderr or ()):
                    sys.exit("nginx did not start; run it alone to see why")
                share_last_core(server.pid)
                yield Server(server.pid, program, f"http://127.0.0.1:{port}")
            finally:
                server.terminate()


@contextmanager
def load(url: str) -> Iterator[None]:
    with Popen(["wrk", "-t1", "-c64", "-d120", url], stdout=DEVNULL) as client:
        try:
            sleep(WINDOW_SECONDS)
            share_last_core(client.pid)
            yield
        finally:
            client.terminate()


def us_per_request(server: Server, writes_each: int, pid: int) -> tuple[float, float]:
    """Of the server, and of the process."""
    def counts() -> tuple[int, int, int]:
        writes = re.findall(r"syscw: (\d+)", Path(f"/proc/{server.pid}/io").read_text())
        return int(writes[0]), cpu_ns(server.pid), cpu_ns(pid)

    before = counts()
    sleep(WINDOW_SECONDS)
    writes, its, other = (now - then for now, then in zip(counts(), before))
    return its * writes_each / writes / 1e3, other * writes_each / writes / 1e3


def on_nginx(path: str, writes_each: int, work: str, goal: float) -> Iterator[Figure]:
    with nginx() as server, load(server.url + path):
        def alone() -> float:
            return us_per_request(server, writes_each, server.pid)[0]

        def turn(command: list[str]) -> tuple[float, float, float]:
            before = alone()
            with tracing(command, server.pid, settles=False) as trace:
                traced, own = us_per_request(server, writes_each, trace.pid)
            if "--json" in command and (trace.summary()["lost"] or not trace.summary()["events"]):
                sys.exit(f"httpsnoop did not see each request: {trace.summary()}")
            return traced, own, mean((before, alone()))

        def typical(command: list[str], count: int) -> tuple[float, float, float]:
            turns = sorted((turn(command) for _ in range(count)), key=lambda t: t[0] / t[2])
            return turns[count // 2]

        label = f"nginx's CPU for {work}, µs"
        traced, own, untraced = typical(tool("httpsnoop", "--json", "--hist"), 7)
        yield Figure(f"{label}: under httpsnoop, alone", traced, untraced, goal)
        yield Figure(f"{label}: under empty programs, alone", *typical(floor(), 5)[::2])
        script = histogram_between(f"uprobe:{server.program}:ngx_http_process_request",
                                   f"uprobe:{server.program}:ngx_http_free_request")
        yield Figure(f"{label}: under bpftrace, alone", *typical(script, 3)[::2])
        yield Figure(f"CPU for {work}, µs: httpsnoop's own, nginx's", own, untraced)


def requests() -> Iterator[Figure]:
    yield from on_nginx("/file", 2, "a logged file", 1.1)
    yield from on_nginx("/memory", 1, "an answer from memory", 1.16)


def bystander() -> Iterator[Figure]:
    with nginx() as server, hot_spans() as other:
        def call_ns() -> float:
            return min(time_loop(other, "calls", CALLS) for _ in range(25)) / CALLS

        before = call_ns()
        with tracing(tool("httpsnoop"), server.pid):
            during = call_ns()
        yield Figure("Another process's `getppid`, ns: beside httpsnoop, alone",
                     during, mean((before, call_ns())), 1.02)
