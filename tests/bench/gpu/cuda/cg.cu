// Each inner product is summed by the kernel that computes its terms.

__device__ inline double seepage(int at, int rows, int columns, const double* east, const double* north, const double* u) {
    int i = at / columns;
    int j = at % columns;
    double centre = u[at];
    double sum = centre;
    if (i > 0) sum += east[at - columns] * (centre - u[at - columns]);
    if (i + 1 < rows) sum += east[at] * (centre - u[at + columns]);
    if (j > 0) sum += north[at - 1] * (centre - u[at - 1]);
    if (j + 1 < columns) sum += north[at] * (centre - u[at + 1]);
    return sum;
}

KERNEL begin(int rows, int columns, const double* __restrict__ east, const double* __restrict__ north,
             const double* __restrict__ diagonal, const double* __restrict__ head, double* __restrict__ r,
             double* __restrict__ p, double* rho) {
    double part = 0.0;
    for (int at = thread(); at < rows * columns; at += thread_count()) {
        r[at] = head[at] - seepage(at, rows, columns, east, north, head);
        p[at] = r[at] / diagonal[at];
        part += r[at] * p[at];
    }
    add_block_sum(rho, part);
}

KERNEL apply(int rows, int columns, const double* __restrict__ east, const double* __restrict__ north,
             const double* __restrict__ p, double* __restrict__ q, double* curvature) {
    double part = 0.0;
    for (int at = thread(); at < rows * columns; at += thread_count()) {
        q[at] = seepage(at, rows, columns, east, north, p);
        part += p[at] * q[at];
    }
    add_block_sum(curvature, part);
}

KERNEL descend(int n, const double* __restrict__ diagonal, const double* __restrict__ p, const double* __restrict__ q,
               const double* previous, const double* curvature, double* __restrict__ head, double* __restrict__ r,
               double* rho) {
    double alpha = *previous / *curvature;
    double part = 0.0;
    for (int at = thread(); at < n; at += thread_count()) {
        head[at] += alpha * p[at];
        r[at] -= alpha * q[at];
        part += r[at] * r[at] / diagonal[at];
    }
    add_block_sum(rho, part);
}

KERNEL turn(int n, const double* __restrict__ diagonal, const double* __restrict__ r, const double* rho,
            const double* previous, double* __restrict__ p) {
    int at = thread();
    if (at < n) p[at] = r[at] / diagonal[at] + *rho / *previous * p[at];
}
