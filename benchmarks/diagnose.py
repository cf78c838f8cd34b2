"""Time and peak memory of `rocm-matrix diagnose` on huge logs, fed through a pipe.

    python benchmarks/diagnose.py [MEGABYTES]

Each shape of log is run at a tenth of the size and at the whole, with the failure on the last line. Linear time shows
as a ratio near 10, or below it where start-up counts. Exits 1 on a wrong answer or past 200 MB of memory.
"""

import json
import os
import subprocess
import sys

MEMORY_LIMIT_MB = 200
FAILURE = b"\nclang++: error: cannot find ROCm device library; provide its path via '--rocm-path'\n"
COMMAND = b"clang++ -DGGML_USE_HIP -I/src/ggml/include -O3 -Werror=return-type --offload-arch=gfx1100 -x hip -c "
SHAPES = {
    "verbose build": (
        b"[17/167] " + COMMAND + b"/src/ggml/src/ggml-cuda/fattn.cu -o ggml-hip.dir/fattn.cu.o\n"
        b"/src/ggml/src/ggml-cuda/common.cuh:41:9: warning: unused variable 'error' [-Wunused-variable]\n"
        b"   41 |     int error = 0;\n      |         ^~~~~\n1 warning generated when compiling for gfx1100.\n"
    ),
    "CI, with colours": b"2026-03-01T10:00:00.1234567Z #9 12.50 \x1b[32m[17/167]\x1b[0m " + COMMAND + b"fattn.cu\r\n",
    "one single line": COMMAND + b"error: no matching function for call to ",
}


def measure(pattern: bytes, megabytes: int) -> tuple[str, float, float]:
    """The first cause, processor seconds and peak megabytes."""
    block = pattern * (1_000_000 // len(pattern))
    command = [sys.executable, "-m", "orchestrator", "diagnose", "--json", "-"]
    process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    assert process.stdin
    assert process.stdout
    with process.stdin as log:
        for _ in range(megabytes):
            log.write(block)
        log.write(FAILURE)
    findings = json.load(process.stdout)["findings"]
    _, _, usage = os.wait4(process.pid, 0)
    return findings[0]["cause"], usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def main() -> int:
    size = int(sys.argv[1]) if sys.argv[1:] else 500
    sound = True
    for shape, pattern in SHAPES.items():
        _, tenth, _ = measure(pattern, size // 10)
        cause, seconds, peak = measure(pattern, size)
        print(
            f"{shape:17} {size} MB in {seconds:5.1f} s, {seconds / tenth:4.1f} x a tenth, peak {peak:3.0f} MB: {cause}"
        )
        sound &= cause == "device-libs-not-found" and peak < MEMORY_LIMIT_MB
    return 0 if sound else 1


if __name__ == "__main__":
    sys.exit(main())
