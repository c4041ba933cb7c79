"""Usage: flask_service.py PORT. Flask under gunicorn's default worker."""
import os
import sys

from flask import Flask
from gunicorn.app.base import BaseApplication

app = Flask(__name__)


@app.get("/empty")
def empty():
    return "ok"


@app.get("/busy/<int:rounds>")
def busy(rounds):
    return str(sum(range(rounds)))


class Server(BaseApplication):
    def load_config(self):
        self.cfg.set("bind", f"127.0.0.1:{sys.argv[1]}")
        self.cfg.set("loglevel", "warning")
        self.cfg.set("post_worker_init", lambda _: print("ready", os.getpid(), flush=True))

    def load(self):
        return app


Server().run()
