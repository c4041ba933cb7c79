"""What the benchmarks share: the build, and talking to a target."""
import os
import sys
from pathlib import Path
from subprocess import Popen

BUILD = Path(os.environ.get("BUILD", "build")).resolve()


def await_line(process: Popen[str], word: str, from_stderr: bool = False) -> str:
    """Returns the rest of the next line that starts with the word."""
    for line in (process.stderr if from_stderr else process.stdout) or ():
        if line.startswith(word):
            return line.removeprefix(word)
    sys.exit(f"{process.args!r} ended before it printed '{word}'; run it alone to see why")


def time_loop(target: Popen[str], loop: str, rounds: int) -> int:
    print(loop, rounds, file=target.stdin, flush=True)
    return int(await_line(target, "done"))
