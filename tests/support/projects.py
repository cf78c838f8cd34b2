"""A HIP project that is small enough to build in a test, with the real toolchain."""

import json

KERNEL = """#include <hip/hip_runtime.h>
__global__ void scale(float *values) { values[threadIdx.x] *= FACTOR; }
void run(float *values) { scale<<<1, 32>>>(values); }
"""
CMAKE = """cmake_minimum_required(VERSION 3.21)
project(tiny HIP)
set(FACTOR 2 CACHE STRING "")
set(BEFORE_BUILD "true" CACHE STRING "")
add_custom_target(before COMMAND sh -c "${BEFORE_BUILD}" VERBATIM USES_TERMINAL)
add_library(tiny SHARED kernel.hip)
add_dependencies(tiny before)
target_compile_definitions(tiny PRIVATE FACTOR=${FACTOR})
"""


def write_files(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder


def write_tiny_matrix(folder, groups, files=None):
    """`groups` maps a name to its further TOML lines. A group's target is gfx1100 unless those lines name one."""
    write_files(folder / "tiny", files or {"CMakeLists.txt": CMAKE, "kernel.hip": KERNEL})
    tables = [
        f'[matrix.{name}]\nproject = "tiny"\ndistro = "debian-trixie"\n{lines}\n'
        + ("" if "targets =" in lines else 'targets = "gfx1100"\n')
        for name, lines in groups.items()
    ]
    (folder / "matrix.toml").write_text("\n".join(["version = 1", '[project.tiny]\npath = "tiny"', *tables]))
    return folder / "matrix.toml"


def results_of(process):
    assert "Traceback" not in process.stderr, process.stderr
    return json.loads(process.stdout)["results"]
