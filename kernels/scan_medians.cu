// Scores cuts by absolute error, as gputree/backends/numpy/scan_medians.py does. An *item* is one
// entry of one scan, and each stands for the cut after it. The kernels run in this order:
//
//   `list_scan_keys`, and a sort;
//   for each output: `list_low_addends`, a running sum and `start_sides`;
//     for each bit of the ranks: `list_low_addends`, a running sum and `follow_medians`;
//     and `add_gains`;
//   `pick_median_cuts`.
//
// The loop over the bits is a wavelet matrix. The items are stably regrouped into those whose rank
// has a 0 there and those with a 1. Each side of each cut follows the group that has its median,
// and so learns one bit of the median's rank.
//
// Unless it says otherwise, a thread takes one item. The kernels share these parameters:
//
//   list_starts  [n_nodes], as in medians.cu
//   item_starts  [n_scans]
//   item_groups  [n_items]: 3 times the scan's number, plus 1, and for a missing value -1 or 1 more
//   sequence     [n_items]: each item's place in the list of medians.cu
//   sides        [n_items, 2]
#include "atomics.cuh"
#include "best_cut.cuh"
#include "median_loss.cuh"
#include "random_keys.cuh"
#include "score.cuh"

constexpr int GROUPS_PER_SCAN = 3;
// One more series of running sums.
constexpr int COUNTS = 2;

// A range of the sequence, and what is known of its median.
struct Side {
  i64 start;
  i64 stop;
  i64 weight;  // As `median_loss` takes them.
  i64 amount;
  i64 rank;
};

// A block takes one piece of a scan, and a thread one entry at a time.
extern "C" __global__ void __launch_bounds__(256, 1) list_scan_keys(
    TABLE_PARAMETERS,
    const int* __restrict__ rows,      // [capacity]
    const Node* __restrict__ nodes,
    const MedianScan* __restrict__ scans,
    const Piece* __restrict__ pieces,  // [n_blocks]. A piece's `node` is its scan's number.
    const i64* __restrict__ list_starts,
    const i64* __restrict__ item_starts,
    const i64* __restrict__ levels,
    const i64* __restrict__ ranks,
    const i64* __restrict__ edges,     // As `binned_key` takes them.
    int n_edges,
    i64* __restrict__ item_keys,       // [n_items], written, as the next two
    int* __restrict__ item_groups,
    i64* __restrict__ sequence,
    MedianCut* cuts) {                 // [n_scans], zeroed
  const Table table = TABLE_FROM_PARAMETERS;
  const Piece piece = pieces[blockIdx.x];
  const MedianScan scan = scans[piece.node];
  const i64 node_start = nodes[scan.node].start;
  const i64 stop = piece.start + piece.size;
  i64 n_missing = 0;
  for (i64 entry = piece.start + threadIdx.x; entry < stop; entry += blockDim.x) {
    i64 key = table.key(rows[entry], scan.column);
    int group = GROUPS_PER_SCAN * int(piece.node) + 1;
    if (scan.n_levels > 0) {
      key = ranks[find(levels, scan.first_level, scan.n_levels, key)];
    } else if (table.is_missing(key, scan.column)) {
      group += scan.missing_left ? -1 : 1;
      ++n_missing;
    } else {
      key = binned_key(edges, n_edges, scan.column, key);
    }
    const i64 item = item_starts[piece.node] + entry - node_start;
    item_keys[item] = key;
    item_groups[item] = group;
    sequence[item] = list_starts[scan.node] + entry - node_start;
  }
  if (n_missing > 0) add_global(&cuts[piece.node].n_missing, n_missing);
}

// Lists what the items add whose ranks have a 0 at `bit`.
extern "C" __global__ void __launch_bounds__(256, 1) list_low_addends(
    const RankedEntry* __restrict__ ranked,
    const i64* __restrict__ sequence,
    i64 n_items,
    int bit,
    i64* __restrict__ addends) {  // [3, n_items + 1], whose first column is zeroed
  const i64 item = thread_in_grid();
  if (item >= n_items) return;
  const RankedEntry entry = ranked[sequence[item]];
  const bool is_low = (entry.rank >> bit & 1) == 0;
  addends[WEIGHTS * (n_items + 1) + item + 1] = is_low ? entry.weight : 0;
  addends[AMOUNTS * (n_items + 1) + item + 1] = is_low ? entry.amount : 0;
  addends[COUNTS * (n_items + 1) + item + 1] = is_low;
}

// Here the running sums are those of all items.
extern "C" __global__ void __launch_bounds__(256, 1) start_sides(
    const Node* __restrict__ nodes,
    const MedianScan* __restrict__ scans,
    const i64* __restrict__ item_starts,
    const int* __restrict__ item_groups,
    const i64* __restrict__ running_sums,
    i64 n_items,
    Side* __restrict__ sides,          // Written.
    i64* __restrict__ left_weights) {  // [n_items], written
  const i64 item = thread_in_grid();
  if (item >= n_items) return;
  const RunningSums running{running_sums, n_items};
  const int scan = item_groups[item] / GROUPS_PER_SCAN;
  const auto side = [&](i64 start, i64 stop) {
    const i64 weight = running.between(WEIGHTS, start, stop);
    return Side{start, stop, weight, running.between(AMOUNTS, start, stop), 0};
  };
  sides[2 * item] = side(item_starts[scan], item + 1);
  sides[2 * item + 1] = side(item + 1, item_starts[scan] + nodes[scans[scan].node].size);
  left_weights[item] = running.between(WEIGHTS, item_starts[scan], item + 1);
}

// Advances the item's two sides by one bit, and regroups whichever item is now at its place.
extern "C" __global__ void __launch_bounds__(256, 1) follow_medians(
    const i64* __restrict__ running_sums,
    const i64* __restrict__ sequence,
    i64 n_items,
    Side* __restrict__ sides,
    i64* __restrict__ next_sequence) {  // Written.
  const i64 item = thread_in_grid();
  if (item >= n_items) return;
  const RunningSums running{running_sums, n_items};
  const i64 n_low = running.between(COUNTS, 0, n_items);
  const auto follow = [&](i64 place, bool is_high) {
    const i64 n_low_before = running.between(COUNTS, 0, place);
    return is_high ? n_low + place - n_low_before : n_low_before;
  };
  next_sequence[follow(item, running.between(COUNTS, item, item + 1) == 0)] = sequence[item];

  for (i64 index = 2 * item; index < 2 * item + 2; ++index) {
    Side side = sides[index];
    const i64 twice_low_weight = 2 * running.between(WEIGHTS, side.start, side.stop);
    const bool is_high = twice_low_weight < side.weight;
    if (is_high) {
      side.weight -= twice_low_weight;
      side.amount -= 2 * running.between(AMOUNTS, side.start, side.stop);
    }
    side.rank = 2 * side.rank + is_high;
    side.start = follow(side.start, is_high);
    side.stop = follow(side.stop, is_high);
    sides[index] = side;
  }
}

extern "C" __global__ void __launch_bounds__(256, 1) add_gains(
    const Node* __restrict__ nodes,
    const MedianScan* __restrict__ scans,
    const i64* __restrict__ list_starts,
    const int* __restrict__ item_groups,
    const i64* __restrict__ sorted_keys,  // Of the output's targets, as in medians.cu.
    const Side* __restrict__ sides,
    const i64* __restrict__ directions,
    i64 n_items,
    int output,
    double* __restrict__ gains) {         // [n_items], zeroed before the first output
  const i64 item = thread_in_grid();
  if (item >= n_items) return;
  const MedianScan& scan = scans[item_groups[item] / GROUPS_PER_SCAN];
  const Node& node = nodes[scan.node];
  if (gain_factor(node, output) == 0.0) return;
  const OutputNode& own = output_of(node, output);
  const i64* node_keys = sorted_keys + list_starts[scan.node];
  const Side left = sides[2 * item];
  const Side right = sides[2 * item + 1];
  const double left_median = quantised_target(own, node_keys[left.rank]);
  const double right_median = quantised_target(own, node_keys[right.rank]);
  const double left_loss = median_loss(left.weight, left.amount, left_median);
  const double right_loss = median_loss(right.weight, right.amount, right_median);

  const int direction = direction_of(directions, scan.column);
  const bool is_allowed =
      direction == 0 || are_in_order(node, direction, left_median, right_median);
  const double gain = is_allowed ? own.loss - (left_loss + right_loss) : FORBIDDEN;
  gains[item] = with_output(gains[item], node, output, gain);
}

// A block takes one scan, and a thread one of its items at a time.
extern "C" __global__ void __launch_bounds__(256, 1) pick_median_cuts(
    const i64* __restrict__ kinds,         // [n_table_cols]
    const Node* __restrict__ nodes,
    const MedianScan* __restrict__ scans,  // [n_blocks]
    const i64* __restrict__ item_starts,
    const i64* __restrict__ item_keys,
    const i64* __restrict__ left_weights,
    const double* __restrict__ gains,
    i64 min_rows,
    int random_cuts,
    MedianCut* cuts) {
  const MedianScan scan = scans[blockIdx.x];
  const Node& node = nodes[scan.node];
  const i64 start = item_starts[blockIdx.x];
  const i64 n_missing = cuts[blockIdx.x].n_missing;
  const i64 first_known = start + (scan.missing_left ? n_missing : 0);
  const i64 stop_known = first_known + node.size - n_missing;
  const i64 stop_cuts = min(stop_known, start + node.size - 1);

  BestCut best = no_cut();
  for (i64 item = first_known + threadIdx.x; item < stop_cuts; item += blockDim.x) {
    i64 key = item_keys[item];
    if (key == item_keys[item + 1]) continue;
    if (!is_admissible(node, item + 1 - start, left_weights[item], min_rows)) continue;
    if (random_cuts && scan.n_levels == 0) {
      const i64 low = item_keys[first_known];
      const i64 high = item_keys[stop_known - 1];
      const DrawnCut drawn =
          draw_cut(node.path, scan.column, kinds[scan.column], low, high, n_missing > 0);
      const bool is_drawn = key <= drawn.key && drawn.key < item_keys[item + 1];
      if (!is_drawn || drawn.missing_left != scan.missing_left) continue;
      key = drawn.key;
    }
    const i64 score = round_score(node, gains[item]);
    if (score != NO_CUT) best.keep_better({score, key, 0, 0, 0});
  }
  best = block_best(best);
  if (threadIdx.x == 0) {
    cuts[blockIdx.x].score = best.score;
    cuts[blockIdx.x].key = best.key;
  }
}
