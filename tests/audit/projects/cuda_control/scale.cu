__global__ void scale_kernel(float *x) { x[threadIdx.x] *= 2; }

void scale(float *x, int count) { scale_kernel<<<1, count>>>(x); }
