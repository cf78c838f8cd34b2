"""What the toolchain's own loader says of real binaries."""

from contextlib import closing

import pytest

from orchestrator.audit.loader import ask_loader

pytestmark = [pytest.mark.docker, pytest.mark.toolchain]

MAKE_LIBRARIES = r"""
mkdir -p 'my files/lib' 'my files/real' && cd 'my files'
library() { name=$1 code=$2; shift 2; echo "$code" | cc -shared -fPIC -xc - -o "$name" -Wl,--no-as-needed -Llib "$@"; }
for part in one two; do
    library real/lib$part.so.1.2 "int $part;"
    ln -s ../real/lib$part.so.1.2 lib/lib$part.so
    library lib/uses_$part.so "" -l$part
done
library lib/module.so 'void PyErr_Clear(), nowhere(); void f() { PyErr_Clear(); nowhere(); }' -lone
echo text > lib/broken.so
"""
NAMES = ["lib/uses_one.so", "lib/uses_two.so", "lib/module.so", "lib/broken.so"]


def test_each_binary_gets_its_own_libraries_and_symbols(trixie, open_workspace):
    with closing(open_workspace(trixie)) as workspace:
        workspace.run(["sh", "-ec", MAKE_LIBRARIES]).require("The libraries could not be made")
        folder = f"{workspace.root}/my files"
        one, two, module, broken = ask_loader(workspace, folder, NAMES, NAMES, {}).loadings

    own = [[path for path in each.libraries if path.startswith(folder)] for each in (one, two, module)]
    assert own == [[f"{folder}/real/lib{part}.so.1.2"] for part in ("one", "two", "one")]
    assert module.undefined == (("nowhere", "module.so"),)
    assert (one.refusal, broken.refusal) == (None, "not a dynamic executable")
