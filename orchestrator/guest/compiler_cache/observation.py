"""Running commands under observe.c, and turning its log into their inputs and outputs.

| Kind | The command |
| r | opened the path to read it, or tried to, or ran it |
| s, l | asked about the path, following a link or not. So does a write that can fail for what is there |
| d | listed the folder |
| x | was loaded from this file by the kernel |
| w | made the path anew or removed it, or wrote more to one that it had made |
| c | was told to tune for this processor, or read its description |
| t | gave a program another time zone |
| ! | was ended before it changed an older path or, with no path, opened a channel or did what cannot be followed |
"""

from __future__ import annotations

import glob
import os
import re
import stat
import subprocess
from contextlib import suppress
from itertools import filterfalse

from command_line import to_portable
from entries import Inputs
from inputs import CPU, CPU_INFO, LINK, LIST, MISSING, PROGRAM, READ, SPECIAL, STAT, Files, stamp
from step import Step
from system import HERE, NotRepeatable, new_folder, read

WAS_ENDED = 124
"""The exit code of a command that the observer has ended."""

_WRITE, _ZONE, _ENDED = "wt!"
_ABSENT = "-"
_HARMLESS_DEVICES = ("/dev/null", "/dev/tty", "/dev/urandom", "/dev/random")
_DESCRIPTOR = re.compile(r"/(dev|proc/[^/]+)/fd/([3-9]|\d\d)")
# A step's messages go to files. Opening one again empties it, where the client's pipe would keep what was written.
_OWN_MESSAGES = re.compile(r"/dev/std(out|err)|/(dev|proc/[^/]+)/fd/[12]")
_GPU_FACTS = ("kfd", "/drm", "/pci", "amdgpu")  # under /sys; hipcc asks there when no target is named


class Uncacheable(Exception):
    """This compile depends on more than files, or does more than write them."""


class ObservedRun:
    """Commands that run under observe.c, one after another, with one log and one file for each stream."""

    def __init__(self, step: Step, scratch: str, *, is_confined: bool) -> None:
        """A confined command is ended before it can change a file outside `scratch`."""
        step.lay_out()
        folder = new_folder(scratch)
        self._log, self.stdout, self.stderr = (f"{folder}/{name}" for name in ("log", "stdout", "stderr"))
        self._step = step
        self._scratch = scratch
        self._limits = (f"{scratch}/", "confined" if is_confined else "", step.jobs[-1].output)
        self._stdin = -1

    def start(self, words: list[str], channel: int | None = None) -> subprocess.Popen[bytes]:
        """`channel` is a descriptor for pause.sh."""
        # The real standard input is the client's. This one holds a single byte, to show whether it is read.
        self._stdin, writer = os.pipe()
        os.write(writer, b"\n")
        os.close(writer)
        channels = () if channel is None else (channel,)
        with open(self.stdout, "ab") as stdout, open(self.stderr, "ab") as stderr:
            return subprocess.Popen(
                [f"{HERE}/observe", self._log, str(channel or ""), *self._limits, *words],
                env=self._step.environment,
                stdin=self._stdin,
                stdout=stdout,
                stderr=stderr,
                pass_fds=channels,
            )

    def wait(self, process: subprocess.Popen[bytes]) -> int:
        """Return the exit code. Raises NotRepeatable."""
        exit_code = process.wait()
        with open(self._stdin, "rb") as stdin:
            if not stdin.read():
                raise NotRepeatable("it reads standard input")
        return exit_code if exit_code >= 0 else 128 - exit_code

    def observation(self) -> Observation:
        """Raises NotRepeatable."""
        return Observation(self._log, self._step, self._scratch)


class Observation:
    """The log, less the launcher's own files and the temporary ones. `uses` are in the order of first use."""

    def __init__(self, log: str, step: Step, scratch: str) -> None:
        self.uses: dict[str, str] = {}
        """With the stamp that the path had then."""
        self.uses_before_pause: dict[str, str] = {}
        self.uses_since_pause: dict[str, str] = {}
        self._written: dict[str, tuple[str, str]] = {}
        self._problem: str | None = None
        records = _records(log)
        self.started = any(head[0] == PROGRAM for head, _ in records)
        self._cwd, has_paused = os.getcwd(), False
        self._object = os.path.join(self._cwd, step.jobs[-1].output)
        own = tuple(f"{path}/" for path in (scratch, *step.given, HERE))
        for head, path in records:
            if head == _ENDED:
                hidden = "it can talk to another program, or reaches files in a way that cannot be followed"
                raise NotRepeatable(f"it changes {path} in place" if path else hidden)
            if head[0] != LINK and _DESCRIPTOR.match(path):  # LLVM reads such links to name the files that it opened
                raise NotRepeatable(f"it uses {path}")
            if head[0] == _WRITE and _OWN_MESSAGES.fullmatch(path):
                raise NotRepeatable(f"it opens {path}")
            has_paused = has_paused or path == f"{HERE}/pause.sh"
            if path == CPU_INFO and not step.is_planned:  # a script may choose its flags by it; LLVM only counts cores
                self._add(CPU, "", _ABSENT, has_paused)
            elif not (f"{path}/".startswith(own) or _describes_the_process(path)):
                self._add(head[0], path, head[1:], has_paused)

    def _add(self, kind: str, path: str, then: str, has_paused: bool) -> None:
        absolute = os.path.join(self._cwd, path)
        if kind == _ZONE:
            self._problem = "it sets TZ, which can hide that it reads the clock"
        elif kind == _WRITE:
            if path.startswith("/dev/"):
                self._problem = f"it writes to {path}"
            self._written.setdefault(absolute, (path, then))
        elif absolute not in self._written:
            for use in (PROGRAM + path, READ + path) if kind == PROGRAM else (kind + path,):
                self.uses.setdefault(use, then)
                (self.uses_since_pause if has_paused else self.uses_before_pause).setdefault(use, then)

    @property
    def written(self) -> list[str]:
        return [path for path, _ in self._written.values()]

    def outputs(self) -> dict[str, bytes]:
        """The files that the command left."""
        if self._problem:
            raise Uncacheable(self._problem)
        outputs = {}
        for path, then in self._written.values():
            if os.path.isfile(path) and not os.path.islink(path):
                outputs[to_portable(path)] = read(path)
            elif os.path.lexists(path) or then != _ABSENT:
                raise Uncacheable(f"it removes {path}, or makes a folder or link there")
        return outputs

    def inputs(self, uses: dict[str, str], files: Files) -> Inputs:
        """What these uses found. `files` must have forgotten what it knew before the command ran."""
        inputs, zone_paths = {}, _zone_paths()
        for use, then in uses.items():
            how, path = use[0], use[1:]
            if (absolute := os.path.join(self._cwd, path)) in self._written:
                if absolute == self._object and how != READ:
                    continue  # compilers ask about their object before they replace it
                if then != _ABSENT:  # the observer lets it pass only if another program replaced it meanwhile
                    raise Uncacheable(f"{path} changed during the compile")
                inputs[LINK + to_portable(self._written[absolute][0])] = MISSING
                continue
            # The clock is read without a system call, but a date needs the zone's file.
            if path.startswith(zone_paths) or "/zoneinfo/" in path:
                raise Uncacheable("it reads the clock, as for __DATE__ or __TIME__")
            portable = how + to_portable(path)
            state = files.state(portable)
            if how != CPU and _stamp_now(how, path) != then:
                raise Uncacheable(f"{path} changed during the compile")
            if state == SPECIAL and how == READ:
                raise Uncacheable(f"it reads {path}, which is no regular file")
            if state == MISSING and how != LIST:
                portable = _first_missing(portable, files)
            if how != STAT or state == MISSING or READ + path not in uses:
                inputs[portable] = state
        for path in filterfalse(os.path.lexists, self.written):  # the write may have failed for want of its folder
            folder = STAT + to_portable(os.path.dirname(path.rstrip("/")) or ".")
            inputs[folder] = files.state(folder)
        return tuple(inputs.items())


def remove_new_paths(scratch: str) -> None:
    """Take back what the runs that were observed in this folder have made, so that another finds none of it."""
    for log in glob.glob(f"{glob.escape(scratch)}/*/log"):
        before: dict[str, str] = {}
        for head, path in _records(log):
            if head[0] == _WRITE:
                before.setdefault(os.path.join(os.getcwd(), path), head[1:])
        for path in reversed([path for path, then in before.items() if then == _ABSENT]):
            with suppress(OSError):  # it is gone already, or is a folder that other compiles have filled
                (os.rmdir if stat.S_ISDIR(os.lstat(path).st_mode) else os.remove)(path)


def _records(log: str) -> list[tuple[str, str]]:
    """Each is a kind with its stamp, and a path. A killed observer can leave part of one, which is dropped."""
    fields = os.fsdecode(read(log)).split("\0")[:-1] if os.path.exists(log) else []
    return list(zip(fields[::2], fields[1::2]))


def _first_missing(use: str, files: Files) -> str:
    """One missing folder stands for all that was looked for below it, which saves most of a hit's work."""
    while (parent := os.path.dirname(use[1:])) and files.state(STAT + parent) == MISSING:
        use = STAT + parent
    return use


def _stamp_now(how: str, path: str) -> str:
    try:
        status = os.lstat(path) if how == LINK else os.stat(path)
    except OSError:
        return _ABSENT
    return "/" if stat.S_ISDIR(status.st_mode) and how != LIST else stamp(status)


def _describes_the_process(path: str) -> bool:
    if path.startswith("/sys/"):
        return not any(word in path for word in _GPU_FACTS)
    return (path.startswith("/proc/") and "/cwd/" not in path and "/root/" not in path) or path in _HARMLESS_DEVICES


def _zone_paths() -> tuple[str, ...]:
    zone, folder = os.environ.get("TZ", "").lstrip(":"), os.environ.get("TZDIR")
    return ("/etc/localtime", *([zone] if zone.startswith("/") else []), *([f"{folder}/"] if folder else []))
