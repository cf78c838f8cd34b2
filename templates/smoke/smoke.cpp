// Runs one op's cases on one backend of the ggml that it is linked with:
//
//     smoke gpu|cpu OP [CPU_MODULE...]
//
// It only measures. Each fact is a line of `smoke:` and tab-separated fields, and the orchestrator judges them.
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "cases.h"

static bool on_gpu;

// Until early 2024, ggml_init() started rocBLAS, which aborts with no GPU. This takes the call's place.
extern "C" __attribute__((weak)) void ggml_init_cublas() {
    auto real = api::lookup<void()>("ggml_init_cublas", RTLD_NEXT);
    if (on_gpu && real) real();
}

__attribute__((format(printf, 1, 2))) static void say(const char *format, ...) {
    char line[512];
    va_list args;
    va_start(args, format);
    vsnprintf(line, sizeof line, format, args);
    va_end(args);
    printf("smoke:\t%s\n", line);
    fflush(stdout);
}

static double now() {
    timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + time.tv_nsec * 1e-9;
}

static ggml_backend_t open_gpu() {
    auto init = api::lookup<ggml_backend_t(int)>("ggml_backend_cuda_init");
    auto count = api::lookup<int()>("ggml_backend_cuda_get_device_count");
    if (!init) {
        say("no-backend");
        return nullptr;
    }
    ggml_backend_t backend = init(0);
    if (backend) {
        say("backend\t%s\t%d", ggml_backend_name(backend), count ? count() : 1);
    } else {
        say("no-device");
    }
    return backend;
}

// A build with GGML_CPU_ALL_VARIANTS has one module for each CPU level, and each scores itself on this CPU.
static void *usable_module(char **paths) {
    for (; *paths; paths++) {
        void *module = dlopen(*paths, RTLD_NOW);
        auto score = module ? api::lookup<int()>("ggml_backend_score", module) : nullptr;
        if (score && score() > 0) return module;
    }
    return RTLD_DEFAULT;
}

static ggml_backend_t open_cpu(char **modules) {
    void *module = usable_module(modules);
    auto init = api::lookup<ggml_backend_t()>("ggml_backend_cpu_init", module);
    ggml_backend_t backend = init ? init() : nullptr;
    if (!backend) {
        say("no-backend");
        return nullptr;
    }
    // ggml's threads spin while they wait, which is slow beside a build.
    auto set_threads = api::lookup<void(ggml_backend_t, int)>("ggml_backend_cpu_set_n_threads", module);
    if (set_threads) set_threads(backend, 1);
    say("backend\t%s\t1", ggml_backend_name(backend));
    return backend;
}

static Values download(ggml_tensor *tensor) {
    Values values(ggml_nelements(tensor));
    if (tensor->type == GGML_TYPE_F32) {
        ggml_backend_tensor_get(tensor, values.data(), 0, ggml_nbytes(tensor));
        return values;
    }
    std::vector<uint16_t> halves(values.size());
    ggml_backend_tensor_get(tensor, halves.data(), 0, ggml_nbytes(tensor));
    for (size_t i = 0; i < values.size(); i++) values[i] = from_half(halves[i]);
    return values;
}

static void fail(const char *why) {
    fprintf(stderr, "%s\n", why);
    exit(1);
}

static void solve(ggml_backend_t backend, ggml_context *ctx, const Problem &problem) {
    const double started = now();
    ggml_backend_buffer_t buffer = ggml_backend_alloc_ctx_tensors(ctx, backend);
    if (!buffer) fail("the backend could not allocate a buffer: out of memory");
    for (const auto &upload : problem.uploads) {
        ggml_backend_tensor_set(upload.tensor, upload.bytes.data(), 0, upload.bytes.size());
    }
    // These bytes are NaN in F16 and in F32, so an element that no kernel writes cannot pass.
    const Bytes poison(ggml_nbytes(problem.output), 0xff);
    ggml_backend_tensor_set(problem.output, poison.data(), 0, poison.size());

    ggml_cgraph *graph = ggml_new_graph(ctx);
    ggml_build_forward_expand(graph, problem.output);
    if (!api::compute(backend, graph)) fail("the backend reported that computing the graph failed");
    ggml_backend_synchronize(backend);

    const double error = nmse(download(problem.output), problem.expected);
    say("result\t%.6e\t%s\t%.4f", error, api::is_host(0, buffer) ? "host" : "device", now() - started);
    ggml_backend_buffer_free(buffer);
}

static ggml_context *new_context() {
    ggml_init_params params{};
    params.mem_size = 16 * ggml_tensor_overhead() + ggml_graph_overhead();
    params.no_alloc = true;
    return ggml_init(params);
}

int main(int argc, char **argv) {
    if (argc < 3) fail("usage: smoke gpu|cpu OP [CPU_MODULE...]");
    on_gpu = strcmp(argv[1], "gpu") == 0;
    ggml_backend_t backend = on_gpu ? open_gpu() : open_cpu(argv + 3);
    if (!backend) return 1;

    for (const Case &test : CASES) {
        if (strcmp(test.op, argv[2]) != 0) continue;
        say("case\t%s", test.name);
        // Contexts are not freed: the backend knows a captured GPU graph by the address of its first node.
        ggml_context *ctx = new_context();
        const Problem problem = test.make(ctx);
        if (!problem.output) {
            say("absent");
        } else if (!ggml_backend_supports_op(backend, problem.output)) {
            say("unsupported");
        } else {
            solve(backend, ctx, problem);
        }
    }
    ggml_backend_free(backend);
    say("done");
}
