import re
from itertools import product

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from orchestrator.core.cell import Source
from orchestrator.matrix.ids import LONGEST_ID, cell_id
from tests.support.cells import make_cell
from tests.support.matrix import cell, cells, group, parse


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ({}, "llama.cpp_b8575_ubuntu-22.04_rocm6.4_clang_gfx1100"),
        ({"targets": '"gfx942;gfx90a:xnack-"'}, "llama.cpp_b8575_ubuntu-22.04_rocm6.4_clang_gfx90a-noxnack.gfx942"),
        (
            {"targets": None, "rocm": None, "engine": '"host"', "build": '"make"'},
            "llama.cpp_b8575_host_clang_default_make",
        ),
        (
            {"flags": "{ GGML_CUDA_FA = false }", "env": "{ HSA_XNACK = 1 }"},
            "llama.cpp_b8575_ubuntu-22.04_rocm6.4_clang_gfx1100_ggml-cuda-fa.off_env.hsa-xnack.1",
        ),
        (
            {"project": '"llama.cpp@pull/123/head"'},
            "llama.cpp_pull-123-head_ubuntu-22.04_rocm6.4_clang_gfx1100__2eae3f8d9f",
        ),
    ],
)
def test_ids_never_change_since_histories_and_scripts_hold_them(keys, expected):
    assert cell(**keys).id == expected


def test_an_id_does_not_depend_on_the_other_cells_or_on_notes():
    wider = group(name="first", rocm='"7.0"') + group(
        'xfail = "x"', "timeout = 5", name="renamed", targets=["gfx906", "gfx1100"], compiler=["hipcc", "clang"]
    )
    assert cell().id in {c.id for c in parse(wider).cells}


def test_values_that_read_alike_stay_separate_cells():
    values = ["a b", "a-b", "a_b", "A-B", "a/b", "a.b", "", "x" * 300, "x" * 300 + "y"]
    assert [c.flags["A"] for c in cells(f"flags.A = {values}")] == values


def test_no_two_cells_share_an_id():
    words = [None, "host", "rocm6.4", "arch", "clang", "cuda", "gfx906"]
    variables = [{}, {"A": "ON"}, {"A": "on"}, {"a": "ON"}, {"A-B": "1"}, {"A_B": "1"}, {"A": "b.1"}, {"ENV": "a.on"}]
    base = make_cell()
    axes = {
        "ref": words,
        "distro": [None, "arch", "host"],
        "rocm": [None, "6.4"],
        "engine": ["docker", "host"],
        "flags": variables,
        "env": variables[:2],
    }
    every = [base.model_copy(update=dict(zip(axes, values, strict=True))) for values in product(*axes.values())]
    assert len(set(map(cell_id, every))) == len(every)


TEXT = st.text(max_size=80) | st.sampled_from(["..", "../..", "-x", "$(id)", "a'b", "a\nb", "matrix(x)", "ON"])


@settings(max_examples=150)
@given(project=st.from_regex(r"\w[\w.+-]{0,9}", fullmatch=True), ref=TEXT, image=st.none() | TEXT, value=TEXT)
def test_an_id_is_safe_in_a_shell_a_path_and_nox(project, ref, image, value):
    source = Source(kind="git", location="x")
    made = cell_id(
        make_cell(project=project, source=source, ref=ref, image=image, flags={"A": value}, env={"B": value})
    )
    assert re.fullmatch(r"[a-z0-9][a-z0-9._-]*", made)
    assert len(made) <= LONGEST_ID
