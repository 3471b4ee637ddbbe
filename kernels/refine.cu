// Each node's best cut inside its candidate bins, with no sorting and no help from the host. The
// kernels run in this order: `list_candidates`, `gather_candidates`, `search_candidates`,
// `pick_best_cuts`.
//
// A *pair* is one column of one node. Each with candidates takes a range of an endless list of
// entries, bin after bin. The middle two kernels serve the pairs that start within a *window* of
// that list, and are run again for each further window.
//
// They share these parameters:
//
//   counts       [2], zeroed: the candidate entries, and the candidate bins
//   pair_starts  [n_nodes, n_cols]: in the endless list, or NO_START
//   bins         the candidate bins, as indices into `cursors`
//   cursors      [n_nodes, n_cols, n_codes]: of a candidate bin, where its next entry goes in the
//                list, and once it has been searched, the key of its best cut
//   inner_bests  [n_nodes, n_cols]: each column's best cut inside a bin, packed, or NO_CUT
//   floors       [n_nodes]: the best score that any block has found
//   places, keys the entries from the window's start on: where each is in the buffer, and its key
#include "codes.cuh"
#include "entries.cuh"
#include "keys.cuh"
#include "packed_cuts.cuh"
#include "score.cuh"

constexpr i64 NO_START = -1;
constexpr int N_ENTRIES = 0;
constexpr int N_BINS = 1;

// A thread takes one pair.
extern "C" __global__ void __launch_bounds__(128, 1) list_candidates(
    const Sum* __restrict__ pool,
    const Node* __restrict__ nodes,
    const Cut* __restrict__ edge_cuts,
    const u32* __restrict__ marks,  // [n_nodes, n_cols, MARK_WORDS]
    const int* __restrict__ sizes,  // [n_nodes, n_cols]
    i64 n_nodes,
    int n_cols,
    int n_codes,
    int n_classes,
    i64* counts,
    i64* __restrict__ pair_starts,
    int* __restrict__ bins,
    i64* __restrict__ cursors,
    i64* __restrict__ inner_bests,
    i64* __restrict__ floors) {
  const i64 pair = thread_in_grid();
  const i64 node_index = pair / n_cols;
  const i64 column = pair % n_cols;
  if (node_index >= n_nodes) return;
  if (column == 0) floors[node_index] = max(edge_cuts[node_index].score, 0LL);
  inner_bests[pair] = NO_CUT;
  pair_starts[pair] = NO_START;
  if (sizes[pair] == 0) return;

  const u32* pair_marks = marks + pair * MARK_WORDS;
  int n_marked = 0;
  for (int word = 0; word < MARK_WORDS; ++word) n_marked += __popc(pair_marks[word]);
  i64 next_bin = add_global(&counts[N_BINS], n_marked);
  i64 next_entry = add_global(&counts[N_ENTRIES], sizes[pair]);
  pair_starts[pair] = next_entry;

  const i64 slot = nodes[node_index].slot;
  const Histogram histogram = histogram_at(pool, slot, column, n_cols, n_codes, n_classes);
  for (int word = 0; word < MARK_WORDS; ++word) {
    // `bits &= bits - 1` clears the lowest bit.
    for (u32 bits = pair_marks[word]; bits != 0; bits &= bits - 1) {
      const int code = word * MARKS_PER_WORD + __ffs(bits) - 1;
      bins[next_bin++] = int(pair * n_codes + code);
      cursors[pair * n_codes + code] = next_entry;
      next_entry += histogram.rows(code) - histogram.rows(code - 1);
    }
  }
}

// A block takes one piece of a node. A thread takes one entry at a time, and the columns in turn.
extern "C" __global__ void __launch_bounds__(256, 1) gather_candidates(
    TABLE_PARAMETERS,
    const u8* __restrict__ codes,      // [n_rows, code_stride]
    i64 code_stride,
    const int* __restrict__ rows,      // [capacity]
    const Piece* __restrict__ pieces,  // [n_blocks]
    const u32* __restrict__ marks,
    const i64* __restrict__ pair_starts,
    int n_cols,
    int n_codes,
    i64 window_start,
    i64 window_stop,
    i64* cursors,
    u32* __restrict__ places,
    i64* __restrict__ keys) {
  const Table table = TABLE_FROM_PARAMETERS;
  const Piece piece = pieces[blockIdx.x];
  const i64 stop = piece.start + piece.size;
  for (i64 entry = piece.start + threadIdx.x; entry < stop; entry += blockDim.x) {
    const i64 row = rows[entry];
    for (int column = 0; column < n_cols; ++column) {
      const i64 pair = piece.node * n_cols + column;
      if (pair_starts[pair] < window_start || pair_starts[pair] >= window_stop) continue;
      const int code = codes[row * code_stride + column];
      const u32 word = marks[pair * MARK_WORDS + code / MARKS_PER_WORD];
      if ((word >> (code % MARKS_PER_WORD) & 1) == 0) continue;
      const i64 index = add_global(&cursors[pair * n_codes + code], 1) - window_start;
      places[index] = u32(entry);
      keys[index] = table.key(row, column);
    }
  }
}

// A block's own histogram has a line for each thread: the missing values, then all lower keys, and
// then the sub-bins.
constexpr int LOWER_LINE = 1;
constexpr int FIRST_SUB_BIN = 2;
// Each level cuts a range into at least 15 parts, so 64 bits need fewer levels than this.
constexpr int MAX_LEVELS = 32;

// A range of keys, and how it is cut into sub-bins.
struct Division {
  i64 lowest;
  i64 highest;
  int shift;

  __device__ int line_of(i64 key) const {
    if (key < lowest) return LOWER_LINE;
    return FIRST_SUB_BIN + int((u64(key) - u64(lowest)) >> shift);
  }

  // These two are only for a line that has entries.
  __device__ i64 lowest_of(int line) const {
    return i64(u64(lowest) + (u64(line - FIRST_SUB_BIN) << shift));
  }

  __device__ i64 highest_of(int line) const {
    const u64 first = u64(lowest_of(line));
    return i64(first + min((1ULL << shift) - 1, u64(highest) - first));
  }
};

// Divides the range of those of `keys` [size] that lie from `low` to `high`. There is at least one.
__device__ inline Division block_divide(const i64* keys, i64 size, i64 low, i64 high) {
  i64 lowest = MAX_KEY;
  i64 highest = MIN_KEY;
  for (i64 index = threadIdx.x; index < size; index += blockDim.x) {
    const i64 key = keys[index];
    if (key < low || key > high) continue;
    lowest = min(lowest, key);
    highest = max(highest, key);
  }
  Division division{~block_max(~lowest), block_max(highest), 0};
  const u64 span = u64(division.highest) - u64(division.lowest);
  while (span >> division.shift >= blockDim.x - FIRST_SUB_BIN) ++division.shift;
  return division;
}

// A block takes one candidate bin at a time, and applies bound and refine to it again and again: it
// sums the bin's entries by sub-bin, scores the sub-bins' edges, and goes on into each sub-bin
// whose ceiling reaches the floor, the deepest first. A thread scores and bounds one sub-bin.
//
// The block's histogram is in shared memory, or if `scratch` is needed, in its own part of that.
// Blocks raise `floors` as they go. That only saves work: no cut at the floor is ever ruled out.
extern "C" __global__ void __launch_bounds__(256, 1) search_candidates(
    const Sum* __restrict__ pool,
    const Target* __restrict__ targets,  // [capacity]
    const double* __restrict__ weights,  // [capacity]
    const Node* __restrict__ nodes,
    const i64* __restrict__ totals,      // [n_nodes, n_stats]
    const i64* __restrict__ counts,
    const i64* __restrict__ pair_starts,
    const int* __restrict__ bins,
    const u32* __restrict__ places,
    const i64* __restrict__ keys,
    int n_cols,
    int n_codes,
    int n_classes,
    i64 min_rows,
    const i64* __restrict__ directions,  // [n_cols]
    i64 window_start,
    i64 window_stop,
    int use_shared,
    Sum* scratch,                        // [n_blocks, n_stats, blockDim.x]
    i64* cursors,
    i64* inner_bests,
    i64* floors) {
  extern __shared__ __align__(8) u8 shared_bytes[];
  __shared__ Division divisions[MAX_LEVELS];
  const int n_stats = count_stats(n_classes);
  const int n_lines = blockDim.x;
  const int line = threadIdx.x;
  Sum* sums = use_shared ? reinterpret_cast<Sum*>(shared_bytes)
                         : scratch + i64(blockIdx.x) * n_stats * n_lines;
  const Histogram sub_bins{sums, n_lines, n_classes};

  for (i64 turn = blockIdx.x; turn < counts[N_BINS]; turn += gridDim.x) {
    const int bin = bins[turn];
    const int pair = bin / n_codes;
    if (pair_starts[pair] < window_start || pair_starts[pair] >= window_stop) continue;
    const int code = bin % n_codes;
    const int node_index = pair / n_cols;
    const Node& node = nodes[node_index];
    const i64* node_totals = totals + i64(node_index) * n_stats;
    const Histogram histogram =
        histogram_at(pool, node.slot, pair % n_cols, n_cols, n_codes, n_classes);
    const int n_sides = histogram.rows(MISSING_CODE) > 0 ? 2 : 1;
    const i64 rows_at_edge = histogram.rows(code);
    const i64 size = rows_at_edge - histogram.rows(code - 1);
    const i64 first = cursors[bin] - size - window_start;

    BestCut best = no_cut();
    u32 waiting_levels = 0;  // A bit for each level at which this thread's sub-bin is yet to be cut.
    int level = 0;
    i64 low = MIN_KEY;
    i64 high = MAX_KEY;
    while (true) {
      const Division division = block_divide(keys + first, size, low, high);
      if (division.lowest < division.highest) {
        if (line == 0) divisions[level] = division;
        for (int stat = 0; stat < n_stats; ++stat) {
          Sum sum = 0;
          if (line == MISSING_CODE) sum = Sum(histogram.left(stat, MISSING_CODE));
          if (line == LOWER_LINE) sum = Sum(histogram.left(stat, code - 1, false));
          sums[stat * n_lines + line] = sum;
        }
        __syncthreads();
        for (i64 index = first + line; index < first + size; index += n_lines) {
          if (keys[index] > division.highest) continue;
          const Entry quantised(node, targets, weights, places[index]);
          add_entry<SHARED>(sums + division.line_of(keys[index]), n_lines, n_stats, quantised);
        }
        __syncthreads();
        for (int stat = 0; stat < n_stats; ++stat) {
          Sum& sum = sums[stat * n_lines + line];
          sum = Sum(block_scan(sum));
        }
        __syncthreads();

        // The cut after the bin's last entry is its edge, which `score_edges` has scored.
        const i64 rows = sub_bins.rows(line);
        const i64 n_inside = line < FIRST_SUB_BIN ? 0 : rows - sub_bins.rows(line - 1);
        const bool is_inner_cut = n_inside > 0 && rows < rows_at_edge;
        for (int missing_left = 0; is_inner_cut && missing_left < n_sides; ++missing_left) {
          const int direction = direction_of(directions, pair % n_cols);
          const i64 score =
              score_edge(node, node_totals, sub_bins, line, missing_left, min_rows, direction);
          if (score != NO_CUT) {
            best.keep_better({score, division.highest_of(line), 0, code, missing_left});
          }
        }

        const i64 block_score = block_max(best.score);
        const i64 known_floor = line == 0 ? atomicMax(&floors[node_index], block_score) : 0;
        const double floor = double(max(block_max(known_floor), block_score));
        const bool is_divisible = n_inside > 1 && division.shift > 0;
        for (int missing_left = 0; is_divisible && missing_left < n_sides; ++missing_left) {
          const Bin sub_bin(sub_bins, line, missing_left);
          if (may_reach(floor, node, node_totals, sub_bin, min_rows)) waiting_levels |= 1u << level;
        }
      }

      const int deepest = LAST_LANE - __clz(int(waiting_levels));  // -1 if there is none.
      const i64 next = block_max(i64(deepest) * n_lines + line);
      if (next < 0) break;
      const int next_line = int(next % n_lines);
      level = int(next / n_lines);
      if (line == next_line) waiting_levels &= ~(1u << level);
      low = divisions[level].lowest_of(next_line);
      high = divisions[level].highest_of(next_line);
      ++level;
    }

    // If the bin's best cut could still win, lower its key to that of the last entry on its left.
    best = block_best(best);
    const bool may_win = line == 0 && best.score >= atomicMax(&floors[node_index], 0LL);
    if (!block_max(may_win)) continue;
    const i64 edge_key = block_max(may_win ? best.key : MIN_KEY);
    const i64 key = block_divide(keys + first, size, MIN_KEY, edge_key).highest;
    if (line == 0) {
      cursors[bin] = key;
      atomicMax(&inner_bests[pair], pack_cut(best.score, code, best.missing_left));
    }
  }
}

// A warp takes one node, and a lane every 32nd column.
extern "C" __global__ void __launch_bounds__(128, 1) pick_best_cuts(
    const Cut* __restrict__ edge_cuts,
    const i64* __restrict__ inner_bests,
    const i64* __restrict__ cursors,
    const i64* __restrict__ edges,       // [n_cols, n_codes]
    const bool* __restrict__ divisible,  // [n_cols, n_codes]
    i64 n_nodes,
    int n_cols,
    int n_codes,
    Cut* __restrict__ cuts) {            // [n_nodes], written
  const i64 node_index = warp_in_grid();
  if (node_index >= n_nodes) return;
  BestCut inner = warp_best_of_columns(inner_bests + node_index * n_cols, n_cols);
  if (lane_id() != 0) return;

  Cut cut = edge_cuts[node_index];
  if (inner.score != NO_CUT) {
    inner.key = cursors[(node_index * n_cols + inner.column) * n_codes + inner.code];
    const BestCut at_edge{cut.score, cut.key, int(cut.column), 0, int(cut.missing_left)};
    if (inner.beats(at_edge)) cut = inner.to_record(inner.code, inner.code);
  }

  // Spare `partition` the raw values of a bin beside the cut, if its edge is its only value.
  if (cut.score != NO_CUT) {
    const i64 left_bin = cut.column * n_codes + cut.first_code;
    const i64 right_bin = cut.column * n_codes + cut.last_code;
    if (!divisible[left_bin]) {
      cut.highest_left = cut.key;
      ++cut.first_code;
    }
    if (!divisible[right_bin] && right_bin > left_bin) {
      cut.lowest_right = edges[right_bin];
      --cut.last_code;
    }
  }
  cuts[node_index] = cut;
}
