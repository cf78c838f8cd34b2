import pytest

from orchestrator.core.secrets import without_credentials
from tests.support.projects import write_tiny_matrix
from tests.support.runs import Run

TOKEN = "fake-token-0123456789"


@pytest.mark.parametrize(
    ("text", "public"),
    [
        ("see https://me:pw@example.org/x now", "see https://example.org/x now"),
        ("ssh://git@example.org/x", "ssh://git@example.org/x"),
        ("https://example.org/x?private_token=s&ref=v1&X-Amz-Signature=s", "https://example.org/x?ref=v1"),
        ("'https://example.org/x?key=s'", "'https://example.org/x'"),
        ("https://example.org/x?design=1", "https://example.org/x?design=1"),
    ],
)
def test_urls_lose_their_credentials(text, public):
    assert without_credentials(text) == public


@pytest.mark.toolchain
def test_a_build_cannot_see_a_token_and_no_file_keeps_one(home, tmp_path, trixie):
    files = {"CMakeLists.txt": 'execute_process(COMMAND env)\nmessage(FATAL_ERROR "token: [$ENV{GITHUB_TOKEN}]")'}
    remote = f"redis://me:{TOKEN}-2@127.0.0.1:1"
    run = Run(write_tiny_matrix(tmp_path, {"g": ""}, files), "--remote-cache", remote, env={"GITHUB_TOKEN": TOKEN})
    _, (result,) = run.finish()
    assert "token: []" in "".join(result["key_lines"])
    assert TOKEN not in str(result) + run.progress
    assert [path for path in home.root.rglob("*") if path.is_file() and TOKEN.encode() in path.read_bytes()] == []
