"""Reusing an object across macros and edits, where the optimiser's input is the same.

That input is the frontend's unoptimised IR, which holds the effect of every macro and pragma, and the order of each
value's list of uses, which the optimiser follows. LLVM can hand both to a program before the first pass runs, and waits
for that program: pause.sh. So a miss is one ordinary compile, and a hit ends it after the frontend. Before version 22,
LLVM cannot print the order of uses there, so equal text proves nothing and the compile is not paused.
"""

from __future__ import annotations

import os
import re

from entries import Inputs, Output
from inputs import READ, files_read, first_lines
from job import Job
from observation import Observation
from step import Step
from system import HERE, digest, digest_bytes, read

RAISING_PRAGMA = re.compile(rb"diagnostic\s+(?:error|fatal)")


def decides_object(frontend: Job) -> bool:
    """Whether the IR and the options decide how this job ends.

    With -Werror they do not: a pragma that silences one of the optimiser's warnings leaves no trace in the IR.
    """
    makes_code = frontend.has("-emit-obj", "-emit-llvm-bc") and not frontend.has("-fembed-bitcode")
    return makes_code and not frontend.has_warnings_as_errors


def pragma_raises_warnings(step: Step, paused: Observation) -> bool:
    """True if a pragma turns warnings into errors, which makes reusing IR as unsafe as -Werror does."""
    paths = [use[1:] for use in _frontend_uses(paused, step) if use[0] == READ and os.path.isfile(use[1:])]
    return any(RAISING_PRAGMA.search(read(path)) for path in paths if not _is_library(path))


def pausing(frontend: Job) -> list[str]:
    # With no pass selected, LLVM calls the program once, for the initial IR.
    options = [f"-exec-on-ir-change={HERE}/pause.sh", "-filter-passes=none", "-preserve-ll-uselistorder"]
    return [*frontend.words[:2], *(word for option in options for word in ("-mllvm", option)), *frontend.words[2:]]


def key(step: Step, ir: bytes, paused: Observation, messages: bytes) -> str:
    """clang writes its depfile and its count of warnings last, so what decides those is in the key too."""
    files = [use for use, stamp in _frontend_uses(paused, step).items() if stamp[0].isdigit()] if step.depfile else []
    return digest(step.key, digest_bytes(_without_source_offsets(ir)), files, messages.count(b"warning: "))


def backend_was_plain(step: Step, output: Output) -> bool:
    """Whether it wrote nothing but the product and messages."""
    return step.owns(output.files) and not output.stdout


def backend_uses(step: Step, seen: Observation) -> dict[str, str]:
    """All but what only the frontend used: the compiler itself, files that options name, what the assembler reads."""
    job = step.jobs[0]
    named = {word.rpartition("=")[2] for word in job.without("-include", "-main-file-name").words[:-1]}
    only_frontend = {
        use
        for use in _frontend_uses(seen, step)
        if use not in seen.uses_since_pause and use[1:] not in named and not _is_library(use)
    }
    return {use: stamp for use, stamp in seen.uses.items() if use not in only_frontend}


def lines_warned_of(inputs: Inputs, output: Output) -> list[str]:
    """A use of each file that the optimiser's messages name, down to the last line named: an edit there moves it."""
    messages = os.fsdecode(output.stderr[output.stderr_before_pause :])
    return [
        first_lines(path, max(map(int, numbers)))
        for path, _ in files_read(inputs)
        if (name := os.path.basename(path)) in messages
        and (numbers := re.findall(rf"{re.escape(name)}:(\d+)", messages))
    ]


def _frontend_uses(seen: Observation, step: Step) -> dict[str, str]:
    """The uses from that of the source file to the pause."""
    uses, source = list(seen.uses_before_pause.items()), step.jobs[0].words[-1]
    start = next((index for index, (use, _) in enumerate(uses) if use[1:] == source), len(uses))
    return dict(uses[start:])


def _is_library(path: str) -> bool:
    return path.endswith(".so") or ".so." in path


def _without_source_offsets(ir: bytes) -> bytes:
    """Inline assembly carries its offset in the source text, for error messages only. Any edit before it moves that."""
    nodes = set(re.findall(rb"!srcloc !(\d+)", ir))
    if not nodes:
        return ir
    nodes -= set(re.findall(rb"!(?<!srcloc !)(?<!\n!)(%s)\b" % b"|".join(nodes), ir))  # equal nodes are shared
    return re.sub(rb"\n!(\d+) = !\{i\d\d [i\d ,-]+\}", lambda node: b"\n!" if node[1] in nodes else node[0], ir)
