// A FAKE CPU backend. With SCORE it is one of the modules of GGML_CPU_ALL_VARIANTS, and 0 means too new for this CPU.
#include <signal.h>

#include "ggml.h"

#ifdef SCORE
extern "C" int ggml_backend_score() { return SCORE; }
#else
#define SCORE 1
#endif

static int compute(ggml_tensor *node) {
    if (!SCORE) raise(SIGILL);
    fake_compute(node, 1);
    return 0;
}

extern "C" ggml_backend_t ggml_backend_cpu_init() {
    return new ggml_backend{"CPU", true, [](const ggml_tensor *) { return true; }, compute};
}
