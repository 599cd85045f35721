KERNEL propagate(int rows, int columns, const float* __restrict__ height, float* __restrict__ previous, float courant2) {
    int i = blockIdx.y;
    int j = thread();
    if (j >= columns) return;
    int at = i * columns + j;
    float h = height[at];
    float around = height[max(i - 1, 0) * columns + j] + height[min(i + 1, rows - 1) * columns + j] +
                   height[i * columns + max(j - 1, 0)] + height[i * columns + min(j + 1, columns - 1)];
    previous[at] = 2.0f * h - previous[at] + courant2 * (around - 4.0f * h);
}
