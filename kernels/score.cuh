// From a criterion's gains to scores and ceilings, as in gputree/backends/numpy/score.py.
//
// A criterion is the file criteria/<name>.cuh. It repeats the arithmetic of NumPy's file of that
// name, and defines these in `namespace criterion`:
//
//   Addend addend(Target target, double weight)
//       What a quantised entry adds to the statistics. "criteria/classes.cuh" has it for classes.
//   struct Gain
//       The gain of one cut. It gets `add_term(left_sum, total, sides)` for each term in order, but
//       perhaps not for a class that the node lacks, and then `value(node, sides)`. Neither side is
//       empty in `value`. This decides the tree, so its float64 operations must be NumPy's, in the
//       same order. Compiling with --fmad=false keeps them apart.
//   double ceiling(const Node& node, const i64* totals, const Bin& bin)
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
//   double rough_ceiling(const Node& node, const i64* totals, const Bin& bin)  [HAS_ROUGH_CEILING]
//       A cheaper, looser ceiling to be tried first.
//   Impurity impurity(const Line& line, bool is_pure)                          [HAS_IMPURITY]
//   double gain_scale(double node_weight)                                      [HAS_GAIN_SCALE]
//   the macro LOSS_UNIT
//       As NumPy's methods of these names, where those are not `ClassCriterion`'s.
#include "sums.cuh"
#include CRITERION_FILE

#ifndef LOSS_UNIT
#define LOSS_UNIT 1.0
#endif

namespace criterion {

#ifndef HAS_IMPURITY
__device__ inline Impurity impurity(const Line& line, bool is_pure) {
  const double node_loss = loss(line);
  return {max(node_loss / (double(line.weight()) * LOSS_UNIT), 0.0), node_loss};
}
#endif

#ifndef HAS_GAIN_SCALE
__device__ inline double gain_scale(double node_weight) { return 1.0; }
#endif

}  // namespace criterion

// Scores one cut, given its terms in the order of the classes.
struct Scorer {
  i64 left_rows;
  SideWeights sides;
  criterion::Gain gain;

  __device__ Scorer(const Node& node, i64 left_rows, i64 left_weight)
      : left_rows(left_rows), sides{left_weight, node.weight - left_weight} {}

  // Whether both sides are large enough.
  __device__ bool is_admissible(const Node& node, i64 min_rows) const {
    return min(left_rows, node.size - left_rows) >= min_rows &&
           min(sides.left, sides.right) >= node.min_weight;
  }

  __device__ void add_term(i64 left_sum, i64 total) { gain.add_term(left_sum, total, sides); }

  __device__ i64 score(const Node& node, i64 min_rows) const {
    if (!is_admissible(node, min_rows)) return NO_CUT;
    const double unrounded = gain.value(node, sides) * node.score_factor;
    return i64(min(max(unrounded, 0.0), 2 * FULL_SCORE) + 0.5);
  }
};

// The score of the cut at a bin's upper edge, or NO_CUT.
__device__ inline i64 score_edge(
    const Node& node, const i64* totals, const Histogram& histogram, int code, bool missing_left,
    i64 min_rows) {
  Scorer scorer(node, histogram.rows(code, missing_left), histogram.weight(code, missing_left));
  if (!scorer.is_admissible(node, min_rows)) return NO_CUT;
  for (int k = 0; k < count_terms(histogram.n_classes); ++k) {
    scorer.add_term(histogram.left(k, code, missing_left), totals[k]);
  }
  return scorer.score(node, min_rows);
}

// Whether a cut inside the bin could be admissible and score at least `floor`.
__device__ inline bool may_reach(
    double floor, const Node& node, const i64* totals, const Bin& bin, i64 min_rows) {
  if (min(bin.rows_after, node.size - bin.rows_before) < min_rows) return false;
  if (min(bin.weight_after, node.weight - bin.weight_before) < node.min_weight) return false;
  const auto reaches = [&](double gain) { return gain * node.score_factor + node.slack >= floor; };
#ifdef HAS_ROUGH_CEILING
  if (!reaches(criterion::rough_ceiling(node, totals, bin))) return false;
#endif
  return reaches(criterion::ceiling(node, totals, bin));
}
