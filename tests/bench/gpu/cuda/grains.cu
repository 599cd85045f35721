// A counting sort puts the grains in the order of a grid of `width` by `height` by `width` cells, each `reach` across.

// Grains outside the grid go in its edge, inside a rim of empty cells.
__device__ inline int along(float x, float reach, int cells) { return min(max(int(floorf(x / reach)) + 1, 1), cells - 2); }

__device__ inline int cell_of(Vec3 p, int width, int height, float reach) {
    return (along(p.x, reach, width) * height + along(p.y, reach, height)) * width + along(p.z, reach, width);
}

KERNEL count_grains(int n, int width, int height, float reach, const Vec3* __restrict__ position, int* count, int* rank) {
    int i = thread();
    if (i < n) rank[i] = atomicAdd(&count[cell_of(position[i], width, height, reach)], 1);
}

// Each block scans the counts of its own cells, and takes the next free run of that length.
KERNEL allot_cells(int cells, const int* __restrict__ count, int* __restrict__ start, int* taken) {
    __shared__ int sums[BLOCK];
    __shared__ int base;
    int cell = thread();
    int own = cell < cells ? count[cell] : 0;
    int sum = own;
    for (int step = 1; step < BLOCK; step *= 2) {
        sums[threadIdx.x] = sum;
        __syncthreads();
        if (threadIdx.x >= step) sum += sums[threadIdx.x - step];
        __syncthreads();
    }
    if (threadIdx.x == BLOCK - 1) base = atomicAdd(taken, sum);
    __syncthreads();
    if (cell < cells) start[cell] = base + sum - own;
}

KERNEL sort_grains(int n, int width, int height, float reach, const Vec3* __restrict__ position,
                   const Vec3* __restrict__ velocity, const int* __restrict__ start, const int* __restrict__ rank,
                   int* __restrict__ order, float4* __restrict__ places, float4* __restrict__ speeds) {
    int i = thread();
    if (i >= n) return;
    Vec3 p = position[i];
    Vec3 v = velocity[i];
    int slot = start[cell_of(p, width, height, reach)] + rank[i];
    order[slot] = i;
    places[slot] = {p.x, p.y, p.z, 0.0f};
    speeds[slot] = {v.x, v.y, v.z, 0.0f};
}

KERNEL collide(int n, int width, int height, float reach, const int* __restrict__ count, const int* __restrict__ start,
               const int* __restrict__ order, const float4* __restrict__ places, const float4* __restrict__ speeds,
               Vec3* __restrict__ force, float radius, float stiffness, float damping, float gravity) {
    int i = thread();
    if (i >= n) return;
    Vec3 here = xyz(places[i]);
    Vec3 moving = xyz(speeds[i]);
    Vec3 push = {0.0f, stiffness * fmaxf(radius - here.y, 0.0f) - gravity, 0.0f};
    int home = cell_of(here, width, height, reach);
    for (int k = 0; k < 27; k++) {
        int cell = home + ((k / 9 - 1) * height + k / 3 % 3 - 1) * width + k % 3 - 1;
        for (int j = start[cell], end = j + count[cell]; j < end; j++) {
            Vec3 gap = here - xyz(places[j]);
            float squared = dot(gap, gap);
            if (squared >= reach * reach || j == i) continue;
            float distance = sqrtf(squared);
            push = push + (gap * (stiffness / distance) + (xyz(speeds[j]) - moving) * damping) * (reach - distance);
        }
    }
    force[order[i]] = push;
}

KERNEL advance(int n, Vec3* __restrict__ position, Vec3* __restrict__ velocity, const Vec3* __restrict__ force, float dt) {
    int i = thread();
    if (i >= n) return;
    Vec3 v = velocity[i] + force[i] * dt;
    velocity[i] = v;
    position[i] = position[i] + v * dt;
}
