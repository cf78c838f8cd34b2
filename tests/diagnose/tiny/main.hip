#include <cstdio>
#include <hip/hip_runtime.h>

void launch(float *values);

int main() {
    float *values = nullptr;
    if (hipError_t error = hipMalloc(&values, 128); error != hipSuccess) {
        std::printf("%s\n", hipGetErrorString(error));
        return 1;
    }
    launch(values);
}
