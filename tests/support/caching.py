"""Compiling small HIP files behind the launcher, in a real toolchain."""

import itertools
import shlex
from dataclasses import dataclass

from orchestrator.build.caching import LAUNCHER_DIR, LAUNCHER_NAME, cache_environment, read_cache_use

# With no ROCm headers a compile takes a twentieth of the time, and the driver plans the same jobs.
BARE = "-nogpuinc -nogpulib"
BARE_PRELUDE = """\
struct dim3 { unsigned x, y, z; };
extern "C" int hipLaunchKernel(const void *, dim3, dim3, void **, unsigned long, void *);
#define __global__ __attribute__((global))
"""
REAL_KERNEL = """\
#include <hip/hip_runtime.h>
static __device__ float scale = 2;
template <int N> __global__ void wave(float *x) { x[threadIdx.x] = scale * sinf(x[N]); }
void launch(float *x) { wave<3><<<1, 64>>>(x); hipMemcpyToSymbol(HIP_SYMBOL(scale), x, sizeof(float)); }
"""
WRAPPED = "./wrapper -c k.c -o out/k.o </dev/null"
_folders = itertools.count()


def kernel(body="*out = 1;", before=""):
    return f"{BARE_PRELUDE}{before}\n__global__ void fill(int *out) {{\n{body}\n}}\n"


@dataclass(frozen=True)
class Outcome:
    exit_code: int
    messages: str
    products: dict[str, str]
    """The checksum of each file in the output folder."""


class Project:
    """A folder with a cache of its own. The projects of one workspace share the launcher's workers."""

    def __init__(self, workspace, toolchain):
        self.toolchain = toolchain
        self._workspace = workspace
        self.folder = f"{workspace.root}/project-{next(_folders)}"
        self.cache = f"{self.folder}.cache"
        self.launcher = f"{workspace.root}/launcher/{LAUNCHER_NAME}"
        self.cache_use = self.use = None
        self.log, self.events, self.all_events = "", [], []

    @staticmethod
    def install_launcher(workspace):
        workspace.put(LAUNCHER_DIR, "launcher")
        assert workspace.run(["chmod", "-R", "a+x", "launcher"]).ok

    def use_new_workers(self):
        """A worker remembers a compiler whose passes had to run in turn, and would not try them side by side."""
        folder = f"{self.folder}.launcher"
        assert self._workspace.run(["sh", "-c", f"mkdir {folder} && cp launcher/*.* {folder}"]).ok
        self.launcher = f"{folder}/{LAUNCHER_NAME}"

    def write(self, name, text, *, executable=False):
        self._workspace.write(f"{self.folder}/{name}", text, executable=executable)

    def shell(self, script, env=None):
        return self._workspace.run(["sh", "-c", script], cwd=self.folder, env=env)

    def command(self, options="", *, targets="gfx1100", compiler=None, source="k.hip", headers=BARE):
        architectures = " ".join(f"--offload-arch={target}" for target in targets.split())
        return (
            f"{compiler or self.toolchain.clang} -O2 -cuid=test {headers} {architectures} {options}"
            f" -MD -MT out/k.o -MF out/k.o.d -o out/k.o -x hip -c {shlex.quote(source)}"
        )

    def environment(self, *, split=True, on_host=False, private_dir=None):
        return cache_environment(
            self.toolchain.model_copy(update={"image": None}) if on_host else self.toolchain,
            launcher=self.launcher,
            cache_dir=self.cache,
            private_dir=private_dir,
            root=self.folder,
            stats_log=f"{self.folder}.stats",
            split=split,
            remote=None,
            script="the same for every test",
        ) | {"ROCM_MATRIX_SLOTS": "3"}

    def plain(self, command, env=None):
        return self._outcome(command, env or {})

    def cached(self, command, env=None, *, split=True):
        return self._outcome(f"{self.launcher} {command}", self.environment(split=split) | (env or {}))

    def compile_ahead(self, env=None):
        """As while CMake configures: there is no output folder yet. It must leave the project's folder as it is."""
        listing = "find . -path ./launcher-tmp -prune -o ! -type d -printf '%p %C@\\n' -o -print"
        before = self.shell(f"rm -rf out {self.folder}.stats; {listing}").output
        done = self.shell(self.ahead_command, self.environment() | (env or {}))
        assert (done.exit_code, done.output) == (0, "")
        assert self.shell(listing).output == before

    @property
    def ahead_command(self):
        return f"{self.launcher} python3 -ES {self._workspace.root}/launcher/ahead.py ."

    def check(self, command, env=None, *, split=True):
        """The launcher must leave what the compiler alone leaves. Returns its hits and misses."""
        expected = self.plain(command, env)
        assert expected.exit_code == 0, expected.messages
        assert self.cached(command, env, split=split) == expected
        return self.cache_use

    def _outcome(self, command, env):
        stats = f"{self.folder}.stats"
        script = (
            f"rm -rf out; mkdir out; : >{stats}; {command}; code=$?\n"
            f"printf '\\0'; find out -type f -exec sha256sum {{}} +; printf '\\0'; cat {stats}; exit $code"
        )
        done = self.shell(script, env)
        messages, sums, log = done.output.split("\0")
        self.use = read_cache_use(log)
        self.cache_use, self.log = (self.use.hits, self.use.misses), log
        self.all_events = [line.split()[0] for line in log.splitlines()]
        self.events = [event for event in self.all_events if not event.startswith(("plan-", "bundle-"))]
        return Outcome(done.exit_code, messages, {line[66:]: line[:64] for line in sums.splitlines()})


def write_wrapper(project, *lines):
    project.write("wrapper", "\n".join(["#!/bin/bash", *lines, ""]), executable=True)
    project.write("k.c", "int n = N;")


def check_older_outputs(project, command, stored_over_them, *, split=True):
    """One compile finds an older object and depfile, and the other finds none. The second must be a hit."""
    expected, env = project.plain(command), project.environment(split=split)
    for has_older in (stored_over_them, not stored_over_them):
        leave = "echo old | tee out/k.o >out/k.o.d;" if has_older else ""
        assert project.plain(f"{leave} {project.launcher} {command}", env) == expected
    # The new offload driver, which is clang 23's default, also links each target's code in a step of its own.
    assert set(project.events) - {"link-hit-files"} == {"hit-files"}, project.log


def check_reordered_definitions(project):
    """Swapping two definitions leaves the IR's text alone, but not its lists of uses, which the optimiser follows."""
    loops = " ".join(f"S({number})" for number in range(1, 13))
    start = f"""
int a(int *, int), b(int *, int);
int top(int *p, int n) {{ return a(p, n) + b(p, n); }}
static int f1(int x) {{ return x + 1; }}
static int f2(int x) {{ return x * 5; }}
#define S(i) for (int j = 0; j < n; j++) for (int k = 0; k < n; k++) p[j + i] += op(p[k] ^ i);
__attribute__((noinline)) static int apply(int (*op)(int), int *p, int n) {{ {loops} return p[0]; }}
int first(int *p) {{ return apply(nullptr, p, 0) + f1(*p) + f2(*p); }}
"""
    a, b = (f"int {name}(int *p, int n) {{ return apply(f{n}, p, n); }}\n" for n, name in enumerate("ab", 1))
    project.write("k.hip", kernel() + start + a + b)
    assert project.cached(project.command("-O3")).exit_code == 0
    project.write("k.hip", kernel() + start + b + a)
    project.check(project.command("-O3"))
