"""CMake's checks behind the launcher: they must find what they find without it, and be compiled once."""

import re

import pytest

from tests.support.caching import write_wrapper

pytestmark = [pytest.mark.docker, pytest.mark.toolchain]

CHECKS = """\
cmake_minimum_required(VERSION 3.28)
project(checks C CXX)
include(CheckIncludeFile)
include(CheckCXXCompilerFlag)
include(CheckTypeSize)
set(CMAKE_REQUIRED_INCLUDES ${CMAKE_SOURCE_DIR}/include)
check_include_file(later.h FOUND_LATER)
check_cxx_compiler_flag(-Wshadow FOUND_FLAG)
check_cxx_compiler_flag(-Wno-such-flag FOUND_NO_FLAG)
set(CMAKE_EXTRA_INCLUDE_FILES types.h)
check_type_size(word FOUND_SIZE)
try_run(FOUND_EXIT_CODE FOUND_PAIR SOURCE_FROM_CONTENT a.c "int b(void); int main(void) { return b(); }"
    SOURCE_FROM_CONTENT b.c "int b(void) { return 7; }")
try_run(FOUND_NO_SOURCE FOUND_OPENER
    SOURCE_FROM_CONTENT o.c "#include <stdio.h>\\nint main(void) { return !fopen(__FILE__, \\"r\\"); }")
try_compile(FOUND_MODERN SOURCE_FROM_CONTENT m.cpp "int main() {}" CXX_STANDARD 20)
try_compile(FOUND_BROKEN SOURCE_FROM_CONTENT e.c "#error on purpose" OUTPUT_VARIABLE said)
string(REGEX MATCH "e.c:1:2: error: [^\\n]*" said "${said}")
set(FOUND_SAID "${said}" CACHE INTERNAL "")
"""
ONE_CHECK = """\
cmake_minimum_required(VERSION 3.25)
project(checks C)
set(CMAKE_C_FLAGS -DCHECKED)
try_run(FOUND_EXIT_CODE FOUND_COMPILES SOURCE_FROM_CONTENT a.c "int main(void) { return MOOD; }")
"""


def configure(project, options="", env=None, *, cached=True, on_host=False):
    """Return what the checks found, and what CMake concluded about the compilers."""
    script = (
        f"rm -rf build; : >{project.folder}.stats; cmake -B build {options} >said 2>&1 || {{ cat said; exit 1; }}\n"
        "grep ^FOUND_ build/CMakeCache.txt; printf '\\0'; cat build/CMakeFiles/*/CMake*Compiler.cmake\n"
        f"printf '\\0'; cat {project.folder}.stats; printf '\\0'; find build -name 'TryCompile-*'"
    )
    done = project.shell(script, (project.environment(on_host=on_host) if cached else {}) | (env or {}))
    assert done.ok, done.output
    found, compilers, project.log, left = done.output.split("\0")
    assert left == ""
    return dict(re.findall(r"^FOUND_(\w+):\w+=(.*)$", found, re.MULTILINE)), compilers


@pytest.mark.parametrize(
    ("generator", "uses_clang", "on_host"),
    [("Ninja", True, False), ("Ninja", False, True), ("Unix Makefiles", False, False)],
)
def test_checks_find_what_they_find_without_the_cache(project, generator, uses_clang, on_host):
    project.write("CMakeLists.txt", CHECKS)
    project.write("include/types.h", "typedef short word;")
    options = f"-G '{generator}'"
    env = {"CC": project.toolchain.clang_c, "CXX": project.toolchain.clang} if uses_clang else {}
    expected = configure(project, options, env, cached=False)
    assert {"LATER": "", "FLAG": "1", "SIZE": "2", "EXIT_CODE": "7", "BROKEN": "FALSE"}.items() <= expected[0].items()
    assert ("on purpose" in expected[0]["SAID"], expected[0]["NO_SOURCE"]) == (True, "0")
    for _ in ("cold", "warm"):
        assert (configure(project, options, env, on_host=on_host), project.log) == (expected, "")

    project.write("include/later.h", "")
    project.write("include/types.h", "typedef long word;")
    found, _ = configure(project, options, env, on_host=on_host)
    assert found == expected[0] | {"LATER": "1", "SIZE": "8"}


def test_a_check_is_compiled_once_and_a_wrong_hit_is_reported(project):
    # This compiler reads from the launcher's own folder, which is not observed. So a hit shows in the old value.
    mood = project.launcher.replace("launcher.sh", "mood-of-checks")
    write_wrapper(project, f'exec gcc "$@" -DMOOD=$(cat {mood})')
    project.write("CMakeLists.txt", ONE_CHECK)
    env = {"CC": f"{project.folder}/wrapper"}
    for value in (1, 2):
        project.shell(f"echo {value} > {mood}")
        assert configure(project, env=env)[0]["EXIT_CODE"] == "1"
    assert configure(project, env=env | {"ROCM_MATRIX_VERIFY_PERCENT": "100"})[0]["EXIT_CODE"] == "2"
    assert [line.split()[0] for line in project.log.splitlines()] == ["stale"]


def test_a_check_that_fails_only_in_the_copy_passes(project):
    write_wrapper(project, 'case $PWD in */TryCompile-cached) exit 1 ;; esac; exec gcc "$@" -DMOOD=3')
    project.write("CMakeLists.txt", ONE_CHECK)
    assert configure(project, env={"CC": f"{project.folder}/wrapper"})[0] == {"COMPILES": "TRUE", "EXIT_CODE": "3"}


def test_a_check_that_fails_takes_effect_once(project):
    write_wrapper(project, f'case $* in *CHECKED*) : >{project.folder}/mark-$$ ;; esac; exec gcc "$@"')
    project.write("CMakeLists.txt", ONE_CHECK)
    assert configure(project, env={"CC": f"{project.folder}/wrapper"})[0]["COMPILES"] == "FALSE"
    assert len(project.shell("ls mark-*").output.split()) == 1
