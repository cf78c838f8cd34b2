"""clang 21, 22 and 23, under the old offload driver and the new one."""

import pytest

from tests.build.caching.test_differential import run_steps
from tests.support.caching import REAL_KERNEL, check_older_outputs, kernel

pytestmark = [pytest.mark.docker, pytest.mark.slow]

OLD, NEW = "--no-offload-new-driver", "--offload-new-driver"


@pytest.fixture(scope="module", params=["forky", "experimental", "clang23"])
def toolchain(request):
    return request.getfixturevalue(request.param)


@pytest.mark.parametrize("driver", [OLD, NEW])
@pytest.mark.parametrize("options", ["", "-g -fPIC", "--offload-compress"])
def test_each_target_is_cached_apart_and_the_object_is_clangs_own(project, driver, options):
    if (driver, options, project.toolchain.compiler_version[:2]) == (NEW, "--offload-compress", "21"):
        pytest.skip("clang 21 itself fails on this")
    project.write("k.hip", kernel())
    one, other, both = (
        project.command(f"{driver} {options}", targets=each) for each in ("gfx1100", "gfx90a", "gfx1100 gfx90a")
    )
    assert project.check(one) == (0, 2)
    assert project.check(other) == (1, 1)
    assert project.check(both) == (3, 0)
    assert project.events.count("link-hit-files") == (2 if driver == NEW else 0)
    assert "link-miss" not in project.events


@pytest.mark.parametrize("driver", [OLD, NEW])
def test_unused_function_in_a_header_is_a_hit_and_a_used_one_a_miss(project, driver):
    project.write("k.hip", kernel("*out = one();", before='#include "common.h"'))
    used = "__attribute__((device)) static int one() { return %d; }\n"
    project.write("common.h", used % 1)
    project.check(project.command(driver))
    project.write("common.h", used % 1 + "__attribute__((device)) static inline int spare() { return 0; }\n")
    shows_use_lists = not project.toolchain.compiler_version.startswith("21")
    assert project.check(project.command(driver)) == ((2, 0) if shows_use_lists else (0, 2))
    assert "link-miss" not in project.events
    project.write("common.h", used % 2)
    assert project.check(project.command(driver)) == ((1, 1) if shows_use_lists else (0, 2))


@pytest.mark.parametrize("stored_over_them", [True, False])
@pytest.mark.parametrize("split", [True, False])
def test_an_older_object_and_depfile_do_not_count(project, split, stored_over_them):
    project.write("k.hip", kernel())
    check_older_outputs(project, project.command(), stored_over_them, split=split)


@pytest.mark.parametrize("driver", [OLD, NEW])
def test_real_headers_and_device_libraries(project, driver):
    if project.toolchain.identity == "clang-23":
        pytest.skip("Debian has no device libraries for clang 23")
    project.write("k.hip", REAL_KERNEL)
    command = project.command(f"{driver} -fPIC", targets="gfx1030 gfx90a", headers="")
    assert project.check(command) == (0, 3)
    assert project.check(command) == (3, 0)


@pytest.mark.parametrize("driver", [OLD, NEW])
def test_edits_compiled_ahead_whether_or_not_their_ir_is_known(project, driver):
    command = project.command(driver, targets="gfx1100 gfx90a")
    project.write("k.hip", kernel())
    project.check(command)
    for text in (kernel("*out = 2;"), kernel("*out = 2; // the same IR"), kernel("*out = 3;", before="int host = 1;")):
        project.write("k.hip", text)
        project.compile_ahead()
        project.check(command)
        assert project.events.count("hit-files") == 3


def test_embedded_file(project):
    project.write("k.hip", kernel('*out =\n#embed "byte"\n;'))
    for byte in "ab":
        project.write("byte", byte)
        assert project.check(project.command("-w"))[1] > 0


def test_random_edits(project):
    done = run_steps(project, 5)
    assert set(done.output.splitlines()) == {"same 0"}, done.output
