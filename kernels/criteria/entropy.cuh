// Entropy, in bits: the sum over classes of `-p log2(p)`. The loss of entries with the weight `w`
// is `w log w`, less the same for each class. "score.cuh" says what a criterion defines.
#include "arithmetic.cuh"
#include "criteria/classes.cuh"

#define HAS_ROUGH_CEILING
#define LOSS_UNIT XLOG2X_UNIT

namespace criterion {

constexpr double LOG2_E = 1.4426950408889634;
// Stands in for an expected weight of 0, which only a weight of 0 can meet.
constexpr double TINY = 1e-300;

struct Gain {
  double of_left_classes = 0.0;
  double of_right_classes = 0.0;

  __device__ void add_term(i64 left_sum, i64 total, SideWeights sides) {
    of_left_classes += xlog2x(left_sum);
    of_right_classes += xlog2x(total - left_sum);
  }

  __device__ double value(const OutputNode& node, SideWeights sides) const {
    const double left_loss = xlog2x(sides.left) - of_left_classes;
    const double right_loss = xlog2x(sides.right) - of_right_classes;
    return node.loss - (left_loss + right_loss);
  }
};

// `x log(x / m) - x + m` in bits, which is convex and never negative.
__device__ inline double divergence(i64 weight, double expected) {
  const double x = double(weight);
  const double x_log_ratio = weight != 0 ? x * portable_log2(x / expected) : 0.0;
  return x_log_ratio - (x - expected) * LOG2_E;
}

// At least `divergence`. It needs no logarithm, and is close where gains are small.
__device__ inline double rough_divergence(i64 weight, double expected) {
  const double x = double(weight);
  const double excess = x - expected;
  return excess * excess / max(expected + min(x, expected), TINY) * LOG2_E;
}

// How far a class's weight on each side diverges from its share of the node.
template <double (*measure)(i64 weight, double expected)>
__device__ inline double class_gain(i64 class_left, i64 total, i64 left_weight, i64 node_weight) {
  const double share = double(total) / double(node_weight);
  const double on_left = measure(class_left, double(left_weight) * share);
  const double on_right = measure(total - class_left, double(node_weight - left_weight) * share);
  return on_left + on_right;
}

__device__ inline double ceiling(const OutputNode& node, const i64* totals, const Bin& bin) {
  return best_corners<class_gain<divergence>>(node, totals, bin, bin.n_classes()) * XLOG2X_UNIT;
}

__device__ inline double rough_ceiling(const OutputNode& node, const i64* totals, const Bin& bin) {
  const int n_classes = bin.n_classes();
  return best_corners<class_gain<rough_divergence>>(node, totals, bin, n_classes) * XLOG2X_UNIT;
}

__device__ inline double loss(const Line& line) {
  double of_classes = 0.0;
  for (int k = 0; k < line.n_classes; ++k) of_classes += xlog2x(line.sums[k]);
  return xlog2x(line.weight()) - of_classes;
}

}  // namespace criterion
