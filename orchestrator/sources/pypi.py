"""A Python package's sdist or wheel, from the index that pip would use. Its setup.py is not run."""

from __future__ import annotations

import configparser
import os
import platform
import sys
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING

import platformdirs
from packaging.utils import InvalidName, InvalidWheelFilename, canonicalize_name, parse_wheel_filename
from packaging.version import InvalidVersion, Version

from orchestrator.core.cell import Source
from orchestrator.core.errors import BadInput, MachineError
from orchestrator.core.facts import SourcePin
from orchestrator.sources.archive import tree_key, unpack
from orchestrator.sources.cache import Fetched, cache_key
from orchestrator.sources.context import Context, not_found, unknown_ref
from orchestrator.sources.download import TIMEOUT, Missing, download, http_errors
from orchestrator.sources.release import fetch_files, files_of
from orchestrator.sources.urls import public_url, with_credentials

if TYPE_CHECKING:
    from pypi_simple import DistributionPackage


def pin(context: Context, source: Source, ref: str | None) -> SourcePin:
    if ref is None:
        return _resolve(context, source, None)
    key = cache_key("wheel" if source.binary else "pypi", public_url(_index()), source.location, ref)
    return context.cache.lasting_pin(key, lambda: _resolve(context, source, ref))


def fetch(context: Context, source: Source, pin: SourcePin) -> Fetched:
    if pin.url is None or pin.sha256 is None:
        return fetch(context, source, _resolve(context, source, pin.revision))

    def obtain(url: str, file: Path, sha256: str | None) -> Path:
        try:
            download(context, with_credentials(url, _index()), file, sha256)
        except Missing:
            context.cache.forget(pin)
            raise
        return file

    def make(work: Path) -> Path:
        return unpack(obtain(pin.url or "", work / "sdist", pin.sha256), work / "tree")

    if source.binary:
        return fetch_files(context, files_of(pin), obtain)
    return context.cache.tree(tree_key(pin.sha256), make, context.log)


def releases(context: Context, source: Source) -> list[str]:
    return [str(version) for version in _released(_files(context, source))]


def _index() -> str:
    """Return the index that pip is set to use. Taking the public one instead could fetch a stranger's namesake."""
    if url := os.environ.get("PIP_INDEX_URL"):
        return url
    named = os.environ.get("PIP_CONFIG_FILE", "")
    files = [  # a later one wins
        *(Path(folder, "pip.conf") for folder in platformdirs.site_config_dir("pip", multipath=True).split(os.pathsep)),
        Path("/etc/pip.conf"),
        Path.home() / ".pip/pip.conf",
        platformdirs.user_config_path("pip") / "pip.conf",
        Path(sys.prefix, "pip.conf"),
        Path(named),
    ]
    settings = configparser.RawConfigParser()
    try:
        settings.read([] if named == os.devnull else files, encoding="utf-8-sig")
    except (configparser.Error, UnicodeDecodeError) as error:
        fix = "`pip config debug` lists its files. Correct them, or set PIP_INDEX_URL."
        raise BadInput(f"pip's configuration cannot be read ({type(error).__name__}).", fix=fix) from None
    keys = product(("install", "global"), ("index-url", "index_url"))
    return next((settings.get(*key) for key in keys if settings.has_option(*key)), "")


def _resolve(context: Context, source: Source, ref: str | None) -> SourcePin:
    files = _files(context, source)
    released = _released(files) or list(files)
    wanted = _version(ref) if ref else max(released, default=None)
    version = next((version for version in files if version == wanted), None)
    if version is None:
        kind = f"Linux wheel for {platform.machine()}" if source.binary else "sdist"
        message = f"{source.location} has no {kind}{f' of version {ref!r}' if ref else ''}."
        raise unknown_ref(message, ref, [str(version) for version in released])
    chosen = files[version]
    sha256 = chosen.digests.get("sha256")
    if sha256 is None:
        with context.cache.home.scratch() as scratch:
            sha256 = download(context, with_credentials(chosen.url, _index()), scratch / "sdist", None)
            if not source.binary:
                context.cache.tree(tree_key(sha256), lambda work: unpack(scratch / "sdist", work / "tree"), context.log)
    return SourcePin(revision=str(version), url=public_url(chosen.url), sha256=sha256.lower())


def _released(files: dict[Version, DistributionPackage]) -> list[Version]:
    return [version for version, file in files.items() if not (version.is_prerelease or file.is_yanked)]


def _version(text: str | None) -> Version | None:
    try:
        return Version(text or "")
    except InvalidVersion:
        return None


def _files(context: Context, source: Source) -> dict[Version, DistributionPackage]:
    """Return one file for each version, oldest first. Wheels for several Pythons hold the same GPU code."""
    import pypi_simple  # a quarter of the tool's start-up time, which a pinned ref does not need

    name, index = source.location, _index() or pypi_simple.PYPI_SIMPLE_ENDPOINT
    shown = public_url(index)

    def attempt() -> list[DistributionPackage]:
        with http_errors(shown), pypi_simple.PyPISimple(index) as client:
            return client.get_project_page(canonicalize_name(name, validate=True), timeout=TIMEOUT).packages

    context.log(f"Looking up {name} in {shown}")
    try:
        packages = context.retrying(shown, lambda: context.abandoning(attempt))
    except (InvalidName, pypi_simple.NoSuchProjectError):
        raise not_found(f"{shown} has no package {name!r}.", "Check the package's name.") from None
    except (ValueError, pypi_simple.UnsupportedRepoVersionError):
        raise MachineError(
            f"{shown} did not answer like a package index.", fix="Check PIP_INDEX_URL and pip.conf."
        ) from None
    files = {
        version: package
        for package in sorted(packages, key=lambda package: (not package.is_yanked, package.filename))
        if _fits(package, source) and (version := _version(package.version))
    }
    return {version: files[version] for version in sorted(files)}


def _fits(package: DistributionPackage, source: Source) -> bool:
    if not source.binary:
        return package.package_type == "sdist"
    try:
        platforms = {tag.platform for tag in parse_wheel_filename(package.filename)[3]}
    except InvalidWheelFilename:
        return False
    for_glibc = (each for each in platforms if each.startswith(("linux", "manylinux")))
    return "any" in platforms or any(each.endswith(f"_{platform.machine()}") for each in for_glibc)
