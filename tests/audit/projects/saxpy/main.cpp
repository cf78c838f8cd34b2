void saxpy(float a, const float *x, float *y, int count);

int main() { saxpy(2, nullptr, nullptr, 0); }
