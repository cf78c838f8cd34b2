// The trace mode: hands every shape to the GPU backend, and reads no answer. smoke.cpp includes this after `Case`.
//
// An abort must end only its own shape. But the runtime has threads, so a process cannot fork once it has started, and
// starting anew takes from half a second to, with an old rocBLAS, fifteen. So a worker catches ggml's own aborts and
// goes on with a fresh backend. Anything else ends the worker, and its parent starts another at the next shape.
#pragma once

#include <dlfcn.h>
#include <errno.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

namespace sweep {

constexpr int MOST_CAUGHT = 32;        // while no shape has run at all, as on a GPU that the build has no code for
constexpr int MOST_LOST_CONTEXTS = 32; // an older ggml has only 64
constexpr int MOST_DEATHS = 24;        // by then there is plenty to report

// Shared between the parent and its workers.
struct Progress {
    size_t next;
    bool in_shape, any_ran;
    bool blas_works, blas_aborts;
};
inline Progress* progress;

inline jmp_buf after_abort;
inline thread_local bool catching;
inline bool blas_started;
inline int lost_contexts;

inline const char* library_at(const void* address) {
    Dl_info info;
    return address && dladdr(address, &info) ? info.dli_fname : "";
}

inline bool is_ggml(const void* address) {
    const char* library = library_at(address);
    return strstr(library, "libggml") || strcmp(library, library_at(reinterpret_cast<void*>(&ggml_init))) == 0;
}

// Says whether the shape ran to its end.
inline bool dispatch(const Shape& shape, const Device& device) {
    static Case* test;
    test = nullptr;
    if (setjmp(after_abort)) {
        catching = false;
        // What it had launched belongs to this shape's record.
        if (auto synchronize = api::lookup<int()>("hipDeviceSynchronize")) synchronize();
        if (auto clear_error = api::lookup<int()>("hipGetLastError")) clear_error();
#ifndef SMOKE_BEFORE_BACKENDS
        if (test && test->exists && test->inputs[0].tensor->buffer)
            ggml_backend_buffer_free(test->inputs[0].tensor->buffer);
#endif
        lost_contexts += !test; // it aborted while its graph was being made
        delete test;
        say("ended\t%d", -SIGABRT);
        return false;
    }
    say("case\t%s", shape.name);
    catching = true;
    test = new Case(shape);
    if (test->accepted_by(device)) {
        say("accepted");
        test->fill(true);
        device.solve(*test);
        say("ran");
        progress->any_ran = true;
        progress->blas_works |= blas_started;
    }
    catching = false;
    delete test;
    return true;
}

// Each caught abort leaves a backend behind, with its memory. That must not make a later shape run out.
inline bool has_room() {
    size_t free = 0, total = 0;
    auto get_memory = api::lookup<int(size_t*, size_t*)>("hipMemGetInfo");
    if (lost_contexts >= MOST_LOST_CONTEXTS) return false;
    return !get_memory || (get_memory(&free, &total) == 0 && free > total / 2);
}

[[noreturn]] inline void work(const std::vector<Shape>& shapes) {
    const Device* device = nullptr;
    for (int caught = 0; progress->next < shapes.size(); progress->next++) {
        if (caught && !device && (progress->any_ran ? !has_room() : caught >= MOST_CAUGHT)) break;
        if (!device) device = new Device(true, cpu_modules);
        if (!device->name()) refuse("no-backend");
        progress->in_shape = true;
        if (!dispatch(shapes[progress->next], *device)) {
            device = nullptr; // it may be in the middle of capturing a graph
            caught++;
        }
        progress->in_shape = false;
    }
    _exit(0);
}

// Returns the exit status of the program.
inline int run(const std::vector<Shape>& shapes) {
    // An abort is an ordinary result here, so it gets no debugger and no core file.
    setenv("GGML_NO_BACKTRACE", "1", 1);
    setenv("PATH", "/nonexistent", 1);
    prctl(PR_SET_DUMPABLE, 0);
    void* shared = mmap(nullptr, sizeof(Progress), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (shared == MAP_FAILED) fail("no memory could be shared with a worker");
    progress = static_cast<Progress*>(shared);

    for (int deaths = 0; progress->next < shapes.size() && deaths < MOST_DEATHS;) {
        const pid_t worker = fork();
        if (worker == 0) work(shapes);
        int status;
        if (worker < 0 || waitpid(worker, &status, 0) < 0) fail("a worker could not be started");
        if (!progress->in_shape) {
            if (status == 0 && progress->any_ran) continue;
            if (status == 0) break;                                                    // shape after shape has aborted
            return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status); // the backend does not start
        }
        say("ended\t%d", WIFSIGNALED(status) ? -WTERMSIG(status) : WEXITSTATUS(status));
        progress->in_shape = false;
        progress->next++;
        deaths++;
    }
    say("done");
    return 0;
}

} // namespace sweep

// These three take the places of the libraries' own.

// Before it aborts, an older ggml forks to start a debugger. Copying so large a process takes longer than the shape.
extern "C" __attribute__((noinline)) pid_t fork() noexcept {
    if (sweep::catching && sweep::is_ggml(__builtin_return_address(0))) {
        errno = EAGAIN;
        return -1;
    }
    return api::lookup<pid_t()>(__func__, RTLD_NEXT)();
}

// ROCm's libraries may abort while they hold a lock, so only ggml's aborts are caught.
extern "C" __attribute__((noinline)) void abort() noexcept {
    const void* caller = __builtin_return_address(0);
    if (sweep::catching && sweep::is_ggml(caller)) longjmp(sweep::after_abort, 1);
    if (sweep::catching && !sweep::progress->blas_works && strstr(sweep::library_at(caller), "librocblas")) {
        sweep::progress->blas_aborts = true;
        say("blas-aborts");
    }
    api::lookup<void()>("abort", RTLD_NEXT)();
    __builtin_unreachable();
}

// A rocBLAS that has no kernels for the GPU aborts at its first use. Hundreds of shapes need not each start it for
// that.
extern "C" int hipblasCreate(void* handle) {
    if (sweep::catching && sweep::progress->blas_aborts) {
        say("blas-would-abort");
        longjmp(sweep::after_abort, 1);
    }
    sweep::blas_started = true;
    return api::lookup<int(void*)>(__func__, RTLD_NEXT)(handle);
}
