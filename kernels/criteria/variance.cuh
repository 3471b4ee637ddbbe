// What squared error and Newton steps share: the sums, the impurity and the ceiling.
#include "criteria/deviation.cuh"
#include "criteria/mean.cuh"

#define HAS_GAIN_SCALE
#define HAS_IMPURITY

namespace criterion {

// The second statistic is the weighted sum of the target's square.
constexpr int SUM_OF_SQUARES = SECOND_STAT;
// Widens a sum of squares, to cover the float64 rounding in a variance that is taken from it.
constexpr double WIDENING = 1.0 + 0x1p-48;

__device__ inline Addend addend(const OutputNode& node, Target target, double weight) {
  const double weighted = weight * target;
  return {SUM, i64(rint(weighted)), i64(rint(weighted * target))};
}

__device__ inline double gain_scale(double node_weight) { return node_weight; }

__device__ inline Impurity impurity(const Node& node, const Line& line, bool is_pure) {
  if (is_pure) return {0.0, 0.0};
  const double weight = double(line.weight());
  const double mean = double(line.sums[SUM]) / weight;
  const double variance = max(double(line.sums[SUM_OF_SQUARES]) / weight - mean * mean, 0.0);
  return {variance, variance * weight};
}

// Takes the better of the bin's two edges, and adds what its own variance could bring.
// docs/architecture.md derives this, by the Cauchy-Schwarz inequality.
__device__ inline double ceiling(const OutputNode& node, const i64* totals, const Bin& bin) {
  const i64 sum_before = bin.before(SUM);
  const i64 sum_after = bin.after(SUM);
  const double gain_before = term_gain(sum_before, totals[SUM], bin.weight_before, node.weight);
  const double gain_after = term_gain(sum_after, totals[SUM], bin.weight_after, node.weight);

  const double inner_sum = double(sum_after - sum_before);
  const double inner_weight = double(bin.weight_after - bin.weight_before);
  const double inner_rows = double(bin.rows_after - bin.rows_before);
  // Each entry's addends were rounded, which `inner_rows` allows for in both lines.
  const double squares = double(bin.inside(SUM_OF_SQUARES)) * WIDENING + 2.0 * inner_rows;
  const double squared_errors = squares - inner_sum * inner_sum / inner_weight;
  const double spread = sqrt(max(squared_errors, 0.0)) + sqrt(inner_rows);

  const double balance = sqrt(double(bin.weight_before) * double(node.weight - bin.weight_after)) +
                         sqrt(double(bin.weight_after) * double(node.weight - bin.weight_before));
  const double swing = spread * sqrt(inner_weight) * double(node.weight) / balance;
  const double root = sqrt(max(gain_before, gain_after)) + swing;
  return root * root;
}

}  // namespace criterion
