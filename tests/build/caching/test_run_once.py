"""The launcher can throw a run away and have the client run the command. Nothing of the first run may then show."""

import pytest

from orchestrator.build.caching import cache_findings
from tests.support.caching import WRAPPED, kernel, write_wrapper

pytestmark = [pytest.mark.docker, pytest.mark.toolchain]

# Each leaves in $n something that a second run would find otherwise.
STATEFUL = {
    "appends": "echo ran >>log; n=$(wc -l <log)",
    "counts": "n=$(($(cat count) + 1)); echo $n >count",
    "counts-by-another-name": 'n=$(($(cat count) + 1)); echo $n >"$PWD/count"',
    "replaces": "sed -i s/$/1/ count; n=$(cat count)",
    "moves": "mv count moved && n=1 || n=2",
    "consumes": "n=$(cat count || echo 2); rm -f count",
    "marks": "[ -e mark ] && n=2 || n=1; : >mark",
    "locks": "mkdir lock && n=1 || n=2; : >lock/owner",
}
NEEDS_THE_CLIENT = {
    "stdin": "read -r _",
    "stderr": "echo note >/dev/stderr",
    "descriptor": "cat <(echo note)",
    "crash": 'gcc "$@" -DN=$n; mv out/k.o out/kept.o; exit 2',
}


@pytest.mark.parametrize("then", NEEDS_THE_CLIENT.values(), ids=NEEDS_THE_CLIENT)
@pytest.mark.parametrize("first", STATEFUL.values(), ids=STATEFUL)
def test_a_script_that_keeps_state_takes_effect_once(project, first, then):
    write_wrapper(project, first, then, 'exec gcc "$@" -DN=$n')
    outcomes = []
    for run in (project.plain, project.cached):
        project.shell("rm -rf log moved mark lock; echo 1 >count")
        outcomes.append((run(WRAPPED), project.shell("tail log count moved mark; ls lock").output))
    assert outcomes[0][0].products
    assert outcomes[1] == outcomes[0]


def test_clang_appends_once_for_a_source_that_includes_standard_input(project):
    project.write("first.h", "")
    project.write("k.hip", kernel(before='#include "first.h"\n#include "/dev/stdin"'))
    project.use_new_workers()
    project.check(project.command("-Xclang -header-include-file -Xclang out/headers") + " </dev/null")


def test_a_script_that_replaces_its_old_outputs_is_cached(project):
    write_wrapper(project, "echo one >notes; echo two >>notes", 'exec gcc "$@" -DN=1 -MD -MF k.d')
    project.check(WRAPPED)
    assert (project.check(WRAPPED), project.shell("cat notes").output) == ((1, 0), "one\ntwo\n")


def test_a_script_that_logs_after_compiling_compiles_twice_only_at_first(project):
    write_wrapper(project, 'gcc "$@" -DN=1', "echo ran >>out/log")
    project.check(WRAPPED)
    before = project.shell("stat -c %y launcher-tmp").output
    project.check(WRAPPED)
    assert project.shell("stat -c %y launcher-tmp").output == before  # no observed run made its folder there
    [finding] = cache_findings(project.use)
    assert (finding.cause, finding.blocks) == ("cache-unusable", False)
    assert "it changes out/log in place" in finding.message


def test_a_log_that_was_cut_short_removes_no_other_file(guest, tmp_path):
    for name in ("new.o", "kept", "run/log"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    log = f"w-\0{tmp_path}/new.o\0w-\0{tmp_path}/kept.o\0"
    (tmp_path / "run/log").write_text(log.removesuffix(".o\0"), encoding="utf-8")
    guest("observation").remove_new_paths(str(tmp_path))
    assert sorted(path.name for path in tmp_path.iterdir()) == ["kept", "run"]
