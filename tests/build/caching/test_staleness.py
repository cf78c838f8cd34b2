"""After each change, the launcher's object equals the compiler's, and differs from the one before."""

import pytest

from tests.support.caching import check_reordered_definitions, kernel

pytestmark = [pytest.mark.docker, pytest.mark.toolchain]
slow = pytest.mark.slow

LOOP = "for (int i = 0; i < *out; i++) out[i + 1] = i;"
ON_DEVICE = "#ifdef __HIP_DEVICE_COMPILE__\n{}\n#else\n#define VALUE 0\n#endif"


@pytest.fixture(params=[True, pytest.param(False, marks=slow)], ids=["split", "whole"])
def rebuilds(request, project):
    """Primes the cache with one command. What it returns checks the next."""

    def prime(first, env=None):
        before = project.cached(first, env, split=request.param)
        assert before.exit_code == 0, before.messages

        def expect_new_object(second=first, env=env):
            expected = project.plain(second, env)
            assert expected.products["out/k.o"] != before.products["out/k.o"]
            assert project.cached(second, env, split=request.param) == expected
            return project.cache_use

        return expect_new_object

    return prime


def test_device_only_header(project, rebuilds):
    project.write("k.hip", kernel("*out = VALUE;", before=ON_DEVICE.format('#include "device.h"')))
    project.write("device.h", "#define VALUE 1")
    again = rebuilds(project.command())
    assert not project.shell("grep device.h out/k.o.d").ok  # the trap: clang's depfile does not name it
    project.write("device.h", "#define VALUE 2")
    assert again()[1] == 1


def test_device_only_macro(project, rebuilds):
    project.write("k.hip", kernel("#ifdef __gfx906__\n*out = WIDTH;\n#endif"))
    again = rebuilds(project.command("-DWIDTH=1", targets="gfx906 gfx1100"))
    assert again(project.command("-DWIDTH=2", targets="gfx906 gfx1100"))[1] == 1


def test_flag(project, rebuilds):
    project.write("k.hip", kernel())
    rebuilds(project.command())(project.command("-mwavefrontsize64"))


@pytest.mark.parametrize("variable", ["HIPCC_COMPILE_FLAGS_APPEND", pytest.param("CPATH", marks=slow)])
def test_environment(project, rebuilds, variable):
    project.write("k.hip", kernel("*out = VALUE;", before="#include <value.h>"))
    project.write("one/value.h", "#define VALUE 1")
    project.write("two/value.h", "#define VALUE 2")
    prefix = "" if variable == "CPATH" else "-I"
    again = rebuilds(project.command(compiler=project.toolchain.hipcc), {variable: f"{prefix}one"})
    again(env={variable: f"{prefix}two"})


@pytest.mark.parametrize(
    "use",
    [
        "#define GLUE(a, b) a##b\n#if GLUE(WIDE_, LANES) == 2\n*out = 2;\n#endif",
        pytest.param("#if WIDE_\\\nLANES == 2\n*out = 2;\n#endif", marks=slow),
        f"#define TIMES WIDE_LANES\n#pragma unroll TIMES\n{LOOP}\n#undef TIMES",
        f"#define GLUE(a, b) a##b\n#pragma unroll GLUE(WIDE_, LANES)\n{LOOP}",
        "#warning merge this with kernels/*.hip\n*out = WIDE_LANES; /* in place */",
    ],
    ids=["pasted", "spliced", "in-a-pragma", "pasted-in-a-pragma", "after-a-false-comment"],
)
def test_macro_that_is_hard_to_see(project, rebuilds, use):
    project.write("k.hip", kernel(use))
    rebuilds(project.command("-DWIDE_LANES=1"))(project.command("-DWIDE_LANES=2"))


@slow
def test_macro_used_only_by_another_macro_of_the_command_line(project, rebuilds):
    project.write("k.hip", kernel("*out = VALUE;"))
    rebuilds(project.command("-DVALUE=WIDTH -DWIDTH=1"))(project.command("-DVALUE=WIDTH -DWIDTH=2"))


@slow
@pytest.mark.parametrize("option", ["-include value.h", "-imacros value.h", "@options"])
def test_file_named_by_an_option(project, rebuilds, option):
    project.write("k.hip", kernel("*out = VALUE;"))
    for value in (1, 2):
        project.write("value.h", f"#define VALUE {value}")
        project.write("options", f"-DVALUE={value}")
        if value == 1:
            again = rebuilds(project.command(option))
    again()


@pytest.mark.parametrize("header", ["first/sub/value.h", pytest.param("extra.h", marks=slow)])
def test_new_header_that_hides_another_or_answers_a_probe(project, rebuilds, header):
    lookup = '#if __has_include("extra.h")\n#include "extra.h"\n#else\n#include <sub/value.h>\n#endif'
    project.write("k.hip", kernel("*out = VALUE;", before=lookup))
    project.write("first/sub/other.h", "")
    project.write("second/sub/value.h", "#define VALUE 1")
    again = rebuilds(project.command("-Ifirst -Isecond"))
    project.write(header, "#define VALUE 2")
    again()


@pytest.mark.parametrize("where", ["header", pytest.param("option", marks=slow)])
def test_file_that_the_assembler_reads(project, rebuilds, where):
    directive = r'".incbin \"bytes\""'
    project.write("k.hip", kernel(before='#include "data.h"\n#ifndef __HIP_DEVICE_COMPILE__\nasm(DATA);\n#endif'))
    project.write("data.h", f"#define DATA {directive}" if where == "header" else "")
    project.write("bytes", "a")
    again = rebuilds(project.command(f"'-DDATA={directive}'" if where == "option" else ""))
    project.write("bytes", "b")
    again()


def test_pragma_that_leaves_the_text_the_same(project, rebuilds):
    exact = "#ifdef EXACT\n#pragma clang fp contract(off)\n#endif"
    project.write("k.hip", kernel("float *x = (float *)out; x[0] = x[1] * x[2] + x[3];", before=exact))
    rebuilds(project.command())(project.command("-DEXACT"))


@pytest.mark.parametrize("command", ["gcc -x c", "g++ -x c++", pytest.param("{clang} -x c++", marks=slow)])
@pytest.mark.parametrize(
    "change",
    ["echo '#define VALUE 2' > first/value.h", "echo > above.h", "ln -sfn third second"],
    ids=["hiding", "probed-above", "link"],
)
def test_c_and_cxx(project, rebuilds, command, change):
    probe = '#if __has_include("../above.h")\nint above = 1;\n#endif'
    project.write("src/k.c", f"#include <value.h>\n{probe}\nint value = VALUE;")
    project.write("first/other.h", "")
    project.write("real/value.h", "#define VALUE 1")
    project.write("third/value.h", "#define VALUE 3")
    project.shell("ln -s real second")
    again = rebuilds(f"{command.format(clang=project.toolchain.clang)} -Ifirst -Isecond -c src/k.c -o out/k.o")
    project.shell(change)
    assert again() == (0, 1)


@pytest.mark.parametrize(
    ("compiler", "env"),
    [("gcc", {}), ("gcc", {"TZ": ":"}), ("{clang} -x c", {"TZ": ""}), ("gcc", {"TZ": "AAA3"}), ("env TZ=: gcc", {})],
)
def test_compile_that_reads_the_clock_is_not_kept(project, compiler, env):
    project.write("k.c", "const char *built = __TIME__;")
    for _ in range(2):
        assert project.cached(f"{compiler.format(clang=project.toolchain.clang)} -c k.c -o out/k.o", env).exit_code == 0
        assert project.cache_use == (0, 1)
    assert "reads the clock" in project.use.not_stored[0]


def test_definitions_in_another_order(project):
    check_reordered_definitions(project)


def test_plan_is_kept_until_something_that_the_driver_read_changes(project):
    project.write("k.hip", kernel("*out = VALUE;"))
    for value, plan in [(1, "plan-miss"), (1, "plan-hit-files"), (2, "plan-miss")]:
        project.write("options.cfg", f"-DVALUE={value}")
        project.check(project.command("--config ./options.cfg"))
        assert project.all_events[0] == plan


@pytest.mark.parametrize("change", ["new in the image", "new in the project", "link comes to life", "same size"])
def test_change_to_what_a_worker_has_long_known(project, change):
    name = f"{project.folder.rpartition('/')[2]}.h"
    project.write("k.c", f"#include <{name}>")
    project.write(f"last/{name}", "int value = 1;")
    assert project.shell(f"mkdir first linked away; ln -s ../away/{name} linked/{name}; sleep 2.1").ok
    command = "gcc -Ifirst -Ilinked -idirafter last -c k.c -o out/k.o"
    assert [project.check(command) for _ in range(2)] == [(0, 1), (1, 0)]
    folders = {"new in the image": "/usr/include", "new in the project": "first", "link comes to life": "away"}
    assert project.shell(f"echo 'int value = 2;' | head -c 14 > {folders.get(change, 'last')}/{name}").ok
    assert project.check(command) == (0, 1)


def test_new_header_that_is_not_read_is_a_hit(project):
    project.write("k.hip", kernel())
    project.cached(project.command())
    project.write("unrelated.h", "#error")
    assert project.check(project.command()) == (2, 0)


def test_compiler_is_known_by_its_content(project):
    """A private copy of clang. Touching it changes nothing; another byte at the same size and date does."""
    project.write("k.hip", kernel())
    project.write("k.c", "int one(void) { return 1; }")
    project.write("cc", '#!/bin/sh\nexec "$PWD/llvm/bin/clang" "$@"\n', executable=True)
    assert project.shell(
        f"real=$(realpath {project.toolchain.clang}); mkdir -p llvm/bin; cp $real llvm/bin; echo a >>llvm/bin/clang;"
        " for tool in lld ld.lld clang-offload-bundler llvm-objcopy; do ln -s ${real%/*}/$tool llvm/bin; done"
    ).ok

    def misses():
        counts = []
        for command in (project.command(compiler="./cc"), "./cc -c k.c -o out/k.o"):
            outcome = project.cached(command)
            assert outcome.exit_code == 0, outcome.messages
            counts.append(project.cache_use[1])
        return counts

    assert misses() == [1, 1]
    assert project.shell("touch -d 2001-01-01 llvm/bin/clang").ok
    assert misses() == [0, 0]
    assert project.shell("cd llvm/bin; truncate -s -2 clang; echo b >>clang; touch -d 2001-01-01 clang").ok
    assert misses() == [1, 1]
