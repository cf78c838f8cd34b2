"""Running a step under observation, and storing what it read and wrote."""

from __future__ import annotations

import os
import socket
from contextlib import ExitStack, suppress

import optimizer_input
from command_line import from_portable, moving_root, to_portable
from entries import Entries, Entry, Hit, Inputs, Output
from events import report
from inputs import Files
from job import Job
from observation import WAS_ENDED, Observation, ObservedRun, Uncacheable
from step import Step
from system import CannotObserve, JobFailed, MustRunInTurn, discard, read

_cannot_pause: set[str] = set()
"""The compilers that have refused the options for pausing, so that this worker does not try them again."""


class Compilation:
    def __init__(self, step: Step, scratch: str, entries: Entries, files: Files, *, in_turn: bool) -> None:
        """Unless it runs `in_turn`, the step leaves no file. Its output still has the depfile."""
        self._step = step
        self._in_turn = in_turn
        self._depfile_stand_in = f"{step.folder}/depfile"
        self._scratch = scratch
        self._entries = entries
        self._files = files
        self._ir_key: str | None = None
        self._stderr_before_pause = 0

    def run(self, *, may_reuse: bool) -> Output | Hit:
        """A Hit if clang was stopped, because the IR that its frontend made has been compiled before."""
        step, run = self._step, ObservedRun(self._step, self._scratch, is_confined=not self._in_turn)
        self._ir_key = None
        for job in step.jobs:
            if job is step.frontend and job.words[0] not in _cannot_pause and optimizer_input.decides_object(job):
                exit_code, hit = self._run_with_pause(run, may_reuse)
                if hit:
                    return hit
                if exit_code and b"Unknown command line argument '-preserve-ll-uselistorder" in read(run.stderr):
                    _cannot_pause.add(job.words[0])
                    return self.run(may_reuse=may_reuse)
            else:
                exit_code = run.wait(run.start(self._as_run(job).words))
            if exit_code == WAS_ENDED and not self._in_turn:
                raise MustRunInTurn
            if exit_code:
                if not run.observation().started:
                    raise CannotObserve(f"compiles cannot be watched here: {os.fsdecode(read(run.stderr))}")
                raise JobFailed(exit_code, read(run.stdout), read(run.stderr))
        return self._store(run)

    def verify(self, hit: Hit) -> Output:
        """Compile afresh, and report whether the hit was right. One that was not is evicted."""
        fresh = self._fresh()
        if fresh.files == hit.output.files:
            self._step.report("verified")
            return fresh
        for key in {hit.key, self._step.key}:
            self._entries.evict(key, hit.output_key)
        for name in filter(None, fresh.files):  # the next run must find what this one found
            discard(from_portable(name))
        again = self._fresh()
        report("stale" if again.files == fresh.files else "unrepeatable", self._step.label)
        return again

    def _fresh(self) -> Output:
        output = self.run(may_reuse=False)
        assert isinstance(output, Output)
        return output

    def _as_run(self, job: Job) -> Job:
        return job if self._in_turn else job.with_value("-dependency-file", self._depfile_stand_in)

    def _run_with_pause(self, run: ObservedRun, may_reuse: bool) -> tuple[int, Hit | None]:
        ours, theirs = socket.socketpair()
        with theirs:
            process = run.start(optimizer_input.pausing(self._as_run(self._step.jobs[0])), theirs.fileno())
        with ours, ExitStack() as stopping:  # closing the socket lets clang go on
            stopping.callback(run.wait, process)
            stopping.callback(process.kill)  # the kernel then ends all that the observer watches
            if ir_file := ours.recv(8192).rstrip(b"\n"):
                paused, messages = run.observation(), read(run.stderr)
                self._stderr_before_pause = len(messages)
                self._ir_key = optimizer_input.key(self._step, read(os.fsdecode(ir_file)), paused, messages)
                if may_reuse and (found := self._find_by_ir(paused)):
                    stopping.close()
                    return 0, self._reuse(*found, paused, messages)
            stopping.pop_all()
        return run.wait(process), None

    def _find_by_ir(self, paused: Observation) -> tuple[Entry, Output] | None:
        self._files.forget()
        for entries in self._entries.lists(self._ir_key or ""):
            for entry in entries:
                holds = self._files.hold(entry.inputs, entry.aliases)
                if holds and (output := self._entries.load_output(entry.output)):
                    return None if optimizer_input.pragma_raises_warnings(self._step, paused) else (entry, output)
        return None

    def _reuse(self, earlier: Entry, stored: Output, paused: Observation, messages: bytes) -> Hit:
        for path in paused.written:
            discard(path)
        output = Output(stored.files, b"", messages + stored.stderr[stored.stderr_before_pause :], len(messages))
        with suppress(Uncacheable, OSError):
            output_key = earlier.output if output.stderr == stored.stderr else self._entries.store_output(output)
            inputs = dict(paused.inputs(paused.uses, self._files) + earlier.inputs)
            self._add(self._step.key, self._step.macros, tuple(inputs.items()), output_key)
        return Hit("ir", self._ir_key or "", earlier.output, output)

    def _store(self, run: ObservedRun) -> Output:
        step, seen = self._step, run.observation()
        output = step.collect(read(run.stdout), read(run.stderr))._replace(
            stderr_before_pause=self._stderr_before_pause
        )
        if step.depfile and not self._in_turn:
            output.files[to_portable(step.depfile)] = read(self._depfile_stand_in)
        self._files.forget()
        try:
            output.files.update(seen.outputs())
            contents = [*output.files.values(), output.stdout, output.stderr]
            if not step.names_root and any(os.fsencode(moving_root()) in content for content in contents):
                raise Uncacheable("its output names the cell's own folder")
            inputs = seen.inputs(seen.uses, self._files)
            output_key = self._entries.store_output(output)
            if self._ir_key and optimizer_input.backend_was_plain(step, output):
                lines = [(use, self._files.state(use)) for use in optimizer_input.lines_warned_of(inputs, output)]
                backend_inputs = seen.inputs(optimizer_input.backend_uses(step, seen), self._files)
                self._add(self._ir_key, (), (*backend_inputs, *lines), output_key)
            self._add(step.key, step.macros, inputs, output_key)
        except (Uncacheable, OSError) as reason:
            step.is_storable = False
            step.report("not-stored", str(reason))
        return output

    def _add(self, key: str, macros: tuple[str, ...], inputs: Inputs, output_key: str) -> None:
        self._entries.add(key, Entry(macros, inputs, self._files.aliases(inputs), output_key))
