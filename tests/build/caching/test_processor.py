"""Machines share a cache, so a command that looks at the processor is a hit only on one of the same kind."""

import pytest

from tests.support.caching import kernel

pytestmark = [pytest.mark.docker, pytest.mark.toolchain]

CHOOSES = '#!/bin/sh\nexec gcc "$@" -DWIDE=$(grep -c -m1 avx2 /proc/cpuinfo)\n'


def use_fake_processor(project):
    """The launcher describes the processor from a file of the test's. Compilers still see the real one."""
    project.use_new_workers()
    project.write("fake-cpuinfo", "")
    path = f"{project.folder}/fake-cpuinfo"
    assert project.shell(f"sed -i 's|read(CPU_INFO)|read(\"{path}\")|' {project.folder}.launcher/inputs.py").ok
    return lambda flags, speed=1: project.write("fake-cpuinfo", f"cpu MHz\t: {speed}\nflags\t: {flags}\n")


@pytest.mark.parametrize(
    ("compiler", "elsewhere"),
    [("gcc", (1, 0)), ("gcc -march=native", (0, 1)), ("./chooses", (0, 1))],
    ids=["plain", "native", "script"],
)
def test_a_command_is_keyed_on_the_processor_if_it_asks_about_it(project, compiler, elsewhere):
    set_processor = use_fake_processor(project)
    project.write("chooses", CHOOSES, executable=True)
    project.write("k.c", "int one = 1;")
    command = f"{compiler} -c k.c -o out/k.o"
    set_processor("sse2 avx2")
    project.check(command)
    set_processor("sse2 avx2", speed=2)
    assert project.check(command) == (1, 0)
    set_processor("sse2")
    assert project.check(command) == elsewhere


@pytest.mark.slow
def test_device_code_is_shared_between_processors_though_the_linker_counts_cores(projects, experimental):
    project = projects(experimental)
    set_processor = use_fake_processor(project)
    project.write("k.hip", kernel())
    set_processor("sse2 avx2")
    project.check(project.command("--offload-new-driver"))
    set_processor("sse2")
    project.check(project.command("--offload-new-driver"))
    assert set(project.all_events) == {"plan-hit-files", "hit-files", "link-hit-files", "bundle-hit-files"}
