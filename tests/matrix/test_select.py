import pytest

from orchestrator.core.errors import BadInput
from orchestrator.matrix.select import select
from tests.support.matrix import group, parse

MATRIX = parse(
    group(name="wide", rocm=["6.4", "6.4.1", "7.2.4"], targets=["gfx1100", "gfx1100;gfx1101"])
    + group("flags.GGML_CUDA_FA = [false, true]", name="flags", project='"whisper.cpp@v1.8.4"')
)
IDS = [cell.id for cell in MATRIX.cells]


@pytest.mark.parametrize(
    ("names", "only", "positions"),
    [
        ([], [], range(8)),
        (["flags"], [], [6, 7]),
        ([IDS[7], IDS[0], "flags"], [], [0, 6, 7]),
        ([f"matrix({IDS[2]})"], [], [2]),
        (["whisper*"], [], [6, 7]),
        (["wide"], ["rocm=6.4"], [0, 1]),
        ([], ["rocm=6.4.1"], [2, 3]),
        ([], ["rocm>=7"], [4, 5]),
        ([], ["rocm=>=7"], [4, 5]),
        ([], ["rocm=6.4.1", "rocm=7.2.4", "targets=GFX1100"], [2, 4]),
        ([], ["targets=gfx1101,gfx1100"], [1, 3, 5]),
        ([], ["targets=*1101"], [1, 3, 5]),
        ([], ["project=whisper.cpp@v1.8.4"], [6, 7]),
        ([], ["flags.GGML_CUDA_FA=true"], [7]),
        ([], ["-DGGML_CUDA_FA=0"], [6]),
        (["flags"], ["Distro=Ubuntu 22.04"], [6, 7]),
    ],
)
def test_selection_is_exact_and_keeps_the_files_order(names, only, positions):
    assert [cell.id for cell in select(MATRIX, names, only)] == [IDS[position] for position in positions]


@pytest.mark.parametrize(
    ("names", "only", "said"),
    [
        (["wyde"], [], "Did you mean wide?"),
        (["rocm=6.4"], [], "Did you mean --only rocm=6.4?"),
        ([IDS[0][:-1]], [], f"Did you mean {IDS[0]}?"),
        (["ggml*"], [], "no group or cell"),
        ([], ["rocm=6"], "rocm is: 6.4, 6.4.1, 7.2.4"),
        ([], ["targets=gfx110"], "nothing is selected"),
        (["wide"], ["GGML_CUDA_FA=ON"], "is: unset"),
        ([], ["target=gfx1100"], "Did you mean targets?"),
        ([], ["compiler=hipc"], "Did you mean hipcc?"),
        ([], ["rocm"], "expected AXIS=VALUE"),
        ([], ["rocm="], "the value is empty"),
    ],
)
def test_a_selection_of_nothing_says_why(names, only, said):
    with pytest.raises(BadInput) as raised:
        select(MATRIX, names, only)
    assert said in raised.value.describe()
