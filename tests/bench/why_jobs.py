"""What httpsnoop --why costs a Flask or Express server, and its own memory."""
import os
import re
import socket
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import mean, median
from subprocess import PIPE, Popen, check_call, check_output
from time import sleep

from target import BUILD, Figure, await_line, cpu_ns, physical_mb, tool, tracing

SERVICES = Path(__file__).resolve().parent / "services"
EXPRESS = "express@4.21.2"
TURNS = 5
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


def drive(port: int, path: str, seconds: int) -> int:
    """Returns the number of requests."""
    url = f"http://127.0.0.1:{port}{path}"
    report = check_output(["wrk", "-t1", "-c4", f"-d{seconds}", url], text=True)
    return int(re.findall(r"(\d+) requests in", report)[0])


def cost(name: str, *command: str | Path) -> Iterator[Figure]:
    with serving(*command) as (pid, port):
        def us_per_request(path: str) -> float:
            before = cpu_ns(pid)
            requests = drive(port, path, 1)
            return (cpu_ns(pid) - before) / requests / 1e3

        def turn(path: str) -> tuple[float, float]:
            before = us_per_request(path)
            with tracing(WHY, pid) as trace:
                traced = us_per_request(path)
            if trace.summary()["lost"]:
                sys.exit(f"httpsnoop did not see each request: {trace.summary()}")
            return traced, mean((before, us_per_request(path)))

        for path, work, goal in ("/empty", "an empty", 1.1), ("/busy", "a 1 ms", 1.03):
            drive(port, path, 3)
            turns = [turn(path) for _ in range(TURNS)]
            alone = median(each[1] for each in turns)
            yield Figure(f"{name}'s CPU for {work} handler, µs: under --why, alone",
                         alone * median(each[0] / each[1] for each in turns), alone, goal)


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
        drive(port, "/", MEMORY_SECONDS // 2)
        half_way = physical_mb(trace.pid)
        drive(port, "/", MEMORY_SECONDS // 2)
        at_end = physical_mb(trace.pid)
    for client in clients:
        client.close()
    if trace.summary().get("open", 0) < OPEN_REQUESTS:
        sys.exit(f"httpsnoop did not see each open request: {trace.summary()}")
    yield Figure("--why with 1,000 threads and 10,000 open requests, MB; the most allowed",
                 at_end, MEMORY_MB, 1)
    yield Figure("The same, MB: at the end, half way", at_end, half_way, 1.02)
