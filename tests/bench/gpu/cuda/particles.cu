// The scene's three kernels in one.
KERNEL fall(int n, Vec3* __restrict__ position, Vec3* __restrict__ velocity, float gx, float gy, float gz, float drag,
            float restitution, float dt) {
    int i = thread();
    if (i >= n) return;
    Vec3 v = velocity[i];
    v = v + (Vec3{gx, gy, gz} - v * (drag * sqrtf(dot(v, v)))) * dt;
    Vec3 x = position[i] + v * dt;
    if (x.y < 0.0f) {
        x.y = -x.y;
        v.y *= -restitution;
    }
    position[i] = x;
    velocity[i] = v;
}
