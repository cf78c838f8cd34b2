import json
import os
import subprocess
import sys

import pytest
from typer.testing import CliRunner

from orchestrator.cli import app
from orchestrator.core.errors import BadInput
from tests.support.audit import bundle, compress

FAT = compress(bundle([(f"hipv4-amdgcn-amd-amdhsa--{target}", b"BC\xc0\xde") for target in ("gfx1100", "gfx90a")]))


def audit(*arguments):
    return CliRunner().invoke(app, ["audit", *map(str, arguments)], catch_exceptions=False)


def test_a_pipe_is_audited_with_no_docker_and_no_rocm():
    command = [sys.executable, "-m", "orchestrator", "audit", "-", "--json", "--targets", "gfx1100;gfx1030"]

    done = subprocess.run(command, input=FAT, capture_output=True, env=os.environ | {"PATH": ""}, check=False)

    report = json.loads(done.stdout)
    assert done.returncode == 1
    assert (report["version"], report["targets"], report["missing_targets"]) == (1, ["gfx1100", "gfx90a"], ["gfx1030"])
    (finding,) = report["findings"]
    assert (finding["cause"], finding["severity"]) == ("no-kernel-for-gpu", "error")
    assert "gfx1100, gfx90a" in finding["evidence"]
    assert "Build for gfx1030" in finding["fix"]


@pytest.mark.parametrize("targets", [["gfx1100;gfx90a"], [" GFX90A, gfx1100;\r\n"], ["gfx1100", "gfx90a:xnack+"]])
def test_targets_may_be_typed_in_any_usual_way(saved, targets):
    result = audit(saved(FAT), *(f"--targets={each}" for each in targets))

    assert result.exit_code == 0
    assert result.output == "file: gfx1100, gfx90a (bundles: 1, kernels: 0)\nEvery target asked for is present.\n"


@pytest.mark.parametrize(
    ("content", "targets", "message"),
    [
        (FAT, "gxf1100", "not an AMDGPU target"),
        (FAT, ";", "--targets is empty"),
        (b"", "gfx1100", "is empty"),
        (b"MZ a Windows library", "gfx1100", "no binary of a known kind"),
        (None, "gfx1100", "No such file"),
    ],
)
def test_bad_input_is_refused(saved, tmp_path, content, targets, message):
    with pytest.raises(BadInput, match=message):
        audit(tmp_path / "absent" if content is None else saved(content), "--targets", targets)


def test_a_folder_with_no_binary_does_not_pass(tmp_path):
    result = audit(tmp_path)

    assert result.exit_code == 1
    assert "[no-device-code]" in result.output


def test_a_file_name_need_not_be_utf8(tmp_path):
    (tmp_path / os.fsdecode(b"caf\xe9.so")).write_bytes(FAT)

    assert json.loads(audit(tmp_path, "--json").output)["files"][0]["name"] == "caf\ufffd.so"
    assert "caf\ufffd.so: gfx1100" in audit(tmp_path, "--targets=gfx1030").output
