// A FAKE: see ggml.h.
#pragma once

#include "ggml.h"

inline ggml_backend_buffer_t ggml_backend_alloc_ctx_tensors(ggml_context *, ggml_backend_t backend) { return backend; }
