// Squared error: the weighted variance of a numeric target. "score.cuh" says what a criterion
// defines.
#include "criteria/variance.cuh"

namespace criterion {

using Gain = DeviationGain;

__device__ inline double leaf_value(
    const Node& node, const Line& line, double lowest, double highest) {
  return mean_value(node, line, lowest, highest);
}

}  // namespace criterion
