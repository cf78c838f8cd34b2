"""Looking a step up in the cache; running and storing it on a miss."""

from __future__ import annotations

import os
import random
from collections.abc import Sequence
from functools import partial

import spare_slots
from command_line import from_portable
from compilation import Compilation
from entries import Entries, Entry, Hit, Output
from inputs import Files
from other_macros import OtherMacros
from step import Step
from storage import Remote, Storage
from system import MustRunInTurn, write

_MOST_COMPARISONS = 2  # each may run the preprocessor

_must_run_in_turn: set[str] = set()
"""The compilers whose steps were seen to write other files too, so that this worker does not try them again."""


class Cache:
    """The cache as one command sees it."""

    def __init__(self, scratch: str) -> None:
        self._scratch = scratch
        self._local = Storage()
        self._shared = Storage(Remote(scratch)) if os.environ.get("CCACHE_REMOTE_STORAGE") else self._local
        self._files = Files(self._local)
        self._may_reuse = not os.environ.get("CCACHE_RECACHE")
        self._ready: dict[Step, Hit | Output] = {}
        self.is_contained = True
        """Whether each step so far could be stored, and wrote no more than its product and its depfile."""

    def run(self, step: Step) -> Output:
        """Leave the step's files as running it would. Raises JobFailed."""
        prepared = self._ready.pop(step, None)
        result = prepared or self._find_or_compile(step, in_turn=True)
        if isinstance(result, Output):
            event, output = "miss", result
            if prepared:
                _write_files(output)
        elif random.random() * 100 < float(os.environ.get("ROCM_MATRIX_VERIFY_PERCENT") or 0):
            event, output = f"hit-{result.way}", self._compilation(step, in_turn=True).verify(result)
        else:
            event, output = f"hit-{result.way}", result.output
            _write_files(output)
        if any(output.files):  # a later step may read what this one wrote
            self._files.forget()
        self.is_contained &= step.is_storable and step.owns(output.files)
        step.report(event)
        return output

    def fill(self, step: Step) -> None:
        """See that the step is in the cache, and leave none of its files. Raises JobFailed and MustRunInTurn."""
        if isinstance(self._find_or_compile(step, in_turn=False), Output) and step.is_storable:
            step.report("miss")

    def prepare(self, steps: Sequence[Step]) -> None:
        """Work on steps that need nothing of one another side by side, so that `run` finds them done.

        They leave no file, so their order cannot show. If one fails or needs to write, `run` does them all in turn.
        """
        if len(steps) < 2 or not spare_slots.are_known() or steps[0].jobs[0].words[0] in _must_run_in_turn:
            return
        ready: dict[Step, Hit | Output] = {step: hit for step in steps if (hit := self._find(step, at_hand=True))}
        problems: list[Exception] = []

        def work_on(step: Step) -> None:
            try:
                if not problems:
                    ready[step] = Cache(self._scratch)._find_or_compile(step, in_turn=False)
            except Exception as problem:
                problems.append(problem)

        if len(left := [step for step in steps if step not in ready]) > 1:
            spare_slots.run_side_by_side([partial(work_on, step) for step in left])
            self._files.forget()
        if any(isinstance(problem, MustRunInTurn) for problem in problems):
            _must_run_in_turn.add(steps[0].jobs[0].words[0])
        outputs = {step: result.output if isinstance(result, Hit) else result for step, result in ready.items()}
        if not problems and all(step.owns(output.files) for step, output in outputs.items()):
            self._ready = ready

    def _find_or_compile(self, step: Step, *, in_turn: bool) -> Hit | Output:
        hit = self._find(step, at_hand=False)
        return hit or self._compilation(step, in_turn=in_turn).run(may_reuse=self._may_reuse)

    def _compilation(self, step: Step, *, in_turn: bool) -> Compilation:
        return Compilation(step, self._scratch, self._entries(step), self._files, in_turn=in_turn)

    def _entries(self, step: Step) -> Entries:
        # Making a plan or a bundle takes no longer than fetching one.
        return Entries(self._local if step.kind in ("plan", "bundle") else self._shared)

    def _find(self, step: Step, *, at_hand: bool) -> Hit | None:
        """Try the cheapest proofs first. Entries with the same files but other macros are left for last.

        A hit that is `at_hand` needs neither clang nor remote storage.
        """
        if not self._may_reuse:
            return None
        entries = Entries(self._local) if at_hand else self._entries(step)
        other_macros = OtherMacros(step, self._scratch, entries, self._files)
        undecided: list[Entry] = []
        for listed in entries.lists(step.key):
            for entry in sorted(listed, key=other_macros.distance):
                is_same = entry.macros == step.macros
                if not (is_same or other_macros.may_compare) or not self._files.hold(entry.inputs, entry.aliases):
                    continue
                if not is_same and not other_macros.are_never_spelt(entry):
                    undecided.append(entry)
                elif output := entries.load_output(entry.output):
                    return Hit("files" if is_same else "macros", step.key, entry.output, output)
        if at_hand:
            return None
        nearest: dict[str, Entry] = {}
        for entry in sorted(undecided, key=other_macros.distance):
            nearest.setdefault(entry.output, entry)
        return next(filter(None, map(other_macros.ask_clang, list(nearest.values())[:_MOST_COMPARISONS])), None)


def _write_files(output: Output) -> None:
    """All but the product, which has no name."""
    for name in filter(None, output.files):
        write(from_portable(name), output.files[name])
