"""What a command finds at a path is one of its inputs, even if it changes that path afterwards."""

import pytest

from tests.support.caching import WRAPPED, check_older_outputs, kernel, write_wrapper

pytestmark = [pytest.mark.docker, pytest.mark.toolchain]

# Each leaves in $n whether `mark` was there. The later ones learn it from the very call that changes it.
ASKS = {
    "reads": "n=$(cat mark || echo 0); echo $((n + 1)) >mark",
    "reads-by-another-name": "n=$(cat mark || echo 0); echo $((n + 1)) >./mark",
    "tests": "[ -e mark ] && n=1 || n=0; echo 5 >mark",
    "measures": "n=$(stat -c %s mark || echo 0); echo 500 >mark",
    "tests-and-removes": "[ -e mark ] && n=1 || n=0; rm -f mark",
    "unlinks": "unlink mark && n=1 || n=0",
    "locks-with-a-folder": "mkdir mark && rmdir mark && n=0 || n=1",
    "locks-with-a-link": "ln -sT nowhere mark && unlink mark && n=0 || n=1",
    "creates-exclusively": "dd of=mark conv=excl status=none && n=0 || n=1",
    "empties-without-creating": "dd of=mark conv=nocreat status=none && n=1 || n=0",
    "asks-for-its-file-system": "stat -f mark >/dev/null && n=1 || n=0",
    "renames-without-replacing": "echo 0 >draft; mv -nT draft mark; [ -e draft ] && n=1 || n=0",
}
ABSENT, PRESENT, LONGER = ":", "echo 1 >mark", "echo 22 >mark"


def assert_same_from(start, project):
    outcomes = []
    for run in (project.plain, project.cached):
        project.shell(f"rm -rf mark draft; {start}")
        outcomes.append((run(WRAPPED), project.shell("tail mark draft").output))
    assert outcomes[0][0].products
    assert outcomes[1] == outcomes[0]


@pytest.mark.parametrize("starts", [(ABSENT, PRESENT), (PRESENT, LONGER, ABSENT)], ids=["absent", "present"])
@pytest.mark.parametrize("asks", ASKS.values(), ids=ASKS)
def test_a_script_is_no_hit_where_it_would_find_something_else(project, asks, starts):
    write_wrapper(project, asks, 'exec gcc "$@" -DN=$n')
    for start in starts:
        assert_same_from(start, project)


@pytest.mark.parametrize("asks", ASKS.values(), ids=ASKS)
def test_a_run_that_is_thrown_away_leaves_the_older_file_for_the_real_one(project, asks):
    write_wrapper(project, asks, "read -r _", 'exec gcc "$@" -DN=$n')
    assert_same_from(PRESENT, project)


@pytest.mark.parametrize("writes", ["echo 1 >mark/note", "mkdir mark/lock && rmdir mark/lock"])
@pytest.mark.parametrize("starts", [(ABSENT, "mkdir mark"), ("mkdir mark", ABSENT)], ids=["absent", "present"])
def test_a_write_tells_whether_its_folder_is_there(project, writes, starts):
    write_wrapper(project, f"{writes} && n=1 || n=0", 'exec gcc "$@" -DN=$n')
    for start in starts:
        assert_same_from(start, project)


@pytest.mark.parametrize("change", ["chmod 444 mark", "touch -c -r k.c mark"])
def test_a_run_that_is_thrown_away_leaves_the_older_files_attributes(project, change):
    write_wrapper(project, "n=$(stat -c %a+%Y mark)", change, "read -r _", 'exec gcc "$@" -DN=$n')
    assert_same_from("touch -d @1 mark", project)


@pytest.mark.parametrize("name", ["reads", "tests", "unlinks", "locks-with-a-folder"])
def test_a_script_is_a_hit_where_the_path_is_absent_again(project, name):
    write_wrapper(project, ASKS[name], 'exec gcc "$@" -DN=$n')
    assert_same_from(ABSENT, project)
    assert_same_from(ABSENT, project)
    assert project.cache_use == (1, 0)


@pytest.mark.parametrize("stored_over_them", [True, False])
@pytest.mark.parametrize("split", [True, False])
def test_clangs_older_object_and_depfile_do_not_count(project, split, stored_over_them):
    project.write("k.hip", kernel())
    check_older_outputs(project, project.command(), stored_over_them, split=split)


@pytest.mark.parametrize("stored_over_them", [True, False])
def test_gccs_older_object_and_depfile_do_not_count(project, stored_over_them):
    project.write("k.c", "int one = 1;")
    check_older_outputs(project, "gcc -MMD -MF out/k.o.d -c k.c -o out/k.o", stored_over_them)
