"""Real things for the engines' tests to break: a proxy in front of the engine, and throw-away images."""

import io
import os
import select
import socket
import threading
import time
from contextlib import suppress
from urllib.parse import urlsplit

from orchestrator.engines.docker_client import connect


def eventually(condition, seconds=60):
    give_up = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < give_up, "it never happened"
        time.sleep(0.05)
    return value


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def unique(name):
    return f"{name}-{os.urandom(4).hex()}"


def build_image(dockerfile, tag):
    events = list(connect().build(fileobj=io.BytesIO(dockerfile.encode()), tag=tag, forcerm=True, rm=True, decode=True))
    assert not any("error" in event for event in events), events[-20:]
    return tag


class EngineProxy:
    """Serves the engine on a loopback port, until it is cut."""

    def __init__(self):
        self._engine = urlsplit(os.environ.get("DOCKER_HOST") or "unix:///var/run/docker.sock")
        self._server = socket.create_server(("127.0.0.1", 0))
        self._sockets = [self._server]
        self.address = f"tcp://127.0.0.1:{self._server.getsockname()[1]}"
        threading.Thread(target=self._serve, daemon=True).start()

    def cut(self):
        for connection in self._sockets:
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)
            connection.close()

    def _serve(self):
        with suppress(OSError):
            while True:
                client, _ = self._server.accept()
                engine = self._connect()
                self._sockets += [client, engine]
                threading.Thread(target=_relay, args=({client: engine, engine: client},), daemon=True).start()

    def _connect(self):
        if self._engine.scheme != "unix":
            return socket.create_connection((self._engine.hostname, self._engine.port))
        engine = socket.socket(socket.AF_UNIX)
        engine.connect(self._engine.path)
        return engine


def _relay(peers):
    with suppress(OSError, ValueError):
        while peers:
            for source in select.select(list(peers), [], [])[0]:
                if chunk := source.recv(1 << 16):
                    peers[source].sendall(chunk)
                else:
                    peers.pop(source).shutdown(socket.SHUT_WR)
