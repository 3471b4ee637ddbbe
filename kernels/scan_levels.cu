// Scores the ways to divide a tally's lines. Unless said otherwise, a block takes one Scan.
//
//   sums      [n_lines, n_stats]
//   totals    [n_nodes, n_stats]
//   findings  [n_scans]
#include "records.cuh"
#include "keys.cuh"
#include "collective.cuh"
#include "entries.cuh"
#include "score.cuh"

// Write the block's best cut, which the thread that holds it knows the line and weight of.
__device__ inline void publish(Candidate own, i64 line, i64 weight, i64 count, Finding& finding) {
  __shared__ i64 winner;
  const Candidate best = block_best(own);
  if (threadIdx.x == 0) winner = best.key, finding.score = best.score;
  count = block_scan(count);
  if (threadIdx.x == blockDim.x - 1) finding.count = count;
  if (own.score != NO_CUT && own.key == winner) finding.line = line, finding.weight = weight;
}

// List what BY_SHARE orders each line by, and its scan, from `firsts[scan]` on.
extern "C" __global__ void list_shares(
    const i64* __restrict__ sums, const i64* __restrict__ scans, const i64* __restrict__ firsts,
    int n_classes, i64* __restrict__ keys, int* __restrict__ groups) {
  const Scan scan = record<Scan>(scans, blockIdx.x);
  for (i64 index = threadIdx.x; index < scan.size; index += blockDim.x) {
    const Line line{sums + (scan.start + index) * n_stats(n_classes), n_classes};
    const i64 bits = __double_as_longlong(double(line.sums[scan.term]) / double(line.weight()));
    keys[firsts[blockIdx.x] + index] = float_key(bits, bits & MAX_KEY, MAX_KEY);
    groups[firsts[blockIdx.x] + index] = blockIdx.x;
  }
}

// The running sums of a scan: the rows, the weight, and then each term.
__device__ inline int n_running(int n_classes) { return 2 + n_terms(n_classes); }
__device__ inline i64 amount_of(const Line& line, int slot) {
  return slot == 0 ? line.rows() : slot == 1 ? line.weight() : line.sums[slot - 2];
}

// The line at a place in a scan. If `reordered`, `order` is the sorted list of `list_shares`.
__device__ inline i64 line_at(const Scan& scan, i64 first, const i64* order, int reordered, i64 place) {
  return scan.start + (reordered ? order[first + place] - first : place);
}

// Here and in `scan_cuts` a block takes a Piece of a scan, whose `node` is the number of the Scan.
// Only needed if some scan has several.
//
//   parts  [n_pieces, n_running]: each piece's sums
extern "C" __global__ void __launch_bounds__(512, 1) sum_pieces(
    const i64* __restrict__ sums, const i64* __restrict__ scans, int n_classes,
    const i64* __restrict__ pieces, const i64* __restrict__ firsts, const i64* __restrict__ order,
    int reordered, i64* __restrict__ parts) {
  const Piece piece = record<Piece>(pieces, blockIdx.x);
  const Scan scan = record<Scan>(scans, piece.node);
  const i64 begin = piece.start - scan.start, end = begin + piece.size;
  if (end == scan.size) return;  // No piece comes after it.
  for (int slot = 0; slot < n_running(n_classes); ++slot) {
    i64 part = 0;
    for (i64 place = begin + threadIdx.x; place < end; place += blockDim.x) {
      const i64 index = line_at(scan, firsts[piece.node], order, reordered, place);
      part += amount_of({sums + index * n_stats(n_classes), n_classes}, slot);
    }
    part = block_scan(part);
    if (threadIdx.x == blockDim.x - 1) parts[i64(blockIdx.x) * n_running(n_classes) + slot] = part;
  }
}

// Walk a piece's lines in tiles: a thread scores the cut after one, from block-wide running sums.
// All of a scan's pieces but the last have `piece_size` lines.
//
//   carries   [n_pieces, n_running]: running sums from one tile to the next
//   findings  [n_pieces]
extern "C" __global__ void __launch_bounds__(512, 1) scan_cuts(
    const i64* __restrict__ sums, const i64* __restrict__ nodes, const i64* __restrict__ totals,
    const i64* __restrict__ scans, int n_classes, i64 min_rows, const i64* __restrict__ pieces,
    const i64* __restrict__ firsts, const i64* __restrict__ order, int reordered,
    const i64* __restrict__ parts, i64 piece_size, i64* carries, i64* findings) {
  const Piece piece = record<Piece>(pieces, blockIdx.x);
  const Scan scan = record<Scan>(scans, piece.node);
  const Node& node = record<Node>(nodes, scan.node);
  const i64 first = firsts[piece.node], begin = piece.start - scan.start, end = begin + piece.size;
  const int slots = n_running(n_classes);
  totals += scan.node * n_stats(n_classes);
  carries += i64(blockIdx.x) * slots;
  for (int slot = threadIdx.x; slot < slots; slot += blockDim.x) {
    i64 before = 0;
    for (i64 other = blockIdx.x - begin / piece_size; other < blockIdx.x; ++other)
      before += parts[other * slots + slot];
    carries[slot] = before;
  }

  Candidate best = no_candidate();
  i64 best_line = 0, best_weight = 0, count = 0;
  for (i64 tile = begin; tile < end; tile += blockDim.x) {
    __syncthreads();  // Other threads wrote the carries.
    const i64 place = tile + threadIdx.x;
    const bool active = place < end;
    const i64 index = active ? line_at(scan, first, order, reordered, place) : scan.start;
    const Line line{sums + index * n_stats(n_classes), n_classes};
    const auto running = [&](int slot) {
      const i64 before = carries[slot];
      const i64 sum = before + block_scan(active ? amount_of(line, slot) : 0);
      if (threadIdx.x == blockDim.x - 1) carries[slot] = sum;
      return sum;
    };
    const i64 rows = running(0);
    Scorer scorer(node, rows, COUNTED ? rows : running(1));
    for (int k = 0; k < n_terms(n_classes); ++k)
      if (REGRESSION || totals[k]) scorer.add(running(2 + k), totals[k]);
    const i64 score = active ? scorer.score(node, min_rows) : NO_CUT;
    count += score != NO_CUT;
    if (score > best.score) best = {score, place, 0, 0, 0}, best_line = index, best_weight = scorer.weight;
  }
  publish(best, best_line, best_weight, count, writable<Finding>(findings, blockIdx.x));
}

// A thread takes one subset at a time. The last line always stays on the right.
extern "C" __global__ void __launch_bounds__(512, 1) scan_subsets(
    const i64* __restrict__ sums, const i64* __restrict__ nodes, const i64* __restrict__ totals,
    const i64* __restrict__ scans, int n_classes, i64 min_rows, i64* findings) {
  const Scan scan = record<Scan>(scans, blockIdx.x);
  const Node& node = record<Node>(nodes, scan.node);
  const int stats = n_stats(n_classes);
  totals += scan.node * stats;
  Candidate best = no_candidate();
  i64 best_weight = 0, count = 0;
  for (u32 mask = 1 + threadIdx.x; mask < 1u << (scan.size - 1); mask += blockDim.x) {
    i64 rows = 0, weight = 0;
    for (u32 bits = mask; bits; bits &= bits - 1) {
      const Line line{sums + (scan.start + __ffs(bits) - 1) * stats, n_classes};
      rows += line.rows(), weight += line.weight();
    }
    Scorer scorer(node, rows, weight);
    for (int k = 0; k < n_terms(n_classes); ++k) {
      i64 part = 0;
      for (u32 bits = mask; bits; bits &= bits - 1) part += sums[(scan.start + __ffs(bits) - 1) * stats + k];
      scorer.add(part, totals[k]);
    }
    const i64 score = scorer.score(node, min_rows);
    count += score != NO_CUT;
    if (score > best.score) best = {score, mask, 0, 0, 0}, best_weight = weight;
  }
  publish(best, best.key, best_weight, count, writable<Finding>(findings, blockIdx.x));
}

// A thread takes one line at a time. Terms are rounded to integers, so their order does not matter.
extern "C" __global__ void __launch_bounds__(512, 1) scan_branches(
    const i64* __restrict__ sums, const i64* __restrict__ nodes, const i64* __restrict__ totals,
    const i64* __restrict__ scans, int n_classes, i64 min_rows, i64* findings) {
  const Scan scan = record<Scan>(scans, blockIdx.x);
  const Node& node = record<Node>(nodes, scan.node);
  i64 losses = 0, owns = 0, count = 0;
  for (i64 index = scan.start + threadIdx.x; index < scan.start + scan.size; index += blockDim.x) {
    const Line line{sums + index * n_stats(n_classes), n_classes};
    const i64 weight = line.weight();
    const double own = xlog2x(weight);
    double total = 0.0;
    for (int k = 0; k < n_classes; ++k)
      total += ENTROPY ? xlog2x(line.sums[k]) : double(line.sums[k]) * double(weight - line.sums[k]);
    losses += i64(rint((ENTROPY ? own - total : total / double(weight)) * node.factor));
    owns += i64(rint(own * node.factor));
    count += line.rows() >= min_rows && weight >= node.min_weight;
  }
  losses = block_scan(losses), owns = block_scan(owns), count = block_scan(count);
  if (threadIdx.x == blockDim.x - 1) writable<Finding>(findings, blockIdx.x) = {losses, count, 0, owns};
}
