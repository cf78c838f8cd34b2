import pytest

from orchestrator.core.result import Stage
from orchestrator.engines.protocol import Completed
from orchestrator.run.failures import explain_command
from tests.support.cells import make_cell

ERROR = "/dev/stdin:1:33: error: expected ';' after return statement"
LATER = "k.hip:9:1: error: unknown type name 'flaot'"


def key_lines(*lines):
    return explain_command(make_cell(), Stage.BUILD, Completed(exit_code=1, output="\n".join(lines)), lines)[1]


@pytest.mark.parametrize("indent", ["", "  "], ids=["as-printed", "under-pip"])
def test_the_first_error_comes_with_its_code(indent):
    warning = ["a.hip:2:5: warning: unused variable 'n'", "    2 | int n;", "      |     ^"]
    errors = [ERROR, "    1 | int f() { return 1 oops; }", "      |                   ^", LATER, "    9 | flaot x;"]
    shown = key_lines(*(indent + line for line in [*warning, *errors]))
    assert shown == (ERROR, "1 | int f() { return 1 oops; }", LATER)


def test_an_error_that_quotes_nothing_gets_no_other_errors_code():
    assert key_lines(ERROR, LATER, "    9 | flaot x;") == (ERROR, LATER)


def test_the_code_is_kept_short_and_without_credentials():
    _, code = key_lines(ERROR, f'    1 | fetch("https://me:hunter2@example.org/", {"0, " * 2000})')
    assert code.startswith('1 | fetch("https://')
    assert "hunter2" not in code
    assert len(code) < 1000
