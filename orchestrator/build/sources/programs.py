"""Running the host's git, patch and apt, so that they end with the run."""

import subprocess
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from orchestrator.build.sources.context import Context
from orchestrator.core.errors import MachineError


@contextmanager
def started(
    argv: Sequence[str], *, cwd: Path | None = None, env: Mapping[str, str] | None = None
) -> Iterator["subprocess.Popen[bytes]"]:
    pipe = subprocess.PIPE
    try:
        process = subprocess.Popen(argv, cwd=cwd, env=env, stdin=subprocess.DEVNULL, stdout=pipe, stderr=pipe)
    except FileNotFoundError:
        raise MachineError(f"This source needs `{argv[0]}`, which is not installed.", fix="Install it.") from None
    with process:
        try:
            yield process
        finally:
            process.terminate()


def run_program(
    context: Context, argv: Sequence[str], *, cwd: Path | None = None, env: Mapping[str, str] | None = None
) -> "subprocess.CompletedProcess[str]":
    with started(argv, cwd=cwd, env=env) as process:
        while True:
            context.stop_if_aborted()
            with suppress(subprocess.TimeoutExpired):
                out, err = process.communicate(timeout=0.2)
                # Standard output holds file names, which must come back as the bytes they were.
                names, messages = out.decode(errors="surrogateescape"), err.decode(errors="replace")
                return subprocess.CompletedProcess(argv, process.returncode, names, messages)
