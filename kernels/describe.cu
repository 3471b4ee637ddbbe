// Describes new nodes and stacks those that may be split, as gputree/grow/node_summary.py,
// quantisation.py and grower.py do it. `summarise` runs between the two kernels.
//
// They share these parameters:
//
//   pairs      [n, 2]: siblings, or a node and an empty one. There are `n_old_pairs`, and then this
//              round's new ones.
//   summaries  [n, 2, n_stats + 2], as in summarise.cu
#include "constants.cuh"
#include "growth.cuh"
#include "keys.cuh"
#include "score.cuh"

// A thread takes one node.
extern "C" __global__ void __launch_bounds__(128, 1) plan_sums(
    const Node* __restrict__ pairs,
    const Round* __restrict__ round,
    i64 n_searched,
    i64 n_old_pairs,
    int n_classes,
    i64 piece_size,
    i64* __restrict__ summaries,
    Piece* pieces) {
  const i64 index = thread_in_grid();
  const i64 n_pairs = n_old_pairs + round->n_new_pairs;
  if (index >= 2 * n_pairs || !is_search_complete(round, n_searched)) return;
  if (pairs[index].size == 0) return;
  const int n_stats = count_stats(n_classes);
  i64* summary = summaries + index * (n_stats + 2);
  for (int stat = 0; stat < n_stats; ++stat) summary[stat] = 0;
  summary[n_stats] = MAX_KEY;
  summary[n_stats + 1] = MIN_KEY;
  append_pieces(pieces, index, pairs[index].start, pairs[index].size, piece_size);
}

constexpr int FRACTION_BITS = 52;
constexpr int EXPONENT_BIAS = 1023;

// As `frexp` gives it, of a number that is not negative. A subnormal one's may be too high.
__device__ inline int exponent_of(double number) {
  if (number == 0.0) return 0;
  return int(__double_as_longlong(number) >> FRACTION_BITS) - (EXPONENT_BIAS - 1);
}

__device__ inline double power_of_two(int exponent) {
  const int biased = exponent + EXPONENT_BIAS;
  const bool is_subnormal = biased <= 0;
  return __longlong_as_double(
      is_subnormal ? 1LL << (FRACTION_BITS - 1 + biased) : i64(biased) << FRACTION_BITS);
}

// A node's sums, and for a numeric target its range.
struct Summary {
  Line line;
  double lowest;
  double highest;

  __device__ Summary(const i64* summaries, i64 index, int n_classes)
      : line{summaries + index * (count_stats(n_classes) + 2), n_classes},
        lowest(REGRESSION ? number_of_key(line.sums[count_stats(n_classes)]) : 0.0),
        highest(REGRESSION ? number_of_key(line.sums[count_stats(n_classes) + 1]) : 0.0) {}

  __device__ bool is_pure(i64 weight) const {
    if (REGRESSION) return lowest == highest;
    for (int k = 0; k < line.n_classes; ++k) {
      if (line.sums[k] == weight) return true;
    }
    return false;
  }
};

// Gives the node a finer quantisation if its own is too coarse, and says whether it was.
__device__ inline bool requantise(const Summary& summary, Node& node) {
  if (COUNTS_ONLY) return false;
  bool too_coarse = node.weight < (1LL << WEIGHT_BITS) / WEIGHT_SHRINK;
  if (REGRESSION) {
    const double lowest = summary.lowest;
    const double highest = summary.highest;
    const bool is_narrow = (highest / 2 - lowest / 2) * node.target_scale < 0.5 / RANGE_SHRINK;
    const bool can_be_finer =
        lowest < highest && node.target_scale < power_of_two(MAX_SCALE_EXPONENT);
    too_coarse = too_coarse || (is_narrow && can_be_finer);
    if (too_coarse) {
      const double centre = lowest / 2 + highest / 2 + 0.0;
      const int exponent = exponent_of(max(highest - centre, centre - lowest));
      node.target_centre = centre;
      node.target_scale = power_of_two(min(-exponent, MAX_SCALE_EXPONENT));
    }
  }
  if (too_coarse) node.weight_scale *= power_of_two(WEIGHT_BITS - exponent_of(double(node.weight)));
  return too_coarse;
}

// What a node would predict. Of classes that is the last one's share, as is monotonic.
__device__ inline double last_value(const Node& node, const Summary& summary) {
#if REGRESSION
  return criterion::leaf_value(node, summary.line, summary.lowest, summary.highest);
#else
  return double(summary.line.sums[summary.line.n_classes - 1]) / double(summary.line.weight());
#endif
}

__device__ inline double within_range(const Node& node, double value) {
  return min(max(value, node.lowest_value), node.highest_value);
}

// Narrows the range that two children have from their parent, as gputree/grow/monotonic.py does.
__device__ inline void part_range(Node* children, const Summary (&summaries)[2], int direction) {
  const double left = within_range(children[0], last_value(children[0], summaries[0]));
  const double right = within_range(children[1], last_value(children[1], summaries[1]));
  children[direction < 0].highest_value = left / 2 + right / 2;
  children[direction > 0].lowest_value = left / 2 + right / 2;
}

// Fills in the rest of a summed node, and what a tree reports of it.
__device__ inline void describe(
    const Root& root, const Summary& summary, Node& node, Grown& record, double* values) {
  const double weight = double(node.weight);
  const Impurity impurity = criterion::impurity(node, summary.line, summary.is_pure(node.weight));
  const double scaled_weight = weight * LOSS_UNIT * criterion::gain_scale(weight);
  const double measurable_impurity = max(impurity.mean, LEAST_IMPURITY);
  node.loss = impurity.loss;
  node.score_factor = FULL_SCORE / (measurable_impurity * scaled_weight);
  node.slack = LEAST_SLACK + SLACK_TIMES_IMPURITY / measurable_impurity;
  node.slack += criterion::excess_gain(node, summary.line) * node.score_factor;

  const double limit = root.min_weight * min(node.weight_scale, MAX_LIMIT_SCALE);
  node.min_weight = i64(min(max(ceil(limit * WEIGHT_TOLERANCE), 1.0), UNREACHABLE_LIMIT));

  const double entry_weight = weight / node.weight_scale;
  const double loss_scale = criterion::loss_scale(node);
  const double tree_loss = entry_weight / root.weight * impurity.mean;
  node.tree_loss =
      tree_loss * (root.target_scale / node.target_scale) * (root.loss_scale / loss_scale);

  record.weight = entry_weight * root.unit;
  record.impurity = impurity.mean / node.target_scale / loss_scale;
  const int last = count_terms(summary.line.n_classes) - 1;
  for (int k = 0; k < last; ++k) values[k] = double(summary.line.sums[k]) / weight;
  values[last] = last_value(node, summary);
  const double clipped = MONOTONIC ? within_range(node, values[last]) : values[last];
  if (clipped != values[last]) {
    values[0] = 1 - clipped;
    values[last] = clipped;
  }
}

// A thread takes one pair. A node that has had to be requantised is carried to the next round, to
// be summed again. Two large siblings are stacked together, as `plan_histograms` expects.
extern "C" __global__ void __launch_bounds__(128, 1) describe_nodes(
    const Root* __restrict__ roots,
    const i64* __restrict__ summaries,
    i64 n_searched,
    i64 n_old_pairs,
    int n_classes,
    i64 min_size,
    i64 max_depth,
    i64 small_node,
    const i64* __restrict__ directions,
    Round* round,
    Node* __restrict__ pairs,
    Grown* __restrict__ grown,
    double* __restrict__ leaf_values,  // [n_grown, n_classes or 1]
    Node* __restrict__ carried_pairs,
    Node* __restrict__ large_nodes,    // This and the next three start at the top of their stacks.
    i64* __restrict__ large_totals,
    Node* __restrict__ small_nodes,
    i64* __restrict__ small_totals) {
  const i64 pair = thread_in_grid();
  if (pair >= n_old_pairs + round->n_new_pairs || !is_search_complete(round, n_searched)) return;
  const int n_stats = count_stats(n_classes);
  const auto stack = [&](i64 index, Node* nodes, i64* totals, i64 place) {
    nodes[place] = pairs[index];
    const i64* sums = summaries + index * (n_stats + 2);
    for (int stat = 0; stat < n_stats; ++stat) totals[place * n_stats + stat] = sums[stat];
  };

  // Returns whether the node is large and open. Any other is dealt with here.
  const auto settle = [&](i64 index) {
    Node& node = pairs[index];
    if (node.size == 0) return false;
    const Summary summary(summaries, index, n_classes);
    node.weight = summary.line.weight();
    if (requantise(summary, node)) {
      Node* carried = carried_pairs + 2 * add_global(&round->n_carried_pairs, 1);
      node.slot = NO_SLOT;
      carried[0] = node;
      carried[1].size = 0;
      return false;
    }

    Grown& record = grown[node.number];
    double* values = leaf_values + node.number * count_terms(n_classes);
    describe(roots[node.tree], summary, node, record, values);
    const bool has_room = node.size >= min_size && node.weight / 2 >= node.min_weight;
    if (!has_room || node.depth >= max_depth || summary.is_pure(node.weight)) {
      add_global(&round->n_entries_done, node.size);
      return false;
    }
    if (record.n_drawn > 0) atomicMax(&round->most_drawn, record.n_drawn);
    if (node.size > small_node) return true;
    node.slot = NO_SLOT;
    stack(index, small_nodes, small_totals, add_global(&round->n_small, 1));
    return false;
  };

  // Two siblings are new, and still have their parent's quantisation.
  if (MONOTONIC && pairs[2 * pair + 1].size > 0) {
    const int direction = direction_of(directions, grown[pairs[2 * pair].parent].column);
    const Summary left(summaries, 2 * pair, n_classes);
    const Summary right(summaries, 2 * pair + 1, n_classes);
    if (direction != 0) part_range(pairs + 2 * pair, {left, right}, direction);
  }

  const i64 smaller = 2 * pair + (pairs[2 * pair + 1].size < pairs[2 * pair].size);
  const i64 larger = smaller ^ 1;
  const bool stacks_smaller = settle(smaller);
  const bool stacks_larger = settle(larger);
  if (!stacks_smaller && !stacks_larger) return;
  if (!stacks_larger) pairs[smaller].slot = NO_SLOT;

  i64 place = add_global(&round->n_large, stacks_smaller + stacks_larger);
  if (stacks_smaller) stack(smaller, large_nodes, large_totals, place++);
  if (stacks_larger) stack(larger, large_nodes, large_totals, place);
  const i64 n_entries = stacks_smaller * pairs[smaller].size + stacks_larger * pairs[larger].size;
  add_global(&round->n_large_entries, n_entries);
}
