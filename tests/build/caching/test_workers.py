"""The workers that outlive a compile, the compile slots, and what is kept in the cache's folder."""

import pytest

from tests.support.caching import kernel

pytestmark = [pytest.mark.docker, pytest.mark.toolchain]

GCC = "gcc -c k.c -o out/k.o"
# A compiler that says when it runs, and then waits to be let go.
PATIENT = '#!/bin/sh\necho $$ > started\nuntil [ -e go ]; do sleep 0.05; done\nexec gcc "$@"\n'
WHEN_STARTED = "until [ -s started ]; do sleep 0.05; done"


@pytest.fixture(autouse=True)
def _source(project):
    project.write("k.c", "int one = 1;")
    project.write("patient", PATIENT, executable=True)


def test_each_compile_has_its_own_umask_folder_and_environment(project):
    project.write("sub/k.c", "#include <value.h>")
    project.write("sub/value.h", "int two = 2;")
    script = f"{project.launcher} gcc -c k.c -o k.o && stat -c %a k.o && nm k.o"
    first = project.shell(f"umask 022; {script}", project.environment())
    second = project.shell(f"umask 077; cd sub; {script}", project.environment() | {"CPATH": "."})
    assert (first.output.split()[::3], second.output.split()[::3]) == (["644", "one"], ["600", "two"])


def test_compiler_ends_with_its_client_and_the_next_compile_gets_a_new_worker(project):
    ends = 'timeout 30 sh -c "while kill -0 $(cat started) 2>/dev/null; do sleep 0.05; done"'
    script = f"{project.launcher} ./patient -c k.c -o k.o & {WHEN_STARTED}; kill -KILL $!; {ends}"
    assert project.shell(script, project.environment()).ok
    assert project.check(GCC) == (0, 1)


def test_with_no_python_the_compile_runs_and_the_cache_says_why_it_could_not(project):
    project.use_new_workers()
    project.write("bin/python3", "#!/bin/sh\nexit 127\n", executable=True)
    outcome = project.plain(f"PATH=$PWD/bin:$PATH {project.launcher} {GCC}", project.environment())
    assert "python3" in project.use.unusable
    assert outcome == project.plain(GCC)


def test_a_build_with_a_private_cache_waits_for_the_same_slots(project):
    one_slot = project.environment() | {"ROCM_MATRIX_SLOTS": "1"}
    private = f"ROCM_MATRIX_READ_ONLY_CACHE={project.cache} ROCM_MATRIX_CACHE=$PWD/private"
    second = f"env {private} {project.launcher} gcc -c k.c -o second.o"
    script = (
        f"{project.launcher} ./patient -c k.c -o first.o & {WHEN_STARTED}; chmod -R a-w {project.cache}/slots;"
        f" timeout 1 {second}; echo $?; touch go; wait; {second}; echo $?; ls private | grep slots"
    )
    assert project.shell(script, one_slot).output.split() == ["124", "0"]


def test_private_cache_is_the_only_one_written(project):
    project.write("k.hip", kernel())
    project.cached(project.command())
    listing = f"find {project.cache} -printf '%p %T@ %s\\n'"
    before = project.shell(listing).output
    private = project.environment(private_dir=f"{project.folder}/private")
    assert project.check(project.command(targets="gfx1100 gfx906"), private) == (2, 1)
    assert project.check(project.command(targets="gfx906"), private) == (2, 0)
    assert project.shell(listing).output == before


@pytest.mark.parametrize(
    "damage",
    ["truncate -s -3 $file", "printf x | dd of=$file bs=1 seek=20 conv=notrunc status=none", "cp $first $file"],
    ids=["cut", "changed", "swapped"],
)
def test_damaged_files_are_made_again(project, damage):
    project.write("k.hip", kernel())
    expected = project.cached(project.command())
    assert project.shell(f"set -e -- {project.cache}/?/*; first=$1; shift; for file; do {damage}; done").ok
    assert (project.cached(project.command()), project.cache_use) == (expected, (0, 2))
    assert (project.cached(project.command()), project.cache_use) == (expected, (2, 0))


def test_a_hit_renews_all_that_it_needed_and_no_program_is_in_the_cache(project):
    project.write("k.hip", kernel())
    project.cached(project.command())
    project.shell(f"find {project.cache} -type f -exec touch -d 2001-01-01 {{}} +")
    project.cached(project.command())
    assert (
        project.shell(f"find {project.cache} -type f -perm /111; find {project.cache} -mtime +9 -delete").output == ""
    )
    project.cached(project.command(), {"ROCM_MATRIX_TOOLCHAIN": "the same packages in a new image"})
    assert set(project.all_events) == {"plan-hit-files", "bundle-hit-files", "hit-files"}


# Each pass that has started on this stays.
ENDLESS = 'constexpr bool ends() { for (int n = 0; n < 2;) n ^= 1; return true; }\nstatic_assert(ends(), "");'
COUNT_PASSES = """
passes() {
    grep -las -e '-cc[1]' /proc/[0-9]*/cmdline | sed 's/cmdline$/comm/' | xargs -r grep -ls clang | wc -l
}
mkdir out; "$@" &
until [ "$(passes)" -ge "$ROCM_MATRIX_SLOTS" ]; do sleep 0.05; done
sleep 0.5; passes; kill $!
until [ "$(passes)" = 0 ]; do sleep 0.05; done
"""


@pytest.mark.parametrize("slots", ["1", "2", "3"])
def test_the_targets_and_the_host_of_one_file_run_side_by_side_on_as_many_slots_as_are_free(project, slots):
    project.write("k.hip", kernel(before=ENDLESS))
    project.write("count.sh", COUNT_PASSES)
    command = project.command("-fconstexpr-steps=2000000000", targets="gfx1100 gfx906")
    script = f"timeout 60 sh count.sh {project.launcher} {command}"
    done = project.shell(script, project.environment() | {"ROCM_MATRIX_SLOTS": slots})
    assert (done.exit_code, done.output.strip()) == (0, slots)


def test_passes_that_write_the_same_file_leave_what_the_last_one_wrote(project):
    project.write(
        "k.hip", kernel(before="#ifdef __HIP_DEVICE_COMPILE__\n#warning device\n#else\n#warning host\n#endif")
    )
    command = project.command("-Xclang -serialize-diagnostic-file -Xclang out/messages", targets="gfx1100 gfx906")
    assert project.check(command) == (0, 3)
    assert project.check(command) == (3, 0)


def test_passes_that_append_to_one_file_do_so_once_each_and_in_order(project):
    project.write("device.h", "")
    project.write("host.h", "")
    headers = '#ifdef __HIP_DEVICE_COMPILE__\n#include "device.h"\n#else\n#include "host.h"\n#endif'
    project.write("k.hip", kernel(before=headers))
    project.use_new_workers()
    project.check(project.command("-Xclang -header-include-file -Xclang out/headers", targets="gfx1100 gfx906"))


def test_the_host_leaves_no_depfile_when_a_target_before_it_fails(project):
    slow = "constexpr int sum() { int s = 0; for (int i = 0; i < 200000; i++) s ^= i; return s; }"
    project.write("host.h", "")
    sides = f'#ifdef __HIP_DEVICE_COMPILE__\n{slow}\nstatic_assert(sum() == -1);\n#else\n#include "host.h"\n#endif'
    project.write("k.hip", kernel(before=sides))
    project.use_new_workers()
    command = project.command("-fconstexpr-steps=99999999")
    plain, cached = project.plain(command), project.cached(command)
    assert (cached.exit_code, cached.messages) == (1, plain.messages)
    assert cached.products.items() <= plain.products.items()


def test_of_two_depfiles_the_one_that_clang_picks_is_written(project):
    project.write("k.hip", kernel())
    project.use_new_workers()
    project.check(project.command("-Xclang -dependency-file -Xclang out/other.d"))
