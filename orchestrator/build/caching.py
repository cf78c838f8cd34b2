"""The environment that puts a build behind the compiler cache, and what the cache did for it."""

import hashlib
from collections import Counter, defaultdict

from orchestrator.core.facts import CacheUse, Toolchain
from orchestrator.core.findings import Finding, Severity, some_lines
from orchestrator.core.layout import GUEST

LAUNCHER_DIR = GUEST / "compiler_cache"
LAUNCHER_NAME = "launcher.sh"


def cache_environment(
    toolchain: Toolchain,
    *,
    launcher: str,
    cache_dir: str,
    private_dir: str | None,
    root: str,
    stats_log: str,
    split: bool,
    remote: str | None,
    verify_percent: float = 0,
    script: str | None = None,
) -> dict[str, str]:
    """`launcher` is the absolute path of LAUNCHER_NAME in the workspace's copy of LAUNCHER_DIR.

    With a `private_dir`, as for code that the user has not vouched for, the build only reads `cache_dir`. It writes to
    the private folder, and is told nothing of the remote storage. Builds with the same `script` are taken to run much
    the same commands, so the cache notes them for guest/compiler_cache/ahead.py.
    """
    environment = {
        **{f"CMAKE_{language}_COMPILER_LAUNCHER": launcher for language in ("C", "CXX", "HIP", "CUDA")},
        "ROCM_MATRIX_CACHE": private_dir or cache_dir,
        "ROCM_MATRIX_SPLIT": "1" if split else "0",
        "ROCM_MATRIX_CACHE_LOG": stats_log,
        "ROCM_MATRIX_TMP": f"{root}/launcher-tmp",
        "ROCM_MATRIX_TOOLCHAIN": hashlib.sha256(toolchain.identity.encode()).hexdigest()[:16],
        # ggml puts a ccache of its own in front of the launcher. This idles it.
        "CCACHE_DISABLE": "1",
    }
    if private_dir:
        environment["ROCM_MATRIX_READ_ONLY_CACHE"] = cache_dir
    if toolchain.image is None:  # on the host, each cell has another root
        environment["ROCM_MATRIX_MOVING_ROOT"] = root
    elif script:
        environment["ROCM_MATRIX_RECIPE"] = hashlib.sha256(f"{toolchain.identity} {script}".encode()).hexdigest()[:16]
    if verify_percent:
        environment["ROCM_MATRIX_VERIFY_PERCENT"] = str(verify_percent)
    if remote and toolchain.ccache and not private_dir:
        # The second is its name before ccache 4.7.
        environment |= {"CCACHE_REMOTE_STORAGE": remote, "CCACHE_SECONDARY_STORAGE": remote}
    return environment


def read_cache_use(log: str) -> CacheUse:
    """Sum up the log of guest/compiler_cache/events.py. A split HIP compile counts for each target and for the host."""
    details = defaultdict(list)
    for line in log.splitlines():
        event, _, detail = line.partition(" ")
        details[event].append(detail)
    hits = Counter(label for way in ("files", "macros", "tokens", "ir") for label in details[f"hit-{way}"])
    compiled_ahead = (hits & Counter(details["ahead"])).total()  # the build hit them, but it had paid for them
    return CacheUse(
        hits=hits.total() - compiled_ahead,
        misses=len(details["miss"]) + len(details["untouched"]) + compiled_ahead,
        verified=len(details["verified"]),
        stale=tuple(sorted(details["stale"])),
        not_stored=tuple(sorted(details["not-stored"] + details["untouched"])),
        unusable=next(iter(details["uncached"]), None),
    )


def cache_findings(use: CacheUse) -> list[Finding]:
    """Report a hit that was wrong, and a build from which the cache could keep nothing."""
    findings = []
    if use.stale:
        findings.append(
            Finding(
                cause="stale-cache-entry",
                message=f"{len(use.stale)} of {len(use.stale) + use.verified} cache hits that were compiled again "
                "differ from the fresh compile. Their entries are evicted.",
                evidence=some_lines(use.stale),
                fix="Run again with --verify-cache 100 to check every hit. Unless something else writes to this "
                "cache, this is a bug in rocm-matrix: please report it.",
                machine_fault=True,
            )
        )
    stored_nothing = use.misses and len(use.not_stored) >= use.misses + use.hits
    if use.unusable or stored_nothing:
        findings.append(
            Finding(
                cause="cache-unusable",
                severity=Severity.WARNING,
                message=f"This toolchain's compiles could not be cached: {use.unusable or use.not_stored[0]}",
                evidence=some_lines(use.not_stored),
                fix="The build is sound, but the next cell compiles these files again. See docs/caching.md.",
            )
        )
    return findings
