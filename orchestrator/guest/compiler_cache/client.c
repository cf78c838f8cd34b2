/* Hands one compile to a worker, and prints its answer: client COMPILER ARGUMENT...
 *
 * Starting Python takes longer than a cache hit, so workers (worker.py) stay for the whole build. Each has a lock and a
 * socket. A client takes the first lock that is free, and starts that worker if it is not running.
 *
 * A request is a list of strings, each ended by a zero byte, after a line that gives their total size. They are the
 * umask, the working folder, the number of words in the command, those words, and the environment. The answer is the
 * line "EXIT_CODE STDERR_SIZE STDOUT_SIZE" and those two streams. A negative exit code means: run the command as it is.
 */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

enum { RUN_AS_IT_IS = -1, NO_ANSWER = -2 };

/* A lock file in a read-only cache cannot be opened for writing, but it can still be locked. */
static int open_lock(int folder, const char* name) {
    int lock = openat(folder, name, O_RDWR | O_CREAT | O_CLOEXEC, 0666);
    return lock >= 0 ? lock : openat(folder, name, O_RDONLY | O_CLOEXEC);
}

static int open_numbered_lock(int folder, int number) {
    char name[16];
    snprintf(name, sizeof name, "%d", number);
    return open_lock(folder, name);
}

static int open_folder(const char* parent, const char* name, mode_t mode) {
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", parent, name);
    mkdir(parent, mode);
    mkdir(path, mode);
    return open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

/* Waits for one of the slots that this machine's builds share, so that together they keep every core busy and stay
 * within memory. The slot is held until this process ends. Returns false if the cache has no usable lock files. */
static bool take_slot(const char* cache, int count) {
    const char* group = getenv("ROCM_MATRIX_SLOT_GROUP");
    if (!cache) return false;
    if (!group) group = "slots";
    int folder = open_folder(cache, group, 0777);
    int queue = open_lock(folder, "queue");
    int slots[count];
    for (int number = 0; number < count; number++)
        if (queue < 0 || (slots[number] = open_numbered_lock(folder, number)) < 0) return false;
    char place[PATH_MAX];
    snprintf(place, sizeof place, "%d %s/%s", count, cache, group);
    setenv("ROCM_MATRIX_SPARE_SLOTS", place, 1); /* see spare_slots.py */

    flock(queue, LOCK_EX); /* only the first in line polls */
    for (int round = 0;; round++) {
        for (int number = 0; number < count; number++) {
            if (flock(slots[number], LOCK_EX | LOCK_NB) && errno == EWOULDBLOCK) continue;
            fcntl(slots[number], F_SETFD, 0); /* a compiler that replaces this process keeps the slot */
            close(queue);
            return true;
        }
        usleep(round < 50 ? 2000 : 20000); /* a hit frees its slot soon */
    }
}

static void wait_for_slot(void) {
    const char* slots = getenv("ROCM_MATRIX_SLOTS");
    if (!slots || atoi(slots) < 1) return;
    mode_t usual = umask(0); /* images with different users share the lock files */
    if (!take_slot(getenv("ROCM_MATRIX_READ_ONLY_CACHE"), atoi(slots)))
        take_slot(getenv("ROCM_MATRIX_CACHE"), atoi(slots));
    umask(usual);
    unsetenv("ROCM_MATRIX_SLOTS"); /* if the command calls the launcher in turn, that shares this slot */
}

/* The worker gets its listening socket as standard input. It must not hold the pipes that the build tool waits on. */
static void start_worker(const char* here, const struct sockaddr_un* address) {
    int listener = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    unlink(address->sun_path);
    if (!bind(listener, (const struct sockaddr*)address, sizeof *address) && !listen(listener, 1)) {
        pid_t child = fork();
        if (!child) {
            if (fork()) _exit(0);
            int nowhere = open("/dev/null", O_WRONLY);
            if (setsid() > 0 && dup2(listener, 0) == 0 && dup2(nowhere, 1) == 1 && dup2(nowhere, 2) == 2 &&
                !chdir(here))
                execlp("python3", "python3", "-ES", "worker.py", (char*)NULL);
            _exit(1);
        }
        waitpid(child, NULL, 0);
    }
    close(listener);
}

/* Returns a connection to a worker that is this process's alone, or -1. */
static int connect_to_worker(const char* here) {
    int folder = open_folder(here, "workers", 0700);
    int number = 0;
    for (;; number++) {
        int lock = open_numbered_lock(folder, number);
        if (!flock(lock, LOCK_EX | LOCK_NB)) break;
        if (errno != EWOULDBLOCK) return -1;
        close(lock);
    }
    /* A socket's path may have only 107 bytes, so it starts at the open folder. */
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "/proc/self/fd/%d/%d.socket", folder, number);
    int worker = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (!connect(worker, (struct sockaddr*)&address, sizeof address)) return worker;
    start_worker(here, &address);
    return connect(worker, (struct sockaddr*)&address, sizeof address) ? -1 : worker;
}

static bool send_all(int worker, const char* bytes, size_t size) {
    for (ssize_t sent; size; bytes += sent, size -= sent)
        if ((sent = send(worker, bytes, size, MSG_NOSIGNAL)) < 0) return false;
    return true;
}

static bool send_request(int worker, int words, char** command) {
    char folder[PATH_MAX], heading[32], *request;
    size_t size;
    FILE* stream = open_memstream(&request, &size);
    if (!stream || !getcwd(folder, sizeof folder)) return false;
    mode_t mask = umask(0);
    umask(mask);
    fprintf(stream, "%u%c%s%c%d%c", mask, 0, folder, 0, words, 0);
    for (char** word = command; *word; word++)
        fprintf(stream, "%s%c", *word, 0);
    for (char** variable = environ; *variable; variable++)
        fprintf(stream, "%s%c", *variable, 0);
    if (fclose(stream)) return false;
    snprintf(heading, sizeof heading, "%zu\n", size);
    return send_all(worker, heading, strlen(heading)) && send_all(worker, request, size);
}

/* Returns the compile's exit code, RUN_AS_IT_IS or NO_ANSWER. Nothing is printed unless the whole answer came. */
static int ask_worker(const char* here, int words, char** command) {
    int worker = connect_to_worker(here);
    if (worker < 0 || !send_request(worker, words, command)) return NO_ANSWER;
    FILE* answer = fdopen(worker, "r");
    int exit_code;
    size_t errors, output;
    if (!answer || fscanf(answer, "%d %zu %zu", &exit_code, &errors, &output) != 3 || fgetc(answer) != '\n')
        return NO_ANSWER;
    char* streams = malloc(errors + output + 1);
    if (!streams || fread(streams, 1, errors + output, answer) != errors + output) return NO_ANSWER;
    fwrite(streams, 1, errors, stderr);
    fwrite(streams + errors, 1, output, stdout);
    return exit_code;
}

static void report_no_answer(void) {
    const char* path = getenv("ROCM_MATRIX_CACHE_LOG");
    FILE* log = path ? fopen(path, "a") : NULL;
    if (!log) return;
    fputs("uncached the launcher's worker did not answer. It needs Python 3.8 or later, as python3\n", log);
    fclose(log);
}

int main(int count, char** arguments) {
    if (count < 2) {
        fputs("Usage: launcher.sh COMPILER ARGUMENT...\n", stderr);
        return 2;
    }
    char** command = arguments + 1;
    wait_for_slot();
    if (getenv("ROCM_MATRIX_CACHE")) {
        const char* here = dirname(arguments[0]);
        int exit_code = ask_worker(here, count - 1, command);
        if (exit_code == NO_ANSWER) /* the worker may have been leaving just then */
            exit_code = ask_worker(here, count - 1, command);
        if (exit_code >= 0) return exit_code;
        if (exit_code == NO_ANSWER) report_no_answer();
    }
    execvp(command[0], command);
    bool is_missing = errno == ENOENT;
    fprintf(stderr, "%s: %s\n", command[0], is_missing ? "command not found" : strerror(errno));
    return is_missing ? 127 : 126;
}
