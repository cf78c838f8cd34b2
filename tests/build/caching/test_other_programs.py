"""What a command learns from another program is in no key, and what it tells one cannot be taken back."""

import pytest

from orchestrator.build.caching import cache_findings
from tests.support.caching import WRAPPED, write_wrapper

pytestmark = [pytest.mark.docker, pytest.mark.toolchain]

COMPILE = 'exec gcc "$@" -DN=$n'
# Answers each question with its number. It leaves its address, as the kernel spells it, in the file `address`.
SERVER = """
use Socket;
socket(S, %(family)s, %(type)s, 0) && bind(S, %(address)s) or die $!;
listen(S, 1);
open(F, ">address") && print(F getsockname(S)) && close(F) or die $!;
if ($pid = fork) { print $pid; exit }
close STDOUT; close STDERR; alarm 120;
while (1) {
    if (%(type)s == SOCK_STREAM) { accept(C, S) } else { $asker = recv(S, $question, 1, 0) }
    open(F, ">>asked") && print(F "?") && close(F);
    if ($asker) { send(S, -s "asked", 0, $asker) } else { print(C -s "asked"); close(C) }
}
"""
# In Perl, because Python looks up the time zone, which alone keeps a command out of the cache.
CLIENT = """
use Socket;
open(F, "address") && read(F, $server, 200) && socket(S, %(family)s, %(type)s, 0) or die $!;
if (%(type)s == SOCK_STREAM) { connect(S, $server) }
else { bind(S, pack("S", AF_UNIX)) if %(family)s == AF_UNIX; send(S, "?", 0, $server) }
recv(S, $answer, 9, 0);
print $answer;
"""
ADDRESSES = {
    "loopback": ("AF_INET", "pack_sockaddr_in(0, INADDR_LOOPBACK)"),
    "file": ("AF_UNIX", "pack_sockaddr_un('socket')"),
    "abstract": ("AF_UNIX", 'pack_sockaddr_un("\\0$$")'),
}
HEADERS = ("fcntl", "mqueue", "sys/msg", "sys/sem", "sys/shm", "sys/socket")
CHANNELS = {
    "network": "socket(AF_INET6, SOCK_STREAM, 0)",
    "listener": "bind(socket(AF_UNIX, SOCK_STREAM, 0), &(struct sockaddr){AF_UNIX}, sizeof(sa_family_t))",
    "datagram-pair": "socketpair(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0, (int[2]){0})",
    "named-pipe": 'open("pipe", O_RDONLY | O_NONBLOCK)',
    "posix-queue": 'mq_open("/absent", O_RDONLY)',
    "system-v-queue": "msgget(1, 0)",
    "semaphore": "semget(1, 1, 0)",
    "shared-memory": "shmget(1, 1, 0)",
}


def start_server(project, place, kind):
    """Return its process id. `perl client.pl` then prints its next answer."""
    family, address = ADDRESSES[place]
    for name, script in (("server.pl", SERVER), ("client.pl", CLIENT)):
        project.write(name, script % {"family": family, "type": f"SOCK_{kind}", "address": address})
    started = project.shell("perl server.pl")
    assert started.ok, started.output
    return started.output


@pytest.fixture(params=[(place, kind) for place in ADDRESSES for kind in ("STREAM", "DGRAM")], ids="-".join)
def server(request, project):
    pid = start_server(project, *request.param)
    yield
    assert project.shell(f"kill {pid}").ok


@pytest.mark.usefixtures("server")
@pytest.mark.parametrize("then", ["", "read -r _"], ids=["alone", "then-needs-the-client"])
def test_a_server_is_asked_once_for_each_compile(project, then):
    write_wrapper(project, "n=$(perl client.pl)", then, COMPILE)
    outcomes = []
    for run in (project.plain, project.cached):
        project.shell(": >asked")
        outcomes.append((run(WRAPPED), run(WRAPPED), project.shell("cat asked").output))
    first, second, asked = outcomes[0]
    assert (first.exit_code, first.products != second.products, asked) == (0, True, "??")
    assert outcomes[1] == outcomes[0]


def test_a_named_pipe_is_written_once(project):
    write_wrapper(project, "n=1; echo ran >pipe", "read -r _", COMPILE)
    project.shell("mkfifo pipe")
    # The pipe keeps what is written for as long as this shell has it open.
    script = f"exec 8<>pipe; {project.launcher} {WRAPPED} 8<&-; echo end >&8; sed /end/q <&8"
    outcome = project.plain(script, project.environment())
    assert (outcome.messages, list(outcome.products)) == ("ran\nend\n", ["out/k.o"])


@pytest.mark.parametrize("call", CHANNELS.values(), ids=CHANNELS)
def test_a_command_that_opens_a_channel_is_run_untouched_and_the_run_says_why(project, call):
    includes = "".join(f"#include <{name}.h>\n" for name in HEADERS)
    project.write("open.c", f"{includes}int main(void) {{ {call}; }}")
    assert project.shell("gcc open.c -o open && mkfifo pipe").ok
    write_wrapper(project, "./open; n=1", COMPILE)
    project.check(WRAPPED)
    [finding] = cache_findings(project.use)
    assert (finding.cause, finding.blocks) == ("cache-unusable", False)
    assert "it can talk to another program" in finding.message
    assert project.check(WRAPPED) == (0, 1)


def test_a_command_may_talk_to_its_own_children(project):
    pair = "socketpair(A, B, AF_UNIX, SOCK_STREAM, 0) && syswrite(A, 7) && sysread(B, \\$n, 1) && print \\$n"
    write_wrapper(project, f'n=$(perl -MSocket -e "{pair}" | cat)', COMPILE)
    project.check(WRAPPED)
    assert project.check(WRAPPED) == (1, 0)


def test_a_socket_that_is_not_there_is_an_input_like_any_missing_file(project):
    """glibc tries nscd's whenever a program looks up a user."""
    project.write("client.pl", CLIENT % {"family": "AF_UNIX", "type": "SOCK_STREAM"})
    project.shell("""perl -MSocket -e 'print pack_sockaddr_un("socket")' >address""")
    write_wrapper(project, "n=0$(perl client.pl)", COMPILE)
    project.check(WRAPPED)
    assert project.check(WRAPPED) == (1, 0)

    pid = start_server(project, "file", "STREAM")
    project.cached(WRAPPED)
    assert project.shell(f"kill {pid}; cat asked").output == "?"
