// Runs one op's cases on the ggml that it is linked with:
//
//     smoke gpu|cpu OP [CPU_MODULE...]
#include <time.h>

static bool on_gpu;

#ifdef SMOKE_BEFORE_BACKENDS
#include "device_2023.h"
#else
#include "device.h"
#endif

// Until early 2024, ggml_init() started rocBLAS, which aborts with no GPU. This takes that call's place.
extern "C" __attribute__((weak)) void ggml_init_cublas() {
    auto real = api::lookup<void()>(__func__, RTLD_NEXT);
    if (on_gpu && real) real();
}

static double now() {
    timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + time.tv_nsec * 1e-9;
}

static void run(const Case &test, const Device &device) {
    say("case\t%s", test.name);
    // Never freed: a GPU backend knows a captured graph by the address of its first node.
    ggml_context *ctx = ggml_init(Device::context_params());
    const Problem problem = test.make(ctx);
    if (!problem.output) return say("absent");
    if (!device.supports(problem.output)) return say("unsupported");

    const double started = now();
    const Answer answer = device.solve(ctx, problem);
    const Values actual = problem.output->type == GGML_TYPE_F32 ? from_f32(answer.bytes) : from_f16(answer.bytes);
    say("result\t%.6e\t%s\t%.4f", nmse(actual, problem.expected), answer.in_host_memory ? "host" : "device",
        now() - started);
}

int main(int argc, char **argv) {
    if (argc < 3) fail("usage: smoke gpu|cpu OP [CPU_MODULE...]");
    on_gpu = strcmp(argv[1], "gpu") == 0;
    {
        const Device device(argv + 3);
        for (const Case &test : CASES) {
            if (strcmp(test.op, argv[2]) == 0) run(test, device);
        }
    }
    say("done");
}
