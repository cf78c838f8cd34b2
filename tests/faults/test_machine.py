import subprocess

import pytest

from orchestrator.engines.docker.client import connect
from tests.support.engines import EngineProxy, eventually
from tests.support.projects import CMAKE, KERNEL, write_tiny_matrix
from tests.support.runs import Run, containers_of

pytestmark = [pytest.mark.toolchain, pytest.mark.usefixtures("trixie")]


def ending(run):
    code, (result,) = run.finish()
    assert result["findings"][0]["fix"]
    return code, result["status"], result["cause"]


def test_an_absent_engine_is_the_machines_fault(home, tmp_path):
    run = Run(write_tiny_matrix(tmp_path, {"g": ""}), env={"DOCKER_HOST": f"unix://{tmp_path}/absent.sock"})
    assert ending(run) == (3, "error", "engine-unreachable")


def test_an_engine_lost_mid_build(home, tmp_path):
    matrix, proxy = write_tiny_matrix(tmp_path, {"g": 'flags.BEFORE_BUILD = "sleep 9999"'}), EngineProxy()
    run = Run(matrix, env={"DOCKER_HOST": proxy.address})
    run.wait_for(": build")
    proxy.cut()
    assert ending(run)[:2] == (3, "error")
    Run(matrix, "--until", "toolchain").finish()
    assert containers_of(home) == []


def test_a_hung_step_times_out(home, tmp_path):
    files = {"CMakeLists.txt": "execute_process(COMMAND sleep 9999)"}
    assert ending(Run(write_tiny_matrix(tmp_path, {"g": "timeout = 1"}, files))) == (1, "failed", "timeout")
    assert containers_of(home) == []


@pytest.mark.slow
@pytest.mark.parametrize(
    ("stage", "command"), [("configure", "execute_process(COMMAND"), ("build", "add_custom_target(step ALL")]
)
@pytest.mark.parametrize(
    ("first", "expected"),
    [("true", (1, "failed", "timeout")), ("head -c 1G /dev/zero | tail", (3, "error", "compiler-out-of-memory"))],
)
def test_a_time_out_is_the_machines_fault_if_memory_ran_out(home, tmp_path, stage, command, first, expected):
    step = f"until [ -e /tmp/limited ]; do sleep 0.1; done; {first}; sleep 9999"
    cmake = f"project(tiny NONE)\n{command} sh ${{CMAKE_SOURCE_DIR}}/step.sh)\n"
    run = Run(write_tiny_matrix(tmp_path, {"g": "timeout = 10"}, {"CMakeLists.txt": cmake, "step.sh": step}))
    run.wait_for(f": {stage}")
    client, (container,) = connect(), eventually(lambda: containers_of(home, status="running"))
    client.update_container(container, mem_limit="200m", memswap_limit="200m")
    client.exec_start(client.exec_create(container, ["touch", "/tmp/limited"]))
    assert ending(run) == expected


@pytest.mark.slow
def test_a_compiler_killed_for_memory(home, tmp_path):
    doubling = "".join(f"#define M{n + 1}(x) M{n}(M{n}(x))\n" for n in range(6))
    hungry = f"#define M0(x) x x\n{doubling}M6(;)\n"
    files = {"CMakeLists.txt": CMAKE.replace('"${BEFORE_BUILD}"', '"sleep 5"'), "kernel.hip": KERNEL + hungry}
    run = Run(write_tiny_matrix(tmp_path, {"g": "timeout = 120"}, files))
    run.wait_for(": build")
    connect().update_container(*containers_of(home), mem_limit="400m", memswap_limit="400m")
    assert ending(run) == (3, "error", "compiler-out-of-memory")


@pytest.mark.slow
def test_a_full_disk_loses_nothing(home, tmp_path):
    home.root.mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=4m", "tmpfs", home.root], check=False).returncode:
        pytest.skip("mounting a small file system needs root")
    try:
        big = {"CMakeLists.txt": CMAKE, "kernel.hip": KERNEL + "char big[BIG + 1] = {1};"}
        big["CMakeLists.txt"] += "target_compile_definitions(tiny PRIVATE BIG=${BIG})"
        matrix = write_tiny_matrix(tmp_path, {"small": "flags.BIG = 5", "big": "flags.BIG = 9000000"}, big)
        assert Run(matrix, "small").finish()[0] == 0
        assert ending(Run(matrix, "big")) == (3, "error", "disk-full")
        subprocess.run(["mount", "-o", "remount,size=64m", home.root], check=True)
        code, results = Run(matrix).finish()
        assert (code, [result["cached"] for result in results]) == (0, [True, False])
    finally:
        subprocess.run(["umount", "--lazy", home.root], check=True)


def test_two_runs_at_once_build_once_and_survive_a_damaged_home(home, tmp_path):
    matrix = write_tiny_matrix(tmp_path, {"g": ""})
    endings = [run.finish() for run in [Run(matrix), Run(matrix)]]
    assert sorted((code, result["cached"]) for code, (result,) in endings) == [(0, False), (0, True)]

    for file in [path for path in home.root.rglob("*") if path.is_file()]:
        file.write_bytes(b"\xff" + file.read_bytes()[1:-1])
    run = Run(matrix)
    code, (result,) = run.finish()
    assert (code, result["status"], result["cached"]) == (0, "built", False)
    assert "history.sqlite" in run.progress
