"""Finding the first value of a sequence at which one particular failure appears."""

import re
from collections.abc import Callable, Sequence
from itertools import groupby
from typing import Literal

from orchestrator.core.base import Frozen
from orchestrator.core.errors import BadInput, MachineError
from orchestrator.core.findings import Finding
from orchestrator.core.result import Result, Status

Verdict = Literal["good", "bad", "skip"]

_ERROR_TEXT = re.compile(r"(?:\berror|\bError at \S+ \(\w+\)): +(.*)")
_MOVING_PARTS = re.compile(r"\S*/|\b(?:0x[0-9a-f]+|\d+)\b")


class Signature(Frozen):
    """What makes two failures the same one."""

    cause: str
    detail: str = ""
    """For an unknown cause: its first error, without the folders and numbers that move as code is edited."""

    @classmethod
    def of(cls, finding: Finding) -> "Signature":
        if finding.cause != "unknown":
            return cls(cause=finding.cause)
        line = finding.evidence.partition("\n")[0] or finding.message
        error = _ERROR_TEXT.search(line)
        return cls(cause=finding.cause, detail=_MOVING_PARTS.sub("", error[1] if error else line).strip())

    def __str__(self) -> str:
        return f"{self.cause} ({self.detail})" if self.detail else self.cause


class Trial(Frozen):
    """What running one value showed."""

    failures: tuple[Signature, ...] = ()
    """The root cause first."""
    remarks: tuple[Signature, ...] = ()
    """Findings that did not fail the cell."""
    on_gpu: bool = False
    impossible: str | None = None
    """Why this value cannot be run at all."""
    log: str | None = None

    @classmethod
    def of(cls, result: Result) -> "Trial":
        """A fault of the machine is no verdict on the value, so it is raised."""
        if result.status is Status.ERROR:
            fault = next(finding for finding in result.findings if finding.machine_fault)
            fix = f"{fault.fix} The same command then resumes.".strip()
            raise MachineError(f"{result.id}: {fault.message}", fix=fix, cause=fault.cause)
        return cls(
            failures=tuple(Signature.of(finding) for finding in result.findings if finding.blocks),
            remarks=tuple(Signature.of(finding) for finding in result.findings if not finding.blocks),
            on_gpu=any(run.target for run in result.smokes),
            impossible=result.cell.skip,
            log=result.logs.get(result.stage) if result.stage else None,
        )


class Step(Frozen):
    value: str
    verdict: Verdict
    reason: str
    log: str | None = None


class Bisection(Frozen):
    signature: Signature
    first_bad: str | None
    """None if skipped values hide it."""
    last_good: str
    candidates: tuple[str, ...]
    """The first bad value is one of these. The last is known to be bad."""
    steps: tuple[Step, ...]


def bisect(
    values: Sequence[str],
    probe: Callable[[str], Trial],
    *,
    cause: str | None = None,
    on_step: Callable[[Step], None] = lambda step: None,
) -> Bisection:
    """`values` run from a good one to a bad one. Both ends are tried, and no value is tried twice."""
    if len(values) < 2:
        raise BadInput("--good and --bad are the same, so there is nothing between them.")
    steps: dict[int, Step] = {}
    good, bad = 0, len(values) - 1
    reference = probe(values[bad])
    signature = _signature(values[bad], reference, cause)

    def judge(index: int, trial: Trial) -> Step:
        verdict, reason = _verdict(trial, signature, reference)
        steps[index] = Step(value=values[index], verdict=verdict, reason=reason, log=trial.log)
        on_step(steps[index])
        return steps[index]

    judge(bad, reference)
    if (start := judge(good, probe(values[good]))).verdict != "good":
        raise BadInput(f"{start.value} is not good: {start.reason}.", fix="Give a --good at which the cell passes.")
    while untried := [index for index in range(good + 1, bad) if index not in steps]:
        index = _next_to_try(untried)
        verdict = judge(index, probe(values[index])).verdict
        good, bad = (index if verdict == "good" else good), (index if verdict == "bad" else bad)
    return Bisection(
        signature=signature,
        first_bad=values[bad] if bad == good + 1 else None,
        last_good=values[good],
        candidates=tuple(values[good + 1 : bad + 1]),
        steps=tuple(steps.values()),
    )


def _next_to_try(untried: list[int]) -> int:
    """The middle of the longest run of untried values. Skips come in runs, so a skip's neighbour is a poor bet."""
    runs = [[index for _, index in run] for _, run in groupby(enumerate(untried), lambda pair: pair[1] - pair[0])]
    longest = max(runs, key=len)
    return longest[len(longest) // 2]


def _signature(value: str, trial: Trial, cause: str | None) -> Signature:
    seen = trial.failures + trial.remarks if cause else trial.failures
    for signature in seen:
        if cause in (None, signature.cause):
            return signature
    if trial.impossible:
        raise BadInput(f"{value} cannot be run: {trial.impossible}.")
    if trial.failures:
        raise BadInput(f"{value} fails with {trial.failures[0]}, not with {cause}.", fix="Correct or drop --cause.")
    raise BadInput(f"{value} is not bad: the cell passes.", fix="Check --bad and --until. If it is flaky, add --repeat.")


def _verdict(trial: Trial, signature: Signature, reference: Trial) -> tuple[Verdict, str]:
    if signature in trial.failures or (signature in trial.remarks and signature not in reference.failures):
        return "bad", f"it shows {signature}"
    if trial.impossible:
        return "skip", trial.impossible
    if trial.failures:
        return "skip", f"it fails differently, with {trial.failures[0]}"
    if reference.on_gpu and not trial.on_gpu:
        return "skip", "no GPU ran it"
    return "good", "it passes"
