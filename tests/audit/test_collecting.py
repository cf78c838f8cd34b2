"""What a build made is found wherever it lies and whatever its kind, and nothing older stands in for it."""

import os
import shutil
from contextlib import closing
from pathlib import Path

import pytest

from orchestrator.build.kept_trees import restore_trees
from orchestrator.core import layout
from orchestrator.core.archives import extract_archive, pack_folder
from orchestrator.core.cell import Source
from orchestrator.run import builder
from orchestrator.run.options import RunOptions
from orchestrator.run.scheduler import run_cells
from tests.support.audit import PROJECTS, causes
from tests.support.cells import make_cell
from tests.support.projects import write_files


def build(home, folder, **fields):
    source = Source(kind="path", location=str(folder))
    return run_cells([make_cell(source=source, **fields)], RunOptions(home=home))[0]


def names(folder):
    return {str(path.relative_to(folder)) for path in Path(folder).rglob("*") if path.is_file()}


def evidence(result, cause):
    return "\n".join(f"{each.message}\n{each.evidence}" for each in result.findings if each.cause == cause)


@pytest.fixture(scope="module")
def scattered(module_home):
    flags = {"CMAKE_BUILD_TYPE": "Debug", "CMAKE_CXX_FLAGS": "-ffast-math", "TILE": "32", "FAST": "ON"}
    return build(module_home, PROJECTS / "scattered", flags=flags, test="ctest")


@pytest.mark.docker
@pytest.mark.toolchain
class TestScatteredOutputs:
    def test_every_kind_is_collected_from_every_place_and_once(self, scattered):
        assert names(f"{scattered.artifacts}/files") == {
            *("_src/bin/in_source", "_elsewhere/beside/libbeside.so", "_elsewhere/tmp/far/libfar.so"),
            *("module.hsaco", "libthin.a", "libkernels.a", "first", "second", "host", "libplugin.so", "libpartial.so"),
            "CMakeFiles/unlinked.dir/unlinked.cpp.o",
        }

    def test_what_lies_outside_the_build_folder_is_judged(self, scattered):
        assert "_src/bin/in_source: 1 of 1 bundles lack gfx1100" in evidence(scattered, "no-kernel-for-gpu")

    def test_a_plugin_may_take_a_symbol_from_its_program(self, scattered):
        assert causes(scattered.findings).keys() == {"no-kernel-for-gpu", "flag-ignored"}

    def test_flags_behind_a_plain_set_are_named(self, scattered):
        told = evidence(scattered, "flag-ignored")
        for proof in ("compiled as Release", "has -ffast-math", "set(TILE 16)", "set(FAST OFF)"):
            assert proof in told

    def test_the_install_tree_is_kept(self, scattered, tmp_path):
        extract_archive(Path(scattered.artifacts, layout.INSTALL), tmp_path)

        assert names(tmp_path) == {
            f"usr/local/{name}" for name in ("bin/first", "bin/second", "bin/alias", "include/kernel.h")
        }
        assert (tmp_path / "usr/local/bin/alias").readlink() == Path("first")

    def test_ctest_runs_in_the_kept_trees(self, scattered, trixie, open_workspace, tmp_path):
        with closing(open_workspace(trixie)) as workspace:
            assert restore_trees(Path(scattered.artifacts), workspace, tmp_path)
            done = workspace.run(["ctest", "--no-tests=error"], cwd="build")

        assert done.ok, done.output


@pytest.mark.docker
@pytest.mark.toolchain
def test_kernels_that_the_target_lacks_are_named(module_home):
    result = build(module_home, PROJECTS / "scattered", flags={"SOUND_TARGETS": "ON"})

    found = {each.severity.value: each.evidence for each in result.findings}
    assert found == {"error": "module.hsaco: gfx906", "warning": "libpartial.so: _Z4gemmPi"}
    assert result.cause == "kernel-not-in-every-target"


LINKED = """cmake_minimum_required(VERSION 3.21)
project(linked CXX)
foreach(name kept removed replaced stripped)
    add_library(${name} SHARED kernel.cpp)
    target_compile_options(${name} PRIVATE -xhip -nogpuinc -nogpulib --offload-arch=${GPU_TARGETS} -DNAME=${name})
    target_link_libraries(${name} PRIVATE amdhip64)
endforeach()
set_target_properties(kept PROPERTIES OUTPUT_NAME "kept one")
add_custom_command(TARGET removed POST_BUILD COMMAND rm libremoved.so)
add_custom_command(TARGET replaced POST_BUILD COMMAND echo gone > libreplaced.so)
add_custom_command(TARGET stripped POST_BUILD COMMAND objcopy --remove-section=.hip_fatbin libstripped.so)
"""


@pytest.mark.docker
@pytest.mark.toolchain
def test_an_object_stays_behind_only_if_its_device_code_comes_out_elsewhere(module_home, tmp_path, monkeypatch):
    kernel = {name: (PROJECTS / "scattered" / name).read_text() for name in ("kernel.cpp", "kernel.h")}
    write_files(tmp_path, {"CMakeLists.txt": LINKED, **kernel})
    came_out = set()
    monkeypatch.setattr(builder, "tidy_artifacts", lambda artifacts, *_: came_out.update(names(artifacts / "files")))

    build(module_home, tmp_path)

    objects = {f"CMakeFiles/{name}.dir/kernel.cpp.o" for name in ("removed", "replaced", "stripped")}
    assert came_out == {"libkept one.so", "libstripped.so", *objects}


@pytest.mark.docker
@pytest.mark.toolchain
def test_a_toolchain_without_python_gives_the_same_verdict(module_home, scattered, tmp_path):
    shutil.copytree(PROJECTS / "scattered", tmp_path / "source")
    with (tmp_path / "source/CMakeLists.txt").open("a") as lists:
        lists.write("file(REMOVE /usr/bin/python3)\n")

    result = build(module_home, tmp_path / "source", flags=scattered.cell.flags)

    assert causes(result.findings).keys() == {*causes(scattered.findings), "cache-unusable"}
    assert names(f"{result.artifacts}/files") > names(f"{scattered.artifacts}/files")


@pytest.mark.docker
@pytest.mark.toolchain
def test_a_stale_hit_early_in_a_long_build_is_reported(module_home, tmp_path):
    events = "stale first.hip for gfx1100\n" + "hit-files later.hip for gfx1100\n" * 50_000
    lists = """cmake_minimum_required(VERSION 3.21)
project(long NONE)
add_custom_target(FAKE_compiles ALL COMMAND cp ${CMAKE_SOURCE_DIR}/events $ENV{ROCM_MATRIX_CACHE_LOG})
"""
    write_files(tmp_path, {"CMakeLists.txt": lists, "events": events})

    result = build(module_home, tmp_path)

    assert (result.cause, result.stage) == ("stale-cache-entry", "build")
    assert "first.hip for gfx1100" in evidence(result, "stale-cache-entry")


MAKEFILE = """HIP = $(HIPCC) -xhip -nogpuinc -nogpulib -fPIC --offload-arch=$(GPU_TARGETS)
libk.so: kernel.o part/libpart.a
\tc++ -shared -o $@ kernel.o -Wl,--whole-archive part/libpart.a -Wl,--no-whole-archive -Lvendor -lvendor -lamdhip64
kernel.o: kernel.cpp
\t$(HIP) -DNAME=fresh -c -o $@ $<
part/libpart.a:
\t$(MAKE) -C part
install:
\tinstall -D libk.so $(DESTDIR)/usr/lib/libk.so
-include kernel.d
"""


@pytest.mark.docker
@pytest.mark.toolchain
def test_old_binaries_in_the_source_are_made_again_and_vendored_ones_stay(
    module_home, trixie, open_workspace, tmp_path
):
    files = {
        "Makefile": MAKEFILE,
        "part/Makefile": "libpart.a: part.o\n\tar rcs $@ $<\n",
        "part/part.c": "int vendor(void); int fresh_part(void) { return vendor(); }",
        "kernel.d": "kernel.o: /another/machine/hip_runtime.h\n",
        "kernel.h": (PROJECTS / "scattered/kernel.h").read_text(),
        "kernel.cpp": (PROJECTS / "scattered/kernel.cpp").read_text(),
    }
    by_hand = """cd src; mkdir vendor; echo 'int vendor(void) { return 1; }' | cc -xc -shared -o vendor/libvendor.so -
        echo 'int stale;' | cc -xc -c -o kernel.o -; cp kernel.o part/part.o; ar rcs part/libpart.a kernel.o"""
    with closing(open_workspace(trixie)) as workspace:
        workspace.put(write_files(tmp_path / "clean", files), "src")
        assert workspace.run(["sh", "-ec", by_hand]).ok
        workspace.get("src", tmp_path / "used")

    result = build(module_home, tmp_path / "used", build="make")

    assert (result.status, result.findings) == ("built", ())
    assert names(f"{result.artifacts}/files") == {"libk.so", "part/libpart.a", "_src/vendor/libvendor.so"}
    library = Path(result.artifacts, "files/libk.so").read_bytes()
    assert (b"fresh_part" in library, b"stale" in library) == (True, False)
    assert Path(result.artifacts, layout.INSTALL).is_file()


def test_what_programs_share_is_packed_once(tmp_path):
    shared = os.urandom(12 << 20)
    (tmp_path / "in").mkdir()
    for number in range(4):
        (tmp_path / f"in/{number}").write_bytes(os.urandom(1000 * number) + shared)

    pack_folder(tmp_path / "in", tmp_path / "packed")
    extract_archive(tmp_path / "packed", tmp_path / "out")

    assert (tmp_path / "packed").stat().st_size < 1.1 * len(shared)
    assert (tmp_path / "out/3").read_bytes() == (tmp_path / "in/3").read_bytes()
