"""What httpsnoop itself takes: CPU time to start, and memory for HTTP/2 connections."""
import os
import resource
import sys
from collections.abc import Iterator
from statistics import median
from subprocess import DEVNULL, Popen
from time import monotonic, sleep

from http_jobs import nginx
from target import Figure, cpu_ns, resident_mb, tool, tracing
from tls_jobs import old_httpsnoop

CONNECTIONS = 10_000
MEMORY_MB = 50
STARTS = 9


def start_cpu() -> Iterator[Figure]:
    with nginx() as server:
        def start_ms(command: list[str]) -> float:
            with tracing(command, server.pid, settles=False) as trace:
                return cpu_ns(trace.pid) / 1e6

        turns = [(start_ms(tool("httpsnoop")), start_ms([old_httpsnoop()])) for _ in range(STARTS)]
    yield Figure("httpsnoop's CPU until live, ms: now, release 0.1.0",
                 median(now for now, _ in turns), median(old for _, old in turns), 1 / 2)


def http2_memory() -> Iterator[Figure]:
    """Each connection makes a request, and stays open until its next is due, a minute later."""
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    with nginx("http2") as server, \
            tracing(tool("httpsnoop", "--json", "--hist"), server.pid) as trace:
        log, deadline = server.program.with_name("access.log"), monotonic() + 50
        with Popen(["h2load", f"-c{CONNECTIONS}", f"-n{2 * CONNECTIONS}", "--rps=0.016",
                    "--rate=100", "--rate-period=50ms", f"{server.url}/file"],
                   stdout=DEVNULL) as client:
            while log.read_text().count("\n") < CONNECTIONS and monotonic() < deadline:
                sleep(0.5)
            sleep(1)
            held = len(os.listdir(f"/proc/{server.pid}/fd"))
            megabytes = resident_mb(trace.pid)
            client.terminate()
    if held < CONNECTIONS:
        sys.exit(f"nginx held only {held} connections; raise ulimit -n")
    trace.expect_events(CONNECTIONS)
    yield Figure("httpsnoop with 10,000 HTTP/2 connections, MB; the most allowed",
                 megabytes, MEMORY_MB, 1)
