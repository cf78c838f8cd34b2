"""A process that serves compiles, one after another, for as long as a build sends them. client.c has the protocol.

It runs on the toolchain's own Python, 3.8 or later, and needs only the standard library. Between compiles it keeps
nothing but facts about the content of files: every compile looks at the file system afresh.
"""

from __future__ import annotations

import os
import signal
import socket
import threading
from contextlib import suppress

from cmake_checks import answer_check, is_check
from command import Answer, answer
from events import report

_IDLE_SECONDS = 60
_RUN_AS_IT_IS = Answer(-1, b"", b"")


def main() -> None:
    # Besides the socket, it inherited what the first client had open, such as make's job server.
    for descriptor in map(int, os.listdir("/proc/self/fd")):
        if descriptor > 2:
            with suppress(OSError):
                os.close(descriptor)
    listener = socket.socket(fileno=0)
    listener.settimeout(_IDLE_SECONDS)
    with suppress(socket.timeout):
        while True:
            with listener.accept()[0] as client:
                _serve(client)


def _serve(client: socket.socket) -> None:
    command = _take_on_request(client)
    answered = threading.Event()
    watcher = threading.Thread(target=_end_if_abandoned, args=(client, answered), daemon=True)
    watcher.start()
    try:
        result = (answer_check if is_check() else answer)(command) or _RUN_AS_IT_IS
    except Exception as error:  # whatever goes wrong with the cache, the compile can still run without it
        report("uncached", str(error) or repr(error))
        result = _RUN_AS_IT_IS
    answered.set()
    heading = f"{result.exit_code} {len(result.stderr)} {len(result.stdout)}\n"
    client.sendall(heading.encode() + result.stderr + result.stdout)
    client.shutdown(socket.SHUT_RDWR)
    watcher.join()


def _take_on_request(client: socket.socket) -> list[str]:
    """Adopt the client's umask, working folder and environment, and return its command."""
    with client.makefile("rb") as stream:
        request = stream.read(int(stream.readline()))
    umask, folder, count, *rest = os.fsdecode(request).split("\0")[:-1]
    command, variables = rest[: int(count)], rest[int(count) :]
    os.umask(int(umask))
    os.chdir(folder)
    environment = {name: value for name, _, value in (each.partition("=") for each in variables) if name}
    if environment != os.environ:
        os.environ.clear()
        os.environ.update(environment)
    return command


def _end_if_abandoned(client: socket.socket, answered: threading.Event) -> None:
    """A build tool stops a compile by killing the client. The compiler must stop with it."""
    with suppress(OSError):
        client.recv(1)
    if not answered.is_set():
        os.killpg(0, signal.SIGKILL)


if __name__ == "__main__":
    main()
