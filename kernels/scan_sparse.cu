// Each node's best cut in a sparse table. The kernels run in this order: `list_stored`, once to
// count and once to list, a sort, `list_addends`, a running sum, and `score_stored`.
//
// An *item* is a value that one of a node's rows stores in one of its columns, unless it counts as
// zero. A *pair* is one column of one node, and has the number `node * n_table_cols + column`. The
// sums of a pair's zeros are whatever its items leave of the node's.
//
// They share these parameters:
//
//   edges        [n_table_cols, n_edges], as `binned_key` takes them
//   item_pairs, item_keys, item_places   [n_items]. A place is one of the buffer.
#include "best_cut.cuh"
#include "entries.cuh"
#include "random_keys.cuh"
#include "running_sums.cuh"
#include "score.cuh"

// A block takes one piece of a node, a warp one entry at a time, and a lane one stored value.
extern "C" __global__ void __launch_bounds__(256, 1) list_stored(
    TABLE_PARAMETERS,
    const int* __restrict__ rows,      // [capacity]
    const Piece* __restrict__ pieces,  // [n_blocks]
    const i64* __restrict__ columns,   // [n_lists, n_listed], as in a `NodeBatch`
    i64 n_lists,
    i64 n_listed,
    i64 n_table_cols,
    const i64* __restrict__ edges,
    int n_edges,
    i64 n_items,                       // That there is room for.
    i64* count,                        // [1], zeroed
    i64* __restrict__ item_pairs,
    i64* __restrict__ item_keys,
    i64* __restrict__ item_places) {
  const Table table = TABLE_FROM_PARAMETERS;
  const Piece piece = pieces[blockIdx.x];
  const i64* list = columns + min(piece.node, n_lists - 1) * n_listed;
  const u64* drawn = reinterpret_cast<const u64*>(list);  // So the padding comes after all columns.
  const i64 stop = piece.start + piece.size;
  for (i64 entry = piece.start + warp_in_block(); entry < stop; entry += blockDim.x / WARP_SIZE) {
    const i64 row = rows[entry];
    const i64 row_stop = row_starts[row + 1];
    for (i64 stored = row_starts[row] + lane_id(); stored < row_stop; stored += WARP_SIZE) {
      const i64 column = stored_columns[stored];
      const i64 place = count_below(drawn, n_listed, u64(column));
      if (place == n_listed || drawn[place] != u64(column)) continue;
      i64 key = table.key_at(stored * column_stride, column);
      if (!table.is_missing(key, column)) key = binned_key(edges, n_edges, column, key);
      if (key == binned_key(edges, n_edges, column, table.zero_key(column))) continue;

      const i64 item = add_global(count, 1);
      if (item >= n_items) continue;
      item_pairs[item] = piece.node * n_table_cols + column;
      item_keys[item] = key;
      item_places[item] = entry;
    }
  }
}

// A thread takes one item.
extern "C" __global__ void __launch_bounds__(256, 1) list_addends(
    const Target* __restrict__ targets,
    const double* __restrict__ weights,
    const Node* __restrict__ nodes,
    const i64* __restrict__ item_pairs,
    const i64* __restrict__ item_places,
    i64 n_items,
    i64 n_table_cols,
    int n_classes,
    i64* addends) {  // [n_stats, n_items + 1], zeroed
  const i64 item = thread_in_grid();
  if (item >= n_items) return;
  const Entry entry(nodes[item_pairs[item] / n_table_cols], targets, weights, item_places[item]);
  add_entry<GLOBAL>(addends + item + 1, n_items + 1, count_stats(n_classes), entry);
}

// A pair's range of the items, which are sorted by key.
struct PairItems {
  i64 start;
  i64 first_missing;
  i64 stop;
  i64 zero_key;
};

// The score of the cut at `key`.
__device__ inline i64 score_key(
    const Node& node, const i64* totals, const RunningSums& running, const i64* item_keys,
    const PairItems& items, i64 key, bool missing_left, int n_classes, i64 min_rows,
    int direction) {
  const i64 n_known = items.first_missing - items.start;
  const i64 first_right = items.start + count_up_to(item_keys + items.start, n_known, key);
  const i64 stop_right = missing_left ? items.first_missing : items.stop;
  const bool zeros_left = items.zero_key <= key;
  const auto left = [&](int stat) {
    const i64 whole = zeros_left ? totals[stat] : running.between(stat, items.start, items.stop);
    return whole - running.between(stat, first_right, stop_right);
  };

  const i64 rows = (zeros_left ? node.size : items.stop - items.start) - (stop_right - first_right);
  Scorer scorer(node, rows, COUNTS_ONLY ? rows : left(weight_stat(count_stats(n_classes))));
  if (!scorer.is_admissible(node, min_rows)) return NO_CUT;
  scorer.add_terms(node, totals, n_classes, left);
  return scorer.score(node, min_rows, direction);
}

// The blocks of one x take one node, and a thread one of its items at a time: the last of each key
// scores the cut there. A pair's first item also scores the cut at zero, or alone the random one.
extern "C" __global__ void __launch_bounds__(256, 1) score_stored(
    TABLE_PARAMETERS,
    const Node* __restrict__ nodes,
    const i64* __restrict__ totals,        // [n_nodes, n_stats]
    const i64* __restrict__ item_pairs,
    const i64* __restrict__ item_keys,
    const i64* __restrict__ running_sums,  // Of the addends.
    i64 n_items,
    i64 n_table_cols,
    const i64* __restrict__ edges,
    int n_edges,
    int n_classes,
    i64 min_rows,
    const i64* __restrict__ directions,
    int random_cuts,
    Cut* __restrict__ cuts) {              // [n_nodes, gridDim.y], written
  const Table table = TABLE_FROM_PARAMETERS;
  const Node& node = nodes[blockIdx.x];
  const i64* node_totals = totals + i64(blockIdx.x) * count_stats(n_classes);
  const RunningSums running{running_sums, n_items};
  const i64 node_start = count_below(item_pairs, n_items, blockIdx.x * n_table_cols);
  const i64 n_own = count_below(item_pairs, n_items, (blockIdx.x + 1) * n_table_cols) - node_start;

  BestCut best = no_cut();
  const i64 n_threads = gridDim.y * blockDim.x;
  for (i64 own = blockIdx.y * blockDim.x + threadIdx.x; own < n_own; own += n_threads) {
    const i64 item = node_start + own;
    const i64 pair = item_pairs[item];
    const bool is_first = own == 0 || item_pairs[item - 1] != pair;
    const bool ends_key =
        own + 1 == n_own || item_pairs[item + 1] != pair || item_keys[item + 1] != item_keys[item];
    if (!is_first && (random_cuts || !ends_key)) continue;

    const int column = int(pair % n_table_cols);
    PairItems items;
    items.start = node_start + count_below(item_pairs + node_start, n_own, pair);
    items.stop = node_start + count_up_to(item_pairs + node_start, n_own, pair);
    const i64 size = items.stop - items.start;
    const bool has_missing = table.is_missing(item_keys[items.stop - 1], column);
    const i64* keys = item_keys + items.start;
    const i64 n_known = has_missing ? count_below(keys, size, MISSING_KEY) : size;
    items.first_missing = items.start + n_known;
    items.zero_key = binned_key(edges, n_edges, column, table.zero_key(column));
    const bool has_zeros = size < node.size;

    // Up to two keys are tried, each with missing values on these sides.
    i64 own_key = item_keys[item];
    bool tries_own_key = ends_key && item < items.first_missing;
    int first_side = 0;
    int last_side = has_missing;
    if (random_cuts) {
      i64 low = has_zeros ? items.zero_key : MAX_KEY;
      i64 high = has_zeros ? items.zero_key : MIN_KEY;
      if (n_known > 0) {
        low = min(low, item_keys[items.start]);
        high = max(high, item_keys[items.first_missing - 1]);
      }
      const DrawnCut drawn = draw_cut(node.path, column, kinds[column], low, high, has_missing);
      own_key = drawn.key;
      tries_own_key = true;
      first_side = last_side = drawn.missing_left;
    }
    const bool tries_zero = is_first && has_zeros && !random_cuts;
#pragma unroll 1
    for (int turn = !tries_own_key; turn <= tries_zero; ++turn) {
      const i64 key = turn == 0 ? own_key : items.zero_key;
      for (int missing_left = first_side; missing_left <= last_side; ++missing_left) {
        const i64 score = score_key(
            node, node_totals, running, item_keys, items, key, missing_left, n_classes, min_rows,
            direction_of(directions, column));
        if (score != NO_CUT) best.keep_better({score, key, column, 0, missing_left});
      }
    }
  }
  best = block_best(best);
  if (threadIdx.x == 0) cuts[i64(blockIdx.x) * gridDim.y + blockIdx.y] = best.to_record();
}
