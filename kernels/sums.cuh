// Views of summed statistics: a line of a tally, a histogram, and one bin of that.
#include "objective.cuh"

// The statistics of some entries, side by side.
struct Line {
  const i64* sums;  // [n_stats]
  int n_classes;

  __device__ i64 rows() const {
    if (!COUNTS_ONLY) return sums[rows_stat(count_stats(n_classes))];
    i64 count = 0;
    for (int k = 0; k < n_classes; ++k) count += sums[k];
    return count;
  }

  __device__ i64 weight() const {
    return COUNTS_ONLY ? rows() : sums[weight_stat(count_stats(n_classes))];
  }
};

// Line `index` of `sums` [n_lines, n_stats].
__device__ inline Line line_at(const i64* sums, i64 index, int n_classes) {
  return {sums + index * count_stats(n_classes), n_classes};
}

// One node's sums for one column, cumulative over codes. Each method gives a sum on the left of the
// cut at the upper edge of the bin `code`.
struct Histogram {
  const Sum* sums;  // [n_stats, n_codes]
  int n_codes;
  int n_classes;

  __device__ i64 left(int stat, int code, bool missing_left = true) const {
    const Sum* by_code = sums + i64(stat) * n_codes;
    return missing_left ? by_code[code] : by_code[code] - by_code[MISSING_CODE];
  }

  __device__ i64 rows(int code, bool missing_left = true) const {
    if (!COUNTS_ONLY) return left(rows_stat(count_stats(n_classes)), code, missing_left);
    i64 count = 0;
    for (int k = 0; k < n_classes; ++k) count += left(k, code, missing_left);
    return count;
  }

  __device__ i64 weight(int code, bool missing_left = true) const {
    if (COUNTS_ONLY) return rows(code, missing_left);
    return left(weight_stat(count_stats(n_classes)), code, missing_left);
  }
};

// A histogram of `pool` [n_slots, n_cols, n_stats, n_codes].
__device__ inline Histogram histogram_at(
    const Sum* pool, i64 slot, i64 column, int n_cols, int n_codes, int n_classes) {
  return {pool + (slot * n_cols + column) * count_stats(n_classes) * n_codes, n_codes, n_classes};
}

// A bin that has entries, as a ceiling sees it: by the sums on the left of the cuts just before and
// just after it.
struct Bin {
  Histogram histogram;
  int code;
  bool missing_left;
  i64 rows_before;
  i64 rows_after;
  i64 weight_before;
  i64 weight_after;

  __device__ Bin(const Histogram& histogram, int code, bool missing_left)
      : histogram(histogram),
        code(code),
        missing_left(missing_left),
        rows_before(histogram.rows(code - 1, missing_left)),
        rows_after(histogram.rows(code, missing_left)),
        weight_before(histogram.weight(code - 1, missing_left)),
        weight_after(histogram.weight(code, missing_left)) {}

  // The same bin, with statistics that count from an output's first.
  __device__ Bin of_output(int output) const {
    Bin own = *this;
    own.histogram.sums += i64(output) * block_size(n_classes()) * histogram.n_codes;
    return own;
  }

  __device__ int n_classes() const { return histogram.n_classes; }
  __device__ i64 before(int stat) const { return histogram.left(stat, code - 1, missing_left); }
  __device__ i64 after(int stat) const { return histogram.left(stat, code, missing_left); }
  __device__ i64 inside(int stat) const {
    return histogram.left(stat, code) - histogram.left(stat, code - 1);
  }
};
