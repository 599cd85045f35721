// `affine` holds each matrix row by row.

// Along one axis: the lowest of a particle's three nodes, its offset from that in cells, and their weights.
struct Spline {
    int corner;
    float offset;
    float weight[3];
};

__device__ inline Spline spline(float x) {
    float corner = floorf(x - 0.5f);
    float offset = x - corner;
    float low = 1.5f - offset, mid = offset - 1.0f, high = offset - 0.5f;
    return {int(corner), offset, {0.5f * low * low, 0.75f - mid * mid, 0.5f * high * high}};
}

KERNEL to_grid(int n, const float2* __restrict__ position, const float2* __restrict__ velocity,
               const float4* __restrict__ affine, const float* __restrict__ volume, int cells, float2* node_velocity,
               float* node_mass, float bulk_modulus, float dt) {
    int p = thread();
    if (p >= n) return;
    Spline x = spline(position[p].x * cells);
    Spline y = spline(position[p].y * cells);
    float stress = 4.0f * cells * cells * dt * bulk_modulus * (1.0f - volume[p]);
    float4 m = affine[p];
    float2 v = velocity[p];
#pragma unroll
    for (int a = 0; a < 3; a++) {
#pragma unroll
        for (int b = 0; b < 3; b++) {
            float2 arm = {(a - x.offset) / cells, (b - y.offset) / cells};
            float weight = x.weight[a] * y.weight[b];
            int node = (x.corner + a) * cells + y.corner + b;
            atomicAdd(&node_velocity[node].x, (v.x + (m.x + stress) * arm.x + m.y * arm.y) * weight);
            atomicAdd(&node_velocity[node].y, (v.y + m.z * arm.x + (m.w + stress) * arm.y) * weight);
            atomicAdd(&node_mass[node], weight);
        }
    }
}

__device__ inline float within_walls(float v, int line, int cells) {
    return (line < 3 && v < 0.0f) || (line > cells - 4 && v > 0.0f) ? 0.0f : v;
}

KERNEL update_grid(int cells, float2* __restrict__ node_velocity, const float* __restrict__ node_mass, float gx, float gy,
                   float dt) {
    int i = blockIdx.y;
    int j = thread();
    if (j >= cells) return;
    float mass = node_mass[i * cells + j];
    if (mass <= 0.0f) return;
    float2 momentum = node_velocity[i * cells + j];
    node_velocity[i * cells + j] = {within_walls(momentum.x / mass + gx * dt, i, cells),
                                    within_walls(momentum.y / mass + gy * dt, j, cells)};
}

KERNEL from_grid(int n, float2* __restrict__ position, float2* __restrict__ velocity, float4* __restrict__ affine,
                 float* __restrict__ volume, int cells, const float2* __restrict__ node_velocity, float dt) {
    int p = thread();
    if (p >= n) return;
    float2 here = position[p];
    Spline x = spline(here.x * cells);
    Spline y = spline(here.y * cells);
    float2 v = {};
    float4 m = {};
#pragma unroll
    for (int a = 0; a < 3; a++) {
#pragma unroll
        for (int b = 0; b < 3; b++) {
            float2 arm = {(a - x.offset) * (4.0f * cells), (b - y.offset) * (4.0f * cells)};
            float weight = x.weight[a] * y.weight[b];
            float2 node = node_velocity[(x.corner + a) * cells + y.corner + b];
            float2 share = {node.x * weight, node.y * weight};
            v = {v.x + share.x, v.y + share.y};
            m = {m.x + share.x * arm.x, m.y + share.x * arm.y, m.z + share.y * arm.x, m.w + share.y * arm.y};
        }
    }
    velocity[p] = v;
    affine[p] = m;
    position[p] = {here.x + v.x * dt, here.y + v.y * dt};
    volume[p] *= 1.0f + dt * (m.x + m.w);
}
