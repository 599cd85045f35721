// Enough of CUDA to run the benchmark's kernels as C++ on one thread of the host.
//
// A block's threads are coroutines that run in turn, each until its next barrier or shuffle. So all of a block's
// threads must meet the same barriers and shuffles, and no race can show.

#include <math.h>
#include <setjmp.h>
#include <ucontext.h>

#include <utility>

#define __global__
#define __device__
#define __shared__ static

struct alignas(8) float2 { float x, y; };
struct alignas(16) float4 { float x, y, z, w; };
struct alignas(8) int2 { int x, y; };
static struct { unsigned x, y; } threadIdx, blockIdx, gridDim;

constexpr unsigned MOST_THREADS = 1024;
static jmp_buf scheduler;
static struct {
    jmp_buf place;
    bool exists;
    bool has_ended;
    char stack[1 << 14];
} coroutines[MOST_THREADS];
static void (*running_kernel)();

static void __syncthreads() {
    if (_setjmp(coroutines[threadIdx.x].place) == 0) _longjmp(scheduler, 1);
}

static void serve_blocks() {
    for (;;) {
        running_kernel();
        coroutines[threadIdx.x].has_ended = true;
        __syncthreads();
    }
}

// Runs the present thread until it waits. `setcontext` makes a system call, so it only gives the thread its stack.
static void resume_thread() {
    if (_setjmp(scheduler) != 0) return;
    auto& coroutine = coroutines[threadIdx.x];
    if (std::exchange(coroutine.exists, true)) _longjmp(coroutine.place, 1);
    ucontext_t context;
    getcontext(&context);
    context.uc_stack.ss_sp = coroutine.stack;
    context.uc_stack.ss_size = sizeof coroutine.stack;
    context.uc_link = nullptr;
    makecontext(&context, serve_blocks, 0);
    setcontext(&context);
}

static void run_block(unsigned threads) {
    for (unsigned t = 0; t < threads; t++) coroutines[t].has_ended = false;
    for (unsigned running = threads; running > 0;) {
        for (threadIdx.x = 0; threadIdx.x < threads; threadIdx.x++) {
            if (coroutines[threadIdx.x].has_ended) continue;
            resume_thread();
            running -= coroutines[threadIdx.x].has_ended;
        }
    }
}

template <typename T> T __shfl_xor_sync(unsigned, T value, int mask) {
    static T lanes[MOST_THREADS];
    lanes[threadIdx.x] = value;
    __syncthreads();
    value = lanes[threadIdx.x ^ mask];
    __syncthreads();
    return value;
}

template <typename T> T atomicAdd(T* total, T value) { return std::exchange(*total, *total + value); }
static int min(int a, int b) { return a < b ? a : b; }
static int max(int a, int b) { return a > b ? a : b; }
static float rsqrtf(float x) { return 1.0f / sqrtf(x); }

// Runs every thread of a grid. `arguments` points to the bytes of each argument, as for `cuLaunchKernel`.
template <auto kernel> struct Launcher {
    static inline void** arguments;

    template <typename... Parameters, size_t... k> static void call(void (*)(Parameters...), std::index_sequence<k...>) {
        kernel(*static_cast<Parameters*>(arguments[k])...);
    }

    template <typename... Parameters> static void call(void (*function)(Parameters...)) {
        call(function, std::index_sequence_for<Parameters...>());
    }

    static void run(unsigned columns, unsigned rows, unsigned threads, void** given) {
        arguments = given;
        running_kernel = [] { call(kernel); };
        gridDim = {columns, rows};
        for (blockIdx.y = 0; blockIdx.y < rows; blockIdx.y++) {
            for (blockIdx.x = 0; blockIdx.x < columns; blockIdx.x++) run_block(threads);
        }
    }
};
