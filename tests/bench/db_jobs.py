"""dbsnoop's cost to pgbench and to PostgreSQL, and its own memory."""
import re
import signal
import socket
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from glob import glob
from pathlib import Path
from statistics import mean
from subprocess import DEVNULL, PIPE, Popen, check_output, run
from tempfile import TemporaryDirectory
from time import sleep

from http_jobs import share_last_core
from target import BUILD, Figure, cpu_ns, floor, resident_mb, running, time_loop, tool, tracing

CLIENTS = 8
TURNS = 7
WINDOW_SECONDS = 0.3
QUERIES_AT_LEAST = 500
SOCKETS = 10_000
STATEMENTS = 1_000_000
BATCH = 1_000
MEMORY_MB = 30
AS_NOBODY = ["setpriv", "--reuid=nobody", "--regid=nogroup", "--clear-groups"]
DBSNOOP = tool("dbsnoop", "--json", "--hist")


def program(name: str) -> str:
    return max(glob(f"/usr/lib/postgresql/*/bin/{name}"))


def pgbench(port: int, *arguments: str) -> list[str]:
    return [program("pgbench"), "-h", "127.0.0.1", "-p", str(port), "-U", "bench", *arguments,
            "postgres"]


@contextmanager
def postgres() -> Iterator[tuple[int, int]]:
    """The PID and port of a new server with pgbench's tables."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    with TemporaryDirectory(prefix="probekit-bench-") as data:
        run(["chown", "nobody", data], check=True)
        run([*AS_NOBODY, program("initdb"), "--no-sync", "--no-locale", "-A", "trust", "-U",
             "bench", data], cwd="/", stdout=DEVNULL, check=True)
        with Popen([*AS_NOBODY, program("postgres"), "-D", data, "-k", data, "-h", "127.0.0.1",
                    "-p", str(port), "-F"], cwd="/", stderr=PIPE, text=True) as server:
            try:
                if not any("ready to accept" in line for line in server.stderr or ()):
                    sys.exit("PostgreSQL did not start; run it alone to see why")
                run(pgbench(port, "--initialize"), stderr=DEVNULL, check=True)
                yield server.pid, port
            finally:
                server.send_signal(signal.SIGINT)


def queries_sent(port: int) -> int:
    """Each of pgbench's queries is one TCP segment."""
    sockets = check_output(["ss", "-Htin", f"dst 127.0.0.1:{port}"], text=True)
    return sum(map(int, re.findall(r"data_segs_out:(\d+)", sockets)))


def select_only() -> Iterator[Figure]:
    """pgbench is stopped between windows, so that each window has an exact count."""
    with postgres() as (server, port), \
            Popen(pgbench(port, "-nS", f"-c{CLIENTS}", "-T600"), stdout=DEVNULL) as client:
        def window(pids: list[int]) -> tuple[float, int]:
            sent, spent = queries_sent(port), sum(map(cpu_ns, pids))
            client.send_signal(signal.SIGCONT)
            sleep(WINDOW_SECONDS)
            while queries_sent(port) < sent + QUERIES_AT_LEAST:
                if client.poll() is not None:
                    sys.exit("pgbench has ended; run it alone to see why")
                sleep(WINDOW_SECONDS)
            client.send_signal(signal.SIGSTOP)
            sleep(0.05)
            sent = queries_sent(port) - sent
            return (sum(map(cpu_ns, pids)) - spent) / sent / 1e3, sent

        def turn(command: list[str], root: int, pids: list[int]) -> tuple[float, float]:
            before = window(pids)[0]
            with tracing(command, root, settles=False) as trace:
                traced, sent = window(pids)
            if command == DBSNOOP:
                summary = trace.summary()
                if summary["lost"] or summary["events"] + summary.get("open", 0) != sent:
                    sys.exit(f"dbsnoop did not see each of {sent} queries: {summary}")
            return traced, mean((before, window(pids)[0]))

        try:
            window([])  # By its end, all clients have connected.
            children = Path(f"/proc/{server}/task/{server}/children").read_text()
            backends = [int(pid) for pid in children.split()]
            for pid in client.pid, *backends:
                share_last_core(pid)
            for name, root, pids in (("pgbench", client.pid, [client.pid]),
                                     ("PostgreSQL", server, backends)):
                for tracer, command, goal in (("dbsnoop", DBSNOOP, 1.05),
                                              ("empty programs", floor(), None)):
                    turns = sorted((turn(command, root, pids) for _ in range(TURNS)),
                                   key=lambda t: t[0] / t[1])
                    yield Figure(f"{name}'s CPU for a query, µs: under {tracer}, alone",
                                 *turns[TURNS // 2], goal)
        finally:
            client.kill()


def db_memory() -> Iterator[Figure]:
    """The target has both ends of each connection, so each query counts twice."""
    sockets = f"{SOCKETS:,} sockets, the two ends of {SOCKETS // 2:,} connections"
    for loop, count, label in (("crowd", SOCKETS // 2, sockets),
                               ("distinct", STATEMENTS, f"{STATEMENTS:,} distinct statements")):
        with running(BUILD / "fixtures/db/queries") as target, \
                tracing(DBSNOOP, target.pid) as trace:
            for _ in range(count // BATCH):
                # A new statement costs dbsnoop nearly as much CPU as it does this target, so at
                # full speed any delay overflows the buffer.
                sleep(time_loop(target, loop, BATCH) / 1e9)
            sleep(1)
            peak = resident_mb(trace.pid)
        trace.expect_events(2 * count)
        yield Figure(f"dbsnoop's resident MB with {label}; the most allowed", peak, MEMORY_MB, 1)
