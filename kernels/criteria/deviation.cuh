// The gain of Gini and of squared error, which are both variances.
//
// For each term, the deviation `left_sum * right_weight - right_sum * left_weight` is 0 where both
// sides have the same mean. Its square, over the product of the sides' weights, is the fall in the
// sum of squared errors times the node's weight.
#include "objective.cuh"

namespace criterion {

__device__ inline double squared_deviation(i64 left_sum, i64 total, SideWeights sides) {
  const double deviation =
      double(left_sum) * double(sides.right) - double(total - left_sum) * double(sides.left);
  return deviation * deviation;
}

// The gain of a cut, over all terms.
struct DeviationGain {
  double squares = 0.0;

  __device__ void add_term(i64 left_sum, i64 total, SideWeights sides) {
    squares += squared_deviation(left_sum, total, sides);
  }

  __device__ double value(const OutputNode& node, SideWeights sides) const {
    return squares / (double(sides.left) * double(sides.right));
  }
};

// One term's part of that gain, for ceilings. Here a side may be empty.
__device__ inline double term_gain(i64 left_sum, i64 total, i64 left_weight, i64 node_weight) {
  const SideWeights sides{left_weight, node_weight - left_weight};
  const double weight_product = double(sides.left) * double(sides.right);
  return squared_deviation(left_sum, total, sides) / max(weight_product, 1.0);
}

}  // namespace criterion
