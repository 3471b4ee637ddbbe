// The losses of boosting, row by row, by the operations of gputree/backends/numpy/gradients.py.
//
// The kernels share the fields of `ScoredRows` as parameters:
//
//   row_targets  [n_rows]
//   row_weights  [n_rows], read only if `has_row_weights`
//   scores       [n_scores, n_rows]
//   normalisers  [n_rows], only of MULTINOMIAL
#include "atomics.cuh"
#include "collective.cuh"
#include "elementary.cuh"
#include "keys.cuh"

__device__ inline double magnitude(double x) { return x < 0.0 ? -x : x; }

__device__ inline double descent_of_residual(int kind, double parameter, double residual) {
  if (kind == SQUARED) return residual;
  if (kind == ABSOLUTE) return residual >= 0.0 ? 1.0 : -1.0;
  if (kind == PINBALL) return residual >= 0.0 ? parameter : parameter - 1.0;
  return min(max(residual, -parameter), parameter);
}

struct Derivatives {
  double descent;  // The negative gradient.
  double hessian;
};

// `index` is that of the score. Of MULTINOMIAL, the score comes less its normaliser.
__device__ inline Derivatives differentiate(int kind, int index, double target, double score) {
  if (kind == BINOMIAL) {
    const double odds = portable_exp(-magnitude(score));
    const double greater = 1.0 / (1.0 + odds);
    const double lesser = odds * greater;
    const double of_other_class = (score >= 0.0) == (target > 0.0) ? lesser : greater;
    return {target > 0.0 ? of_other_class : -of_other_class, greater * lesser};
  }
  if (kind == MULTINOMIAL) {
    const double share = portable_exp(score);
    return {target == double(index) ? 1.0 - share : -share, share * (1.0 - share)};
  }
  if (kind == EXPONENTIAL) {
    const double sign = 2.0 * target - 1.0;
    const double size = portable_exp(-sign * score);
    return {sign * size, size};
  }
  if (kind == POISSON_DEVIANCE) {
    const double mean = portable_exp(score);
    return {target - mean, mean};
  }
  const double ratio = target * portable_exp(-score);
  return {ratio - 1.0, ratio};
}

__device__ inline i64 threads_in_grid() { return i64(gridDim.x) * blockDim.x; }

// A thread takes every so many entries, and a warp reports their range once, at the end.
extern "C" __global__ void __launch_bounds__(256) fill_gradients(
    const double* __restrict__ row_targets,
    const double* __restrict__ row_weights,
    const double* __restrict__ scores,
    const double* __restrict__ normalisers,
    i64 n_rows,
    int has_row_weights,
    int kind,
    double parameter,
    int score_index,
    int newton,
    const int* __restrict__ rows,  // [n_entries]
    i64 n_entries,
    int has_weights,
    double* __restrict__ values,   // [n_entries], written
    double* __restrict__ weights,  // [n_entries], written if `has_weights`
    // The keys of the fields of `EntryRange`, set to MAX_KEY, MIN_KEY and MIN_KEY.
    i64* entry_range) {
  i64 lowest = MAX_KEY;
  i64 highest = MIN_KEY;
  i64 heaviest = MIN_KEY;
  for (i64 entry = thread_in_grid(); entry < n_entries; entry += threads_in_grid()) {
    const i64 row = rows[entry];
    const double target = row_targets[row];
    double score = scores[score_index * n_rows + row];
    if (kind == MULTINOMIAL) score -= normalisers[row];
    double weight = has_row_weights ? row_weights[row] : 1.0;
    double value;
    if (kind <= HUBER) {
      value = descent_of_residual(kind, parameter, target - score);
    } else {
      const Derivatives derivatives = differentiate(kind, score_index, target, score);
      value = derivatives.descent;
      if (newton) {
        const double least = max(magnitude(value) * LEAST_CURVATURE, LEAST_HESSIAN);
        const double hessian = max(derivatives.hessian, least);
        value /= hessian;
        weight = max(weight * hessian, LEAST_HESSIAN);
      }
    }
    values[entry] = value;
    if (has_weights) weights[entry] = weight;
    lowest = min(lowest, number_key(value));
    highest = max(highest, number_key(value));
    heaviest = max(heaviest, number_key(weight));
  }
  lowest = warp_min(lowest);
  highest = warp_max(highest);
  heaviest = warp_max(heaviest);
  if (lane_id() == 0) {
    atomicMin(&entry_range[0], lowest);
    atomicMax(&entry_range[1], highest);
    atomicMax(&entry_range[2], heaviest);
  }
}

__device__ inline double loss_of(int kind, double parameter, double target, double score) {
  if (kind == BINOMIAL) {
    return portable_log(1.0 + portable_exp(-magnitude(score))) + (max(score, 0.0) - target * score);
  }
  if (kind == EXPONENTIAL) return portable_exp(-(2.0 * target - 1.0) * score);
  if (kind == POISSON_DEVIANCE) return portable_exp(score) - target * score;
  if (kind == GAMMA_DEVIANCE) return score + target * portable_exp(-score);
  const double residual = target - score;
  const double size = magnitude(residual);
  if (kind == SQUARED) return 0.5 * size * size;
  if (kind == HUBER) {
    const double within = min(size, parameter);
    return within * (size - 0.5 * within);
  }
  return residual * descent_of_residual(kind, parameter, residual);
}

// A thread takes every so many of `rows`. Sums are unsigned, since a scale that is too fine makes
// them wrap around.
extern "C" __global__ void __launch_bounds__(256) sum_losses(
    const double* __restrict__ row_targets,
    const double* __restrict__ row_weights,
    const double* __restrict__ scores,
    const double* __restrict__ normalisers,
    i64 n_rows,
    int has_row_weights,
    int kind,
    double parameter,
    const int* __restrict__ rows,  // [n_entries]
    i64 n_entries,
    double scale,
    i64* loss_sum) {               // The total and the key of the largest, zeroed.
  u64 total = 0;
  i64 largest = 0;
  for (i64 entry = thread_in_grid(); entry < n_entries; entry += threads_in_grid()) {
    const i64 row = rows[entry];
    const double target = row_targets[row];
    double loss = kind == MULTINOMIAL ? normalisers[row] - scores[i64(target) * n_rows + row]
                                      : loss_of(kind, parameter, target, scores[row]);
    if (has_row_weights) loss *= row_weights[row];
    largest = max(largest, number_key(magnitude(loss)));
    total += u64(i64(rint(min(max(loss * scale, -MAX_QUANTISED_LOSS), MAX_QUANTISED_LOSS))));
  }
  total = warp_sum(total);
  largest = warp_max(largest);
  if (lane_id() == 0) {
    add_global(&loss_sum[0], i64(total));
    atomicMax(&loss_sum[1], largest);
  }
}

// A thread takes one row.
extern "C" __global__ void __launch_bounds__(256) normalise(
    const double* __restrict__ scores, i64 n_rows, int n_scores, double* __restrict__ normalisers) {
  const i64 row = thread_in_grid();
  if (row >= n_rows) return;
  double highest = scores[row];
  for (int k = 1; k < n_scores; ++k) highest = max(highest, scores[k * n_rows + row]);
  double total = 0.0;
  for (int k = 0; k < n_scores; ++k) total += portable_exp(scores[k * n_rows + row] - highest);
  normalisers[row] = highest + portable_log(total);
}

// A thread takes one row.
extern "C" __global__ void __launch_bounds__(256) add_values(
    const i64* __restrict__ nodes,      // [n_rows]
    const double* __restrict__ values,  // [n_nodes]
    i64 n_rows,
    double* __restrict__ scores) {      // [n_rows]: one of each row's
  const i64 row = thread_in_grid();
  if (row < n_rows) scores[row] += values[nodes[row]];
}
