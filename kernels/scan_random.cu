// Each node's best cut, of one drawn at random in each allowed column. The kernels run in this
// order: `find_key_ranges`, `draw_cuts`, `sum_left_sides`, `pick_random_cuts`.
//
// They share these parameters:
//
//   columns    [n_nodes, n_listed]: each node's allowed columns, padded with NO_COLUMN
//   pieces     [n_blocks]
//   trials     [n_nodes, n_listed], zeroed
//   left_sums  [n_nodes, n_listed, n_stats], zeroed
#include "best_cut.cuh"
#include "entries.cuh"
#include "random_keys.cuh"
#include "score.cuh"

// Up to this many sums of a node are summed in shared memory. More see little contention in global
// memory.
constexpr int SHARED_SUMS = 2048;

// The random cut of one column of one node. Its lowest and highest keys have bits flipped, so that
// 0 stands for no key yet and atomicMax keeps the extreme of either.
struct Trial {
  u64 flipped_lowest;   // The key ^ MAX_KEY.
  u64 flipped_highest;  // The key ^ MIN_KEY.
  i64 warps_with_missing;
  i64 key;
  i64 missing_left;
};

// A block takes one piece of a node, and its columns in turn, while the rows are in the cache. A
// thread takes one entry at a time.
extern "C" __global__ void __launch_bounds__(256, 1) find_key_ranges(
    TABLE_PARAMETERS,
    const int* __restrict__ rows,  // [capacity]
    const Piece* __restrict__ pieces,
    const i64* __restrict__ columns,
    int n_listed,
    Trial* trials) {
  const Table table = TABLE_FROM_PARAMETERS;
  const Piece piece = pieces[blockIdx.x];
  if (piece.size == 0) return;
  const i64 first_pair = piece.node * n_listed;
  for (i64 pair = first_pair; pair < first_pair + n_listed; ++pair) {
    const i64 column = columns[pair];
    if (column == NO_COLUMN) break;

    i64 lowest = MAX_KEY;
    i64 highest = MIN_KEY;
    bool has_missing = false;
    for (i64 place = threadIdx.x; place < piece.size; place += blockDim.x) {
      const i64 key = table.key(rows[piece.start + place], column);
      if (table.is_missing(key, column)) {
        has_missing = true;
      } else {
        lowest = min(lowest, key);
        highest = max(highest, key);
      }
    }
    lowest = warp_min(lowest);
    highest = warp_max(highest);
    has_missing = __ballot_sync(ALL_LANES, has_missing) != 0;
    if (lane_id() != 0) continue;

    Trial& trial = trials[pair];
    if (lowest <= highest) {
      atomicMax(&trial.flipped_lowest, u64(lowest ^ MAX_KEY));
      atomicMax(&trial.flipped_highest, u64(highest ^ MIN_KEY));
    }
    if (has_missing) add_global(&trial.warps_with_missing, 1);
  }
}

// A thread takes one column of one node. Blocks only share out the threads.
extern "C" __global__ void draw_cuts(
    const i64* __restrict__ kinds,  // [n_cols]
    const Node* __restrict__ nodes,
    const i64* __restrict__ columns,
    int n_listed,
    i64 n_pairs,
    Trial* trials) {
  const i64 pair = thread_in_grid();
  if (pair >= n_pairs) return;
  const i64 column = columns[pair];
  if (column == NO_COLUMN) return;

  Trial& trial = trials[pair];
  const i64 lowest = i64(trial.flipped_lowest) ^ MAX_KEY;
  const i64 highest = i64(trial.flipped_highest) ^ MIN_KEY;
  const u64 path = nodes[pair / n_listed].path;
  const bool has_missing = trial.warps_with_missing > 0;
  const DrawnCut cut = draw_cut(path, column, kinds[column], lowest, highest, has_missing);
  trial.key = cut.key;
  trial.missing_left = cut.missing_left;
}

// A block takes one piece of a node. A thread takes one entry at a time, and the columns in turn.
extern "C" __global__ void __launch_bounds__(256, 1) sum_left_sides(
    TABLE_PARAMETERS,
    const int* __restrict__ rows,  // [capacity]: this and the next two are the buffer
    const Target* __restrict__ targets,
    const double* __restrict__ weights,
    const Node* __restrict__ nodes,
    const Piece* __restrict__ pieces,
    const i64* __restrict__ columns,
    int n_listed,
    int n_classes,
    const Trial* __restrict__ trials,
    i64* left_sums) {
  __shared__ i64 block_sums[SHARED_SUMS];
  const Table table = TABLE_FROM_PARAMETERS;
  const Piece piece = pieces[blockIdx.x];
  if (piece.size == 0) return;
  const Node& node = nodes[piece.node];
  const int n_stats = count_stats(n_classes);
  const i64* node_columns = columns + piece.node * n_listed;
  const Trial* node_trials = trials + piece.node * n_listed;
  i64* node_sums = left_sums + piece.node * n_listed * n_stats;

  const bool use_shared = i64(n_listed) * n_stats <= SHARED_SUMS;
  const int n_shared = use_shared ? n_listed * n_stats : 0;
  for (int index = threadIdx.x; index < n_shared; index += blockDim.x) block_sums[index] = 0;
  __syncthreads();

  const i64 stop = piece.start + piece.size;
  for (i64 entry = piece.start + threadIdx.x; entry < stop; entry += blockDim.x) {
    const Entry quantised(node, targets, weights, entry);
    // Lanes start at different columns, or all their atomics would queue on the same sums.
    const int first_turn = lane_id() % n_listed;
#pragma unroll 1
    for (int turn = first_turn; turn < first_turn + n_listed; ++turn) {
      const int j = wrapped(turn, n_listed);
      const i64 column = node_columns[j];
      if (column == NO_COLUMN) continue;
      const Trial& trial = node_trials[j];
      const i64 key = table.key(rows[entry], column);
      const bool goes_left = table.is_missing(key, column) ? trial.missing_left : key <= trial.key;
      if (!goes_left) continue;
      if (use_shared) {
        add_entry<SHARED>(block_sums + j * n_stats, 1, n_stats, quantised);
      } else {
        add_entry<GLOBAL>(node_sums + i64(j) * n_stats, 1, n_stats, quantised);
      }
    }
  }
  __syncthreads();

  for (int index = threadIdx.x; index < n_shared; index += blockDim.x) {
    if (block_sums[index] != 0) add_global(&node_sums[index], block_sums[index]);
  }
}

// A warp takes one node, and a lane every 32nd of its columns. Padding has nothing on its left, and
// so is not admissible.
extern "C" __global__ void __launch_bounds__(128, 1) pick_random_cuts(
    const Node* __restrict__ nodes,
    const i64* __restrict__ totals,  // [n_nodes, n_stats]
    const i64* __restrict__ columns,
    int n_listed,
    int n_classes,
    i64 n_nodes,
    i64 min_rows,
    const i64* __restrict__ directions,  // [n_cols]
    const Trial* __restrict__ trials,
    const i64* __restrict__ left_sums,
    Cut* __restrict__ cuts) {        // [n_nodes], written
  const i64 node_index = warp_in_grid();
  if (node_index >= n_nodes) return;
  const Node& node = nodes[node_index];
  const i64* node_totals = totals + node_index * count_stats(n_classes);
  const i64 first_pair = node_index * n_listed;

  BestCut best = no_cut();
  for (i64 pair = first_pair + lane_id(); pair < first_pair + n_listed; pair += WARP_SIZE) {
    const Line left = line_at(left_sums, pair, n_classes);
    Scorer scorer(node, left.rows(), left.weight());
    if (!scorer.is_admissible(node, min_rows)) continue;
    scorer.add_terms(node, node_totals, n_classes, [&](int stat) { return left.sums[stat]; });
    const i64 score = scorer.score(node, min_rows, direction_of(directions, columns[pair]));
    if (score == NO_CUT) continue;
    const Trial& trial = trials[pair];
    best.keep_better({score, trial.key, int(columns[pair]), 0, int(trial.missing_left)});
  }
  best = warp_best(best);
  if (lane_id() == 0) cuts[node_index] = best.to_record();
}
