// The types and the order of the statistics, as `Objective` in gputree/backends/criterion.py fixes
// them. The compiler is given REGRESSION and WEIGHTED, each 0 or 1.
#include "records.cuh"

// Unweighted classes have one count for each class, and no other statistic.
constexpr bool COUNTS_ONLY = !REGRESSION && !WEIGHTED;

#if REGRESSION
using Target = double;
#else
using Target = int;
#endif

// The type of a histogram's sums.
#if REGRESSION || WEIGHTED
using Sum = i64;
#else
using Sum = int;
#endif

// A numeric target has two statistics: its one term, and one more that only ceilings read.
constexpr int NUMERIC_STATS = 2;
constexpr int SECOND_STAT = 1;

// The terms are the statistics, from the first, that a gain reads.
__device__ inline int count_terms(int n_classes) { return REGRESSION ? 1 : n_classes; }

__device__ inline int count_stats(int n_classes) {
  if (COUNTS_ONLY) return n_classes;
  return (REGRESSION ? NUMERIC_STATS : n_classes) + 2;
}

// Unless COUNTS_ONLY, the last two statistics are the weight and the number of entries.
__device__ inline int weight_stat(int n_stats) { return n_stats - 2; }
__device__ inline int rows_stat(int n_stats) { return n_stats - 1; }

// What one entry adds to the statistics. The criterion gives the first three.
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
