"""Usage: crowded_service.py THREADS PORT. A loop reads, and a pool answers all but /never."""
import os
import queue
import selectors
import socket
import sys
import threading

work = queue.SimpleQueue()


def answer():
    while True:
        try:
            work.get().sendall(b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n")
        except OSError:
            pass


def read(connection):
    try:
        request = connection.recv(4096)
    except OSError:
        request = b""
    if not request:
        selector.unregister(connection)
        connection.close()
    elif b"/never" not in request:
        work.put(connection)


for _ in range(int(sys.argv[1])):
    threading.Thread(target=answer, daemon=True).start()
listener = socket.create_server(("127.0.0.1", int(sys.argv[2])), backlog=4096)
selector = selectors.DefaultSelector()
selector.register(listener, selectors.EVENT_READ)
print("ready", os.getpid(), flush=True)
while True:
    for key, _ in selector.select():
        if key.fileobj is listener:
            selector.register(listener.accept()[0], selectors.EVENT_READ)
        else:
            read(key.fileobj)
