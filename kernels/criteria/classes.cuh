// What all criteria for classification share. "score.cuh" says what a criterion defines.
#include "sums.cuh"

namespace criterion {

// An entry adds its weight to its class.
__device__ inline Addend addend(const OutputNode& node, Target target, double weight) {
  return {target, i64(weight)};
}

// One class's part of a cut's gain. It takes the class's weight on the left and in the node, and
// then all classes' weight on the left and in the node.
using ClassGain = double (*)(i64 class_left, i64 total, i64 left_weight, i64 node_weight);

// A ceiling for a gain that is a sum of one convex function for each class.
//
// The function's two variables are the class's weight on the left and the other classes' weight
// there. Within a bin they stay in a rectangle, and a convex function is greatest at a corner. So
// the ceiling is the sum of each class's best of four corners, over the first `n_classes`.
template <ClassGain class_gain>
__device__ inline double best_corners(
    const OutputNode& node, const i64* totals, const Bin& bin, int n_classes) {
  double sum = 0.0;
  for (int k = 0; k < n_classes; ++k) {
    const i64 total = totals[k];
    if (total == 0) continue;
    const i64 before = bin.before(k);
    const i64 after = bin.after(k);
    const i64 inside = after - before;

    // The corners, by which of the bin's entries go left.
    const double none = class_gain(before, total, bin.weight_before, node.weight);
    const double other_classes = class_gain(before, total, bin.weight_after - inside, node.weight);
    const double this_class = class_gain(after, total, bin.weight_before + inside, node.weight);
    const double all = class_gain(after, total, bin.weight_after, node.weight);
    sum += max(max(none, other_classes), max(this_class, all));
  }
  return sum;
}

}  // namespace criterion
