import shutil

import pytest

from orchestrator.core.cell import Source
from orchestrator.run.options import RunOptions
from orchestrator.run.scheduler import run_cells
from tests.support.audit import PROJECTS, causes
from tests.support.cells import make_cell

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not (shutil.which("nvcc") and shutil.which("cmake")), reason="needs nvcc and cmake on the PATH"),
]


@pytest.mark.parametrize(
    ("own_targets", "present", "expected"), [("OFF", "sm_90", {}), ("ON", "sm_80", {"no-kernel-for-gpu": "error"})]
)
def test_a_control_cell_is_held_to_its_target(module_home, own_targets, present, expected):
    cell = make_cell(
        source=Source(kind="path", location=str(PROJECTS / "cuda_control")),
        backend="cuda",
        engine="host",
        rocm=None,
        distro=None,
        targets=("sm_90",),
        flags={"OWN_TARGETS": own_targets},
    )

    (result,) = run_cells([cell], RunOptions(home=module_home))

    assert causes(result.findings) == expected, result.findings
    assert result.targets.present == (present,)
