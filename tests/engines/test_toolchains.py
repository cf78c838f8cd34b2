"""The real compilers, as the engine makes and probes them."""

import subprocess
import sys

import pytest

from orchestrator.catalog.platforms import find_platform
from orchestrator.engines.discovery import DISCOVERY_SCRIPT
from orchestrator.engines.docker_engine import DockerEngine
from orchestrator.engines.protocol import Access
from tests.support.cells import make_cell

pytestmark = pytest.mark.toolchain

KERNEL = "#include <hip/hip_runtime.h>\n__global__ void k(float *x) { *x = sinf(*x); }\nint main() {}\n"
PROJECT = """cmake_minimum_required(VERSION 3.21)
project(demo CXX HIP)
find_package(hipblas REQUIRED)
add_executable(demo demo.hip)
target_link_libraries(demo roc::hipblas)
"""

# Debian's ROCm in the shape of rocm/rocm-terminal: its user, its prefix, an old CMake, and hipBLAS one `apt-get` away.
STAND_IN = r"""FROM {base}
COPY wheels /wheels
RUN dpkg --remove libhipblas-dev && useradd -m -G sudo,video rocm-user \
 && mkdir -p /opt/rocm-6.4.1/bin /opt/rocm-6.4.1/.info /repo && ln -s rocm-6.4.1 /opt/rocm \
 && echo 6.4.1-83 > /opt/rocm/.info/version && ln -s /usr/include /usr/lib /opt/rocm/ \
 && printf '#!/bin/sh\nexec /usr/bin/hipcc "$@"\n' > /opt/rocm/bin/hipcc \
 && printf '#!/bin/sh\necho cmake version 3.16.3\n' > /usr/local/bin/cmake \
 && chmod +x /opt/rocm/bin/hipcc /usr/local/bin/cmake \
 && cd /repo && for name in hipblas-dev rocblas-dev; do mkdir -p $name/DEBIAN \
    && printf 'Package: %s\nVersion: 1\nArchitecture: all\nMaintainer: none\nDescription: stand-in\nDepends: lib%s\n' \
       $name $name > $name/DEBIAN/control && dpkg-deb --build $name; done \
 && dpkg-scanpackages . > Packages && echo 'deb [trusted=yes] file:/repo ./' > /etc/apt/sources.list.d/rocm.list
ENV PATH=/opt/rocm/bin:$PATH PIP_NO_INDEX=1 PIP_FIND_LINKS=/wheels
USER rocm-user
WORKDIR /home/rocm-user
"""


def assert_builds_hip(workspace, toolchain):
    workspace.write("demo.hip", KERNEL)
    workspace.write("CMakeLists.txt", PROJECT)
    for argv in (
        ["cmake", "-Bbuild", "-GNinja", f"-DCMAKE_HIP_COMPILER={toolchain.clang}", "-DCMAKE_HIP_ARCHITECTURES=gfx1100"],
        ["cmake", "--build", "build"],
        ["build/demo"],
        ["python3", "-c", "import pip, scikit_build_core.build, setuptools_scm, wheel"],
    ):
        done = workspace.run(argv)
        assert done.ok, done.output


def test_trixie_is_probed(trixie):
    assert (trixie.distro, trixie.rocm, trixie.compiler_version[:3]) == ("debian-trixie", "5.7.1", "17.")
    assert (trixie.ninja, trixie.ccache, trixie.rocwmma) == (True, True, False)
    assert {"gfx90a", "gfx1100"} <= set(trixie.rocblas_targets)
    assert "gfx942" not in trixie.rocblas_targets
    assert trixie.objdump.endswith("llvm-objdump")


def test_the_sourced_script_alone_lets_hipcc_compile_with_no_gpu(trixie, open_workspace):
    workspace = open_workspace(trixie.model_copy(update={"env": {}}))
    workspace.write("demo.hip", KERNEL)
    done = workspace.run(["sh", "-euc", DISCOVERY_SCRIPT + '"$ROCM_HIPCC" --offload-arch=gfx1100 -c demo.hip'])
    assert done.ok, done.output


def test_a_ready_toolchain_starts_no_container_unless_its_record_is_damaged(trixie, docker, home):
    assert docker.toolchain(make_cell(), print) == trixie
    unable_to_start_any = DockerEngine(home)
    unable_to_start_any.abort()
    assert unable_to_start_any.known_toolchain(make_cell()) == trixie
    [record] = home.folder("probes").iterdir()
    record.write_bytes(record.read_bytes()[:200])
    assert docker.toolchain(make_cell(), print) == trixie


@pytest.mark.slow
@pytest.mark.parametrize("suite", ["trixie", "forky"])
def test_cmake_builds_hip_against_hipblas(request, open_workspace, suite):
    toolchain = request.getfixturevalue(suite)
    assert_builds_hip(open_workspace(toolchain), toolchain)


@pytest.mark.slow
def test_the_rocm_terminal_template_completes_a_stand_in(trixie, docker, api, image_name, tmp_path, monkeypatch):
    subprocess.run([sys.executable, "-m", "pip", "download", "-qd", tmp_path / "context/wheels", "cmake<4"], check=True)
    (tmp_path / "context/Dockerfile").write_text(STAND_IN.format(base=trixie.image))
    name = image_name()
    events = list(api.build(str(tmp_path / "context"), tag=name, rm=True, forcerm=True, decode=True))
    assert "error" not in events[-1], events[-10:]
    platform = find_platform(None, "6.4.1")
    assert platform.image == "rocm/rocm-terminal:6.4.1"
    monkeypatch.setattr(
        "orchestrator.engines.docker_engine.platform_of", lambda _: platform.model_copy(update={"image": name})
    )

    try:
        toolchain = docker.toolchain(make_cell(), print)
        image_name(toolchain.image)
        assert (toolchain.rocm, toolchain.rocm_path) == ("6.4.1", "/opt/rocm")
        assert_builds_hip(docker.open(toolchain, Access()), toolchain)
    finally:
        docker.abort()
