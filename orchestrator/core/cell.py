"""One build of the matrix: everything that the matrix file says about it, resolved."""

from typing import Literal

from pydantic import field_serializer

from orchestrator.core.base import Frozen
from orchestrator.core.secrets import without_credentials

SourceKind = Literal["git", "path", "archive", "pypi", "debian"]
BuildSystem = Literal["cmake", "make", "wheel"]
Compiler = Literal["clang", "hipcc"]
Backend = Literal["hip", "cuda"]
EngineName = Literal["docker", "host"]


class Source(Frozen):
    kind: SourceKind
    location: str
    """A URL, an absolute path or a package name. An archive's may hold `{ref}`."""
    sha256: str | None = None

    @field_serializer("location", when_used="json")
    def _public_location(self, location: str) -> str:
        return without_credentials(location)


class ExpectedFailure(Frozen):
    reason: str
    cause: str | None = None
    """If set, a failure with another cause is still a failure."""


class Cell(Frozen):
    id: str
    groups: tuple[str, ...] = ()
    project: str
    ref: str | None = None
    """None is the default branch, the newest release, or a source that has no versions."""
    source: Source
    family: str | None = None
    """The catalog project whose facts apply: its own name, or the one that a fork is `like`."""
    build: BuildSystem = "cmake"
    rocm: str | None = None
    """None where the matrix does not say and cannot know: the host engine, a user's image, CUDA."""
    distro: str | None = None
    compiler: Compiler = "clang"
    targets: tuple[str, ...] = ()
    """Canonical and sorted. Empty is `targets = "default"`: none is named."""
    flags: dict[str, str] = {}
    env: dict[str, str] = {}
    backend: Backend = "hip"
    engine: EngineName = "docker"
    image: str | None = None
    timeout: int = 7200
    """Seconds that each of configuring and building may take."""
    waive: dict[str, str] = {}
    """Finding id to the reason for accepting it."""
    xfail: ExpectedFailure | None = None
    skip: str | None = None

    def axes(self) -> dict[str, str]:
        """The cell's coordinates, spelt as `--only` takes them."""
        named = {
            "project": self.project,
            "ref": self.ref,
            "rocm": self.rocm,
            "distro": self.distro,
            "compiler": self.compiler,
            "targets": ";".join(self.targets) or "default",
            "backend": self.backend,
            "engine": self.engine,
            "build": self.build,
            "image": self.image,
        }
        return {
            **{axis: value for axis, value in named.items() if value is not None},
            **{f"flags.{name}": value for name, value in self.flags.items()},
            **{f"env.{name}": value for name, value in self.env.items()},
        }
