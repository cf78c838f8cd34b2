"""Random edits to random projects. After each, the launcher must leave what the compiler alone leaves.

ROCM_MATRIX_DIFFERENTIAL_STEPS sets how long the run is.
"""

import os
import random
import shlex
from collections import Counter

import pytest

from tests.support.caching import BARE, BARE_PRELUDE

pytestmark = [pytest.mark.docker, pytest.mark.toolchain]

STEPS = int(os.environ.get("ROCM_MATRIX_DIFFERENTIAL_STEPS", "60"))
STEPS_OF_A_PROJECT = 20
NAMES = ("a.h", "b.h", "sub/c.h")
FOLDERS = ("src", "first", "second", ".")
MACROS = ("WIDE", "EXACT", "ODD", "NEVER_READ")
OPTIONS = ("-O1", "-g", "-Wall", "-ffast-math", "-iquote second", "-isystem .")
LOOKUPS = ('"a.h"', "<b.h>", '"sub/c.h"', '"../a.h"', '"../second/b.h"')
HEADER_LINES = (
    "// a comment",
    "#pragma once",
    "#pragma pack({n})",
    "#undef VALUE\n#define VALUE {n}",
    "#ifdef WIDE\n#undef VALUE\n#define VALUE (WIDE + {n})\n#endif",
    "#ifdef __HIP_DEVICE_COMPILE__\n#undef VALUE\n#define VALUE {n}0\n#endif",
    "#if defined EXACT && defined __clang__\n#pragma clang fp contract(off)\n#endif",
    "#ifndef SPARE{n}\n#define SPARE{n}\nstatic inline int spare{n}(void) {{ return {n}; }}\n#endif",
    "#ifdef SEEN\n#define SEEN_TWICE\n#endif\n#define SEEN",
    "#warning number {n}",
    "#ifdef EXACT\n#define ONLY_IF_EXACT {n}\n#endif",
    # Lines on which the preprocessor's idea of a comment or a string is not the obvious one.
    "#warning see sub/*.h\n#ifdef ODD\n#undef VALUE\n#define VALUE ODD\n#endif /* {n} */",
    "#warning don't\n#if ODD == {n}\n#pragma pack(1)\n#endif // it's",
    "#if 0\n#error it's /*\n#endif /* {n} */",
    "#pragma mark /*\n#if defined O\\\nDD\n#undef VALUE\n#define VALUE 7{n}\n#endif /**/",
    "#if __has_include(<sub//c.h>) && ODD\n#pragma pack({n})\n#endif",
    "%:if ODD == {n}\n%:define SEEN\n%:endif",
    "#ifdef ODD\n#pragma pack(ODD)\n#endif",
    "#include <stdint.h>\n#include <math.h>",
)
BODY = """
#ifndef VALUE
#define VALUE 0
#endif
#define GLUE(a, b) a##b
struct pair { char small; long large; };
KERNEL void compute(float *x) {
    x[0] = x[1] * x[2] + x[3];
    x[4] = VALUE + sizeof(struct pair);
#ifdef SEEN_TWICE
    x[5] = __LINE__;
#endif
#if GLUE(WI, DE) == 2
    x[6] = 2;
#endif
}
"""
DECLARATIONS = """
int left(int *p), right(int *p);
int both(int *p) { return left(p) + right(p); }
__attribute__((noinline)) static int shared(int *p, int n) { while (n--) p[n] += n; return *p; }
"""
DEFINITIONS = ("int left(int *p) { return shared(p, 3); }", "int right(int *p) { return shared(p, 9); }")
ASSEMBLY = '#ifndef __HIP_DEVICE_COMPILE__\n__asm__(".incbin \\"data\\"");\n#endif'


class RandomProject:
    def __init__(self, chance, toolchain, language):
        self._chance = chance
        self._options = {}
        self._targets = "--offload-arch=gfx1100"
        self._is_hip = language.endswith("hip")
        self._has_real_headers = language == "real hip"
        self._source = "src/k.hip" if self._is_hip else "src/k.c" if language == "c" else "src/k.cpp"
        self._lines = []
        self._compiler = {"c": "gcc", "g++": "g++"}.get(language, toolchain.clang)

    def start(self):
        folders = " ".join(f"{folder}/sub" for folder in FOLDERS)
        edits = [self._write_source(), self._write_data(), *(self._write_header() for _ in range(3))]
        return "\n".join([f"mkdir -p {folders} out; ln -s first linked", *edits])

    def edit(self):
        kinds = {
            self._write_header: 5,
            self._flip_macro: 7,
            self._link: 2,
            self._remove: 2,
            self._flip_option: 1,
            self._write_data: 1,
            self._write_source: 1,
            self._reorder: 1,
            self._append_comment: 2,
            self._touch: 1,
        }
        return self._chance.choices(list(kinds), list(kinds.values()))[0]()

    def command(self):
        hip = f"{'' if self._has_real_headers else BARE} -cuid=test {self._targets}" if self._is_hip else ""
        options = " ".join(sorted(self._options.values()))
        outputs = "-MD -MF out/k.d -o out/k.o"
        return f"{self._compiler} -O2 {hip} -Ilinked -Isecond {options} {outputs} -c {self._source}"

    def _header(self):
        return f"{self._chance.choice(FOLDERS)}/{self._chance.choice(NAMES)}"

    def _write(self, path, lines):
        return f"rm -f {path}; printf '%s\\n' {shlex.join(lines)} > {path}"

    def _write_header(self):
        lines = self._chance.sample(HEADER_LINES, 3)
        return self._write(self._header(), [line.format(n=self._chance.choice((1, 2))) for line in lines])

    def _write_source(self):
        prelude = "#include <hip/hip_runtime.h>\n" if self._has_real_headers else BARE_PRELUDE
        start = f"{prelude}#define KERNEL __global__" if self._is_hip else "#define KERNEL"
        includes = [f"#if __has_include({each})\n#include {each}\n#endif" for each in self._chance.sample(LOOKUPS, 4)]
        self._lines = [start, *includes, BODY, *[ASSEMBLY] * self._chance.randint(0, 1), DECLARATIONS, *DEFINITIONS]
        return self._write(self._source, self._lines)

    def _reorder(self):
        self._lines[-2:] = reversed(self._lines[-2:])
        return self._write(self._source, self._lines)

    def _write_data(self):
        return f"echo {self._chance.randint(1, 2)} > data"

    def _append_comment(self):
        return f"for h in {' '.join(f'{each}/*.h' for each in FOLDERS)}; do [ ! -f $h ] || echo // more >> $h; done"

    def _link(self):
        one, other = self._header(), self._header()
        folder = self._chance.choice(FOLDERS)
        return self._chance.choice([f"ln -sfr {one} {other}", f"ln -f {one} {other}", f"ln -sfn {folder} linked"])

    def _remove(self):
        return f"rm -f {self._header()}"

    def _touch(self):
        return f"touch -c {self._header()}"

    def _flip(self, name, option):
        if self._options.pop(name, None) != option:
            self._options[name] = option
        return ":"

    def _flip_macro(self):
        name = self._chance.choice(MACROS)
        return self._flip(name, f"-D{name}={self._chance.randint(1, 2)}")

    def _flip_option(self):
        targets = self._chance.choice(["gfx1100", "gfx906", "gfx1100 gfx906"])
        self._targets = " ".join(f"--offload-arch={target}" for target in targets.split())
        option = self._chance.choice(OPTIONS)
        return self._flip(option, option)


COMPARE = """
outcome() { rm -f out/*; "$@" > out/messages 2>&1; echo $? > out/code; [ "$(cat out/code)" = 0 ] || rm -f out/k.d; }
compare() {
    outcome "$@"; rm -rf plain; mv out plain
    ROCM_MATRIX_CACHE_LOG=/none $AHEAD; mkdir out
    outcome "$LAUNCHER" "$@"
    if diff -r plain out; then echo "same $(cat out/code)"; else echo "DIFFERENT after: $edit; $*"; fi
}
"""


def script(seed, toolchain):
    chance = random.Random(seed)
    # ROCm's headers make a compile twenty times as long, so only long runs come to them.
    language = "real hip" if seed % 10 == 9 else ("hip", "c", "clang++", "hip", "g++")[seed % 5]
    project = RandomProject(chance, toolchain, language)
    lines = [COMPARE, f"mkdir {seed}; cd {seed}", project.start()]
    for _ in range(STEPS_OF_A_PROJECT):
        edit = project.edit()
        lines += [f"edit={shlex.quote(edit)}", f"{{ {edit}; }} 2>/dev/null", f"compare {project.command()}"]
    return "\n".join(lines)


def run_steps(project, seed):
    project.write("steps.sh", script(seed, project.toolchain))
    programs = {"LAUNCHER": project.launcher, "AHEAD": project.ahead_command}
    return project.shell("sh steps.sh", project.environment() | programs)


def test_cached_equals_uncached_after_every_edit(project):
    said = []
    for seed in range(STEPS // STEPS_OF_A_PROJECT):
        done = run_steps(project, seed)
        assert "DIFFERENT" not in done.output, f"seed {seed}\n{done.output}"
        said += done.output.splitlines()
    events = Counter(line.split()[0] for line in project.shell(f"cat {project.folder}.stats").output.splitlines())
    print(dict(events), dict(Counter(said)))
    assert len(said) == STEPS
    assert said.count("same 0") > 0.8 * STEPS
    assert all(events[event] for event in ("miss", "ahead", "hit-files", "hit-macros", "hit-tokens"))
