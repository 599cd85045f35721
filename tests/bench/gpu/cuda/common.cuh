// What every workload's kernels share. Each block has BLOCK threads, and `blockIdx.y` is the row of a 2-D launch.

#define KERNEL extern "C" __global__ void

struct Vec3 { float x, y, z; };

__device__ inline Vec3 operator+(Vec3 a, Vec3 b) { return {a.x + b.x, a.y + b.y, a.z + b.z}; }
__device__ inline Vec3 operator-(Vec3 a, Vec3 b) { return {a.x - b.x, a.y - b.y, a.z - b.z}; }
__device__ inline Vec3 operator*(Vec3 a, float k) { return {a.x * k, a.y * k, a.z * k}; }
__device__ inline float dot(Vec3 a, Vec3 b) { return a.x * b.x + a.y * b.y + a.z * b.z; }
__device__ inline Vec3 xyz(float4 v) { return {v.x, v.y, v.z}; }

__device__ inline int thread() { return blockIdx.x * BLOCK + threadIdx.x; }
__device__ inline int thread_count() { return gridDim.x * BLOCK; }

template <typename T> __device__ T warp_sum(T value) {
    for (int step = 16; step > 0; step /= 2) value += __shfl_xor_sync(0xffffffffu, value, step);
    return value;
}

// The sum over the block, in its first thread. All of its threads must call this.
template <typename T> __device__ T block_sum(T value) {
    __shared__ T parts[BLOCK / 32];
    value = warp_sum(value);
    __syncthreads();
    if (threadIdx.x % 32 == 0) parts[threadIdx.x / 32] = value;
    __syncthreads();
    return warp_sum(threadIdx.x < BLOCK / 32 ? parts[threadIdx.x] : T(0));
}

template <typename T> __device__ void add_block_sum(T* total, T value) {
    value = block_sum(value);
    if (threadIdx.x == 0) atomicAdd(total, value);
}
