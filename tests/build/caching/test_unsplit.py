"""Command lines and compilers other than the usual ones."""

import pytest

from orchestrator.build.caching import cache_findings
from tests.support.caching import BARE, kernel

pytestmark = [pytest.mark.docker, pytest.mark.toolchain]
slow = pytest.mark.slow


def test_switched_off_a_compile_is_one_entry(project):
    project.write("k.hip", kernel())
    command = project.command(targets="gfx1100 gfx906")
    assert project.check(command, split=False) == (0, 1)
    assert project.check(command, split=False) == (1, 0)


@pytest.mark.parametrize(
    "options",
    [
        *("-fgpu-rdc", "-gsplit-dwarf -g", "--no-such-option"),
        *(
            pytest.param(each, marks=slow)
            for each in (
                *("-Xarch_device -DON_DEVICE", "--cuda-host-only", "-fstack-usage", "-H", "-S", "-E", "-Wp,-P"),
                *("k.hip", "--offload-arch=gfx9999"),
            )
        ),
    ],
)
def test_unusual_command_lines_leave_the_same_on_a_miss_and_on_a_hit(project, options):
    project.write("k.hip", kernel())
    command = project.command(options)
    expected = project.plain(command)
    assert [project.cached(command), project.cached(command)] == [expected, expected]


@pytest.mark.parametrize("option", ["-frecord-command-line", "-g -grecord-command-line", "-fuse-cuid=hash"])
def test_compile_that_records_its_command_line_records_the_real_one(project, option):
    project.write("k.hip", kernel())
    command = project.command(f"{option} -DA -DB").replace("-cuid=test", "")
    assert project.check(command) == (0, 1)


@pytest.mark.parametrize(
    ("command", "misses"),
    [
        ("echo 'int a = 1;' | {launcher} {clang} -x c++ -c /dev/stdin -o out/k.o", 0),
        ("echo 'int a = 1;' | {launcher} {clang} -x c++ -c includes.c -o out/k.o", 1),
        ("echo 'int a = 1;' | {launcher} gcc -include /proc/self/fd/0 -c empty.c -o out/k.o", 0),
        ("echo 'int a = 1;' | {launcher} ./reads-stdin -c empty.c -o out/k.o", 1),
        ("{launcher} gcc -x c -c /dev/fd/9 -o out/k.o 9<whole.c", 1),
        ("mkfifo out/p; echo 'int a = 1;' >out/p & {launcher} {clang} -x c++ -c out/p -o out/k.o", 0),
    ],
    ids=["stdin", "included", "through-proc", "by-a-script", "descriptor", "named-pipe"],
)
def test_source_that_only_the_client_can_read(project, command, misses):
    """Where the command line shows the stream, nothing is looked up."""
    project.write("includes.c", '#include "/dev/stdin"')
    project.write("empty.c", "")
    project.write("whole.c", "int a = 1;")
    project.write("reads-stdin", '#!/bin/sh\nexec gcc -DSOURCE -x c -c - -o "$4"\n', executable=True)
    plain, cached = (
        project.plain(command.format(launcher=launcher, clang=project.toolchain.clang), project.environment())
        for launcher in ("", project.launcher)
    )
    assert "out/k.o" in plain.products, plain.messages
    assert (cached, project.cache_use) == (plain, (0, misses))


def test_gcc_shares_its_work_between_targets(project):
    project.write("k.c", "int one = 1;")
    project.cached("gcc -c k.c -o out/k.o", {"GPU_TARGETS": "gfx906"})
    assert project.check("gcc -c k.c -o out/k.o", {"GPU_TARGETS": "gfx1100"}) == (1, 0)


def test_compiler_of_an_unknown_kind_gets_its_arguments_as_they_were(project):
    project.write("odd", '#!/bin/sh\n[ "$1" != "-###" ] || exit 0\nprintf "<%s>" "$@"; exit 42\n', executable=True)
    outcome = project.cached(f"./odd {BARE} '' -c 'a b.hip' -o out/k.o")
    assert (outcome.exit_code, outcome.messages) == (42, "<-nogpuinc><-nogpulib><><-c><a b.hip><-o><out/k.o>")


def test_missing_compiler_exits_as_a_shell_does(project):
    project.write("k.hip", "")
    outcome = project.cached("no-such-compiler -c k.hip")
    assert (outcome.exit_code, outcome.messages) == (127, "no-such-compiler: command not found\n")


@slow
def test_a_projects_own_ccache_in_front_is_idle(project):
    project.write("k.hip", kernel())
    assert project.plain(f"ccache {project.launcher} {project.command()}", project.environment()).exit_code == 0
    assert project.cache_use == (0, 2)


def test_a_cache_that_cannot_be_written_does_not_fail_the_compile(project):
    project.write("k.hip", kernel())
    project.check(project.command(), {"ROCM_MATRIX_CACHE": f"{project.folder}/k.hip/cache"})
    [finding] = cache_findings(project.use)
    assert (finding.cause, finding.blocks) == ("cache-unusable", False)


@pytest.mark.parametrize("stream", ["/dev/stdout", "/dev/stderr", "/dev/fd/2", "/proc/self/fd/1"])
def test_a_compiler_that_opens_its_own_output_by_name_loses_no_message(project, stream):
    script = f'#!/bin/sh\necho one; echo two >&2; echo three > {stream}; echo four >&2\nexec gcc "$@"\n'
    project.write("talkative", script, executable=True)
    project.write("k.c", "int one = 1;")
    project.check("./talkative -c k.c -o out/k.o")
    assert project.events == ["untouched"]
