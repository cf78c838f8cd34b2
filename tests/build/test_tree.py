import pytest

from orchestrator.build.tree import read_tree
from tests.support.projects import write_files


@pytest.mark.parametrize("switch", ["WHISPER_HIPBLAS", "LLAMA_HIPBLAS", "GGML_HIPBLAS", "GGML_HIP"])
def test_the_switch_is_the_one_that_the_tree_declares(tmp_path, switch):
    write_files(tmp_path, {"vendor/x/CMakeLists.txt": f'OPTION( {switch} "use HIP" OFF)\noption(GGML_HIP_UMA "" OFF)'})
    assert read_tree(tmp_path).hip_switch == switch


@pytest.mark.parametrize("text", ["# option(GGML_HIP x)", "#[[\noption(GGML_HIP x)\n]]", "if(GGML_HIP)\nendif()"])
def test_a_mention_is_no_declaration(tmp_path, text):
    assert read_tree(write_files(tmp_path, {"CMakeLists.txt": text})).hip_switch is None


def test_a_file_saved_on_windows_reads_the_same(tmp_path):
    text = 'option(GGML_HIP "a # b" OFF)\nenable_language(HIP)\n'
    clean = write_files(tmp_path / "a", {"CMakeLists.txt": text})
    saved = write_files(tmp_path / "b", {"CMakeLists.txt": "\ufeff" + text.replace("\n", "\r\n")})
    assert read_tree(saved) == read_tree(clean)
    assert read_tree(saved).hip_language


def test_a_makefile_has_its_own_switch(tmp_path):
    write_files(tmp_path, {"Makefile": "ifdef WHISPER_HIPBLAS\nendif\n", "CMakeLists.txt": "option(GGML_HIP x)"})
    assert read_tree(tmp_path, build="make").hip_switch == "WHISPER_HIPBLAS"


def test_flags_that_only_a_comment_mentions_are_unknown(tmp_path):
    write_files(tmp_path, {"CMakeLists.txt": "if(KEPT)\nendif() # DROPPED\nset(KEPT_TOO 1)"})
    assert read_tree(tmp_path, ["KEPT", "DROPPED", "KEPT_T"]).unknown_flags == ("DROPPED", "KEPT_T")


def test_the_floor_is_what_configuring_enforces(tmp_path):
    text = 'if (${hip_VERSION} VERSION_LESS 6.1)\n  message(FATAL_ERROR "too old")\nendif()'
    assert read_tree(write_files(tmp_path, {"a.cmake": text})).min_rocm == "6.1"


@pytest.mark.parametrize(
    ("header", "ceiling"),
    [
        ("#define T hipblasDatatype_t // hipblasComputeType_t is too new", "7.0"),
        ("#if NEW\n#define T hipblasComputeType_t\n#else\n#define T hipblasDatatype_t\n#endif", None),
    ],
)
def test_the_ceiling_follows_code_and_not_comments(tmp_path, header, ceiling):
    assert read_tree(write_files(tmp_path, {"src/ggml-cuda/vendors/hip.h": header})).needs_rocm_below == ceiling


def test_a_partial_copy_of_the_headers_is_passed_over(tmp_path):
    write_files(tmp_path, dict.fromkeys(["spm-headers/ggml.h", "ggml/include/ggml.h", "ggml/include/ggml-cuda.h"], ""))
    assert read_tree(tmp_path).ggml_headers == "ggml/include"


def test_ops_are_those_of_the_gpu_backend(tmp_path):
    files = {"ggml-cuda.cu": "case GGML_OP_MUL_MAT: case GGML_OP_IM2COL_3D:", "ggml.h": "GGML_OP_FLASH_ATTN_EXT"}
    assert read_tree(write_files(tmp_path, files)).ops == ("MUL_MAT",)


def test_a_link_out_of_the_tree_is_not_read(tmp_path):
    write_files(tmp_path, {"outside.txt": "option(GGML_HIP x)", "tree/README": ""})
    (tmp_path / "tree/CMakeLists.txt").symlink_to(tmp_path / "outside.txt")
    assert read_tree(tmp_path / "tree").hip_switch is None
