/* Runs a command, and logs each path that it or its descendants give to the kernel:
 * observe LOG CHANNEL FOLDER CONFINED OBJECT PROGRAM ARGUMENT...
 * CHANNEL is empty, or the descriptor on which pause.sh is to reach the worker.
 * FOLDER ends in a slash, and is the command's to change. Elsewhere, unless CONFINED is not empty, it may make new
 * paths, overwrite files that it has learnt nothing of, and replace its OBJECT. It is ended before any other change,
 * and before it can talk to a program that it did not start, so that the run can be thrown away and the command run
 * again.
 *
 * A seccomp filter stops the command at those system calls alone, so static programs are seen too and the rest runs
 * at full speed. Tracing one's own child needs no capability. A record is KIND STAMP \0 PATH \0, where STAMP is what
 * the path held at that moment. observation.py explains the kinds.
 */
#define _GNU_SOURCE
#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <search.h>
#include <signal.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/un.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/seccomp.h>

#if defined __x86_64__
#define ARCHITECTURE AUDIT_ARCH_X86_64
#define ARGUMENTS(r) {r.rdi, r.rsi, r.rdx, r.r10, r.r8}
#elif defined __aarch64__
#define ARCHITECTURE AUDIT_ARCH_AARCH64
#define ARGUMENTS(r) {r.regs[0], r.regs[1], r.regs[2], r.regs[3], r.regs[4]}
#else
#error only x86-64 and arm64 are supported
#endif

enum { READ = 'r', STAT = 's', LINK = 'l', LIST = 'd', PROGRAM = 'x', WRITE = 'w', CPU = 'c', ZONE = 't', ENDED = '!' };
enum { OPEN = 1, STAT_AT, MOVE, SOCKET, CONNECT }; /* their kind depends on the arguments */
enum {
    CHANGE = CONNECT + 1, /* a write whose result tells whether the path was there */
    UPDATE,               /* a write that keeps content */
    OPAQUE,               /* a call that cannot be followed */
};
enum { NONE = -1, PAUSE_CHANNEL = 7, WAS_ENDED = 124, CANNOT_OBSERVE = 125 };

/* The positions of a call's arguments. A MOVE has a second folder and path behind the first. */
static const struct call {
    int number, kind, folder, path, flags;
} calls[] = {
    {SYS_openat, OPEN, 0, 1, 2},
    {SYS_newfstatat, STAT_AT, 0, 1, 3},
    {SYS_readlinkat, LINK, 0, 1, NONE},
    {SYS_faccessat, STAT, 0, 1, NONE},
    {439 /* faccessat2 */, STAT_AT, 0, 1, 3},
#ifdef __x86_64__
    {332 /* statx */, STAT_AT, 0, 1, 2},
    {SYS_open, OPEN, NONE, 0, 1},
    {SYS_stat, STAT, NONE, 0, NONE},
    {SYS_access, STAT, NONE, 0, NONE},
    {SYS_lstat, LINK, NONE, 0, NONE},
    {SYS_readlink, LINK, NONE, 0, NONE},
    {SYS_getdents, LIST, 0, NONE, NONE},
    {SYS_creat, WRITE, NONE, 0, NONE},
    {SYS_unlink, CHANGE, NONE, 0, NONE},
    {SYS_mkdir, CHANGE, NONE, 0, NONE},
    {SYS_rmdir, CHANGE, NONE, 0, NONE},
    {SYS_symlink, CHANGE, NONE, 1, NONE},
    {SYS_mknod, CHANGE, NONE, 0, NONE},
    {SYS_chmod, UPDATE, NONE, 0, NONE},
    {SYS_chown, UPDATE, NONE, 0, NONE},
    {SYS_lchown, UPDATE, NONE, 0, NONE},
    {SYS_utime, UPDATE, NONE, 0, NONE},
    {SYS_utimes, UPDATE, NONE, 0, NONE},
    {SYS_futimesat, UPDATE, 0, 1, NONE},
    {SYS_rename, MOVE, NONE, 0, NONE},
    {SYS_link, MOVE, NONE, 0, NONE},
#else
    {291 /* statx */, STAT_AT, 0, 1, 2},
#endif
    {SYS_getdents64, LIST, 0, NONE, NONE},
    {SYS_chdir, STAT, NONE, 0, NONE},
    {SYS_statfs, STAT, NONE, 0, NONE},
    {SYS_execve, READ, NONE, 0, NONE},
    {SYS_execveat, READ, 0, 1, NONE},
    {SYS_unlinkat, CHANGE, 0, 1, NONE},
    {SYS_mkdirat, CHANGE, 0, 1, NONE},
    {SYS_mknodat, CHANGE, 0, 1, NONE},
    {SYS_symlinkat, CHANGE, 1, 2, NONE},
    {SYS_truncate, UPDATE, NONE, 0, NONE},
    {SYS_fchmodat, UPDATE, 0, 1, NONE},
    {452 /* fchmodat2 */, UPDATE, 0, 1, NONE},
    {SYS_fchownat, UPDATE, 0, 1, NONE},
    {SYS_utimensat, UPDATE, 0, 1, NONE},
    {SYS_renameat, MOVE, 0, 1, NONE},
    {SYS_renameat2, MOVE, 0, 1, NONE},
    {SYS_linkat, MOVE, 0, 1, NONE},
    {SYS_socket, SOCKET, NONE, NONE, 1},
    {SYS_socketpair, SOCKET, NONE, NONE, 1},
    {SYS_connect, CONNECT, NONE, 1, NONE},
    {SYS_bind, OPAQUE, NONE, NONE, NONE},
    {SYS_mq_open, OPAQUE, NONE, NONE, NONE},
    {SYS_msgget, OPAQUE, NONE, NONE, NONE},
    {SYS_semget, OPAQUE, NONE, NONE, NONE},
    {SYS_shmget, OPAQUE, NONE, NONE, NONE},
    {SYS_chroot, OPAQUE, NONE, NONE, NONE},
    {SYS_mount, OPAQUE, NONE, NONE, NONE},
    {SYS_setns, OPAQUE, NONE, NONE, NONE},
    {SYS_open_by_handle_at, OPAQUE, NONE, NONE, NONE},
    {425 /* io_uring_setup */, OPAQUE, NONE, NONE, NONE},
    {437 /* openat2 */, OPAQUE, NONE, NONE, NONE},
};
enum { CALLS = sizeof calls / sizeof *calls };

static FILE* log_file;
static char start_folder[PATH_MAX];
static const char* own_folder;
static int is_confined;
static char older_object[64];         /* its identity, if there is one */
static void *files_seen, *paths_made; /* sets of strings */

static int has(void** set, const char* text) {
    return tfind(text, set, (int (*)(const void*, const void*))strcmp) != NULL;
}

static void add(void** set, const char* text) {
    if (!has(set, text)) tsearch(strdup(text), set, (int (*)(const void*, const void*))strcmp);
}

/* The call has not run yet. With the observer gone, the kernel kills the process. */
static void end_command(const char* changed_path) {
    fprintf(log_file, "%c%c%s%c", ENDED, 0, changed_path, 0);
    exit(WAS_ENDED);
}

/* Files are known by their inode, so that another name for one does not hide it. The text lasts until the next call. */
static const char* identity(const struct stat* s) {
    static char text[64];
    snprintf(text, sizeof text, "%llu %llu", (unsigned long long)s->st_dev, (unsigned long long)s->st_ino);
    return text;
}

static int is_channel(const struct stat* s) {
    return S_ISFIFO(s->st_mode) || S_ISSOCK(s->st_mode);
}

/* Compilers ask about their object before they replace it, and make the same one whatever the answer. */
static void note_look(int kind, const struct stat* found) {
    if (kind == READ && is_channel(found)) end_command("");
    if (kind == READ || strcmp(identity(found), older_object)) add(&files_seen, identity(found));
}

static void end_unless_allowed(int kind, const char* path) {
    struct stat s;
    char absolute[3 * PATH_MAX];
    int was_seen = !lstat(path, &s) && has(&files_seen, identity(&s));
    if (!stat(path, &s)) {
        if (S_ISCHR(s.st_mode)) return; /* shells open /dev/tty and /dev/null */
        if (is_channel(&s)) end_command("");
        was_seen |= has(&files_seen, identity(&s));
    }
    snprintf(absolute, sizeof absolute, "%s%s%s", *path == '/' ? "" : start_folder, *path == '/' ? "" : "/", path);
    if (has(&paths_made, absolute)) return;
    if (is_confined || kind == UPDATE || was_seen) end_command(path);
    add(&paths_made, absolute);
}

static void record(int kind, const char* path) {
    if (kind == OPAQUE) end_command("");
    if (kind == CHANGE) {
        record(LINK, path);
        kind = WRITE;
    }
    struct stat s;
    int exists = !(kind == LINK || kind == WRITE ? lstat : stat)(path, &s);
    if (strncmp(path, own_folder, strlen(own_folder))) {
        if (kind == WRITE || kind == UPDATE)
            end_unless_allowed(kind, path);
        else if (exists)
            note_look(kind, &s);
    }
    fputc(kind == UPDATE ? WRITE : kind, log_file);
    if (!exists)
        fputc('-', log_file);
    else if (S_ISDIR(s.st_mode) && kind != LIST)
        fputc('/', log_file);
    else
        fprintf(log_file, "%llu %lld %lld", (unsigned long long)s.st_ino, (long long)s.st_size,
                s.st_ctim.tv_sec * 1000000000LL + s.st_ctim.tv_nsec);
    fprintf(log_file, "%c%s%c", 0, path, 0);
}

/* Copies a string out of a stopped process. */
static int peek(pid_t pid, unsigned long address, char* text, size_t size) {
    for (size_t at = 0; at < size;) {
        size_t skipped = (address + at) % sizeof(long);
        errno = 0;
        long word = ptrace(PTRACE_PEEKDATA, pid, address + at - skipped, 0);
        if (errno) return 0;
        for (; skipped < sizeof word && at < size; skipped++)
            if (!(text[at++] = ((char*)&word)[skipped])) return 1;
    }
    return 0;
}

static int folder_of(pid_t pid, int descriptor, char* folder) {
    char link[64];
    snprintf(link, sizeof link, descriptor == AT_FDCWD ? "/proc/%d/cwd" : "/proc/%d/fd/%d", pid, descriptor);
    ssize_t length = readlink(link, folder, PATH_MAX - 1);
    if (length > 0) folder[length] = 0;
    return length > 0;
}

/* A relative path stays relative if it starts where the command did. */
static void record_path(pid_t pid, int kind, int descriptor, unsigned long address) {
    char name[PATH_MAX], path[2 * PATH_MAX];
    if (!address) return;
    if (!peek(pid, address, name, sizeof name)) return record(OPAQUE, "");
    if (!*name) return; /* about a file that is open already */
    if (*name == '/') return record(kind, name);
    if (!folder_of(pid, descriptor, path)) return record(OPAQUE, "");
    record(kind, strcmp(path, start_folder) ? strcat(strcat(path, "/"), name) : name);
}

static int kind_of_open(int flags) {
    if ((flags & O_ACCMODE) == O_RDONLY && !(flags & O_CREAT)) return READ;
    if (!(flags & (O_TRUNC | O_EXCL))) return UPDATE;
    return (flags & (O_CREAT | O_EXCL)) == O_CREAT ? WRITE : CHANGE;
}

static void on_call(pid_t pid) {
    struct user_regs_struct registers;
    struct iovec buffer = {&registers, sizeof registers};
    unsigned long index;
    if (ptrace(PTRACE_GETEVENTMSG, pid, 0, &index) || ptrace(PTRACE_GETREGSET, pid, NT_PRSTATUS, &buffer) ||
        index >= CALLS || calls[index].kind == OPAQUE)
        return record(OPAQUE, "");
    const struct call* call = &calls[index];
    unsigned long arguments[] = ARGUMENTS(registers);
    unsigned long path = call->path == NONE ? 0 : arguments[call->path];
    int folder = call->folder == NONE ? AT_FDCWD : (int)arguments[call->folder];
    int flags = call->flags == NONE ? 0 : (int)arguments[call->flags];
    char listed[PATH_MAX];
    switch (call->kind) {
    case OPEN:
        if (flags & O_NOFOLLOW) record_path(pid, LINK, folder, path);
        return record_path(pid, kind_of_open(flags), folder, path);
    case STAT_AT:
        return record_path(pid, flags & AT_SYMLINK_NOFOLLOW ? LINK : STAT, folder, path);
    case LIST:
        return folder_of(pid, folder, listed) ? record(LIST, listed) : record(OPAQUE, "");
    case MOVE:
        record_path(pid, UPDATE, folder, path);
        if (call->folder == NONE) return record_path(pid, CHANGE, AT_FDCWD, arguments[1]);
        return record_path(pid, CHANGE, (int)arguments[2], arguments[3]);
    case SOCKET: { /* only these can reach nobody without connect or bind */
        int type = flags & ~(SOCK_CLOEXEC | SOCK_NONBLOCK);
        if ((int)arguments[0] != AF_UNIX || (type != SOCK_STREAM && type != SOCK_SEQPACKET)) record(OPAQUE, "");
        return;
    }
    case CONNECT: { /* glibc tries nscd's socket, which is seldom there, and then a missing file like any other */
        long head = ptrace(PTRACE_PEEKDATA, pid, path, 0);
        struct sockaddr_un address;
        memcpy(&address, &head, sizeof head);
        if (address.sun_family != AF_UNIX || !*address.sun_path) return record(OPAQUE, "");
        return record_path(pid, READ, AT_FDCWD, path + offsetof(struct sockaddr_un, sun_path));
    }
    default:
        return record_path(pid, call->kind, folder, path);
    }
}

static void for_each_entry(pid_t pid, const char* name, int separator, void (*visit)(char*)) {
    char path[64], *entry = NULL;
    size_t size = 0;
    snprintf(path, sizeof path, "/proc/%d/%s", pid, name);
    FILE* file = fopen(path, "r");
    if (!file) return record(OPAQUE, "");
    while (getdelim(&entry, &size, separator, file) > 0)
        visit(entry);
    free(entry);
    fclose(file);
}

static void on_mapping(char* line) {
    line[strcspn(line, "\n")] = 0;
    if (strchr(line, '/')) record(PROGRAM, strchr(line, '/'));
}

static void on_word(char* word) {
    if (strstr(word, "=native")) record(CPU, "");
}

/* Whether "NAME=VALUE" sets this variable to something other than the observer's own value. */
static int changes(const char* variable, const char* name) {
    size_t length = strlen(name);
    if (strncmp(variable, name, length) || variable[length] != '=') return 0;
    return !getenv(name) || strcmp(getenv(name), variable + length + 1);
}

static void on_variable(char* variable) {
    on_word(variable);
    if (changes(variable, "TZ") || changes(variable, "TZDIR")) record(ZONE, "");
}

/* The kernel itself opens a program's interpreter, and -march=native asks the processor without a system call. */
static void on_exec(pid_t pid) {
    for_each_entry(pid, "maps", '\n', on_mapping);
    for_each_entry(pid, "cmdline", 0, on_word);
    for_each_entry(pid, "environ", 0, on_variable);
    fflush(log_file);
}

static void start(char** command) {
    struct sock_filter filter[2 * CALLS + 7] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, arch)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, ARCHITECTURE, 1, 0),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_TRACE | CALLS), /* a 32-bit program numbers its calls differently */
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JGE | BPF_K, 0x40000000, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_TRACE | CALLS), /* and so does x32 */
    };
    unsigned short length = 6;
    for (int index = 0; index < CALLS; index++) {
        filter[length++] = (struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, calls[index].number, 0, 1);
        filter[length++] = (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_TRACE | index);
    }
    filter[length++] = (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);
    struct sock_fprog program = {length, filter};
    /* Without the flag, older kernels slow a filtered process down against speculative store bypass. */
    const int keep_speculating = 4;
    if (!ptrace(PTRACE_TRACEME, 0, 0, 0) && !raise(SIGSTOP) && !prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) &&
        (!syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, keep_speculating, &program) ||
         !prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program)))
        execvp(command[0], command);
    perror("ptrace or seccomp");
    _exit(CANNOT_OBSERVE);
}

int main(int count, char** arguments) {
    if (count < 7 || !(log_file = fopen(arguments[1], "ae")) || !getcwd(start_folder, sizeof start_folder))
        return CANNOT_OBSERVE;
    own_folder = arguments[3];
    is_confined = *arguments[4];
    struct stat object;
    if (!lstat(arguments[5], &object)) strcpy(older_object, identity(&object));
    if (*arguments[2]) dup2(atoi(arguments[2]), PAUSE_CHANNEL);
    prctl(PR_SET_PDEATHSIG, SIGKILL); /* no compiler outlives its worker */
    pid_t command = fork(), pid;
    if (!command) start(arguments + 6);
    int status;
    long options = PTRACE_O_TRACESECCOMP | PTRACE_O_TRACEEXEC | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK |
                   PTRACE_O_TRACECLONE | PTRACE_O_EXITKILL;
    if (command < 0 || waitpid(command, &status, 0) < 0 || !WIFSTOPPED(status)) return CANNOT_OBSERVE;
    if (ptrace(PTRACE_SETOPTIONS, command, 0, options) || ptrace(PTRACE_CONT, command, 0, 0)) {
        kill(command, SIGKILL);
        return CANNOT_OBSERVE;
    }
    while ((pid = waitpid(-1, &status, __WALL)) > 0) {
        if (WIFSTOPPED(status)) {
            int event = status >> 16;
            if (event == PTRACE_EVENT_SECCOMP) on_call(pid);
            if (event == PTRACE_EVENT_EXEC) on_exec(pid);
            /* Each new process reports with a SIGSTOP. Other signals are passed on. */
            ptrace(PTRACE_CONT, pid, 0, (long)(event || WSTOPSIG(status) == SIGSTOP ? 0 : WSTOPSIG(status)));
        } else if (pid == command) {
            if (ferror(log_file) || fclose(log_file)) break;
            return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
        }
    }
    return CANNOT_OBSERVE;
}
