// Gini impurity: the sum over classes of `p (1 - p)`. "score.cuh" says what a criterion defines.
#include "criteria/classes.cuh"
#include "criteria/deviation.cuh"

#define HAS_GAIN_SCALE
#define HAS_IMPURITY

namespace criterion {

// Each class's `p (1 - p)` is the variance of its indicator, so the gain is a deviation's.
using Gain = DeviationGain;

__device__ inline double gain_scale(double node_weight) { return node_weight; }

__device__ inline double ceiling(const OutputNode& node, const i64* totals, const Bin& bin) {
  // Of two classes, both have the same part of the gain.
  const bool is_binary = bin.n_classes() == 2;
  const double gain = best_corners<term_gain>(node, totals, bin, is_binary ? 1 : bin.n_classes());
  return is_binary ? 2.0 * gain : gain;
}

__device__ inline double loss(const Line& line) {
  const i64 weight = line.weight();
  double products = 0.0;
  for (int k = 0; k < line.n_classes; ++k) {
    products += double(line.sums[k]) * double(weight - line.sums[k]);
  }
  return products / double(weight);
}

// Works from the shares, which rounds differently from `loss` and is what trees record.
__device__ inline Impurity impurity(const Node& node, const Line& line, bool is_pure) {
  const i64 weight = line.weight();
  double mean = 0.0;
  for (int k = 0; k < line.n_classes; ++k) {
    const double share = double(line.sums[k]) / double(weight);
    mean += share * (double(weight - line.sums[k]) / double(weight));
  }
  return {mean, mean * double(weight)};
}

}  // namespace criterion
