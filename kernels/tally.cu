// Sums for each distinct key of one column of one node. A request's method decides its kernels:
//
//   BY_LEVEL, BY_SIDE  `tally_levels`
//   FROM_HISTOGRAM     `tally_histograms`
//   BY_SORTING         `list_keys`, a sort, and `tally_sorted`
//
// They share these parameters:
//
//   pieces     [n_blocks]: of the requests' entries. A piece's `node` is its request's number.
//   line_keys  [n_lines], written
//   line_sums  [n_lines, n_stats], zeroed. The host code drops the lines that stay empty.
#include "collective.cuh"
#include "entries.cuh"
#include "keys.cuh"

// A request with up to this many sums is summed in shared memory. More see little contention in
// global memory.
constexpr int SHARED_SUMS = 2048;

// A block takes one piece of a request, and a thread one entry at a time.
extern "C" __global__ void __launch_bounds__(256, 1) tally_levels(
    TABLE_PARAMETERS,
    const int* __restrict__ rows,  // [capacity]: this and the next two are the buffer
    const Target* __restrict__ targets,
    const double* __restrict__ weights,
    const Node* __restrict__ nodes,
    const TallyRequest* __restrict__ requests,
    const Piece* __restrict__ pieces,
    int n_classes,
    i64* line_keys,
    i64* line_sums) {
  __shared__ i64 block_sums[SHARED_SUMS];
  const Table table = TABLE_FROM_PARAMETERS;
  const Piece piece = pieces[blockIdx.x];
  const TallyRequest request = requests[piece.node];
  const Node& node = nodes[request.node];
  const int n_stats = count_stats(n_classes);
  const i64 missing_line = request.size - 1;
  i64* request_sums = line_sums + request.start * n_stats;

  const bool use_shared = request.size * n_stats <= SHARED_SUMS;
  const int n_shared = use_shared ? int(request.size) * n_stats : 0;
  for (int index = threadIdx.x; index < n_shared; index += blockDim.x) block_sums[index] = 0;
  const bool is_first_piece = piece.start == node.start;
  if (is_first_piece) {
    for (i64 line = threadIdx.x; line < request.size; line += blockDim.x) {
      line_keys[request.start + line] = line == missing_line ? MISSING_KEY : line;
    }
  }
  __syncthreads();

  const i64 stop = piece.start + piece.size;
  for (i64 entry = piece.start + threadIdx.x; entry < stop; entry += blockDim.x) {
    const i64 key = table.key(rows[entry], request.column);
    i64 line = key;
    if (table.is_missing(key, request.column)) {
      line = missing_line;
    } else if (request.method == BY_SIDE) {
      line = key <= request.threshold ? 0 : 1;
    }
    const Entry quantised(node, targets, weights, entry);
    if (use_shared) {
      add_entry<SHARED>(block_sums + line * n_stats, 1, n_stats, quantised);
    } else {
      add_entry<GLOBAL>(request_sums + line * n_stats, 1, n_stats, quantised);
    }
  }
  __syncthreads();

  for (int index = threadIdx.x; index < n_shared; index += blockDim.x) {
    if (block_sums[index] != 0) add_global(&request_sums[index], block_sums[index]);
  }
}

// A block takes a whole request, and a thread one statistic of one line at a time. A level has the
// code `level + 1`.
extern "C" __global__ void tally_histograms(
    const Sum* __restrict__ pool,               // [n_slots, n_cols, n_stats, n_codes], cumulative
    const Node* __restrict__ nodes,
    const TallyRequest* __restrict__ requests,  // [n_blocks]
    int n_cols,
    int n_codes,
    int n_classes,
    i64* line_keys,
    i64* line_sums) {
  const TallyRequest request = requests[blockIdx.x];
  const int n_stats = count_stats(n_classes);
  const i64 slot = nodes[request.node].slot;
  const Sum* histogram = pool + (slot * n_cols + request.column) * n_stats * n_codes;
  i64* request_sums = line_sums + request.start * n_stats;
  for (i64 index = threadIdx.x; index < request.size * n_stats; index += blockDim.x) {
    const i64 line = index / n_stats;
    const i64 stat = index % n_stats;
    const Sum* by_code = histogram + stat * n_codes;
    const bool is_missing = line == request.n_levels;
    request_sums[index] = is_missing ? by_code[MISSING_CODE] : by_code[line + 1] - by_code[line];
    if (stat == 0) line_keys[request.start + line] = is_missing ? MISSING_KEY : line;
  }
}

// Lists the keys of all requests' entries, to be sorted. A block takes one piece of a request, and
// a thread one entry at a time.
extern "C" __global__ void list_keys(
    TABLE_PARAMETERS,
    const int* __restrict__ rows,         // [capacity]
    const Node* __restrict__ nodes,
    const TallyRequest* __restrict__ requests,
    const i64* __restrict__ list_starts,  // [n_requests]: where each one's entries are listed
    const Piece* __restrict__ pieces,
    i64* __restrict__ keys,               // [n_listed], written
    int* __restrict__ groups) {           // [n_listed], written: the requests' numbers
  const Table table = TABLE_FROM_PARAMETERS;
  const Piece piece = pieces[blockIdx.x];
  const TallyRequest request = requests[piece.node];
  const i64 buffer_to_list = list_starts[piece.node] - nodes[request.node].start;
  const i64 stop = piece.start + piece.size;
  for (i64 entry = piece.start + threadIdx.x; entry < stop; entry += blockDim.x) {
    keys[entry + buffer_to_list] = table.key(rows[entry], request.column);
    groups[entry + buffer_to_list] = int(piece.node);
  }
}

// Adds the entries of a whole warp to one line, with one atomic for each statistic that they have.
__device__ inline void warp_add_entries(i64* sums, int n_stats, const Entry& quantised) {
  const auto add_to_stat = [&](int stat, i64 amount) {
    const i64 warp_amount = warp_sum(amount);
    if (lane_id() == 0) add_global(&sums[stat], warp_amount);
  };
#pragma unroll 1
  for (int output = 0; output < N_OUTPUTS; ++output) {
    const Addend addend = quantised.addend(output);
    const int first = first_stat(n_stats, output);
    u32 waiting_lanes = ALL_LANES;
    while (waiting_lanes != 0) {
      const int term = __shfl_sync(ALL_LANES, addend.term, __ffs(waiting_lanes) - 1);
      add_to_stat(first + term, addend.term == term ? addend.amount : 0);
      waiting_lanes &= __ballot_sync(ALL_LANES, addend.term != term);
    }
    if (REGRESSION) add_to_stat(first + SECOND_STAT, addend.second_amount);
  }
  if (!COUNTS_ONLY) {
    add_to_stat(weight_stat(n_stats), quantised.first.weight);
    add_to_stat(rows_stat(n_stats), 1);
  }
}

// A block takes one piece of a request's sorted list. A thread takes one entry at a time, and adds
// it to the line of the first entry that has its key. A warp inside a run of equal keys sums them
// first, or a common value would make all atomics queue.
extern "C" __global__ void tally_sorted(
    const Target* __restrict__ targets,   // [capacity]
    const double* __restrict__ weights,   // [capacity]
    const Node* __restrict__ nodes,
    const TallyRequest* __restrict__ requests,
    const i64* __restrict__ list_starts,  // [n_requests]
    const Piece* __restrict__ pieces,
    const i64* __restrict__ order,        // [n_listed]: places in the list, by request and key
    const i64* __restrict__ sorted_keys,  // [n_listed]
    int n_classes,
    i64* line_keys,
    i64* line_sums) {
  const Piece piece = pieces[blockIdx.x];
  const TallyRequest request = requests[piece.node];
  const Node& node = nodes[request.node];
  const int n_stats = count_stats(n_classes);
  const i64 list_start = list_starts[piece.node];
  const i64* keys = sorted_keys + list_start;
  const i64 first_rank = piece.start - node.start;
  const i64 stop_rank = first_rank + piece.size;

  for (i64 base = first_rank + threadIdx.x - lane_id(); base < stop_rank; base += blockDim.x) {
    const bool is_one_run = base + WARP_SIZE <= stop_rank && keys[base] == keys[base + LAST_LANE];
    const i64 rank = base + lane_id();
    if (rank >= stop_rank) break;

    const i64 key = keys[rank];
    const bool starts_run = rank == 0 || keys[rank - 1] != key;
    const i64 line = request.start + (starts_run ? rank : find(keys, 0, rank, key));
    if (starts_run) line_keys[line] = key;

    const i64 entry = node.start + order[list_start + rank] - list_start;
    const Entry quantised(node, targets, weights, entry);
    if (is_one_run) {
      warp_add_entries(line_sums + line * n_stats, n_stats, quantised);
    } else {
      add_entry<GLOBAL>(line_sums + line * n_stats, 1, n_stats, quantised);
    }
  }
}
