// From a criterion's gains to scores and ceilings, as in gputree/backends/numpy/score.py.
//
// A criterion is the file criteria/<name>.cuh. It repeats the arithmetic of NumPy's file of that
// name, and defines these in `namespace criterion`:
//
//   Addend addend(const OutputNode& node, Target target, double weight)
//       What a quantised entry adds to the statistics. "criteria/classes.cuh" has it for classes.
//   struct Gain
//       The gain of one cut. It gets `add_term(left_sum, total, sides)` for each term in order, but
//       perhaps not for a class that the node lacks, and then `value(node, sides)`. With an empty
//       side that is not used. This decides the tree, so its float64 operations must be NumPy's, in
//       the same order. Compiling with --fmad=false keeps them apart.
//   double ceiling(const OutputNode& node, const i64* totals, const Bin& bin)
//       At least the gain of every cut inside the bin.
//
// A criterion for classes also has the first of these, and one for numbers the second:
//
//   double loss(const Line& line)
//       Impurity times weight.
//   double leaf_value(const Node& node, const Line& line, double lowest, double highest)
//       What a node predicts, given the range of its targets.
//
// The rest are optional. With each, define the macro in brackets.
//
//   double rough_ceiling(node, totals, bin)                                    [HAS_ROUGH_CEILING]
//       A cheaper, looser ceiling to be tried first.
//   Impurity impurity(const Node& node, const Line& line, bool is_pure)        [HAS_IMPURITY]
//   double gain_scale(double node_weight)                                      [HAS_GAIN_SCALE]
//   double loss_scale(const Node& node)                                        [HAS_LOSS_SCALE]
//   double excess_gain(const Node& node, const Line& line)                     [HAS_EXCESS_GAIN]
//   bool keeps_direction(node, direction, left_sum, right_sum, sides)        [HAS_KEEPS_DIRECTION]
//   the macro LOSS_UNIT
//       As NumPy's methods of these names, where those are not `ClassCriterion`'s.
//
// The compiler is given MONOTONIC, which is 1 if any column is. Kernels then read `directions`.
#include "sums.cuh"
#include CRITERION_FILE

#ifndef LOSS_UNIT
#define LOSS_UNIT 1.0
#endif

namespace criterion {

#ifndef HAS_IMPURITY
__device__ inline Impurity impurity(const Node& node, const Line& line, bool is_pure) {
  const double node_loss = loss(line);
  return {max(node_loss / (double(line.weight()) * LOSS_UNIT), 0.0), node_loss};
}
#endif

#ifndef HAS_GAIN_SCALE
__device__ inline double gain_scale(double node_weight) { return 1.0; }
#endif

#ifndef HAS_LOSS_SCALE
__device__ inline double loss_scale(const Node& node) { return node.target_scale; }
#endif

#ifndef HAS_EXCESS_GAIN
__device__ inline double excess_gain(const Node& node, const Line& line) { return 0.0; }
#endif

}  // namespace criterion

__device__ inline int direction_of(const i64* directions, i64 column) {
  return MONOTONIC ? int(directions[column]) : 0;
}

// Whether a monotonic column allows a cut, given its sides' quantised values.
__device__ inline bool are_in_order(
    const Node& node, int direction, double left_mean, double right_mean) {
  const double left = node.target_centre + left_mean / node.target_scale;
  const double right = node.target_centre + right_mean / node.target_scale;
  return min(left, right) >= node.lowest_value && max(left, right) <= node.highest_value &&
         direction * left <= direction * right;
}

#ifndef HAS_KEEPS_DIRECTION
namespace criterion {

__device__ inline bool keeps_direction(
    const Node& node, int direction, i64 left_sum, i64 right_sum, SideWeights sides) {
  const double left_mean = double(left_sum) / double(sides.left);
  return are_in_order(node, direction, left_mean, double(right_sum) / double(sides.right));
}

}  // namespace criterion
#endif

__device__ inline bool is_admissible(
    const Node& node, i64 left_rows, i64 left_weight, i64 min_rows) {
  return min(left_rows, node.size - left_rows) >= min_rows &&
         min(left_weight, node.weight - left_weight) >= node.min_weight;
}

__device__ inline i64 round_score(const Node& node, double gain) {
  if (gain <= FORBIDDEN) return NO_CUT;
  return i64(min(max(gain * node.score_factor, 0.0), 2 * FULL_SCORE) + 0.5);
}

// Adds an output's gain to that of the outputs before it.
__device__ inline double with_output(double gain, const Node& node, int output, double own_gain) {
  if (N_OUTPUTS == 1) return own_gain;
  return own_gain <= FORBIDDEN ? 2 * FORBIDDEN : gain + own_gain * gain_factor(node, output);
}

// Scores one cut, given each impure output's terms in the order of the classes.
struct Scorer {
  i64 left_rows;
  SideWeights sides;
  criterion::Gain output_gain;
  double gain = 0.0;
  // Of the latest term. Where a column is monotonic, that is the one which makes the mean.
  i64 left_sum = 0;
  i64 right_sum = 0;

  __device__ Scorer(const Node& node, i64 left_rows, i64 left_weight)
      : left_rows(left_rows), sides{left_weight, node.weight - left_weight} {}

  // Whether both sides are large enough.
  __device__ bool is_admissible(const Node& node, i64 min_rows) const {
    return ::is_admissible(node, left_rows, sides.left, min_rows);
  }

  __device__ void add_term(i64 left, i64 total) {
    output_gain.add_term(left, total, sides);
    left_sum = left;
    right_sum = total - left;
  }

  __device__ void end_output(const Node& node, int output) {
    gain = with_output(gain, node, output, output_gain.value(output_of(node, output), sides));
    output_gain = {};
  }

  // Adds all terms, given a function from a statistic to its sum on the left. Which statistics that
  // is called for depends on the node alone.
  template <class LeftSum>
  __device__ void add_terms(const Node& node, const i64* totals, int n_classes, LeftSum left) {
#pragma unroll 1
    for (int output = 0; output < N_OUTPUTS; ++output) {
      if (gain_factor(node, output) == 0.0) continue;
      const int first = output * block_size(n_classes);
      for (int stat = first; stat < first + count_terms(n_classes); ++stat) {
        if (REGRESSION || totals[stat] != 0) add_term(left(stat), totals[stat]);
      }
      end_output(node, output);
    }
  }

  __device__ i64 score(const Node& node, i64 min_rows, int direction = 0) const {
    if (!is_admissible(node, min_rows)) return NO_CUT;
    if (direction != 0 && !criterion::keeps_direction(node, direction, left_sum, right_sum, sides)) {
      return NO_CUT;
    }
    return round_score(node, gain);
  }
};

// The score of the cut at a bin's upper edge, or NO_CUT.
__device__ inline i64 score_edge(
    const Node& node, const i64* totals, const Histogram& histogram, int code, bool missing_left,
    i64 min_rows, int direction) {
  Scorer scorer(node, histogram.rows(code, missing_left), histogram.weight(code, missing_left));
  if (!scorer.is_admissible(node, min_rows)) return NO_CUT;
  const auto left = [&](int stat) { return histogram.left(stat, code, missing_left); };
  scorer.add_terms(node, totals, histogram.n_classes, left);
  return scorer.score(node, min_rows, direction);
}

using Ceiling = double (*)(const OutputNode& node, const i64* totals, const Bin& bin);

// Bounds the scores of a bin's cuts, by a ceiling for each output.
template <Ceiling ceiling>
__device__ inline double highest_score(const Node& node, const i64* totals, const Bin& bin) {
  double gain = 0.0;
#pragma unroll 1
  for (int output = 0; output < N_OUTPUTS; ++output) {
    if (gain_factor(node, output) == 0.0) continue;
    const i64* own_totals = totals + output * block_size(bin.n_classes());
    const double own = ceiling(output_of(node, output), own_totals, bin.of_output(output));
    gain = with_output(gain, node, output, own);
  }
  return gain * node.score_factor + node.slack;
}

// Whether a cut inside the bin could be admissible and score at least `floor`.
__device__ inline bool may_reach(
    double floor, const Node& node, const i64* totals, const Bin& bin, i64 min_rows) {
  if (min(bin.rows_after, node.size - bin.rows_before) < min_rows) return false;
  if (min(bin.weight_after, node.weight - bin.weight_before) < node.min_weight) return false;
#ifdef HAS_ROUGH_CEILING
  if (highest_score<criterion::rough_ceiling>(node, totals, bin) < floor) return false;
#endif
  return highest_score<criterion::ceiling>(node, totals, bin) >= floor;
}
