"""Dockerfile instructions that fetch what `Sources` fetches. They run as root, with git, tar, patch and python3."""

from pathlib import Path, PurePosixPath
from shlex import quote
from urllib.parse import quote as percent_encode

from orchestrator.build.quoting import comment, json_form, literal_word, run_instruction
from orchestrator.build.sources import debian
from orchestrator.build.sources.archive import archive_url
from orchestrator.build.sources.folder import MARKS_OF_A_TOOL, NEVER_SOURCE
from orchestrator.build.sources.git import ref_names
from orchestrator.build.sources.urls import file_name, local_path, public_url
from orchestrator.core.cell import Source
from orchestrator.core.errors import MachineError
from orchestrator.core.facts import SourcePin

_DOWNLOAD, _UNPACKED, _CONTEXT, _CLONE = (f"/tmp/source-{name}" for name in ("archive", "files", "context", "clone"))
_REMOVE_FOUND = "-prune -exec rm -rf {} +"
# zipfile alone would lose links and the executable bit.
_UNZIP = """import os, stat, sys, zipfile
archive = zipfile.ZipFile(sys.argv[1])
for member in archive.infolist():
    path, mode = archive.extract(member, sys.argv[2]), member.external_attr >> 16
    if stat.S_ISLNK(mode):
        os.remove(path)
        os.symlink(archive.read(member), path)
    elif mode & stat.S_IXUSR:
        os.chmod(path, 0o755)"""


def source_instructions(source: Source, ref: str | None, pin: SourcePin | None, destination: str) -> str:
    """Without a pin, a git ref is fetched by name and an archive is checked only if the matrix has its checksum."""
    if source.kind == "path" and ref is None and (pin is None or pin.sha256):
        lines = _folder(source.location, destination)
    elif source.kind in ("git", "path"):
        lines = _git(source.location, ref, pin, destination)
    elif pin and pin.url:
        lines = _archive(pin.url, pin.sha256, destination)
        for url, sha256 in pin.extra_files.items():
            lines += _archive(url, sha256, f"{destination}/{debian.subfolder(url)}")
        if debian.is_patched(pin):
            lines.append(_run(f"cd {quote(destination)}", debian.APPLY_PATCHES))
    elif source.kind == "archive":
        lines = _archive(archive_url(source, ref), source.sha256, destination)
    else:
        raise MachineError(
            f"The Dockerfile needs the address of {source.location}'s files, which only its index knows.",
            fix="Run again where the package index can be reached.",
        )
    if public_url(source.location) != source.location:
        lines.insert(0, comment("Credentials are left out of the source's URL."))
    return "\n".join(lines)


def _run(*commands: str) -> str:
    return run_instruction(" \\\n && ".join(commands))


def _context_note(folder: str | Path) -> str:
    return comment(f"Give this folder as the build context: docker build -f THIS_FILE {quote(str(folder))}")


def _make_way(destination: str) -> str:
    return f"rm -rf {quote(destination)} && mkdir -p {quote(str(PurePosixPath(destination).parent))}"


def _archive(url: str, sha256: str | None, destination: str) -> list[str]:
    if path := local_path(url):
        pattern = "".join(f"[{c}]" if c in "*?[" else c for c in path.name)
        obtain = [_context_note(path.parent), f"COPY {json_form(literal_word(f'./{pattern}'), _DOWNLOAD)}"]
    else:
        obtain = [f"ADD {percent_encode(url, safe='%/:?=&@+,;[]')} {_DOWNLOAD}"]
    check = [f"echo {quote(f'{sha256}  {_DOWNLOAD}')} | sha256sum -c -"] if sha256 else []
    unpack = _run(
        *check,
        f"mkdir {_UNPACKED} && {_unpack_command(file_name(url))}",
        f"top=$(find {_UNPACKED} -mindepth 1 -maxdepth 1)",
        f'if [ ! -d "$top" ]; then top={_UNPACKED}; fi',
        f'{_make_way(destination)} && mv "$top" {quote(destination)}',
        f"rm -rf {_UNPACKED} {_DOWNLOAD}",
    )
    return [*obtain, unpack]


def _unpack_command(name: str) -> str:
    tar = f"tar -xf {_DOWNLOAD} --no-same-owner -C {_UNPACKED}"
    if name.endswith((".tar", ".tar.gz", ".tgz", ".tar.zst")):
        return tar
    python = f"python3 -m tarfile -e {_DOWNLOAD} {_UNPACKED}"  # tar would need the xz or bzip2 program
    if name.endswith((".tar.xz", ".tar.bz2")):
        return python
    unzip = f"python3 -c {quote(_UNZIP)} {_DOWNLOAD} {_UNPACKED}"
    return unzip if name.endswith(".zip") else f"{{ {tar} || {python} || {unzip}; }}"


def _folder(folder: str, destination: str) -> list[str]:
    made_by_a_tool = " -o ".join(f"-exec test -e {{}}/{name} ';'" for name in MARKS_OF_A_TOOL)
    tidy = _run(
        f"cd {_CONTEXT}",
        "if [ -d .git ]; then git -c core.fsmonitor=false clean -fdXq; fi",
        f"find . -mindepth 1 -type d '(' {made_by_a_tool} ')' ! -exec test -e {{}}/CMakeLists.txt ';' {_REMOVE_FOUND}",
        f"find . '(' {' -o '.join(f'-name {name}' for name in NEVER_SOURCE)} ')' {_REMOVE_FOUND}",
        f"cd / && {_make_way(destination)} && mv {_CONTEXT} {quote(destination)}",
    )
    return [_context_note(folder), f"COPY . {_CONTEXT}", tidy]


def _git(location: str, ref: str | None, pin: SourcePin | None, destination: str) -> list[str]:
    lines, url, tree = [], public_url(location), PurePosixPath(_CLONE)
    if folder := local_path(location):
        top = (local_path(pin.url) if pin and pin.url else None) or folder
        if folder.resolve().is_relative_to(top):
            tree /= folder.resolve().relative_to(top)
        lines, url = [_context_note(top), f"COPY . {_CONTEXT}"], _CONTEXT
    names = ref_names(ref)
    wanted = quote(pin.revision if pin else ref if ref and f"refs/tags/{ref}" in names else names[0])
    if pin is None:
        lines.append(comment("The repository could not be reached, so this ref is not pinned to a commit."))
    fetch = _run(
        f"git init -q {_CLONE} && cd {_CLONE}",
        f"git remote add -- origin {quote(url)}",
        f"ref={wanted}",
        # A short commit, and any commit on some servers, can be had only with all the history.
        """{ git fetch -q --depth 1 -- origin "$ref" && ref=FETCH_HEAD || git fetch -q origin '+refs/*:refs/_/*'; }""",
        'commit=$(git rev-parse --verify --end-of-options "$ref^{commit}")',
        'git checkout -q "$commit" && git submodule -q update --init --recursive',
        f"find . -name .git {_REMOVE_FOUND}",
        f"cd / && {_make_way(destination)} && mv {quote(str(tree))} {quote(destination)}",
    )
    return [*lines, fetch]
