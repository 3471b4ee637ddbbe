// The types and the order of the statistics, as `Objective` in gputree/backends/criterion.py fixes
// them. The compiler is given REGRESSION and WEIGHTED, each 0 or 1, and N_OUTPUTS.
#include "records.cuh"

// Unweighted classes of one output have one count for each class, and no other statistic.
constexpr bool COUNTS_ONLY = !REGRESSION && !WEIGHTED && N_OUTPUTS == 1;

#if REGRESSION
using Target = double;
#else
using Target = int;
#endif

// The type of a histogram's sums.
#if REGRESSION || WEIGHTED || N_OUTPUTS > 1
using Sum = i64;
#else
using Sum = int;
#endif

// A numeric target has two statistics: its one term, and one more for impurities and ceilings.
constexpr int NUMERIC_STATS = 2;
constexpr int SECOND_STAT = 1;

// Each output has a block of statistics.
__device__ inline int block_size(int n_classes) { return REGRESSION ? NUMERIC_STATS : n_classes; }

// The terms are the statistics, from the first of a block, that a gain reads.
__device__ inline int count_terms(int n_classes) { return REGRESSION ? 1 : n_classes; }

__device__ inline int count_stats(int n_classes) {
  if (COUNTS_ONLY) return n_classes;
  return N_OUTPUTS * block_size(n_classes) + 2;
}

// Unless COUNTS_ONLY, the last two statistics are the weight and the number of entries.
__device__ inline int weight_stat(int n_stats) { return n_stats - 2; }
__device__ inline int rows_stat(int n_stats) { return n_stats - 1; }

// What a criterion sees of a node. It measures one output at a time.
#if N_OUTPUTS > 1
struct OutputNode : Output {
  i64 weight;
};

__device__ inline OutputNode output_of(const Node& node, int output) {
  return {node.outputs[output], node.weight};
}

__device__ inline double gain_factor(const Node& node, int output) {
  return node.outputs[output].gain_factor;
}
#else
using OutputNode = Node;

__device__ inline const Node& output_of(const Node& node, int output) { return node; }

__device__ inline double gain_factor(const Node& node, int output) { return 1.0; }
#endif

// The gain of a cut that is not allowed. Any lower one means the same.
constexpr double FORBIDDEN = -0x1p1000;

// What one entry adds to an output's statistics. The criterion gives the first three.
struct Addend {
  int term = 0;           // The term that it adds to: its class, or 0.
  i64 amount = 0;         // What it adds to that term.
  i64 second_amount = 0;  // What a numeric target adds to SECOND_STAT.
  i64 weight = 0;         // Its quantised weight.
};

// The weights on the two sides of a cut.
struct SideWeights {
  i64 left;
  i64 right;
};

// How impure a node is, as `Impurity` in gputree/backends/criterion.py.
struct Impurity {
  double mean;
  double loss;
};
