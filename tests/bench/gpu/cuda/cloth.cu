__device__ inline void add(Vec3* total, Vec3 v) {
    atomicAdd(&total->x, v.x);
    atomicAdd(&total->y, v.y);
    atomicAdd(&total->z, v.z);
}

KERNEL pull_springs(int n, const int2* __restrict__ spring, const float* __restrict__ rest_length,
                    const Vec3* __restrict__ position, const Vec3* __restrict__ velocity, Vec3* force, float stiffness,
                    float damping) {
    int s = thread();
    if (s >= n) return;
    int2 ends = spring[s];
    Vec3 d = position[ends.y] - position[ends.x];
    float length = sqrtf(dot(d, d));
    Vec3 direction = d * (1.0f / length);
    float closing = dot(velocity[ends.y] - velocity[ends.x], direction);
    Vec3 f = direction * (stiffness * (length - rest_length[s]) + damping * closing);
    add(&force[ends.x], f);
    add(&force[ends.y], f * -1.0f);
}

KERNEL integrate(int n, Vec3* __restrict__ position, Vec3* __restrict__ velocity, Vec3* __restrict__ force,
                 const float* __restrict__ inverse_mass, float gx, float gy, float gz, float dt) {
    int i = thread();
    if (i >= n) return;
    if (inverse_mass[i] > 0.0f) {
        Vec3 v = velocity[i] + (force[i] * inverse_mass[i] + Vec3{gx, gy, gz}) * dt;
        velocity[i] = v;
        position[i] = position[i] + v * dt;
    }
    force[i] = {};
}
