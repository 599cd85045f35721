KERNEL sum_vectors(int n, const Vec3* __restrict__ a, Vec3* total) {
    Vec3 part = {};
    for (int i = thread(); i < n; i += thread_count()) part = part + a[i];
    add_block_sum(&total->x, part.x);
    add_block_sum(&total->y, part.y);
    add_block_sum(&total->z, part.z);
}

KERNEL inner(int n, const float* __restrict__ a, const float* __restrict__ b, float* product) {
    float part = 0.0f;
    for (int i = thread(); i < n; i += thread_count()) part += a[i] * b[i];
    add_block_sum(product, part);
}

KERNEL sum_columns(int rows, int columns, const float* __restrict__ field, float* sums) {
    int j = thread();
    if (j >= columns) return;
    float part = 0.0f;
    for (int i = blockIdx.y; i < rows; i += gridDim.y) part += field[i * columns + j];
    atomicAdd(&sums[j], part);
}

// A block for each row.
KERNEL square_rows(int columns, const float* __restrict__ field, float* products) {
    const float* row = field + blockIdx.y * columns;
    float part = 0.0f;
    for (int j = threadIdx.x; j < columns; j += BLOCK) part += row[j] * row[j];
    part = block_sum(part);
    if (threadIdx.x == 0) products[blockIdx.y] = part;
}
