"""From a source and a ref to a folder of files. Nothing that is fetched is ever run on this machine."""

from orchestrator.build.sources.cache import Fetched
from orchestrator.build.sources.service import Sources

__all__ = ["Fetched", "Sources"]
