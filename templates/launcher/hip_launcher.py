#!/usr/bin/env -S python3 -ES
"""A compiler launcher that caches each HIP kernel once per GPU target: hip_launcher.py COMPILER ARGUMENT...

It runs on the toolchain's own Python, 3.8 or later, and needs only the standard library and ccache.
"""

from __future__ import annotations

import os
import sys

from fingerprints import find_program, program_digest

_HIP_SIGNS = ("-xhip", "--offload-arch", "--cuda-gpu-arch", "--amdgpu-target", "@")


def may_be_hip(command: list[str]) -> bool:
    compiler = os.path.basename(command[0])
    if "hipcc" in compiler:  # takes every C++ file for HIP
        return True
    return "nvcc" not in compiler and any(
        word == "hip" or word.endswith(".hip") or word.startswith(_HIP_SIGNS) for word in command[1:]
    )


def main(command: list[str]) -> int:
    if not command:
        print(__doc__, file=sys.stderr)
        return 2
    compiler = find_program(command[0])
    if compiler is None:
        print(f"{command[0]}: command not found", file=sys.stderr)
        return 127
    if "-c" in command and find_program("ccache"):
        # CCACHE_DISABLE is meant for a ccache that the project puts in front of this launcher. Depend mode
        # trusts clang's depfile, which leaves out the headers that only the device pass includes.
        for name in ("CCACHE_DISABLE", "CCACHE_DEPEND"):
            os.environ.pop(name, None)
        os.environ["CCACHE_NODEPEND"] = "1"
        if not may_be_hip(command):
            identity = program_digest(compiler, is_driver=True) + os.environ.get("CCC_OVERRIDE_OPTIONS", "")
            os.environ["CCACHE_COMPILERCHECK"] = f"string:{identity}"
            os.execvp("ccache", ["ccache", *command])

        from hip_compile import compile_cached  # C and C++ files do not pay for this import

        exit_code = compile_cached(command)
        if exit_code is not None:
            return exit_code
    return os.execv(compiler, command)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
