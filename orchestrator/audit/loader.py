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
_SCRIPT = r"""
command -v ldd >/dev/null || { echo 'The toolchain has no ldd.'; exit 1; }
own=$1; shift
for runtime in "${ROCM_PATH:-/nonexistent}"/lib*/libamdhip64.so "${ROCM_PATH:-/nonexistent}"/lib/*/libamdhip64.so; do
  if [ -e "$runtime" ]; then echo "@runtime $(readlink -f "$runtime")"; break; fi
done
for file; do
  echo "@file"
  folders=${own:+${file%/*}:$own:}${LD_LIBRARY_PATH-}
  LC_ALL=C LD_LIBRARY_PATH="${folders%:}" ldd -r "$file" 2>&1
  printf '\n@status %s\n' $?
done
"""
_FOUND = re.compile(r"^.* => (.*) \(0x[0-9a-f]*\)$", re.MULTILINE)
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
    loadings = [each for report in reports for each in report.loadings]
    real = _real_paths(workspace, sorted({path for each in loadings for path in each.libraries}))
    resolved = (each._replace(libraries=tuple(real[path] for path in each.libraries)) for each in loadings)
    return LoaderReport(tuple(resolved), reports[0].runtime)


def _real_paths(workspace: Workspace, paths: Sequence[str]) -> dict[str, str]:
    if not paths:
        return {}
    printed = _run(workspace, ["readlink", "-mz", "--", *paths], {})
    return dict(zip(paths, printed.split("\0")[:-1], strict=True))


def _ask(
    workspace: Workspace, folder: str, names: Sequence[str], own_folders: str, env: Mapping[str, str]
) -> LoaderReport:
    command = ["sh", "-c", _SCRIPT, "sh", own_folders, *(f"{folder}/{name}" for name in names)]
    printed = _run(workspace, command, env)
    preamble, *reports = re.split(r"^@file\n", printed, flags=re.MULTILINE)
    if len(reports) != len(names):
        raise _failure(printed)
    return LoaderReport(tuple(map(_parse, names, reports)), next(iter(_tagged("runtime", preamble)), None))


def _run(workspace: Workspace, command: Sequence[str], env: Mapping[str, str]) -> str:
    done = workspace.run(command, env=env, timeout=_TIMEOUT)
    if not done.ok:
        raise _failure("it timed out" if done.timed_out else done.output)
    return done.output


def _failure(said: str) -> MachineError:
    return MachineError(
        f"ldd failed on the build: {said[-300:]}", fix="The toolchain needs glibc's ldd, and GNU's readlink."
    )


def _parse(name: str, report: str) -> Loading:
    refused = _REFUSED.search(report)
    libraries = tuple(_FOUND.findall(report))
    refusal = refused[1] if refused else None
    if refusal is None and _tagged("status", report) != ("0",) and not libraries:
        refusal = " ".join(line.strip() for line in report.splitlines() if line and not line.startswith("@"))
    # An extension module gets symbols from its interpreter; they would crowd out the real ones.
    is_lent = audit_facts().interpreter_symbols.match
    undefined = [(symbol, PurePosixPath(path).name) for symbol, path in _UNDEFINED.findall(report)]
    return Loading(
        name,
        libraries=libraries,
        not_found=tuple(dict.fromkeys(_NOT_FOUND.findall(report))),
        undefined=tuple((symbol, wanted_by) for symbol, wanted_by in undefined if not is_lent(symbol)),
        wrong_versions=tuple(_WRONG_VERSION.findall(report)),
        refusal=refusal,
    )


def _tagged(tag: str, text: str) -> tuple[str, ...]:
    return tuple(re.findall(rf"^@{tag} (.*)$", text, re.MULTILINE))
