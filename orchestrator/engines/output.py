"""A command's output, as lines while it runs and as a bounded tail afterwards."""

from orchestrator.engines.protocol import LineSink

TAIL_BYTES = 1 << 20


class Output:
    def __init__(self, on_line: LineSink | None) -> None:
        self._on_line = on_line
        self._tail = bytearray()
        self._unfinished = b""

    def feed(self, chunk: bytes) -> None:
        self._tail += chunk
        del self._tail[:-TAIL_BYTES]
        *lines, self._unfinished = (self._unfinished + chunk).split(b"\n")
        if len(self._unfinished) > TAIL_BYTES:
            lines.append(self._unfinished)
            self._unfinished = b""
        for line in lines:
            self._emit(line)

    def finish(self) -> str:
        if self._unfinished:
            self._emit(self._unfinished)
        return self._tail.decode(errors="replace")

    def _emit(self, line: bytes) -> None:
        if self._on_line:
            self._on_line(line.decode(errors="replace").rstrip("\r"))
