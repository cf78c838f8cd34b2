"""What both engines promise alike."""

import os
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from orchestrator.core.errors import BadInput, MachineError
from orchestrator.core.home import Home
from orchestrator.engines.commands import TAIL_BYTES, WHOLE_BYTES, Output
from orchestrator.engines.protocol import Access
from tests.support.engines import eventually, unique

OWNER = """
import importlib, sys
from orchestrator.core.facts import Toolchain
from orchestrator.core.home import Home
from orchestrator.engines.protocol import Access
engine = getattr(importlib.import_module(sys.argv[1]), sys.argv[2])(Home.default())
workspace = engine.open(Toolchain.model_validate_json(sys.argv[3]), Access())
"""


@pytest.fixture(scope="module")
def workspace(kind, tmp_path_factory):
    engine_class, toolchain = kind
    engine = engine_class(Home(tmp_path_factory.mktemp("a home")))
    yield engine.open(toolchain.model_copy(update={"env": {**toolchain.env, "FROM_TOOLCHAIN": "1"}}), Access())
    engine.abort()


def owner_command(kind, code):
    engine_class, toolchain = kind
    return [
        sys.executable,
        "-c",
        OWNER + code,
        engine_class.__module__,
        engine_class.__name__,
        toolchain.model_dump_json(),
    ]


def sh(workspace, script, **options):
    return workspace.run(["sh", "-c", script], **options)


def is_running(workspace, word):
    """The bracket keeps grep from finding itself."""
    return sh(workspace, f"grep -qs '[{word[0]}]{word[1:]}' /proc/[0-9]*/cmdline").ok


def test_output_arrives_in_order_as_lines(workspace):
    lines = []
    done = sh(workspace, r"echo one; printf 'two\r\n\377\n' >&2; printf last; exit 3", on_line=lines.append)
    assert lines == ["one", "two", "\ufffd", "last"]
    assert (done.exit_code, done.timed_out) == (3, False)


@pytest.mark.parametrize(("argv", "code"), [(["no-such-program"], 127), (["sh", "-c", "kill -KILL $$"], 137)])
def test_exit_codes_are_a_shells(workspace, argv, code):
    done = workspace.run(argv)
    assert (done.exit_code, done.timed_out) == (code, False)


def test_endless_output_is_kept_within_bounds():
    lengths = []
    output = Output(lambda line: lengths.append(len(line)))
    for _ in range(64):
        output.feed(b"x" * 65536)
    assert len(output.finish()) == TAIL_BYTES
    assert sum(lengths) == 64 * 65536
    assert max(lengths) < 2 * TAIL_BYTES


def test_a_long_output_is_returned_whole(workspace):
    assert workspace.run(["seq", "400000"]).output.split() == [str(number) for number in range(1, 400001)]


def test_an_output_too_long_to_return_is_refused(workspace):
    with pytest.raises(MachineError, match=r"limit of 64 MiB\. It began: again"):
        sh(workspace, f"yes again | head -c {WHOLE_BYTES + 1}")
    assert workspace.run(["true"]).ok


@settings(max_examples=8)
@given(st.lists(st.sampled_from([" ", "'", '"', "$(id)", "`id`", "\n", "-", "\\", "*", "=", "é", ";"]), max_size=8))
def test_arguments_and_environment_stay_data(workspace, pieces):
    text = "".join(pieces)
    done = workspace.run(["sh", "-c", 'printf "%s|%s" "$0" "$VALUE"', text], env={"VALUE": text})
    assert done.output == f"{text}|{text}"


def test_the_environment_is_the_toolchains_and_not_this_processs(workspace, kind, home, monkeypatch):
    assert sh(workspace, "echo $FROM_TOOLCHAIN").output == "1\n"
    monkeypatch.setenv("GITHUB_TOKEN", "hunter2-hunter2")
    monkeypatch.setenv("CXXFLAGS", "-Dhunter2")
    engine = kind[0](home)
    environment = engine.open(kind[1], Access()).run(["env"]).output
    engine.abort()
    assert "PATH=" in environment
    assert "hunter2" not in environment


def test_a_folder_survives_the_round_trip(workspace, tmp_path):
    source = tmp_path / "in"
    (source / "sub dir/empty").mkdir(parents=True)
    (source / "sub dir/é $(x).so.1").write_bytes(bytes(range(256)) * 1000)
    (source / "lib.so").symlink_to("sub dir/é $(x).so.1")
    workspace.put(source, "-deep/er")
    workspace.write("-deep/er/bin/tool", "#!/bin/sh\npwd", executable=True)
    assert workspace.run(["bin/tool"], cwd="-deep/er").output == f"{workspace.root}/-deep/er\n"
    workspace.get("-deep/er", tmp_path / "out")
    assert (tmp_path / "out/lib.so").is_symlink()
    assert (tmp_path / "out/lib.so").read_bytes() == bytes(range(256)) * 1000
    assert (tmp_path / "out/sub dir/empty").is_dir()
    assert os.access(tmp_path / "out/bin/tool", os.X_OK)


@pytest.mark.parametrize("mtime", [0, time.time(), time.time() + 1e6], ids=["1970", "now", "future"])
def test_files_arrive_old_enough_for_ccache_and_new_enough_for_zip(workspace, tmp_path, mtime):
    (tmp_path / "a.h").touch()
    os.utime(tmp_path / "a.h", (mtime, mtime))
    workspace.put(tmp_path / "a.h", "renamed.h")
    assert 315_532_800 < int(workspace.run(["stat", "-c%Y", "renamed.h"]).output) < time.time() - 60


def test_links_that_a_build_leaves_cannot_point_out(workspace, tmp_path):
    sh(
        workspace,
        "mkdir links && cd links && ln -s /etc/passwd a && ln -s ../.. b && mkfifo c && echo 1 > d && chmod 4755 d",
    )
    workspace.get("links", tmp_path / "out")
    assert [(path.name, path.stat().st_mode & 0o7777) for path in (tmp_path / "out").iterdir()] == [("d", 0o755)]


@pytest.mark.parametrize("in_its_place", ["true", "touch absent", "ln -s nowhere absent"])
def test_a_missing_folder_is_the_builds_fault(workspace, tmp_path, in_its_place):
    assert sh(workspace, f"rm -f absent; {in_its_place}").ok
    with pytest.raises(BadInput, match="no folder absent"):
        workspace.get("absent", tmp_path / "out")


def test_a_time_out_ends_the_whole_tree_and_nothing_else(workspace):
    word = unique("hung")
    hang = f"sh -c 'trap \"\" TERM; sleep 600; :' {word}"
    started = threading.Event()
    with ThreadPoolExecutor() as pool:
        wait = "echo; until [ -e go ]; do sleep 0.05; done"
        bystander = pool.submit(sh, workspace, wait, on_line=lambda _: started.set())
        started.wait()
        done = sh(workspace, f"setsid {hang} & env -i {hang} & {hang}", timeout=1)
        workspace.write("go", "")
    assert done.timed_out
    assert not done.ok
    assert not is_running(workspace, word)
    assert bystander.result().ok


def test_a_forgotten_background_job_does_not_hold_the_command(workspace):
    assert sh(workspace, "sleep 600 & echo done", timeout=100).ok


def test_abort_ends_a_command_and_refuses_more(kind, home):
    engine = kind[0](home)
    workspace = engine.open(kind[1], Access())
    with pytest.raises(MachineError) as raised:
        sh(workspace, "echo; sleep 600", on_line=lambda _: threading.Thread(target=engine.abort).start())
    assert raised.value.cause == "interrupted"
    workspace.close()
    with pytest.raises(MachineError, match="interrupted"):
        engine.open(kind[1], Access())
    assert kind[0](home).remove_orphans() == 0


def test_only_a_dead_owners_workspaces_of_this_home_are_orphans(kind, home, tmp_path, workspace):
    word = unique("orphan")
    code = "workspace.run(['sh', '-c', 'echo; sleep 600; :', input()], on_line=lambda _: print(flush=True))"
    with subprocess.Popen(owner_command(kind, code), stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as owner:
        print(word, file=owner.stdin, flush=True)
        owner.stdout.readline()
        while_alive = kind[0](home).remove_orphans()
        owner.send_signal(signal.SIGKILL)
    assert while_alive == 0
    assert kind[0](Home(tmp_path / "other")).remove_orphans() == 0
    assert kind[0](home).remove_orphans() == 1
    assert kind[0](home).remove_orphans() == 0
    eventually(lambda: not is_running(workspace, word))


SHELL = "code = workspace.shell(env={'WORD': 'hello'}, cwd='.'); workspace.close(); sys.exit(code)"


def test_a_shell_reads_piped_input(kind, home):
    done = subprocess.run(owner_command(kind, SHELL), input="echo $WORD; (exit 5)", capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (5, "hello\n")


def test_a_shell_takes_the_terminal(kind, home):
    ours, theirs = os.openpty()
    with subprocess.Popen(
        owner_command(kind, SHELL), stdin=theirs, stdout=theirs, stderr=theirs, start_new_session=True
    ) as shell:
        os.write(ours, b"[ -t 0 ] && exit 7; exit 1\n")
        assert shell.wait(60) == 7
    os.close(ours)
    os.close(theirs)
