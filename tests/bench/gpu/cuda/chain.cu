KERNEL kick(int n, const float* __restrict__ displacement, float* __restrict__ speed, float dt) {
    int i = thread();
    if (i >= n) return;
    float left = i > 0 ? displacement[i - 1] : 0.0f;
    float right = i + 1 < n ? displacement[i + 1] : 0.0f;
    speed[i] += (left - 2.0f * displacement[i] + right) * dt;
}

KERNEL drift(int n, float* __restrict__ displacement, const float* __restrict__ speed, float dt) {
    int i = thread();
    if (i < n) displacement[i] += speed[i] * dt;
}
