"""A workspace that is one container, with nothing of this machine in it."""

import os
import posixpath
import struct
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import IO, cast

from docker import APIClient
from docker.errors import APIError
from docker.types import Mount
from filelock import FileLock

from orchestrator.core.archives import extract_tar_stream
from orchestrator.core.errors import MachineError
from orchestrator.core.home import Home
from orchestrator.engines.commands import INTERACTIVE_SHELL, MARKER, Output, interrupted, kill_tree_command, supervised
from orchestrator.engines.docker.client import engine_faults, engine_lost, explanation, open_stream
from orchestrator.engines.docker.daemon import Daemon
from orchestrator.engines.docker.terminal import attach_terminal
from orchestrator.engines.faults import no_such_folder
from orchestrator.engines.packing import BLOCK_BYTES, Owner, packed_open_folder, packed_path, packed_text
from orchestrator.engines.protocol import Access, Completed, LineSink

HOME_LABEL = "rocm-matrix.home"
WORKSPACE_LABEL = "rocm-matrix.workspace"

_KILLED = 137
_GRACE_SECONDS = 10
_FRAME_HEADER = struct.Struct(">4xL")


def cache_volume(home: Home) -> str:
    return f"rocm-matrix-ccache-{home.id}"


def owner_lock(home: Home, name: str) -> FileLock:
    """Held for as long as the container is wanted. Unlike a process id, it is never reused and needs no namespace."""
    return FileLock(home.folder("containers") / f"{name}.lock", thread_local=False)


class DockerWorkspace:
    root = "/work"
    cache_dir = "/ccache"

    def __init__(self, client: APIClient, home: Home, env: Mapping[str, str]) -> None:
        self.name = f"rocm-matrix-{os.urandom(6).hex()}"
        self.closed = False
        self._client = client
        self._home = home
        self._env = dict(env)
        self._owner = Owner()
        self._wanted = owner_lock(home, self.name)
        self._lifecycle = threading.RLock()

    def start(self, image: str, access: Access) -> None:
        with self._lifecycle, self._faults("start a container"):
            self._wanted.acquire()
            self._create(image, access)
            self._client.start(self.name)
            if self._client.inspect_container(self.name)["Config"].get("User") not in (None, "", "root", "0"):
                self._admit_user(access)

    def put(self, local: Path, destination: str) -> None:
        with (
            self._faults("copy files into a container"),
            packed_path(local, self._member(destination), self._owner, self._home.folder("tmp")) as archive,
        ):
            self._upload(destination, archive)

    def write(self, destination: str, text: str, *, executable: bool = False) -> None:
        with self._faults("copy a file into a container"):
            self._upload(destination, packed_text(text, self._member(destination), self._owner, executable=executable))

    def get(self, source: str, local: Path) -> None:
        # The trailing dot asks for the folder's content without the folder.
        query = {"path": self._absolute(source) + "/."}
        with self._faults("copy files out of a container"):
            try:
                response = open_stream(self._client, "GET", f"/containers/{self.name}/archive", params=query)
            except APIError as refusal:  # a missing folder and a missing container get the same status
                if self.run(["test", "-d", self._absolute(source)], cwd="/").ok:
                    raise
                raise no_such_folder(source) from refusal
            with response:
                extract_tar_stream(cast(IO[bytes], response.raw), local)

    def run(
        self,
        argv: Sequence[str],
        *,
        env: Mapping[str, str] | None = None,
        cwd: str = ".",
        timeout: float | None = None,
        on_line: LineSink | None = None,
    ) -> Completed:
        marker = os.urandom(8).hex()
        output = Output(on_line)
        with self._faults("run a command"):
            environment = {**self._env, **(env or {}), MARKER: marker}
            command = self._client.exec_create(
                self.name, supervised(argv, self._absolute(cwd)), environment=environment
            )
            with self._deadline(timeout, marker) as timed_out:
                for chunk in self._output_of(command["Id"], timeout):
                    output.feed(chunk)
            exit_code = _KILLED if timed_out.is_set() else self._exit_code(command["Id"])
        return Completed(exit_code=exit_code, timed_out=timed_out.is_set(), output=output.finish())

    def shell(self, *, env: Mapping[str, str], cwd: str) -> int:
        terminal = os.isatty(0) and os.isatty(1)
        environment = {"TERM": os.environ.get("TERM", "dumb"), **self._env, **env}
        with self._faults("open a shell"):
            command = self._client.exec_create(
                self.name,
                INTERACTIVE_SHELL,
                stdin=True,
                tty=terminal,
                environment=environment,
                workdir=self._absolute(cwd),
            )
            attach_terminal(self._client, command["Id"], terminal=terminal)
            return self._exit_code(command["Id"])

    def close(self) -> None:
        with self._lifecycle:
            if self.closed:
                return
            self.closed = True
            # If the engine is gone, the container is left for the next run's remove_orphans.
            with suppress(MachineError), engine_faults("remove a container"):
                self._client.remove_container(self.name, force=True, v=True)
            Path(self._wanted.lock_file).unlink(missing_ok=True)
            self._wanted.release()

    def _create(self, image: str, access: Access) -> None:
        mounts = []
        if access.compiler_cache:
            self._client.create_volume(cache_volume(self._home), labels={HOME_LABEL: self._home.id})
            mounts.append(Mount(self.cache_dir, cache_volume(self._home), read_only=access.cache_read_only))
        groups = Daemon.behind(self._client).group_options(access.group_ids) if access.group_ids else {}
        self._client.create_container(
            image,
            name=self.name,
            entrypoint=["/bin/sh", "-c", "while :; do sleep 86400; done"],
            working_dir=self.root,
            # Volumes that go with the container. Its own layer can be far slower, as with fuse-overlayfs.
            volumes=[self.root, "/tmp"],
            # Images with different users share the one cache.
            environment={"CCACHE_UMASK": "000"},
            labels={HOME_LABEL: self._home.id, WORKSPACE_LABEL: self.name},
            healthcheck={"test": ["NONE"]},
            # By default the SDK copies the user's proxy settings in, passwords included.
            use_config_proxy=False,
            host_config=self._client.create_host_config(
                init=True,
                cap_drop=["ALL"],
                security_opt=["no-new-privileges"],
                network_mode=access.network or "none",
                devices=[f"{device}:{device}:rw" for device in access.devices],
                mounts=mounts,
            )
            | groups,
        )

    def _admit_user(self, access: Access) -> None:
        """The engine makes folders as root, and without capabilities nobody inside can give them away."""
        ids = self.run(["/bin/sh", "-c", "id -u && id -g"], cwd="/")
        self._owner = Owner(*map(int, ids.output.split())) if ids.ok else Owner()
        for folder in (
            [self.root, self.cache_dir] if access.compiler_cache and not access.cache_read_only else [self.root]
        ):
            self._client.put_archive(self.name, "/", packed_open_folder(self._member(folder), self._owner))

    def _upload(self, destination: str, archive: IO[bytes]) -> None:
        if self._owner.uid:
            self.run(["mkdir", "-p", posixpath.dirname(self._absolute(destination))])
        # Given the file itself, the client would send it a few kilobytes at a time.
        self._client.put_archive(self.name, self._base(destination), iter(partial(archive.read, BLOCK_BYTES), b""))

    def _output_of(self, command: str, timeout: float | None = None) -> Iterator[bytes]:
        # Well past the time-out, silence means a connection that died without a word.
        options = {"json": {"Detach": False, "Tty": False}, "timeout": timeout and timeout + 12 * _GRACE_SECONDS}
        with open_stream(self._client, "POST", f"/exec/{command}/start", **options) as reply:
            while len(header := reply.raw.read(_FRAME_HEADER.size)) == _FRAME_HEADER.size:
                yield reply.raw.read(*_FRAME_HEADER.unpack(header))

    def _exit_code(self, command: str) -> int:
        """The end of the output proves nothing: a cut connection, or a killed container, looks the same."""
        give_up = time.monotonic() + _GRACE_SECONDS
        while (state := self._client.exec_inspect(command))["Running"] or state["ExitCode"] is None:
            if time.monotonic() > give_up:
                raise engine_lost("The connection to the container engine broke while a command ran.")
            time.sleep(0.02)
        if state["ExitCode"]:
            # A container that is stopped ends its command with any code but 0. It can then run nothing more, even
            # before the engine reports it as stopped.
            self._require_alive()
        return int(state["ExitCode"])

    def _require_alive(self) -> None:
        probe = self._client.exec_create(self.name, ["/bin/sh", "-c", "echo alive"])
        if b"alive\n" not in b"".join(self._output_of(probe["Id"])):
            raise _container_lost()

    @contextmanager
    def _deadline(self, timeout: float | None, marker: str) -> Iterator[threading.Event]:
        ended, timed_out = threading.Event(), threading.Event()

        def watch() -> None:
            if ended.wait(timeout):
                return
            timed_out.set()
            with suppress(MachineError), engine_faults("end a command"):
                # More than once, since a short time-out can come before the command has started.
                for _ in range(_GRACE_SECONDS):
                    self._client.exec_start(self._client.exec_create(self.name, kill_tree_command(marker))["Id"])
                    if ended.wait(1):
                        return
                self._client.restart(self.name, timeout=0)

        watcher = threading.Thread(target=watch, daemon=True)
        watcher.start()
        try:
            yield timed_out
        finally:
            ended.set()
        watcher.join()

    @contextmanager
    def _faults(self, doing: str) -> Iterator[None]:
        if self.closed:
            raise interrupted()
        try:
            with engine_faults(doing):
                yield
        except MachineError as error:
            if self.closed:
                raise interrupted() from error
            if _is_gone(error.__cause__) and not doing.startswith("start"):
                raise _container_lost() from error
            raise

    def _absolute(self, path: str) -> str:
        return posixpath.normpath(posixpath.join(self.root, path))

    def _member(self, path: str) -> str:
        return posixpath.relpath(self._absolute(path), self._base(path))

    def _base(self, path: str) -> str:
        """Where an archive for this path is unpacked. podman reaches a volume only if it is named."""
        return self.root if self._absolute(path).startswith(f"{self.root}/") else "/"


def _is_gone(error: BaseException | None) -> bool:
    """Of a stopped container, Docker says 409, and podman says it in words."""
    return isinstance(error, APIError) and (error.status_code in (404, 409) or "state improper" in explanation(error))


def _container_lost() -> MachineError:
    return engine_lost("The container was stopped from outside, or its engine was restarted.")
