"""Usage: flask_service.py PORT. Flask under gunicorn's default worker."""
import os
import sys
import timeit

from flask import Flask
from gunicorn.app.base import BaseApplication

app = Flask(__name__)


def work(rounds):
    return sum(range(rounds))


ROUNDS_PER_MS = round(100 / min(timeit.repeat(lambda: work(100_000), number=1, repeat=20)))


@app.get("/empty")
def empty():
    return "ok"


@app.get("/busy")
def busy():
    return str(work(ROUNDS_PER_MS))


class Server(BaseApplication):
    def load_config(self):
        self.cfg.set("bind", f"127.0.0.1:{sys.argv[1]}")
        self.cfg.set("loglevel", "warning")
        self.cfg.set("post_worker_init", lambda _: print("ready", os.getpid(), flush=True))

    def load(self):
        return app


Server().run()
