"""Compiling edited files before the build asks for them. Right or wrong, the guess must not show in what is built."""

import shlex

import pytest

from tests.support.caching import kernel

pytestmark = [pytest.mark.docker, pytest.mark.toolchain]

# The host's code changes too, so that no side is a hit by its IR.
EDITED = kernel("*out = 2;", before="int on_the_host = VALUE;")


def build_and_edit(project, command):
    project.write("k.hip", kernel())
    assert project.cached(command).exit_code == 0
    project.write("k.hip", EDITED)


def test_an_edited_file_is_a_hit_when_the_build_asks_and_counts_as_a_miss(project):
    command = project.command("-DVALUE=1", targets="gfx1100 gfx906")
    build_and_edit(project, command)
    project.compile_ahead()
    assert project.check(command) == (0, 3)
    assert project.events == ["ahead"] * 3 + ["hit-files"] * 3


def test_a_header_that_the_configure_step_then_changes_is_heeded(project):
    command = project.command("-include config.h")
    project.write("config.h", "#define VALUE 1")
    build_and_edit(project, command)
    project.compile_ahead()
    project.write("config.h", "#define VALUE 2")
    assert project.check(command) == (0, 2)
    assert project.events == ["ahead"] * 2 + ["miss"] * 2


def test_a_header_that_is_not_generated_yet_stops_nothing(project):
    command = project.command("-include config.h")
    project.write("config.h", "#define VALUE 1")
    build_and_edit(project, command)
    project.shell("rm config.h")
    project.compile_ahead()
    project.write("config.h", "#define VALUE 1")
    project.check(command)
    assert project.events == ["miss"] * 2


def test_a_command_that_has_changed_gets_its_own_object(project):
    build_and_edit(project, project.command("-DVALUE=1"))
    project.compile_ahead()
    project.check(project.command("-DVALUE=2"))
    assert "miss" in project.events


@pytest.mark.parametrize("options", ["-Xclang -serialize-diagnostic-file -Xclang messages", "-save-temps"])
def test_a_command_that_writes_other_files_is_left_to_the_build(project, options):
    command = project.command(f"-DVALUE=1 {options}")
    build_and_edit(project, command)
    project.compile_ahead()
    assert project.cached(command).exit_code == 0
    assert "ahead" not in project.events


@pytest.mark.parametrize(("reader", "prefix"), [("", "-Xclang"), ("-Wp,", "")], ids=["driver", "frontend"])
def test_a_response_file_that_now_asks_for_another_file_leaves_none_ahead_of_the_build(project, reader, prefix):
    command = project.command(f"{reader}@options")
    project.write("options", "-DVALUE=1")
    build_and_edit(project, command)
    project.write("options", f"-DVALUE=1 {prefix} -serialize-diagnostic-file {prefix} messages")
    project.compile_ahead()
    assert not project.shell("test -e messages").ok
    project.check(command)


def test_a_response_file_that_is_not_generated_yet_is_not_needed(project):
    command = project.command("@options")
    project.write("options", "-DVALUE=1")
    build_and_edit(project, command)
    project.shell("rm options")
    project.compile_ahead()
    project.write("options", "-DVALUE=1")
    project.check(command)
    assert project.events == ["ahead"] * 2 + ["hit-files"] * 2


def test_a_command_that_could_not_be_stored_is_not_tried(project):
    project.write("now.h", "const char *today = __DATE__;")
    build_and_edit(project, project.command("-DVALUE=1 -include now.h"))
    listing = f"find {project.cache}/? -type f -printf '%p %C@\\n'"
    before = project.shell(listing).output
    project.compile_ahead()
    assert project.shell(listing).output == before


@pytest.mark.parametrize("depfile", ["-", "/dev/null", "/dev/stderr"])
def test_a_depfile_that_is_no_file_is_left_to_the_build(project, depfile):
    command = project.command("-DVALUE=1").replace("-MF out/k.o.d", f"-MF{depfile}")
    build_and_edit(project, command)
    project.compile_ahead()
    project.check(command)
    assert "ahead" not in project.events


@pytest.mark.parametrize("env", [{"ROCM_MATRIX_RECIPE": "another"}, {"CCACHE_RECACHE": "1"}])
def test_nothing_is_guessed_from_another_recipe_or_when_all_is_to_be_compiled_afresh(project, env):
    command = project.command("-DVALUE=1")
    build_and_edit(project, command)
    project.compile_ahead(env)
    project.check(command)
    assert project.events == ["miss"] * 2


def test_the_build_waits_for_a_compile_that_is_still_running(project):
    slow = "constexpr int sum() { int s = 0; for (int i = 0; i < 900000; i++) s ^= i; return s; } int all = sum();"
    command = project.command("-fconstexpr-steps=99999999")
    build_and_edit(project, command)
    project.write("k.hip", kernel("*out = 2;", before=slow))
    stats = f"{project.folder}.stats"
    script = (
        f"rm -r out {stats}; {project.ahead_command} &\n"
        f"until pgrep -f -- '-cc[1].*fconstexpr-steps' >/dev/null; do sleep 0.01; done\n"
        f"mkdir out; {project.launcher} $COMMAND; wait; grep -c ^miss {stats}; grep -c ^ahead {stats}"
    )
    done = project.shell(f"timeout 60 sh -c {shlex.quote(script)}", project.environment() | {"COMMAND": command})
    assert done.output.split() == ["0", "2"]
