__device__ inline Vec3 pull_of(Vec3 d, float mass, float softening) {
    float inverse = rsqrtf(dot(d, d) + softening * softening);
    return d * (mass * inverse * inverse * inverse);
}

KERNEL accelerate(int n, const Vec3* __restrict__ position, const float* __restrict__ mass, Vec3* velocity, float dt,
                  float softening) {
    int i = thread();
    if (i >= n) return;
    Vec3 here = position[i];
    Vec3 pull = {};
    for (int j = 0; j < n; j++) pull = pull + pull_of(position[j] - here, mass[j], softening);
    velocity[i] = velocity[i] + pull * dt;
}

// The block loads the stars into shared memory, a tile at a time. Those past the end have no mass.
KERNEL accelerate_in_tiles(int n, const Vec3* __restrict__ position, const float* __restrict__ mass, Vec3* velocity,
                           float dt, float softening) {
    __shared__ float4 tile[BLOCK];
    int i = thread();
    Vec3 here = position[min(i, n - 1)];
    Vec3 pull = {};
    for (int first = 0; first < n; first += BLOCK) {
        int j = first + threadIdx.x;
        Vec3 star = position[min(j, n - 1)];
        tile[threadIdx.x] = {star.x, star.y, star.z, j < n ? mass[j] : 0.0f};
        __syncthreads();
#pragma unroll 16
        for (int k = 0; k < BLOCK; k++) pull = pull + pull_of(xyz(tile[k]) - here, tile[k].w, softening);
        __syncthreads();
    }
    if (i < n) velocity[i] = velocity[i] + pull * dt;
}

KERNEL drift(int n, Vec3* position, const Vec3* __restrict__ velocity, float dt) {
    int i = thread();
    if (i < n) position[i] = position[i] + velocity[i] * dt;
}
