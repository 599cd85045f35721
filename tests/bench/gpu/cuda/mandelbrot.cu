KERNEL escape(int size, int* count, int limit) {
    int i = blockIdx.y;
    int j = thread();
    if (j >= size) return;
    float cx = float(j) / size * 3.0f - 2.0f;
    float cy = float(i) / size * 3.0f - 1.5f;
    float x = 0.0f, y = 0.0f;
    int n = 0;
    for (; n < limit && x * x + y * y <= 4.0f; n++) {
        float real = x * x - y * y + cx;
        y = 2.0f * x * y + cy;
        x = real;
    }
    count[i * size + j] = n;
}
