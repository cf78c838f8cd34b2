"""The caches as a user meets them: whole cells of a tiny project, judged by the device code in their artifacts."""

import io
import json
import shutil
import socket
import subprocess
import sys
import uuid
from pathlib import Path

import docker
import pytest
import tomli_w

from orchestrator import api
from orchestrator.build.caching import cache_findings
from orchestrator.core.home import Home
from orchestrator.run.context import make_engine

pytestmark = [pytest.mark.docker, pytest.mark.toolchain]
slow = pytest.mark.slow


@pytest.fixture
def source(tmp_path):
    return shutil.copytree(Path(__file__).with_name("tiny"), tmp_path / "tiny")


@pytest.fixture
def run(trixie, source, tmp_path, monkeypatch):
    homes = set()

    def run_cells(*, home="home", settings=None, jobs=None, **group):
        monkeypatch.setenv("ROCM_MATRIX_HOME", str(tmp_path / home))
        homes.add(Home.default())
        where = {} if {"image", "distro"} & group.keys() else {"distro": "debian-trixie"}
        document = {
            "matrix": {"tiny": {"project": "tiny", "targets": "gfx1100", **where, **group}},
            "project": {"tiny": {"path": str(source)}},
            "settings": settings or {},
        }
        (tmp_path / "matrix.toml").write_text(tomli_w.dumps(document))
        results = api.run(api.load_matrix(tmp_path / "matrix.toml"), jobs=jobs)
        assert all(result.status is api.Status.BUILT for result in results), [each.findings for each in results]
        return results[0] if len(results) == 1 else results

    yield run_cells
    for home in homes:
        make_engine("docker", home).storage.remove_cache()


def marks(result):
    library = (Path(result.artifacts) / "files/libtiny.so").read_bytes()
    return {number for number in range(1, 5) if (0x5EED0000 + number).to_bytes(4, "little") in library}


def cache_use(result):
    assert not result.cached
    return result.build.cache.hits, result.build.cache.misses


def git(source, *arguments):
    subprocess.run(["git", "-c", "user.name=t", "-c", "user.email=t@example.org", *arguments], cwd=source, check=True)


def test_uncommitted_file_and_environment_each_rebuild(run, source):
    if shutil.which("git"):
        for arguments in (["init", "-q"], ["add", "CMakeLists.txt", "kernel.cpp"], ["commit", "-qm", "Start"]):
            git(source, *arguments)
    first = run()
    assert (marks(first), cache_use(first)) == ({1}, (0, 2))
    assert run().cached

    header = source / "device.h"
    header.write_text(header.read_text().replace("0001", "0002"))
    edited = run()
    assert (marks(edited), cache_use(edited)) == ({2}, (1, 1))

    overridden = run(env={"CCC_OVERRIDE_OPTIONS": "# +-DMARK=0x5eed0003"})
    assert marks(overridden) == {3}


def test_verify_cache_finds_and_evicts_a_wrong_entry(project):
    # This compiler reads from the launcher's own folder, which is not observed. Only compiling again finds that out.
    mood = project.launcher.replace("launcher.sh", "mood")
    marks = "[ -e out/mark ] || : >out/mark"  # each compile of the check must start without it
    project.write("fickle", f'#!/bin/sh\n{marks}\nexec gcc "$@" -DMOOD=$(cat {mood})\n', executable=True)
    project.write("k.c", "int mood = MOOD;")
    project.shell(f"echo 1 > {mood}")
    command, verify = "./fickle -c k.c -o out/k.o", {"ROCM_MATRIX_VERIFY_PERCENT": "100"}
    first = project.cached(command)
    assert (project.cached(command, verify), project.use.verified) == (first, 1)

    project.shell(f"echo 2 > {mood}")
    assert project.cached(command) == first
    fresh = project.cached(command, verify)
    assert fresh != first
    [finding] = cache_findings(project.use)
    assert (finding.cause, finding.blocks) == ("stale-cache-entry", True)
    assert (project.cached(command), project.cache_use) == (fresh, (1, 0))


def test_untrusted_build_hits_on_the_shared_cache_and_adds_nothing_to_it(run, source):
    run()
    header = source / "device.h"
    header.write_text(header.read_text().replace("0001", "0002"))
    untrusted = run(settings={"trusted": False})
    assert (marks(untrusted), cache_use(untrusted)) == ({2}, (1, 1))
    (source / "README").write_text("so that the stored build is not reused")
    assert cache_use(run()) == (1, 1)


def test_own_files_in_the_project_do_not_rebuild_it_and_verify_cache_does(trixie, source, cli):
    matrix = source / "matrix.toml"
    matrix.write_text('[project.tiny]\npath = "."\n[matrix.g]\nproject = "tiny"\ndistro = "debian-trixie"\n')
    matrix.write_text(matrix.read_text() + 'targets = "gfx1100"\n')

    def result(*options):
        return json.loads(cli("run", "--json", *options, cwd=source).stdout)["results"][0]

    assert not result()["cached"]
    matrix.write_text(f"# a comment\n{matrix.read_text()}")
    assert cli("report", "--html", "report.html", "--junit", "out/junit.xml", cwd=source).returncode == 0
    subprocess.run(f"{sys.executable} -m orchestrator list > cells.txt", shell=True, cwd=source, check=True)
    assert result()["cached"]

    checked = result("--verify-cache", "100")
    assert (checked["status"], checked["cached"], checked["build"]["cache"]["verified"]) == ("built", False, 2)

    (source / "report.html").write_text("now the user's")
    assert cli("run", "--dry-run", cwd=source).stdout.startswith("build ")


@slow
def test_matrix_compiles_each_target_once(run):
    targets = ["gfx1030;gfx1100", "gfx1030", "gfx1100"]
    results = run(targets=targets, flags={"TINY_FAST": [False, True]}, jobs=2)
    assert len(results) == 6
    assert all(marks(result) == {1} and result.targets.present == result.targets.requested for result in results)
    assert [cache_use(result) for result in results if len(result.cell.targets) == 2] == [(3, 0), (3, 0)]
    assert sum(cache_use(result)[1] for result in results) == 3  # each target, and the host


@slow
def test_device_cache_can_be_switched_off(run):
    assert cache_use(run(targets="gfx1030;gfx1100", settings={"device_cache": False})) == (0, 1)


@pytest.fixture
def changed_image(trixie):
    client, tags = docker.from_env(), []

    def build(script):
        tags.append(f"localhost/rocm-matrix-test:{uuid.uuid4().hex}")
        dockerfile = f"FROM {trixie.image}\nRUN {script}\n"
        client.images.build(fileobj=io.BytesIO(dockerfile.encode()), tag=tags[-1], forcerm=True, network_mode="none")
        return tags[-1]

    yield build
    for tag in tags:
        client.images.remove(tag)


@slow
def test_changed_toolchain_rebuilds_only_if_the_compiler_differs(run, trixie, changed_image):
    run()
    clang = f"clang=$(realpath {trixie.clang})"
    assert cache_use(run(image=changed_image(f"{clang}; touch $clang"))) == (2, 0)
    library = "library=$(ldd $clang | grep -o '/[^ ]*libclang-cpp[^ ]*')"
    assert cache_use(run(image=changed_image(f"{clang}; {library}; echo >>$library"))) == (0, 2)


@pytest.fixture
def redis(tmp_path):
    if not shutil.which("redis-server"):
        pytest.skip("needs redis-server")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = ["redis-server", "--bind", "127.0.0.1", "--port", str(port), "--save", "", "--requirepass", "s3cr3t-word"]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, text=True) as server:
        try:
            assert any("Ready to accept connections" in line for line in server.stdout)
            yield server, {"remote_cache": f"redis://s3cr3t-word@127.0.0.1:{port}", "network": "host"}
        finally:
            server.terminate()


@pytest.mark.parametrize("distro", ["debian-trixie", pytest.param("debian-forky", marks=slow)])
def test_second_machine_reuses_the_pieces_in_remote_storage(run, redis, tmp_path, distro):
    _, settings = redis
    assert cache_use(run(home="first", settings=settings, distro=distro)) == (0, 2)
    second = run(home="second", settings=settings, distro=distro, targets="gfx1030;gfx1100")
    assert (marks(second), cache_use(second)) == ({1}, (2, 1))
    stored = [path for path in (tmp_path / "second").rglob("*") if path.is_file()]
    assert not [path for path in stored if b"s3cr3t-word" in path.read_bytes()]


def test_miss_asks_remote_storage_once_to_look_and_once_to_add(run, redis):
    _, settings = redis
    _, misses = cache_use(run(settings=settings))
    port = settings["remote_cache"].rpartition(":")[2]
    asking = ["redis-cli", "-p", port, "--no-auth-warning", "-a", "s3cr3t-word", "info", "stats"]
    assert f"keyspace_misses:{2 * misses}" in subprocess.check_output(asking, text=True).split()


@slow
def test_remote_storage_that_is_down_costs_hits_only(run, redis):
    server, settings = redis
    server.terminate()
    server.wait()
    assert cache_use(run(settings=settings)) == (0, 2)


def test_an_edited_kernel_is_compiled_while_cmake_configures(run, source):
    run(jobs=2)
    # CMake does not go on until both sides of the kernel have been compiled.
    wait = "until [ $(cat /work/tools/launcher/ahead-* | grep -c ^miss) = 2 ]; do sleep 0.05; done"
    with (source / "CMakeLists.txt").open("a") as file:
        file.write(f'execute_process(COMMAND sh -c "{wait}" TIMEOUT 60 COMMAND_ERROR_IS_FATAL ANY)\n')
    kernel = source / "kernel.cpp"
    kernel.write_text(kernel.read_text().replace("*out = MARK; }", "*out = MARK + 3; }\nint on_the_host = 1;"))
    edited = run(jobs=2)
    assert (marks(edited), cache_use(edited)) == ({4}, (0, 2))
