import pytest

from tests.support.audit import compile_samples

COMMON = ". ./samples/common.sh"


@pytest.fixture(scope="session")
def samples(trixie, open_workspace, tmp_path_factory):
    """The folder of files that samples/common.sh makes with clang 17."""
    return compile_samples(open_workspace(trixie), trixie, COMMON, tmp_path_factory.mktemp("samples") / "out")


@pytest.fixture(scope="session")
def recent_samples(forky, open_workspace, tmp_path_factory):
    script = f"{COMMON}; . ../samples/recent.sh"
    return compile_samples(open_workspace(forky), forky, script, tmp_path_factory.mktemp("samples") / "out")


@pytest.fixture
def saved(tmp_path):
    """Writes bytes to a file whose name gives nothing away."""

    def save(content):
        (path := tmp_path / "file").write_bytes(content)
        return path

    return save
