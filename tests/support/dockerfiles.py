"""Building a Dockerfile as a user does, with the `docker` command."""

import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from tests.support.engines import unique
from tests.support.sources import read_files


class BuildFailed(Exception):
    pass


def built_files(dockerfile, context):
    """What the image has in /out. The build is on the host's network, where the tests' own server is."""
    if not shutil.which("docker"):
        pytest.skip("needs the docker command")
    name = unique("rocm-matrix-test")
    image = f"localhost/{name}"
    with tempfile.TemporaryDirectory() as scratch:
        file, out = Path(scratch, "Dockerfile"), Path(scratch, "out")
        file.write_text(dockerfile, encoding="utf-8")
        build = _docker("build", "--force-rm", "--network=host", "--tag", image, "--file", file, context)
        if build.returncode:
            raise BuildFailed(build.stdout + build.stderr)
        try:
            _docker("create", "--name", name, image, "unused").check_returncode()
            _docker("cp", f"{name}:/out", out).check_returncode()
            return read_files(out)
        finally:
            _docker("rm", name)
            _docker("rmi", image)


def _docker(*arguments):
    return subprocess.run(["docker", *arguments], capture_output=True, text=True)
