// Newton steps, which gputree/backends/numpy/criteria/newton.py explains. They serve one output.
#include "constants.cuh"
#include "criteria/variance.cuh"

#define HAS_EXCESS_GAIN
#define HAS_KEEPS_DIRECTION

namespace criterion {

__device__ inline double gradient_sum(const Node& node, i64 term, double weight) {
  return double(term) + node.target_centre * node.target_scale * weight;
}

// The value, times the node's `target_scale`.
__device__ inline double scaled_value(const Node& node, double gradients, double weight) {
  const double step = gradients / (weight + node.l2 * node.weight_scale);
  const double lowest = node.lowest_value * node.target_scale;
  return min(max(step, lowest), node.highest_value * node.target_scale);
}

__device__ inline double shortfall(const Node& node, i64 term, double weight) {
  const double gradients = gradient_sum(node, term, weight);
  return gradients * (gradients / weight - scaled_value(node, gradients, weight));
}

// Whether a shortfall may differ from 0. Only a monotonic column gives a node a range.
__device__ inline bool is_constrained(const Node& node) {
  constexpr double LARGEST = 0x1.fffffffffffffp1023;
  const bool has_range = node.lowest_value >= -LARGEST || node.highest_value <= LARGEST;
  return node.l2 > 0.0 || (MONOTONIC && has_range);
}

__device__ inline double leaf_value(
    const Node& node, const Line& line, double lowest, double highest) {
  const double weight = double(line.weight());
  const double shrinkage = weight / (weight + node.l2 * node.weight_scale);
  return mean_value(node, line, lowest, highest) * shrinkage;
}

struct Gain {
  i64 left = 0;
  i64 total = 0;

  __device__ void add_term(i64 left_sum, i64 node_sum, SideWeights sides) {
    left = left_sum;
    total = node_sum;
  }

  __device__ double value(const Node& node, SideWeights sides) const {
    DeviationGain of_squared_error;
    of_squared_error.add_term(left, total, sides);
    double gain = of_squared_error.value(node, sides);
    if (is_constrained(node)) {
      const double of_sides = shortfall(node, left, double(sides.left)) +
                              shortfall(node, total - left, double(sides.right));
      gain += (shortfall(node, total, double(node.weight)) - of_sides) * double(node.weight);
    }
    return gain * node.score_factor < 0.5 ? FORBIDDEN : gain;
  }
};

__device__ inline double excess_gain(const Node& node, const Line& line) {
  if (!is_constrained(node)) return 0.0;
  const double weight = double(node.weight);
  const double nearest = scaled_value(node, 0.0, weight);
  const double gradients = gradient_sum(node, line.sums[SUM], weight);
  const double rounding = gradients * gradients / weight * NEWTON_ROUNDING;
  const double excess = shortfall(node, line.sums[SUM], weight) + weight * nearest * nearest / 4;
  return (excess + rounding) * weight;
}

__device__ inline bool keeps_direction(
    const Node& node, int direction, i64 left_sum, i64 right_sum, SideWeights sides) {
  const auto value = [&](i64 term, double weight) {
    return scaled_value(node, gradient_sum(node, term, weight), weight);
  };
  const double left = value(left_sum, double(sides.left));
  return direction * left <= direction * value(right_sum, double(sides.right));
}

}  // namespace criterion
