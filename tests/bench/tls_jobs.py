"""What reading TLS adds to a request of nginx and of Go, beside what release 0.1.0 adds."""
import os
import socket
import ssl
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import cache
from pathlib import Path
from statistics import median
from subprocess import DEVNULL, PIPE, Popen, run
from time import perf_counter, sleep

from http_jobs import Server, nginx, share_last_core
from target import BUILD, Figure, await_line, cpu_ns, private_copy, tool, tracing

HERE = Path(__file__).parent
RELEASE_COMMIT = "3a7b78e"
RATE = 2000  # Requests a second.
REQUESTS = 101
TURNS = 21
GOAL = 0.35


@cache
def old_httpsnoop() -> str:
    """From the built tree that BASELINE names, or else from one that is built here."""
    tree = Path(os.environ.get("BASELINE", BUILD / "bench/0.1.0"))
    program = tree / "build/bin/httpsnoop"
    if not program.exists() and "BASELINE" not in os.environ:
        tree.mkdir(parents=True, exist_ok=True)
        archive = run(["git", "archive", RELEASE_COMMIT], cwd=HERE.parent.parent, stdout=PIPE,
                      check=False)
        if not archive.returncode:
            run(["tar", "-x", "-C", tree], input=archive.stdout, check=True)
            run(["make", "-s", "-C", tree, "BUILD=build", "build/bin/httpsnoop"], stdout=DEVNULL,
                check=True)
    if not program.exists():
        sys.exit(f"there is no {program}; set BASELINE to a built tree of release 0.1.0")
    return str(program)


@cache
def certificate() -> Path:
    pem = BUILD / "bench/tls.pem"
    pem.parent.mkdir(exist_ok=True)
    run(["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256",
         "-nodes", "-subj", "/CN=bench", "-addext", "subjectAltName=IP:127.0.0.1", "-keyout", pem,
         "-out", pem], stderr=DEVNULL, check=True)
    return pem


@cache
def go_program() -> Path:
    program = BUILD / "bench/tls_service"
    run(["go", "build", "-o", program, HERE / "services/tls_service.go"], check=True,
        env=os.environ | {"CGO_ENABLED": "0", "GOCACHE": str(BUILD / "go-cache")})
    return program


@contextmanager
def go() -> Iterator[Server]:
    """With one thread for Go code, none spins in search of work."""
    with private_copy(go_program()) as program, \
            Popen([program, certificate()], stdout=PIPE, text=True,
                  env=os.environ | {"GOMAXPROCS": "1"}) as server:
        try:
            port = int(await_line(server, "ready"))
            share_last_core(server.pid)
            yield Server(server.pid, program, f"https://127.0.0.1:{port}")
        finally:
            server.terminate()


def connect(server: Server) -> ssl.SSLSocket:
    plain = socket.create_connection(("127.0.0.1", int(server.url.rsplit(":", 1)[1])))
    context = ssl.create_default_context(cafile=certificate())
    return context.wrap_socket(plain, server_hostname="127.0.0.1")


def us_per_request(server: Server, connection: ssl.SSLSocket) -> float:
    before = cpu_ns(server.pid)
    for _ in range(REQUESTS):
        due = perf_counter() + 1 / RATE
        connection.sendall(b"GET /memory HTTP/1.1\r\nHost: bench\r\n\r\n")
        if not connection.recv(4096).endswith(b"hello"):
            sys.exit(f"{server.program.name} gave a wrong answer")
        sleep(max(0, due - perf_counter()))
    return (cpu_ns(server.pid) - before) / REQUESTS / 1e3


def added_to(name: str, start: Callable[[], AbstractContextManager[Server]]) -> Iterator[Figure]:
    """Three servers take short turns: one untraced, and one under each version."""
    commands = [tool("httpsnoop", "--json", "--hist"), [old_httpsnoop(), "--json", "--hist"]]
    with ExitStack() as stack:
        servers = [stack.enter_context(start()) for _ in range(3)]
        traces = [stack.enter_context(tracing(command, server.pid))
                  for command, server in zip(commands, servers)]
        connections = [stack.enter_context(connect(server)) for server in servers]
        turns = [list(map(us_per_request, servers, connections)) for _ in range(TURNS)]
    for trace in traces:
        trace.expect_events(TURNS * REQUESTS)
        if trace.summary()["lost"]:
            sys.exit(f"httpsnoop lost events: {trace.summary()}")
    yield Figure(f"Added to {name}'s CPU for a TLS request, µs: httpsnoop, its release 0.1.0",
                 median(new - alone for new, _, alone in turns),
                 median(old - alone for _, old, alone in turns), GOAL)
    yield Figure(f"{name}'s CPU for a TLS request, µs: under httpsnoop, alone",
                 median(turn[0] for turn in turns), median(turn[2] for turn in turns))


def tls_nginx() -> Iterator[Figure]:
    listen = f"ssl; ssl_certificate {certificate()}; ssl_certificate_key {certificate()}"
    yield from added_to("nginx", lambda: nginx(listen))


def tls_go() -> Iterator[Figure]:
    yield from added_to("Go", go)
