// The best of one random cut per column: `find_spans`, `draw_cuts`, `count_left`, `pick_cuts`. The
// operations are those of gputree/backends/numpy/scan_random.py.
//
//   drawn   [n_nodes, n_drawn]: each node's columns, in order, or -1
//   trials  [n_nodes, n_drawn] Trial, zeroed
//   sums    [n_nodes, n_drawn, n_stats], zeroed: of the left side
#include "records.cuh"
#include "keys.cuh"
#include "collective.cuh"
#include "entries.cuh"
#include "score.cuh"

// `low` and `high` are coded so that 0 means no key yet, and atomicMax keeps the extreme.
struct Trial { u64 low, high; i64 gaps, key, side; };

constexpr int SHARED_STATS = 2048;

__device__ inline u64 mix(u64 x) {
  x += 0x9E3779B97F4A7C15ULL;
  x = (x ^ x >> 30) * 0xBF58476D1CE4E5B9ULL;
  x = (x ^ x >> 27) * 0x94D049BB133111EBULL;
  return x ^ x >> 31;
}

// Float32s go by their bits in both directions, because the card takes subnormal ones for zero.
__device__ inline double finite_value(i64 key, bool single) {
  const i64 size = min(key < 0 ? -key : key, single ? 0x7F7FFFFFLL : 0x7FEFFFFFFFFFFFFFLL);
  const double value = !single          ? __longlong_as_double(size)
                       : size < 1 << 23 ? double(size) * 0x1p-149
                                        : __longlong_as_double((size << 29) + (896LL << 52));
  return key < 0 ? -value : value;
}

__device__ inline i64 key_toward_zero(double value, bool single) {
  const double size = value < 0 ? -value : value;
  const i64 bits = __double_as_longlong(size) & MAX_KEY;
  const i64 key = !single ? bits : size < 0x1p-126 ? i64(size * 0x1p149) : (bits - (896LL << 52)) >> 29;
  return value < 0 ? -key : key;
}

// A block takes one piece of a node, and its columns in turn, while the rows are in the cache.
extern "C" __global__ void __launch_bounds__(256, 1) find_spans(
    RAW_PARAMETERS, const int* __restrict__ rows, const i64* __restrict__ pieces,
    const i64* __restrict__ drawn, int n_drawn, i64* trials) {
  const Piece piece = record<Piece>(pieces, blockIdx.x);
  const Raw raw = RAW;
  for (i64 pair = piece.node * n_drawn; pair < (piece.node + 1) * n_drawn; ++pair) {
    const i64 column = drawn[pair];
    if (column < 0) break;
    i64 low = MAX_KEY, high = MIN_KEY;
    bool gaps = false;
    for (i64 index = threadIdx.x; index < piece.size; index += blockDim.x) {
      const i64 key = raw.key(rows[piece.start + index], column);
      if (raw.is_missing(key, column)) gaps = true;
      else low = min(low, key), high = max(high, key);
    }
    low = warp_min(low), high = warp_max(high), gaps = __ballot_sync(ALL_LANES, gaps);
    if (lane_id()) continue;
    Trial& trial = writable<Trial>(trials, pair);
    if (low <= high) atomicMax(&trial.low, u64(low ^ MAX_KEY)), atomicMax(&trial.high, u64(high ^ MIN_KEY));
    if (gaps) add_global(&trial.gaps, 1);
  }
}

// A thread takes one column of one node.
extern "C" __global__ void draw_cuts(
    const i64* __restrict__ kinds, const i64* __restrict__ nodes, const i64* __restrict__ drawn,
    int n_drawn, i64 n_pairs, i64* trials) {
  const i64 pair = i64(blockIdx.x) * blockDim.x + threadIdx.x;
  if (pair >= n_pairs || drawn[pair] < 0) return;
  Trial& trial = writable<Trial>(trials, pair);
  const i64 low = i64(trial.low) ^ MAX_KEY, high = i64(trial.high) ^ MIN_KEY, kind = kinds[drawn[pair]];
  trial.key = low;
  if (low >= high) return;
  const u64 bits = mix(record<Node>(nodes, pair / n_drawn).path ^ mix(~u64(drawn[pair])));
  const double share = double(i64(bits >> 11)) * 0x1p-53;
  const bool single = kind == F32;
  const i64 key =
      kind <= F64 ? key_toward_zero(
                        finite_value(low, single) * (1.0 - share) + finite_value(high, single) * share, single)
                  : i64(u64(low) + u64(share * double(u64(high) - u64(low))));
  trial.key = max(min(key, high - 1), low);
  trial.side = trial.gaps && bits & 1;
}

// A block takes one piece of a node, and its columns in turn. Few classes are summed in shared
// memory; many see little contention in global memory.
extern "C" __global__ void __launch_bounds__(256, 1) count_left(
    RAW_PARAMETERS, const int* __restrict__ rows, const Target* __restrict__ targets,
    const double* __restrict__ weights, const i64* __restrict__ nodes,
    const i64* __restrict__ pieces, const i64* __restrict__ drawn, int n_drawn, int n_classes,
    const i64* __restrict__ trials, i64* sums) {
  __shared__ i64 local[SHARED_STATS];
  const Piece piece = record<Piece>(pieces, blockIdx.x);
  const Node& node = record<Node>(nodes, piece.node);
  const Raw raw = RAW;
  const int stats = n_stats(n_classes);
  const int n_local = i64(n_drawn) * stats <= SHARED_STATS ? n_drawn * stats : 0;
  drawn += piece.node * n_drawn;
  sums += piece.node * n_drawn * stats;
  for (int cell = threadIdx.x; cell < n_local; cell += blockDim.x) local[cell] = 0;
  __syncthreads();
  for (i64 entry = piece.start + threadIdx.x; entry < piece.start + piece.size; entry += blockDim.x) {
    const Addend add = addend(node, targets, weights, entry);
    // Lanes start at different columns, or all their atomics would queue on the same sums.
    for (int turn = 0, j = lane_id() % n_drawn; turn < n_drawn; ++turn, j = j + 1 < n_drawn ? j + 1 : 0) {
      if (drawn[j] < 0) continue;
      const Trial& trial = record<Trial>(trials, piece.node * n_drawn + j);
      const i64 key = raw.key(rows[entry], drawn[j]);
      if (raw.is_missing(key, drawn[j]) ? !trial.side : key > trial.key) continue;
      if (n_local) add_entry<true>(local + j * stats, 1, stats, add);
      else add_entry<false>(sums + i64(j) * stats, 1, stats, add);
    }
  }
  __syncthreads();
  for (int cell = threadIdx.x; cell < n_local; cell += blockDim.x)
    if (local[cell]) add_global(sums + cell, local[cell]);
}

// A warp takes one node, and a lane every 32nd of its columns.
extern "C" __global__ void __launch_bounds__(128, 1) pick_cuts(
    const i64* __restrict__ nodes, const i64* __restrict__ totals, const i64* __restrict__ drawn,
    int n_drawn, int n_classes, i64 n_nodes, i64 min_rows, const i64* __restrict__ trials,
    const i64* __restrict__ sums, i64* __restrict__ cuts) {
  const i64 index = warp_in_grid();
  if (index >= n_nodes) return;
  const Node& node = record<Node>(nodes, index);
  const int stats = n_stats(n_classes);
  Candidate best = no_candidate();
  for (i64 pair = index * n_drawn + lane_id(); pair < (index + 1) * n_drawn; pair += 32) {
    const Line left{sums + pair * stats, n_classes};
    Scorer scorer(node, left.rows(), left.weight());
    if (!scorer.admissible(node, min_rows)) continue;
    for (int k = 0; k < n_terms(n_classes); ++k) scorer.add(left.sums[k], totals[index * stats + k]);
    const Trial& trial = record<Trial>(trials, pair);
    best.offer({scorer.score(node, min_rows), trial.key, int(drawn[pair]), 0, int(trial.side)});
  }
  best = warp_best(best);
  if (lane_id() == 0)
    writable<Cut>(cuts, index) = {best.score, best.column, best.key, best.missing_left, 1, MAX_CODES - 1};
}
