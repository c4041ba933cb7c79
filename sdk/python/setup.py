# SPDX-License-Identifier: MIT-0
"""Links libprobekit in, so that the package outlives the SDK that it was built with."""

import shlex
import subprocess

from setuptools import Extension, setup  # type: ignore[import]


def pkg_config(*options: str) -> list[str]:
    try:
        return shlex.split(subprocess.check_output(["pkg-config", *options, "probekit"], text=True))
    except (OSError, subprocess.CalledProcessError):
        raise SystemExit("probekit: pkg-config cannot find the C SDK; run `make sdk` and put "
                         "build/sdk/lib/pkgconfig on PKG_CONFIG_PATH") from None


LIBRARIES = ["-l:libprobekit.a" if flag == "-lprobekit" else flag
             for flag in pkg_config("--static", "--libs")]

setup(ext_modules=[Extension(
    "probekit._native",
    sources=["src/module.c", "src/provider.c"],
    depends=["src/native.h"],
    extra_compile_args=[*pkg_config("--cflags"), "-fvisibility=hidden"],
    extra_link_args=[*LIBRARIES, "-Wl,--exclude-libs,ALL"],
)])
