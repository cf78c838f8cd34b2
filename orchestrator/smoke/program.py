"""Compiling the smoke program in a workspace that holds a build's artifacts, and the command that runs it."""

import shutil
from collections.abc import Iterable
from pathlib import Path, PurePosixPath
from typing import Literal

from orchestrator.catalog.shapes import Shape, all_shapes, smoke_cases
from orchestrator.core.cell import Backend
from orchestrator.core.facts import Toolchain
from orchestrator.core.layout import FILES, GUEST, INCLUDE
from orchestrator.engines.programs import OUTPUT, Program, Programs
from orchestrator.engines.protocol import Completed, LineSink, Workspace
from orchestrator.smoke.libraries import CPU_BACKEND, GPU_BACKEND, GPU_UPLOAD_2023, GgmlFiles

ARTIFACTS = "artifacts"
"""Where a workspace has the build's artifacts."""
SOURCES = "smoke"
COMPILE_SECONDS = 600
_COMPILED = f"{SOURCES}/compiled"
_OBJECTS = f"{SOURCES}/objects.a"

Side = Literal["gpu", "cpu"]
Mode = Side | Literal["trace"]


def shapes_of(mode: Mode) -> tuple[Shape, ...]:
    """Most cases are there to reach a GPU's kernels, so the CPU backend gets only the required ones."""
    if mode == "trace":
        return all_shapes()
    return tuple(case for case in smoke_cases() if mode == "gpu" or case.required)


def shape_file(shapes: Iterable[Shape]) -> str:
    """As guest/smoke/shapes.h reads it."""
    return "".join(
        f"{shape.op}\t{shape.name}\t{shape.type}\t{''.join(f' {key}={n}' for key, n in shape.numbers.items())}\n"
        for shape in shapes
    )


def files_folder(workspace: Workspace) -> PurePosixPath:
    return PurePosixPath(workspace.root, ARTIFACTS, FILES)


def compile_program(
    workspace: Workspace, programs: Programs, artifacts: Path, backend: Backend, ggml: GgmlFiles, log: LineSink
) -> Completed:
    """Link the program with this build's ggml. Builds with the same headers share its object file."""
    toolchain = programs.toolchain
    compiler = toolchain.clang if backend == "hip" and toolchain.clang else "c++"
    with programs.home.scratch() as scratch:
        sources = shutil.copytree(GUEST / "smoke", scratch / SOURCES)
        for mode in ("gpu", "cpu", "trace"):
            (sources / f"{mode}.shapes").write_text(shape_file(shapes_of(mode)), encoding="utf-8")
        workspace.put(sources, SOURCES)
    files = files_folder(workspace)
    if ggml.objects:
        # From an archive the linker takes only what it needs, and so leaves out a Makefile's other programs.
        archived = workspace.run(["ar", "qcs", _OBJECTS, *(str(files / path) for path in ggml.objects)], on_line=log)
        if not archived.ok:
            return archived
    command = [compiler, "-std=c++17", "-w", "-fPIC", f"-I{INCLUDE}", "-c", f"{SOURCES}/smoke.cpp"]
    command += ["-DSMOKE_BEFORE_BACKENDS"] * ggml.before_backends + ["-DSMOKE_STATIC"] * (not ggml.shared)
    inputs = {SOURCES: GUEST / "smoke", INCLUDE: artifacts / INCLUDE}
    program = Program("smoke", inputs, [[*command, "-o", f"{OUTPUT}/smoke.o"]])
    if not (compiled := programs.install(program, workspace, _COMPILED, log)).ok:
        return compiled
    command = [compiler, f"{_COMPILED}/smoke.o"]
    command += _link_shared(files, ggml) if ggml.shared else _link_static(files, ggml, toolchain, backend)
    command += ["-ldl", "-lm", "-pthread", "-o", f"{SOURCES}/smoke"]
    return workspace.run(command, timeout=COMPILE_SECONDS, on_line=log)


def op_command(
    workspace: Workspace, ggml: GgmlFiles, side: Side, op: str, only: Iterable[Shape] | None = None
) -> list[str]:
    *command, shapes = program_command(workspace, side, op)
    if only is not None:
        workspace.write(f"{SOURCES}/some.shapes", shape_file(only))
        shapes = f"{workspace.root}/{SOURCES}/some.shapes"
    return [*command, shapes, *(str(files_folder(workspace) / path) for path in ggml.cpu_variants)]


def program_command(workspace: Workspace, mode: Mode, op: str) -> list[str]:
    folder = f"{workspace.root}/{SOURCES}"
    return [f"{folder}/smoke", mode, op, f"{folder}/{mode}.shapes"]


def runtime_folders(toolchain: Toolchain, backend: Backend) -> list[str]:
    """Linker arguments that find the GPU's libraries, at link time and at run time."""
    return [word for folder in _library_folders(toolchain, backend) for word in (f"-L{folder}", *_rpath(folder))]


def _library_folders(toolchain: Toolchain, backend: Backend) -> list[str]:
    prefix = str(PurePosixPath(toolchain.nvcc or "").parent.parent) if backend == "cuda" else toolchain.rocm_path
    return [f"{prefix}/{name}" for name in ("lib", "lib64")] if prefix and prefix != "/usr" else []


def _rpath(folder: str) -> list[str]:
    return ["-Xlinker", "-rpath", "-Xlinker", folder]


def _link_shared(files: PurePosixPath, ggml: GgmlFiles) -> list[str]:
    libraries = [files / path for path in ggml.shared]
    rpaths = [word for folder in dict.fromkeys(path.parent for path in libraries) for word in _rpath(str(folder))]
    # An old-style RPATH comes before LD_LIBRARY_PATH, so that no other installed ggml can answer for this one.
    # Backends are looked up at run time, so the linker must keep libraries that seem unused.
    return ["-Wl,--disable-new-dtags,--no-as-needed,--allow-shlib-undefined", *map(str, libraries), *rpaths]


def _link_static(files: PurePosixPath, ggml: GgmlFiles, toolchain: Toolchain, backend: Backend) -> list[str]:
    stubs = [f"-L{folder}/stubs" for folder in _library_folders(toolchain, backend)]  # the driver has the real one
    runtime = {
        "hip": ["-lhipblas", "-lrocblas", "-lamdhip64"],
        "cuda": ["-lcublas", "-lcublasLt", "-lcudart", *stubs, "-lcuda"],
    }[backend]
    archives = [*([_OBJECTS] if ggml.objects else []), *(str(files / path) for path in ggml.archives)]
    return [
        *("-no-pie", "-rdynamic", *(f"-Wl,-u,{symbol}" for symbol in (CPU_BACKEND, GPU_BACKEND, GPU_UPLOAD_2023))),
        "-Wl,--wrap=ggml_init_cublas",
        *("-Wl,--start-group", *archives, "-Wl,--end-group"),
        *("-Wl,--as-needed", *runtime_folders(toolchain, backend), *runtime),
        *(["-fopenmp"] if ggml.llvm_openmp else ["-l:libgomp.so.1"] if ggml.gnu_openmp else []),
    ]
