# SPDX-License-Identifier: MIT-0
"""Greets each line of stdin. Watch it with either of:

    probesnoop -p PID global:hello_nsec -a int,str
    spanlat -p PID greet
"""

import os
import sys
import time

import probekit

provider = probekit.Provider("global")
hello = provider.probe("hello_nsec", int, str)
provider.load()


@probekit.span
def greet(name: str) -> str:
    if hello.enabled:
        hello.fire(time.time_ns(), name)
    return f"hello, {name}"


print("ready: PID", os.getpid(), flush=True)
for line in sys.stdin:
    print("done:", greet(line.strip()), flush=True)
