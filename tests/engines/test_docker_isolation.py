import json

import pytest

from orchestrator.core.facts import Toolchain
from orchestrator.engines.protocol import Access
from tests.support.engines import build_image

pytestmark = pytest.mark.docker


def test_a_build_has_no_privileges_network_or_files_of_this_machine(docker, bare_debian, api, tmp_path, monkeypatch):
    proxies = {"proxies": {"default": {"httpProxy": "http://me:hunter2@127.0.0.1:9"}}}
    (tmp_path / "config.json").write_text(json.dumps(proxies))
    monkeypatch.setenv("DOCKER_CONFIG", str(tmp_path))
    (tmp_path / "source").mkdir()
    (tmp_path / "source/link").symlink_to(tmp_path / "config.json")
    workspace = docker.open(bare_debian, Access())
    workspace.put(tmp_path / "source", "src")

    seen = workspace.run(["sh", "-c", "cat /proc/self/status src/link; env"]).output
    routes = workspace.run(["cat", "/proc/net/route"]).output.splitlines()[1:]
    assert routes == []
    assert "CapBnd:\t0000000000000000" in seen
    assert "NoNewPrivs:\t1" in seen
    assert "hunter2" not in seen
    container = api.inspect_container(workspace.name)
    assert {mount["Type"] for mount in container["Mounts"]} == {"volume"}
    workspace.close()
    assert not {mount["Name"] for mount in container["Mounts"]} & {
        volume["Name"] for volume in api.volumes()["Volumes"] or ()
    }
    assert container["HostConfig"]["NetworkMode"] == "none"


def test_access_grants_numeric_groups(docker, bare_debian):
    workspace = docker.open(bare_debian, Access(group_ids=(4242,)))
    assert "4242" in workspace.run(["id", "-G"]).output.split()


def test_a_non_root_image_with_an_entrypoint_shares_the_cache(docker, bare_debian, image_name, tmp_path):
    dockerfile = f'FROM {bare_debian.image}\nUSER 1234:1234\nENTRYPOINT ["false"]'
    theirs = Toolchain(identity="theirs", image=build_image(dockerfile, image_name()))
    (tmp_path / "source").mkdir()
    workspace = docker.open(theirs, Access(compiler_cache=True))
    workspace.put(tmp_path / "source", "a/b")
    done = workspace.run(["sh", "-c", f"touch new a/new a/b/new /tmp/new && id -u > {workspace.cache_dir}/entry"])
    other = docker.open(bare_debian, Access(compiler_cache=True))
    entry = other.run(["sh", "-c", "touch mine && cat entry"], cwd=other.cache_dir).output
    docker.abort()
    assert docker.storage.remove_cache()
    assert done.ok, done.output
    assert entry == "1234\n"
