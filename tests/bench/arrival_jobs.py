"""What httpsnoop's arrival times cost a request, another process's packets, and the tool itself."""
import os
from collections.abc import Iterator
from contextlib import AbstractContextManager
from statistics import median
from subprocess import Popen
from time import sleep

from target import BUILD, Figure, peak_mb, running, time_loop, tool, tracing

EXCHANGES = 1_009
CONNECTIONS = 10_000
HTTPSNOOP = tool("httpsnoop", "--server", "--hist")
WITHOUT_ARRIVALS = ["env", "PROBEKIT_DISABLE=arrival_times", *HTTPSNOOP]


def exchanges() -> AbstractContextManager[Popen[str]]:
    return running(BUILD / "fixtures/http/exchanges")


def arrival() -> Iterator[Figure]:
    """An exchange is one request and two packets."""
    with exchanges() as traced, exchanges() as other:
        def exchange_ns(target: Popen[str]) -> float:
            os.sched_setaffinity(target.pid, {max(os.sched_getaffinity(0))})
            return min(time_loop(target, "exchange", EXCHANGES) for _ in range(15)) / EXCHANGES

        def under(command: list[str]) -> tuple[float, float]:
            with tracing(command, traced.pid):
                return exchange_ns(traced), exchange_ns(other) / 2

        turns = [(*under(HTTPSNOOP), *under(WITHOUT_ARRIVALS)) for _ in range(5)]
    yield Figure("Arrival times add to a request, ns; the most allowed",
                 median(turn[0] - turn[2] for turn in turns), 300, 1)
    yield Figure("Arrival times add to another process's packet, ns; the most allowed",
                 median(turn[1] - turn[3] for turn in turns), 200, 1)


def crowd() -> Iterator[Figure]:
    """Both ends are traced: each client has an open request, which is queued at the server."""
    with exchanges() as target, tracing(tool("httpsnoop", "--top"), target.pid) as trace:
        time_loop(target, "queue", CONNECTIONS)
        sleep(3)
        early = peak_mb(trace.pid)
        sleep(10)
        yield Figure("httpsnoop with 10,000 open and queued, MB: after 13 s, after 3 s",
                     peak_mb(trace.pid), early, 1.02)
