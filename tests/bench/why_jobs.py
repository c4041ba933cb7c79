"""What httpsnoop --why costs a Flask or Express server, and its own memory."""
import os
import socket
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from http.client import HTTPConnection
from pathlib import Path
from statistics import geometric_mean, median
from subprocess import DEVNULL, PIPE, Popen, check_call
from time import monotonic, sleep

from target import BUILD, Figure, await_line, cpu_ns, physical_mb, resident_mb, tool, tracing

SERVICES = Path(__file__).resolve().parent / "services"
EXPRESS = "express@4.21.2"
CLIENTS = 4
TURNS = 31
TURN_SECONDS = 0.04
THREADS = 1_000
OPEN_REQUESTS = 10_000
MEMORY_MB = 64
MEMORY_SECONDS = int(os.environ.get("WHY_SECONDS", 60))
WHY = tool("httpsnoop", "--why", "--json")


@contextmanager
def serving(*command: str | Path) -> Iterator[tuple[int, int]]:
    """The PID of the process that serves, and its port, which is the command's last argument."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    environment = os.environ | {"NODE_PATH": str(BUILD / "bench/node_modules")}
    with Popen([*command, str(port)], stdout=PIPE, text=True, env=environment) as server:
        try:
            yield int(await_line(server, "ready")), port
        finally:
            server.terminate()


def drive(port: int, seconds: int) -> None:
    check_call(["wrk", "-t1", "-c4", f"-d{seconds}", f"http://127.0.0.1:{port}/"], stdout=DEVNULL)


class Service:
    def __init__(self, pid: int, port: int) -> None:
        self.pid = pid
        self.clients = [HTTPConnection("127.0.0.1", port) for _ in range(CLIENTS)]

    def us_per_request(self, path: str, seconds: float = TURN_SECONDS) -> float:
        before, end, requests = cpu_ns(self.pid), monotonic() + seconds, 0
        while monotonic() < end:
            for client in self.clients:
                client.request("GET", path)
            for client in self.clients:
                client.getresponse().read()
            requests += CLIENTS
        return (cpu_ns(self.pid) - before) / requests / 1e3

    def path_for_a_millisecond(self) -> str:
        rounds = 100_000
        for _ in range(3):
            work = self.us_per_request(f"/busy/{rounds}", 0.5) - self.us_per_request("/empty")
            rounds = round(rounds * 1000 / work)
        return f"/busy/{rounds}"


def traced_beside(traced: Service, other: Service, path: str) -> tuple[float, float]:
    """The untraced one's µs for a request, and the ratio of the traced one's to that."""
    with tracing(WHY, traced.pid) as trace:
        traced.us_per_request(path, 0.3)  # The tool reads its symbols meanwhile.
        turns = [(other.us_per_request(path), traced.us_per_request(path)) for _ in range(TURNS)]
    if trace.summary()["lost"]:
        sys.exit(f"httpsnoop did not see each request: {trace.summary()}")
    return median(turn[0] for turn in turns), median(turn[1] / turn[0] for turn in turns)


def cost(name: str, *command: str | Path) -> Iterator[Figure]:
    """A CPU's speed drifts, so twin servers take short turns on one. Each is traced in turn."""
    with serving(*command) as first, serving(*command) as second:
        twins = Service(*first), Service(*second)
        for twin in twins:
            os.sched_setaffinity(twin.pid, {max(os.sched_getaffinity(0))})
            twin.us_per_request("/empty", 2)
        for path, work, goal in (("/empty", "an empty", 1.1),
                                 (twins[0].path_for_a_millisecond(), "a 1 ms", 1.03)):
            for twin in twins:
                twin.us_per_request(path, 1)
            alone, ratio = map(geometric_mean, zip(traced_beside(twins[0], twins[1], path),
                                                   traced_beside(twins[1], twins[0], path)))
            yield Figure(f"{name}'s CPU for {work} handler, µs: under --why, alone",
                         alone * ratio, alone, goal)


def why_cost() -> Iterator[Figure]:
    check_call(["npm", "install", "--silent", "--ignore-scripts", "--prefix", BUILD / "bench",
                EXPRESS])
    yield from cost("Flask", sys.executable, SERVICES / "flask_service.py")
    yield from cost("Express", "node", SERVICES / "express_service.js")


def why_memory() -> Iterator[Figure]:
    """Other requests keep coming, so that the history is full."""
    with serving(sys.executable, SERVICES / "crowded_service.py", str(THREADS)) as (pid, port), \
            tracing(WHY, pid) as trace:
        clients = [socket.create_connection(("127.0.0.1", port)) for _ in range(OPEN_REQUESTS)]
        for client in clients:
            client.sendall(b"GET /never HTTP/1.1\r\nHost: bench\r\n\r\n")
        sleep(1)
        drive(port, MEMORY_SECONDS // 2)
        half_way = resident_mb(trace.pid)
        drive(port, MEMORY_SECONDS // 2)
        at_end, with_maps = resident_mb(trace.pid), physical_mb(trace.pid)
    for client in clients:
        client.close()
    if trace.summary().get("open", 0) < OPEN_REQUESTS:
        sys.exit(f"httpsnoop did not see each open request: {trace.summary()}")
    yield Figure("--why with 1,000 threads and 10,000 open requests, resident MB; the most allowed",
                 at_end, MEMORY_MB, 1)
    yield Figure("The same, MB: at the end, half way", at_end, half_way, 1.02)
    yield Figure("The same, MB: with BPF maps and each ring once, resident", with_maps, at_end)
