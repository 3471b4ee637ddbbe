// The score of a cut: the operations of gputree/backends/numpy/score.py, in the same order.
// Compiling with --fmad=false keeps them apart.

constexpr double FULL_SCORE = 1099511627776.0;               // 2^40
constexpr double WEIGHT_UNIT = 1.0 / 144115188075855872.0;  // 2^-57

__device__ inline double own_log2(double x) {
  const i64 bits = __double_as_longlong(x);
  double mantissa = __longlong_as_double((bits & ((1LL << 52) - 1)) | (1022LL << 52));
  const bool low = mantissa < 0.7071067811865476;
  if (low) mantissa *= 2.0;
  const double s = (mantissa - 1.0) / (mantissa + 1.0), square = s * s;
  double series = 0.0;
#pragma unroll
  for (int odd = 19; odd > 0; odd -= 2) series = series * square + 1.0 / odd;
  return double(int(bits >> 52) - 1022 - low) + s * series * 2.8853900817779268;
}

__device__ inline double xlog2x(i64 weight) {
  const double x = double(weight) * (COUNTED ? 1.0 : WEIGHT_UNIT);
  return weight ? x * own_log2(x) : 0.0;
}

// Takes a cut's terms in the order of the classes. A class that the node lacks may be left out.
struct Scorer {
  i64 rows, weight, other;
  double first = 0.0, second = 0.0;

  __device__ Scorer(const Node& node, i64 rows_left, i64 weight_left)
      : rows(rows_left), weight(weight_left), other(node.weight - weight_left) {}

  __device__ bool admissible(const Node& node, i64 min_rows) const {
    return min(rows, node.size - rows) >= min_rows && min(weight, other) >= node.min_weight;
  }

  __device__ void add(i64 part, i64 total) {
    if (ENTROPY) {
      first += xlog2x(part);
      second += xlog2x(total - part);
    } else {
      const double deviation = double(part) * double(other) - double(total - part) * double(weight);
      first += deviation * deviation;
    }
  }

  __device__ i64 score(const Node& node, i64 min_rows) const {
    if (!admissible(node, min_rows)) return NO_CUT;
    const double gain =
        ENTROPY ? node.entropy - ((xlog2x(weight) - first) + (xlog2x(other) - second))
                : first / (double(weight) * double(other));
    return i64(min(max(gain * node.factor, 0.0), 2 * FULL_SCORE) + 0.5);
  }
};

// A cut as a thread holds it. The order is that of best_cuts in gputree/backends/records.py.
struct Candidate {
  i64 score, key;
  int column, code, missing_left;

  __device__ void offer(const Candidate& rival) {
    const bool better = rival.score != score     ? rival.score > score
                        : rival.column != column ? rival.column < column
                        : rival.key != key       ? rival.key < key
                                                 : rival.missing_left < missing_left;
    if (better) *this = rival;
  }
};

__device__ inline Candidate no_candidate() { return {NO_CUT, 0, 0, 0, 0}; }

__device__ inline Candidate warp_best(Candidate best) {
  for (int step = 16; step; step /= 2) {
    const int packed = __shfl_xor_sync(ALL_LANES, 2 * best.code + best.missing_left, step);
    const i64 score = __shfl_xor_sync(ALL_LANES, best.score, step);
    const i64 key = __shfl_xor_sync(ALL_LANES, best.key, step);
    const int column = __shfl_xor_sync(ALL_LANES, best.column, step);
    best.offer({score, key, column, packed / 2, packed % 2});
  }
  return best;
}

// Only thread 0 gets the result. A kernel may call this once.
__device__ inline Candidate block_best(Candidate best) {
  __shared__ Candidate of_warp[MAX_WARPS];
  best = warp_best(best);
  if (lane_id() == 0) of_warp[threadIdx.x / 32] = best;
  __syncthreads();
  if (threadIdx.x == 0)
    for (u32 warp = 1; warp < blockDim.x / 32; ++warp) best.offer(of_warp[warp]);
  return best;
}

// One node's cumulative sums for one column, [n_stats, n_codes].
struct Histogram {
  const Sum* sums;
  int n_codes, n_classes;

  __device__ Histogram(const Sum* pool, i64 slot, i64 column, int n_cols, int codes, int classes)
      : sums(pool + (slot * n_cols + column) * n_stats(classes) * codes),
        n_codes(codes),
        n_classes(classes) {}

  // The sum on the left of the cut at a bin's upper edge.
  __device__ i64 left(int stat, int code, bool missing_left = true) const {
    const Sum* line = sums + i64(stat) * n_codes;
    return missing_left ? line[code] : line[code] - line[MISSING_CODE];
  }
  __device__ i64 rows(int code, bool missing_left = true) const {
    if (!COUNTED) return left(n_stats(n_classes) - 1, code, missing_left);
    i64 count = 0;
    for (int k = 0; k < n_classes; ++k) count += left(k, code, missing_left);
    return count;
  }
  __device__ i64 weight(int code, bool missing_left = true) const {
    return COUNTED ? rows(code, missing_left) : left(n_stats(n_classes) - 2, code, missing_left);
  }
};
