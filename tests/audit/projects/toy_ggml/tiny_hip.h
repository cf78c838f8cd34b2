// As much of HIP's headers as defining a kernel takes. The real ones cost seconds for each file and target.
#pragma once
#define __global__ __attribute__((global))
#define THREAD __builtin_amdgcn_workitem_id_x()

struct dim3 {
    unsigned x, y, z;
};
extern "C" int hipLaunchKernel(const void *, dim3, dim3, void **, unsigned long, struct ihipStream_t *);
