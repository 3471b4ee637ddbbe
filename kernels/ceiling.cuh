// A bound on the score of every cut inside a bin. See docs/architecture.md.

constexpr double LOG2_E = 1.4426950408889634;

__device__ inline double squared_term(i64 part, i64 total, i64 left, i64 weight) {
  const double right = double(weight - left);
  const double deviation = double(part) * right - double(total - part) * double(left);
  return deviation * deviation / max(double(left) * right, 1.0);
}

// If ROUGH, a bound that needs no logarithm, and is close where gains are small.
template <bool ROUGH> __device__ inline double divergence(i64 part, double expected) {
  const double x = double(part), excess = x - expected;
  if (ROUGH) return excess * excess / max(expected + min(x, expected), 1e-300) * LOG2_E;
  return (part ? x * own_log2(x / expected) : 0.0) - excess * LOG2_E;
}

template <bool ROUGH>
__device__ inline double class_term(i64 part, i64 total, i64 left, i64 weight) {
  if (!ENTROPY) return squared_term(part, total, left, weight);
  const double share = double(total) / double(weight);
  return (divergence<ROUGH>(part, double(left) * share) +
          divergence<ROUGH>(total - part, double(weight - left) * share)) *
         (COUNTED ? 1.0 : WEIGHT_UNIT);
}

// The bin must not be empty.
template <bool ROUGH> __device__ inline double ceiling(
    const Node& node, const i64* totals, const Histogram& sums, int code, bool side, i64 min_rows) {
  const i64 rows_before = sums.rows(code - 1, side), rows_after = sums.rows(code, side);
  const i64 low = sums.weight(code - 1, side), high = sums.weight(code, side), weight = node.weight;
  if (min(rows_after, node.size - rows_before) < min_rows ||
      min(high, weight - low) < node.min_weight)
    return NO_CUT - 1.0;

  double gain = 0.0;
  if (REGRESSION) {
    const i64 start = sums.left(0, code - 1, side), end = sums.left(0, code, side);
    const double ends =
        max(squared_term(start, totals[0], low, weight), squared_term(end, totals[0], high, weight));
    const double amount = double(end - start), inside = double(high - low);
    const double rows = double(rows_after - rows_before);
    const double square = double(sums.left(1, code) - sums.left(1, code - 1));
    const double spread = square * (1.0 + 1.0 / (1LL << 48)) + 2.0 * rows - amount * amount / inside;
    const double norm = sqrt(max(spread, 0.0)) + sqrt(rows);
    const double reach =
        sqrt(double(low) * double(weight - high)) + sqrt(double(high) * double(weight - low));
    const double root = sqrt(ends) + norm * sqrt(inside) * double(weight) / reach;
    gain = root * root;
  } else {
    const bool mirrored = !ENTROPY && sums.n_classes == 2;  // Both classes have the same term.
    for (int k = 0; k < (mirrored ? 1 : sums.n_classes); ++k) {
      const i64 total = totals[k];
      if (!total) continue;
      const i64 start = sums.left(k, code - 1, side), end = sums.left(k, code, side);
      gain += max(max(class_term<ROUGH>(start, total, low, weight),
                      class_term<ROUGH>(start, total, high - (end - start), weight)),
                  max(class_term<ROUGH>(end, total, low + (end - start), weight),
                      class_term<ROUGH>(end, total, high, weight)));
    }
    if (mirrored) gain *= 2.0;
  }
  return gain * node.factor + node.slack;
}
