"""Time and peak memory of `rocm-matrix list` on 10,000 cells, against 1,000.

    python benchmarks/listing.py

Each figure is the whole process, and the best of three. Exits 1 past 12 times the time or 300 MB of memory.
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

RATIO_LIMIT = 12
MEMORY_LIMIT_MB = 300
REPEATS = 3
CELLS_PER_REF = 100
GROUP = """
[matrix.wide]
project = "llama.cpp"
ref = {refs}
rocm = ["6.3.4", "6.4", "6.4.4", "7.0", "7.1.1", "7.2.4"]
distro = "ubuntu-24.04"
compiler = ["clang", "hipcc"]
targets = ["gfx1030", "gfx1100", "gfx1201", "gfx90a:xnack-", "gfx90a;gfx942"]
flags.GGML_CUDA_FORCE_MMQ = [false, true]
exclude = [{{ compiler = "hipcc", rocm = ">=7.1" }}]
xfail = [{{ targets = "gfx12*", rocm = "<6.4", reason = "an example" }}]
"""


def measure(file: Path, cells: int, as_json: bool) -> tuple[float, float]:
    """Processor seconds, which other work on the machine disturbs least, and peak megabytes."""
    command = [sys.executable, "-m", "orchestrator", "list", "-f", str(file), *["--json"] * as_json]
    with tempfile.TemporaryFile() as output:
        process = subprocess.Popen(command, stdout=output, stderr=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        output.seek(0)
        # Line by line: a child's peak memory starts at its parent's.
        listed = sum(line.lstrip().startswith(b'"id":') or not as_json for line in output)
    if status or listed != cells:
        sys.exit(f"expected {cells} cells, and got {listed} with wait status {status}")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def best(folder: Path, cells: int, as_json: bool) -> tuple[float, float]:
    file = folder / f"{cells}.toml"
    file.write_text(GROUP.format(refs=json.dumps([f"b{8000 + index}" for index in range(cells // CELLS_PER_REF)])))
    return min(measure(file, cells, as_json) for _ in range(REPEATS))


def main() -> int:
    met = True
    print(f"{'command':12} {'1,000':>8} {'10,000':>8} {'ratio':>6} {'peak':>7}")
    with tempfile.TemporaryDirectory() as folder:
        for name, as_json in (("list", False), ("list --json", True)):
            (small, _), (large, peak) = (best(Path(folder), cells, as_json) for cells in (1_000, 10_000))
            print(f"{name:12} {small:7.2f}s {large:7.2f}s {large / small:5.1f}x {peak:4.0f} MB")
            met &= large / small <= RATIO_LIMIT and peak < MEMORY_LIMIT_MB
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
