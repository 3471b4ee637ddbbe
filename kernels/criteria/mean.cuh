// What the criteria share whose leaves predict the mean of a numeric target.
#include "sums.cuh"

namespace criterion {

// The first statistic is the weighted sum of the target.
constexpr int SUM = 0;

__device__ inline double mean_value(
    const Node& node, const Line& line, double lowest, double highest) {
  const double quantised_mean = double(line.sums[SUM]) / double(line.weight());
  const double mean = node.target_centre + quantised_mean / node.target_scale;
  return min(max(mean, lowest), highest);
}

}  // namespace criterion
