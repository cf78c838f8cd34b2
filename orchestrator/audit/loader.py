"""Asking the toolchain's own dynamic loader what each binary would load, without running any of them."""

import math
import re
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import PurePosixPath
from typing import NamedTuple

from orchestrator.catalog.audit import audit_facts
from orchestrator.core.errors import MachineError
from orchestrator.engines.protocol import Workspace

_TIMEOUT = 600
_LOADERS = 3  # side by side, since each binary has all of ROCm relocated for it
# The binaries' run paths name the build folder, which is gone, so their own folders stand in.
# An extension module gets symbols from its interpreter; they would crowd out the real ones.
_SCRIPT = r"""
command -v ldd >/dev/null || { echo 'The toolchain has no ldd.'; exit 1; }
own=$1 lent=$2; shift 2
for runtime in "${ROCM_PATH:-/nonexistent}"/lib*/libamdhip64.so "${ROCM_PATH:-/nonexistent}"/lib/*/libamdhip64.so; do
  if [ -e "$runtime" ]; then echo "@runtime $(readlink -f "$runtime")"; break; fi
done
for file; do
  echo "@file"
  folders=${own:+${file%/*}:$own:}${LD_LIBRARY_PATH-}
  report=$(LC_ALL=C LD_LIBRARY_PATH="${folders%:}" ldd -r "$file" 2>&1)
  echo "@status $?"
  printf '%s\n' "$report" | grep -vE "^undefined symbol: ($lent)"
  printf '%s\n' "$report" | sed -n 's/.* => \(.*\) (0x[0-9a-f]*)$/\1/p' |
    tr '\n' '\0' | xargs -0r readlink -f | sed 's/^/@real /'
done
"""
_NOT_FOUND = re.compile(r"^\s*(\S+) => not found$", re.MULTILINE)
_UNDEFINED = re.compile(r"^undefined symbol: (\S+?)(?:, version \S+)?\s+\((.*)\)$", re.MULTILINE)
_WRONG_VERSION = re.compile(r"^.*(?:version `.*' not found|symbol .* not defined in file).*$", re.MULTILINE)
_REFUSED = re.compile(r"error while loading shared libraries: (.*)")


class Loading(NamedTuple):
    """What the loader said about one binary and all that it pulls in."""

    name: str
    libraries: tuple[str, ...] = ()
    """With links resolved."""
    not_found: tuple[str, ...] = ()
    undefined: tuple[tuple[str, str], ...] = ()
    """A symbol, and the name of the file that wants it."""
    wrong_versions: tuple[str, ...] = ()
    refusal: str | None = None


class LoaderReport(NamedTuple):
    loadings: tuple[Loading, ...] = ()
    runtime: str | None = None
    """The HIP runtime of the installation that the toolchain compiles with."""


def ask_loader(
    workspace: Workspace, folder: str, names: Sequence[str], beside: Sequence[str], env: Mapping[str, str]
) -> LoaderReport:
    """Ask about the files `names`. The loader is told of the folders of the files `beside`."""
    if not names:
        return LoaderReport()
    own_folders = ":".join(dict.fromkeys(str(PurePosixPath(folder, name).parent) for name in beside))
    size = math.ceil(len(names) / _LOADERS)
    shares = [names[start : start + size] for start in range(0, len(names), size)]
    with ThreadPoolExecutor(_LOADERS) as pool:
        reports = list(pool.map(lambda share: _ask(workspace, folder, share, own_folders, env), shares))
    return LoaderReport(tuple(each for report in reports for each in report.loadings), reports[0].runtime)


def _ask(
    workspace: Workspace, folder: str, names: Sequence[str], own_folders: str, env: Mapping[str, str]
) -> LoaderReport:
    lent = audit_facts().interpreter_symbols.pattern
    command = ["sh", "-c", _SCRIPT, "sh", own_folders, lent, *(f"{folder}/{name}" for name in names)]
    lines: list[str] = []
    done = workspace.run(command, env=env, timeout=_TIMEOUT, on_line=lines.append)
    preamble, *reports = re.split(r"^@file\n", "\n".join(lines), flags=re.MULTILINE)
    if not done.ok or len(reports) != len(names):
        raise MachineError(
            f"ldd failed on the build: {'it timed out' if done.timed_out else done.output[-300:]}",
            fix="The toolchain needs glibc's ldd, and the usual grep, sed, xargs and readlink.",
        )
    return LoaderReport(tuple(map(_parse, names, reports)), next(iter(_tagged("runtime", preamble)), None))


def _parse(name: str, report: str) -> Loading:
    refused = _REFUSED.search(report)
    libraries = _tagged("real", report)
    refusal = refused[1] if refused else None
    if refusal is None and _tagged("status", report) != ("0",) and not libraries:
        refusal = " ".join(line.strip() for line in report.splitlines() if not line.startswith("@"))
    return Loading(
        name,
        libraries=libraries,
        not_found=tuple(dict.fromkeys(_NOT_FOUND.findall(report))),
        undefined=tuple((symbol, PurePosixPath(path).name) for symbol, path in _UNDEFINED.findall(report)),
        wrong_versions=tuple(_WRONG_VERSION.findall(report)),
        refusal=refusal,
    )


def _tagged(tag: str, text: str) -> tuple[str, ...]:
    return tuple(re.findall(rf"^@{tag} (.*)$", text, re.MULTILINE))
