// Scores the ways to divide a tally's lines in two. The rule decides the kernels:
//
//   IN_ORDER    `sum_pieces` if some scan has several pieces, and `scan_level_cuts`
//   BY_SHARE    `list_shares`, a sort, and then the same
//   ANY_SUBSET  `scan_level_subsets`
//
// They share these parameters:
//
//   line_sums    [n_lines, n_stats]
//   totals       [n_nodes, n_stats]
//   pieces       [n_blocks]: of the scans' lines. A piece's `node` is its scan's number.
//   list_starts  [n_scans]: where each one's lines are in the list of `list_shares`
//   order        [n_listed]: places in that list, by scan and share. Read only if `by_share`.
#include "best_cut.cuh"
#include "keys.cuh"
#include "score.cuh"

// Writes the block's best cut. Each thread gives its own best and its count of admissible cuts, and
// a `position` that no other has and that is lower for the cut that wins a tie.
__device__ inline void block_write_best(const LevelCut& thread_best, i64 position, LevelCut& cut) {
  __shared__ i64 best_position;
  const BestCut best = block_best({thread_best.score, position, 0, 0, 0});
  if (threadIdx.x == 0) {
    best_position = best.key;
    cut.score = best.score;
  }
  const i64 n_admissible = block_scan(thread_best.n_admissible);  // Also a barrier.
  if (is_last_thread()) cut.n_admissible = n_admissible;
  if (thread_best.score != NO_CUT && position == best_position) {
    cut.left_weight = thread_best.left_weight;
    cut.last_left = thread_best.last_left;
    cut.left_mask = thread_best.left_mask;
  }
}

// Lists the shares of all scans' lines, to be sorted. A block takes one scan, and a thread one line
// at a time.
extern "C" __global__ void list_shares(
    const i64* __restrict__ line_sums,
    const LevelScan* __restrict__ scans,  // [n_blocks]
    const i64* __restrict__ list_starts,
    int n_classes,
    i64* __restrict__ keys,               // [n_listed], written
    int* __restrict__ groups) {           // [n_listed], written: the scans' numbers
  const LevelScan scan = scans[blockIdx.x];
  const i64 list_start = list_starts[blockIdx.x];
  for (i64 place = threadIdx.x; place < scan.size; place += blockDim.x) {
    const Line line = line_at(line_sums, scan.start + place, n_classes);
    const double share = double(line.sums[scan.order_term]) / double(line.weight());
    keys[list_start + place] = number_key(share);
    groups[list_start + place] = blockIdx.x;
  }
}

// The running sums of a scan are the rows, the weight, and then each output's statistics.
constexpr int RUNNING_ROWS = 0;
constexpr int RUNNING_WEIGHT = 1;
constexpr int RUNNING_TERMS = 2;

__device__ inline int count_running(int n_classes) {
  return RUNNING_TERMS + N_OUTPUTS * block_size(n_classes);
}

// What a line adds to one of the running sums.
__device__ inline i64 running_amount(const Line& line, int running) {
  if (running == RUNNING_ROWS) return line.rows();
  if (running == RUNNING_WEIGHT) return line.weight();
  return line.sums[running - RUNNING_TERMS];
}

// The number in the tally of the line that comes at `place` in a scan.
__device__ inline i64 line_number(
    const LevelScan& scan, i64 list_start, const i64* order, int by_share, i64 place) {
  return scan.start + (by_share ? order[list_start + place] - list_start : place);
}

// Sums each piece that another follows. A block takes one piece, and a thread one line at a time.
extern "C" __global__ void __launch_bounds__(512, 1) sum_pieces(
    const i64* __restrict__ line_sums,
    const LevelScan* __restrict__ scans,
    int n_classes,
    const Piece* __restrict__ pieces,
    const i64* __restrict__ list_starts,
    const i64* __restrict__ order,
    int by_share,
    i64* __restrict__ piece_sums) {  // [n_blocks, n_running], written
  const Piece piece = pieces[blockIdx.x];
  const LevelScan scan = scans[piece.node];
  const i64 first_place = piece.start - scan.start;
  const i64 stop_place = first_place + piece.size;
  if (stop_place == scan.size) return;

  const int n_running = count_running(n_classes);
  for (int running = 0; running < n_running; ++running) {
    i64 sum = 0;
    for (i64 place = first_place + threadIdx.x; place < stop_place; place += blockDim.x) {
      const i64 number = line_number(scan, list_starts[piece.node], order, by_share, place);
      sum += running_amount(line_at(line_sums, number, n_classes), running);
    }
    sum = block_scan(sum);
    if (is_last_thread()) piece_sums[i64(blockIdx.x) * n_running + running] = sum;
  }
}

// A block takes one piece, and walks its lines in tiles. A thread scores the cut after one line of
// the tile, from block-wide running sums.
extern "C" __global__ void __launch_bounds__(512, 1) scan_level_cuts(
    const i64* __restrict__ line_sums,
    const Node* __restrict__ nodes,
    const i64* __restrict__ totals,
    const LevelScan* __restrict__ scans,
    int n_classes,
    i64 min_rows,
    const Piece* __restrict__ pieces,
    const i64* __restrict__ list_starts,
    const i64* __restrict__ order,
    int by_share,
    const i64* __restrict__ piece_sums,  // [n_blocks, n_running]
    i64 piece_size,                      // Of all of a scan's pieces but the last.
    i64* carries,                        // [n_blocks, n_running]: scratch, from tile to tile
    LevelCut* cuts) {                    // [n_blocks], zeroed
  const Piece piece = pieces[blockIdx.x];
  const LevelScan scan = scans[piece.node];
  const Node& node = nodes[scan.node];
  const i64* node_totals = totals + scan.node * count_stats(n_classes);
  const i64 list_start = list_starts[piece.node];
  const i64 first_place = piece.start - scan.start;
  const i64 stop_place = first_place + piece.size;

  // The running sums start from those of the scan's earlier pieces.
  const int n_running = count_running(n_classes);
  i64* block_carries = carries + i64(blockIdx.x) * n_running;
  for (int running = threadIdx.x; running < n_running; running += blockDim.x) {
    const i64 first_piece = blockIdx.x - first_place / piece_size;
    i64 sum = 0;
    for (i64 earlier = first_piece; earlier < blockIdx.x; ++earlier) {
      sum += piece_sums[earlier * n_running + running];
    }
    block_carries[running] = sum;
  }

  LevelCut best{NO_CUT, 0, 0, 0, 0};
  i64 best_place = 0;
  for (i64 tile = first_place; tile < stop_place; tile += blockDim.x) {
    __syncthreads();  // Other threads wrote the carries.
    const i64 place = tile + threadIdx.x;
    const bool has_line = place < stop_place;
    const i64 number = has_line ? line_number(scan, list_start, order, by_share, place) : scan.start;
    const Line line = line_at(line_sums, number, n_classes);

    const auto block_running_sum = [&](int running) {
      const i64 carry = block_carries[running];
      const i64 sum = carry + block_scan(has_line ? running_amount(line, running) : 0);
      if (is_last_thread()) block_carries[running] = sum;
      return sum;
    };
    const i64 left_rows = block_running_sum(RUNNING_ROWS);
    const i64 left_weight = COUNTS_ONLY ? left_rows : block_running_sum(RUNNING_WEIGHT);
    Scorer scorer(node, left_rows, left_weight);
    const auto left = [&](int stat) { return block_running_sum(RUNNING_TERMS + stat); };
    scorer.add_terms(node, node_totals, n_classes, left);

    const i64 score = has_line ? scorer.score(node, min_rows) : NO_CUT;
    if (has_line && scorer.is_admissible(node, min_rows)) ++best.n_admissible;
    if (score > best.score) {
      best.score = score;
      best.left_weight = left_weight;
      best.last_left = number;
      best_place = place;
    }
  }
  block_write_best(best, best_place, cuts[blockIdx.x]);
}

// A block takes one scan, and a thread one subset of its lines at a time. The last line always
// stays on the right.
extern "C" __global__ void __launch_bounds__(512, 1) scan_level_subsets(
    const i64* __restrict__ line_sums,
    const Node* __restrict__ nodes,
    const i64* __restrict__ totals,
    const LevelScan* __restrict__ scans,  // [n_blocks]
    int n_classes,
    i64 min_rows,
    LevelCut* cuts) {                     // [n_blocks], zeroed
  const LevelScan scan = scans[blockIdx.x];
  const Node& node = nodes[scan.node];
  const i64* node_totals = totals + scan.node * count_stats(n_classes);
  const u32 n_masks = 1u << (scan.size - 1);

  // The line of a mask's lowest bit. `bits &= bits - 1` then clears that bit.
  const auto lowest_line = [&](u32 bits) {
    return line_at(line_sums, scan.start + __ffs(bits) - 1, n_classes);
  };

  LevelCut best{NO_CUT, 0, 0, 0, 0};
  for (u32 mask = 1 + threadIdx.x; mask < n_masks; mask += blockDim.x) {
    i64 left_rows = 0;
    i64 left_weight = 0;
    for (u32 bits = mask; bits != 0; bits &= bits - 1) {
      const Line line = lowest_line(bits);
      left_rows += line.rows();
      left_weight += line.weight();
    }
    Scorer scorer(node, left_rows, left_weight);
    scorer.add_terms(node, node_totals, n_classes, [&](int stat) {
      i64 left_sum = 0;
      for (u32 bits = mask; bits != 0; bits &= bits - 1) left_sum += lowest_line(bits).sums[stat];
      return left_sum;
    });

    const i64 score = scorer.score(node, min_rows);
    if (scorer.is_admissible(node, min_rows)) ++best.n_admissible;
    if (score > best.score) {
      best.score = score;
      best.left_weight = left_weight;
      best.left_mask = mask;
    }
  }
  block_write_best(best, best.left_mask, cuts[blockIdx.x]);
}
