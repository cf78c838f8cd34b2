"""Asking apt which versions of a package Debian has. apt knows the mirror and checks the signatures."""

import re
import shutil
import time
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

from debian.deb822 import Packages, Sources
from debian.debian_support import Version

from orchestrator.core.errors import MachineError
from orchestrator.core.home import write_atomically
from orchestrator.core.layout import GUEST
from orchestrator.core.secrets import without_credentials
from orchestrator.engines.protocol import Access, Completed
from orchestrator.sources.context import Context, not_found
from orchestrator.sources.urls import public_url

_FRESH_SECONDS = 600
_TIMEOUT = 900


@dataclass(frozen=True)
class DebianSource:
    version: str
    files: dict[str, str]
    """URL to SHA-256."""

    @property
    def upstream_version(self) -> str:
        return str(Version(self.version).upstream_version)


def find_versions(context: Context, package: str, *, binary: bool = False) -> list[DebianSource]:
    """Oldest first. The answer is kept for a few minutes, so that the processes of one run share it."""
    if not re.fullmatch(r"[a-z0-9][a-z0-9+.-]{1,100}", package):
        raise not_found(f"{package!r} cannot be the name of a Debian package.", "Check the package's name.")
    kind, other = ("binary", "source") if binary else ("source", "binary")
    kept = context.cache.home.folder("pins") / f"debian-{kind}-{package}.txt"
    with context.cache.lock(f"debian-{package}"):
        with suppress(OSError, ValueError):
            if 0 <= time.time() - kept.stat().st_mtime < _FRESH_SECONDS:
                return parse_index(kept.read_text(encoding="utf-8"))
        context.log(f"Looking up {package} in Debian stable, stable-backports and testing")
        done = _ask_apt(context, package, kind)
        if not done.ok:
            raise MachineError(
                f"apt cannot read Debian's {kind} index: " + " ".join(done.output.splitlines()[-3:]),
                fix="Check the network, and the matrix's `network` setting if containers need one.",
                cause="download-failed",
            )
        versions = parse_index(done.output)
        if not versions:
            raise not_found(
                f"Debian stable, stable-backports and testing have no {kind} package {package!r}.",
                f"Give the name of the {kind} package, which may differ from the {other} package's.",
            )
        write_atomically(kept, without_credentials(done.output))
        return versions


def parse_index(output: str) -> list[DebianSource]:
    """Read what guest/scripts/debian-index.sh prints."""
    lines = output[output.index("\nMirror: ") + 1 :].splitlines()
    head, *paragraphs = Packages.iter_paragraphs(lines, use_apt_pkg=False)
    mirror, found = public_url(head["Mirror"]).rstrip("/"), {}
    for paragraph in paragraphs:
        if "Checksums-Sha256" in paragraph:
            rows = Sources(paragraph.dump())["Checksums-Sha256"]
            files = {f"{paragraph['Directory']}/{row['name']}": row["sha256"] for row in rows}
        elif paragraph["Package"] == head["Package"] and "Filename" in paragraph:
            files = {each["Filename"]: each["SHA256"] for each in _with_siblings(paragraph, paragraphs)}
        else:
            continue
        found[paragraph["Version"]] = {f"{mirror}/{quote(name)}": sha256 for name, sha256 in files.items()}
    versions = head.get("Versions", "").split()
    if not all(map(found.get, versions)):
        raise ValueError("the index is cut short")
    return [DebianSource(version, found[version]) for version in sorted(versions, key=Version)]


def _with_siblings(package: Packages, paragraphs: list[Packages]) -> list[Packages]:
    """Add the packages of the same build that it depends on, and those that hold the build's headers."""
    siblings = {
        each["Package"]: each for each in paragraphs if each["Version"] == package["Version"] and "Filename" in each
    }
    chosen = [package["Package"]]
    for name in chosen:
        needed = (alternatives[0]["name"] for alternatives in siblings[name].relations.get("depends") or ())
        chosen += [each for each in dict.fromkeys(needed) if each in siblings and each not in chosen]
    return [siblings[name] for name in dict.fromkeys([*chosen, *(each for each in siblings if each.endswith("-dev"))])]


def _ask_apt(context: Context, package: str, kind: str) -> Completed:
    argv = ["sh", "-c", (GUEST / "scripts/debian-index.sh").read_text(encoding="utf-8"), "sh", package, kind]
    try:
        engine = context.docker()
        workspace = engine.open(engine.debian_base(context.log), Access(network=context.network or "bridge"))
    except MachineError as error:
        context.stop_if_aborted()
        if not (shutil.which("apt-get") and Path("/usr/share/keyrings/debian-archive-keyring.gpg").exists()):
            raise
        context.log(f"{error.message} Asking this machine's apt instead.")
        with context.cache.home.scratch() as scratch:
            done = context.processes.capture(argv, cwd=scratch)
        return Completed(exit_code=done.returncode, output=done.stdout + (done.stderr if done.returncode else ""))
    with closing(workspace):
        return workspace.run(argv, timeout=_TIMEOUT)
