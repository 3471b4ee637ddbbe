// Half the Poisson deviance, which gputree/backends/numpy/criteria/poisson.py explains. "score.cuh"
// says what a criterion defines.
#include "arithmetic.cuh"
#include "criteria/mean.cuh"

#define HAS_IMPURITY
#define HAS_LOSS_SCALE

namespace criterion {

// The second statistic is the weighted sum of the target's deviance from the centre.
constexpr int DEVIANCE = SECOND_STAT;

constexpr double LN2 = 0.6931471805599453;
constexpr double SERIES_LIMIT = 0.25;
constexpr double LEAST_CENTRE = 0x1p-60;
constexpr double ZERO_MEAN = 0x1p-50;
constexpr double WIDENING = 1.0 + 0x1p-46;
constexpr double ROUNDING_PER_ENTRY = 64.0;

__device__ inline double curvature(double excess) {
  if (-SERIES_LIMIT < excess && excess < SERIES_LIMIT) {
    const double inverse = 1.0 / (2.0 + excess);
    const double s = excess * inverse;
    const double square = s * s;
    double series = 0.0;
#pragma unroll
    for (int odd = 19; odd > 1; odd -= 2) series = series * square + 1.0 / odd;
    return inverse + 2.0 * (1.0 + excess) * s * series * inverse * inverse;
  }
  if (excess <= -1.0) return 1.0;
  const double ratio = 1.0 + excess;
  return (ratio * portable_log2(ratio) * LN2 - excess) / (excess * excess);
}

template <class AnyNode> __device__ inline double loss_scale(const AnyNode& node) {
  return max(node.target_centre * node.target_scale, LEAST_CENTRE);
}

__device__ inline double deviance(double quantised, double centre) {
  return quantised * quantised * curvature(quantised / centre);
}

// What a part of a node gains by having its own mean.
__device__ inline double part_gain(const OutputNode& node, i64 total, double sum, i64 weight) {
  const double centre = loss_scale(node);
  const double node_mean = double(total) / double(node.weight);
  const double from_zero = max(centre + node_mean, centre * ZERO_MEAN);
  const double excess = sum / double(max(weight, 1LL)) - node_mean;
  return double(weight) * (excess * excess * curvature(excess / from_zero) * (centre / from_zero));
}

__device__ inline Addend addend(const OutputNode& node, Target target, double weight) {
  const double centre = loss_scale(node);
  const double weighted = weight * target;
  const double amount = target == -centre ? -ceil(-weighted) : rint(weighted);
  return {SUM, i64(amount), i64(rint(weight * deviance(target, centre)))};
}

__device__ inline Impurity impurity(const Node& node, const Line& line, bool is_pure) {
  if (is_pure) return {0.0, 0.0};
  const double weight = double(line.weight());
  const double of_mean = deviance(double(line.sums[SUM]) / weight, loss_scale(node));
  const double mean = max(double(line.sums[DEVIANCE]) / weight - of_mean, 0.0);
  return {mean, mean * weight};
}

struct Gain {
  i64 left_sum = 0;
  i64 total = 0;

  __device__ void add_term(i64 left, i64 whole, SideWeights sides) {
    left_sum = left;
    total = whole;
  }

  __device__ double value(const OutputNode& node, SideWeights sides) const {
    const double left = double(left_sum);
    const double right = double(total - left_sum);
    const double lower_mean = min(left / double(sides.left), right / double(sides.right));
    const double centre = loss_scale(node);
    if (centre + lower_mean <= centre * ZERO_MEAN) return FORBIDDEN;
    return part_gain(node, total, left, sides.left) + part_gain(node, total, right, sides.right);
  }
};

__device__ inline double ceiling(const OutputNode& node, const i64* totals, const Bin& bin) {
  const double centre = loss_scale(node);
  const i64 total = totals[SUM];
  const double inner_sum = double(bin.inside(SUM));
  const i64 inner_weight = bin.weight_after - bin.weight_before;
  const double inner_rows = double(bin.rows_after - bin.rows_before);
  const double widened = double(bin.inside(DEVIANCE)) * WIDENING + ROUNDING_PER_ENTRY * inner_rows;
  const double of_mean = inner_weight * deviance(inner_sum / inner_weight, centre);
  const double inner_loss = max(widened - of_mean, 0.0);
  const double relative_sum = inner_weight * (1.0 + ZERO_MEAN) + (inner_sum + inner_rows) / centre;
  const double swing = sqrt(inner_loss * max(relative_sum, 0.0) / 2) + inner_rows;

  const double sum_before = double(bin.before(SUM));
  const double sum_beyond = double(total - bin.after(SUM));
  const i64 weight_beyond = node.weight - bin.weight_after;
  const bool has_corners = bin.weight_before > max((swing - sum_before) / centre, 0.0) &&
                           weight_beyond > max((swing - sum_beyond) / centre, 0.0);
  if (!has_corners) {
    return part_gain(node, total, sum_before, bin.weight_before) +
           part_gain(node, total, inner_sum, inner_weight) +
           part_gain(node, total, sum_beyond, weight_beyond) + inner_loss;
  }

  double gain = 0.0;
#pragma unroll 1
  for (int corner = 0; corner < 4; ++corner) {
    const i64 left_sum = corner < 2 ? bin.before(SUM) : bin.after(SUM);
    const i64 left_weight = corner < 2 ? bin.weight_before : bin.weight_after;
    const double shift = corner % 2 == 0 ? -swing : swing;
    const double right_sum = double(total - left_sum) - shift;
    const double on_left = part_gain(node, total, double(left_sum) + shift, left_weight);
    gain = max(gain, on_left + part_gain(node, total, right_sum, node.weight - left_weight));
  }
  return gain;
}

__device__ inline double leaf_value(
    const Node& node, const Line& line, double lowest, double highest) {
  return mean_value(node, line, lowest, highest);
}

}  // namespace criterion
