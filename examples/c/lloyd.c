/* Lloyd's algorithm as a kbench backend.
 *
 *     cc -O2 -o lloyd lloyd.c
 *     ./lloyd DATA CENTERS OUTPUT MAX_ITER TOL
 *
 * The files are CSV without a header. An empty cluster keeps its center.
 */
#define _POSIX_C_SOURCE 200809L
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

typedef struct {
    double *values;
    size_t row_count, column_count;
} Matrix;

static void *require_pointer(void *pointer, const char *context) {
    if (!pointer) {
        perror(context);
        exit(1);
    }
    return pointer;
}

static Matrix read_matrix(const char *path) {
    FILE *file = require_pointer(fopen(path, "r"), path);
    Matrix matrix = {NULL, 0, 0};
    size_t count = 0, capacity = 0;
    double value;
    char separator;
    while (fscanf(file, "%lf%c", &value, &separator) == 2) {
        if (count == capacity) {
            capacity = 2 * capacity + 1024;
            matrix.values = require_pointer(realloc(matrix.values, capacity * sizeof value), path);
        }
        matrix.values[count++] = value;
        matrix.row_count += separator == '\n';
    }
    fclose(file);
    if (matrix.row_count == 0) {
        fprintf(stderr, "%s has no rows\n", path);
        exit(1);
    }
    matrix.column_count = count / matrix.row_count;
    return matrix;
}

static void write_matrix(const char *path, Matrix matrix) {
    FILE *file = require_pointer(fopen(path, "w"), path);
    for (size_t i = 0; i < matrix.row_count * matrix.column_count; i++)
        fprintf(file, "%.17g%c", matrix.values[i], (i + 1) % matrix.column_count ? ',' : '\n');
    fclose(file);
}

static double compute_mean_variance(Matrix data) {
    size_t n = data.row_count, d = data.column_count;
    double *means = require_pointer(calloc(d, sizeof *means), "means");
    double total = 0;
    for (size_t i = 0; i < n; i++)
        for (size_t j = 0; j < d; j++)
            means[j] += data.values[i * d + j];
    for (size_t j = 0; j < d; j++)
        means[j] /= n;
    for (size_t i = 0; i < n; i++)
        for (size_t j = 0; j < d; j++) {
            double difference = data.values[i * d + j] - means[j];
            total += difference * difference;
        }
    free(means);
    return total / (n * d);
}

static size_t find_nearest_center(const double *row, Matrix centers) {
    size_t nearest_index = 0, d = centers.column_count;
    double min_distance = INFINITY;
    for (size_t c = 0; c < centers.row_count; c++) {
        double distance = 0;
        for (size_t j = 0; j < d; j++) {
            double difference = row[j] - centers.values[c * d + j];
            distance += difference * difference;
        }
        if (distance < min_distance) {
            min_distance = distance;
            nearest_index = c;
        }
    }
    return nearest_index;
}

/* Updates `centers` in place, and returns the number of iterations. */
static long run_lloyd(Matrix data, Matrix centers, long max_iter, double tol) {
    size_t d = data.column_count, k = centers.row_count;
    double *sums = require_pointer(malloc(k * d * sizeof *sums), "sums");
    size_t *sizes = require_pointer(malloc(k * sizeof *sizes), "sizes");
    double max_shift = tol * compute_mean_variance(data), shift = INFINITY;
    long n_iter = 0;
    for (; n_iter < max_iter && shift > max_shift; n_iter++) {
        memset(sums, 0, k * d * sizeof *sums);
        memset(sizes, 0, k * sizeof *sizes);
        for (size_t i = 0; i < data.row_count; i++) {
            const double *row = data.values + i * d;
            size_t label = find_nearest_center(row, centers);
            sizes[label]++;
            for (size_t j = 0; j < d; j++)
                sums[label * d + j] += row[j];
        }
        shift = 0;
        for (size_t i = 0; i < k * d; i++) {
            double mean = sizes[i / d] ? sums[i] / sizes[i / d] : centers.values[i];
            shift += (mean - centers.values[i]) * (mean - centers.values[i]);
            centers.values[i] = mean;
        }
    }
    free(sums);
    free(sizes);
    return n_iter;
}

static double get_seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec + 1e-9 * now.tv_nsec;
}

int main(int argc, char **argv) {
    if (argc != 6) {
        fprintf(stderr, "usage: %s DATA CENTERS OUTPUT MAX_ITER TOL\n", argv[0]);
        return 2;
    }
    Matrix data = read_matrix(argv[1]), centers = read_matrix(argv[2]);
    double start_time = get_seconds();
    long n_iter = run_lloyd(data, centers, atol(argv[4]), atof(argv[5]));
    double seconds = get_seconds() - start_time;
    write_matrix(argv[3], centers);
    printf("{\"time_s\": %.9f, \"n_iter\": %ld, \"distance_count\": %zu}\n", seconds, n_iter,
           n_iter * data.row_count * centers.row_count);
    return 0;
}
