__device__ inline int wrap(int i, int n) { return i < 0 ? i + n : i >= n ? i - n : i; }

KERNEL stream_and_collide(int rows, int columns, const float* __restrict__ f, float* __restrict__ next, float omega) {
    constexpr int CX[9] = {0, 1, 0, -1, 0, 1, -1, -1, 1};
    constexpr int CY[9] = {0, 0, 1, 0, -1, 1, 1, -1, -1};
    int x = blockIdx.y;
    int y = thread();
    if (y >= columns) return;
    float local[9];
    float density = 0.0f, ux = 0.0f, uy = 0.0f;
#pragma unroll
    for (int q = 0; q < 9; q++) {
        local[q] = f[(q * rows + wrap(x - CX[q], rows)) * columns + wrap(y - CY[q], columns)];
        density += local[q];
        ux += CX[q] * local[q];
        uy += CY[q] * local[q];
    }
    ux /= density;
    uy /= density;
#pragma unroll
    for (int q = 0; q < 9; q++) {
        float weight = q == 0 ? 4.0f / 9.0f : q < 5 ? 1.0f / 9.0f : 1.0f / 36.0f;
        float cu = CX[q] * ux + CY[q] * uy;
        float equilibrium = weight * density * (1.0f + 3.0f * cu + 4.5f * cu * cu - 1.5f * (ux * ux + uy * uy));
        next[(q * rows + x) * columns + y] = local[q] + omega * (equilibrium - local[q]);
    }
}
