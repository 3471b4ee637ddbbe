// The integers that an entry adds to a sum. A module is compiled for one CRITERION (0 Gini,
// 1 entropy, 2 squared error), and with WEIGHTED 0 or 1.

constexpr bool ENTROPY = CRITERION == 1;
constexpr bool REGRESSION = CRITERION == 2;
constexpr bool COUNTED = !REGRESSION && !WEIGHTED;

#if CRITERION == 2
typedef double Target;
#else
typedef int Target;
#endif
#if CRITERION == 2 || WEIGHTED
typedef i64 Sum;
#else
typedef int Sum;
#endif

// The statistics are the terms (one per class, or the target and its square), and then, unless
// they are plain counts, the weight and the rows.
__device__ inline int n_terms(int n_classes) { return REGRESSION ? 1 : n_classes; }
__device__ inline int n_stats(int n_classes) {
  return COUNTED ? n_classes : REGRESSION ? 4 : n_classes + 2;
}

struct Addend {
  int term;
  i64 amount, square, weight;
};

__device__ inline Addend addend(
    const Node& node, const Target* targets, const double* weights, i64 entry) {
  const Target target = targets[entry];
  if (COUNTED) return {int(target), 1, 0, 1};
  const double weight =
      WEIGHTED ? max(rint(weights[entry] * node.weight_scale), 1.0) : node.weight_scale;
  if (!REGRESSION) return {int(target), i64(weight), 0, i64(weight)};
  const double z = (target - node.centre) * node.scale;
  const double amount = weight * z;
  return {0, i64(rint(amount)), i64(rint(amount * z)), i64(weight)};
}

template <bool IN_SHARED, class T> __device__ inline void add_to(T* sum, i64 amount) {
  if (IN_SHARED) add_shared(sum, amount);
  else add_global(sum, amount);
}

// Add an entry to statistics that lie `step` apart, atomically.
template <bool IN_SHARED, class T>
__device__ inline void add_entry(T* sums, i64 step, int stats, const Addend& add) {
  add_to<IN_SHARED>(sums + add.term * step, add.amount);
  if (REGRESSION) add_to<IN_SHARED>(sums + step, add.square);
  if (!COUNTED) {
    add_to<IN_SHARED>(sums + (stats - 2) * step, add.weight);
    add_to<IN_SHARED>(sums + (stats - 1) * step, 1);
  }
}

// The statistics of some entries, side by side.
struct Line {
  const i64* sums;
  int n_classes;

  __device__ i64 rows() const {
    if (!COUNTED) return sums[n_stats(n_classes) - 1];
    i64 count = 0;
    for (int k = 0; k < n_classes; ++k) count += sums[k];
    return count;
  }
  __device__ i64 weight() const { return COUNTED ? rows() : sums[n_stats(n_classes) - 2]; }
};
