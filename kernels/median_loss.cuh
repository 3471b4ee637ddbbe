// What medians.cu and scan_medians.cu share.
#include "keys.cuh"
#include "objective.cuh"
#include "running_sums.cuh"

// One entry of a node, for one output.
struct RankedEntry {
  i64 weight;
  i64 amount;
  i64 rank;
};

// Series of running sums.
constexpr int WEIGHTS = 0;
constexpr int AMOUNTS = 1;

__device__ inline double quantised_target(const OutputNode& node, i64 key) {
  return (number_of_key(key) - node.target_centre) * node.target_scale;
}

// The first two are those of some entries, each less twice that of the ones below their median.
__device__ inline double median_loss(i64 weight, i64 amount, double median) {
  return max(double(amount) - double(weight) * median, 0.0);
}
