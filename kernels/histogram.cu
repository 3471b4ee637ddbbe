// Sums for each node, column and code, cumulative over codes. The kernels run in this order:
// `clear_histograms`, then `sum_all_columns` or `sum_listed_columns`, then `accumulate_histograms`.
//
// They share these parameters:
//
//   pool     [n_slots, n_cols, n_stats, n_codes]
//   columns  [n_nodes, n_listed]: the columns to fill, padded with NO_COLUMN. If `n_listed` is 0,
//            all are filled.
//
// They skip a node or a piece that has no entries.
#include "codes.cuh"
#include "collective.cuh"
#include "entries.cuh"

// Of the summing kernels, on one multiprocessor. Several outputs need the registers of two blocks.
constexpr int MIN_BLOCKS = N_OUTPUTS == 1 ? 2 : 1;

// The `j`th column that is filled for a node.
__device__ inline i64 column_at(const i64* columns, int n_listed, i64 node, i64 j) {
  return n_listed > 0 ? columns[node * n_listed + j] : j;
}

// The blocks of one x take one node, and its columns in turn. A thread zeroes one sum at a time.
extern "C" __global__ void clear_histograms(
    const Node* __restrict__ nodes,
    const i64* __restrict__ columns,
    int n_listed,
    int n_cols,
    i64 sums_per_column,
    Sum* pool) {
  if (nodes[blockIdx.x].size == 0) return;
  Sum* slot_sums = pool + nodes[blockIdx.x].slot * n_cols * sums_per_column;
  const int n_filled = n_listed > 0 ? n_listed : n_cols;
  for (i64 j = blockIdx.y; j < n_filled; j += gridDim.y) {
    const i64 column = column_at(columns, n_listed, blockIdx.x, j);
    if (column == NO_COLUMN) break;
    Sum* sums = slot_sums + column * sums_per_column;
    for (i64 index = threadIdx.x; index < sums_per_column; index += blockDim.x) sums[index] = 0;
  }
}

// One of 16 codes that were loaded together. Indexing them as an array would put them in memory.
__device__ inline u32 code_at(const uint4& loaded, int position) {
  const u32 low_word = position < 4 ? loaded.x : loaded.y;
  const u32 high_word = position < 12 ? loaded.z : loaded.w;
  const u32 word = position < 8 ? low_word : high_word;
  return word >> (position % 4 * 8) & 0xFF;
}

// A block takes one piece of a node and `group_size` neighbouring columns. A thread takes one entry
// at a time, and loads its codes for those columns at once: `group_size` divides CODES_PER_LOAD.
//
// With `use_shared` the block sums in shared memory, and adds to the pool once at the end. Where
// one column's classes do not fit there, it adds to the pool directly: so many sums see little
// contention.
extern "C" __global__ void __launch_bounds__(512, MIN_BLOCKS) sum_all_columns(
    const u8* __restrict__ codes,      // [n_rows, code_stride]
    i64 code_stride,
    const int* __restrict__ rows,      // [capacity]: this and the next two are the buffer
    const Target* __restrict__ targets,
    const double* __restrict__ weights,
    const Node* __restrict__ nodes,
    const Piece* __restrict__ pieces,  // [n_blocks / n_groups]
    int n_cols,
    int n_codes,
    int n_classes,
    int group_size,
    int use_shared,
    Sum* pool) {
  extern __shared__ __align__(8) u8 shared_bytes[];
  const int n_groups = (n_cols + group_size - 1) / group_size;
  const int first_column = blockIdx.x % n_groups * group_size;
  const int width = min(group_size, n_cols - first_column);
  const int n_stats = count_stats(n_classes);
  const Piece piece = pieces[blockIdx.x / n_groups];
  if (piece.size == 0) return;
  const Node& node = nodes[piece.node];
  Sum* pool_sums = pool + (node.slot * n_cols + first_column) * n_stats * n_codes;

  // Calls `add(offset, quantised)` for each entry and column, with its first statistic's offset.
  const auto for_each_value = [&](auto add) {
    const int first_position = first_column % CODES_PER_LOAD;
    const int load_column = first_column - first_position;
    const i64 stop = piece.start + piece.size;
    for (i64 entry = piece.start + threadIdx.x; entry < stop; entry += blockDim.x) {
      const u8* row_codes = codes + rows[entry] * code_stride;
      const uint4 loaded = *reinterpret_cast<const uint4*>(row_codes + load_column);
      const Entry quantised(node, targets, weights, entry);
      // Lanes start at different columns, or a column of few values would make their atomics queue.
      const int first_turn = lane_id() % width;
#pragma unroll 1  // Unrolling would double the registers, and halve the blocks that run at once.
      for (int turn = first_turn; turn < first_turn + width; ++turn) {
        const int j = wrapped(turn, width);
        add(i64(j) * n_stats * n_codes + code_at(loaded, first_position + j), quantised);
      }
    }
  };

  if (!use_shared) {
    for_each_value([&](i64 offset, const Entry& quantised) {
      add_entry<GLOBAL>(pool_sums + offset, n_codes, n_stats, quantised);
    });
    return;
  }

  Sum* block_sums = reinterpret_cast<Sum*>(shared_bytes);
  const int n_sums = width * n_stats * n_codes;
  for (int index = threadIdx.x; index < n_sums; index += blockDim.x) block_sums[index] = 0;
  __syncthreads();
  for_each_value([&](i64 offset, const Entry& quantised) {
    add_entry<SHARED>(block_sums + offset, n_codes, n_stats, quantised);
  });
  __syncthreads();
  for (int index = threadIdx.x; index < n_sums; index += blockDim.x) {
    if (block_sums[index] != 0) add_global(&pool_sums[index], block_sums[index]);
  }
}

// As `sum_all_columns`, but a block takes `group_size` of its node's listed columns. A thread loads
// their codes one by one, from the few memory sectors that a row has.
extern "C" __global__ void __launch_bounds__(512, MIN_BLOCKS) sum_listed_columns(
    const u8* __restrict__ codes,
    i64 code_stride,
    const int* __restrict__ rows,
    const Target* __restrict__ targets,
    const double* __restrict__ weights,
    const Node* __restrict__ nodes,
    const Piece* __restrict__ pieces,
    int n_cols,
    int n_codes,
    int n_classes,
    int group_size,
    int use_shared,
    Sum* pool,
    const i64* __restrict__ columns,
    int n_listed) {
  extern __shared__ __align__(8) u8 shared_bytes[];
  const int n_groups = (n_listed + group_size - 1) / group_size;
  const int first_listed = blockIdx.x % n_groups * group_size;
  const int width = min(group_size, n_listed - first_listed);
  const int n_stats = count_stats(n_classes);
  const i64 sums_per_column = i64(n_stats) * n_codes;
  const Piece piece = pieces[blockIdx.x / n_groups];
  if (piece.size == 0) return;
  const Node& node = nodes[piece.node];
  const i64* block_columns = columns + piece.node * n_listed + first_listed;
  Sum* slot_sums = pool + node.slot * n_cols * sums_per_column;

  Sum* block_sums = reinterpret_cast<Sum*>(shared_bytes);
  const int n_shared = use_shared ? int(width * sums_per_column) : 0;
  for (int index = threadIdx.x; index < n_shared; index += blockDim.x) block_sums[index] = 0;
  __syncthreads();

  const i64 stop = piece.start + piece.size;
  for (i64 entry = piece.start + threadIdx.x; entry < stop; entry += blockDim.x) {
    const u8* row_codes = codes + rows[entry] * code_stride;
    const Entry quantised(node, targets, weights, entry);
    const int first_turn = lane_id() % width;
#pragma unroll 1  // Unrolling would double the registers, and halve the blocks that run at once.
    for (int turn = first_turn; turn < first_turn + width; ++turn) {
      const int j = wrapped(turn, width);
      const i64 column = block_columns[j];
      if (column == NO_COLUMN) continue;
      const int code = row_codes[column];
      if (use_shared) {
        add_entry<SHARED>(block_sums + j * sums_per_column + code, n_codes, n_stats, quantised);
      } else {
        add_entry<GLOBAL>(slot_sums + column * sums_per_column + code, n_codes, n_stats, quantised);
      }
    }
  }
  __syncthreads();

  for (int index = threadIdx.x; index < n_shared; index += blockDim.x) {
    if (block_sums[index] == 0) continue;
    const i64 column = block_columns[index / int(sums_per_column)];
    const int offset = index % int(sums_per_column);
    add_global(&slot_sums[column * sums_per_column + offset], block_sums[index]);
  }
}

// A warp takes one series: one statistic of one column of one node, over all codes. A lane takes
// every 32nd code. The warp makes the series cumulative, and subtracts it from the parent's. The
// difference may go to any slot that no other node reads, the parent's and the node's own included.
extern "C" __global__ void accumulate_histograms(
    const Node* __restrict__ nodes,
    const i64* __restrict__ parent_slots,  // [n_nodes]: a slot, or NO_SLOT
    const i64* __restrict__ difference_slots,
    const i64* __restrict__ columns,
    int n_listed,
    i64 n_nodes,
    int n_cols,
    int n_codes,
    int n_classes,
    Sum* pool) {
  const i64 n_stats = count_stats(n_classes);
  const i64 series_per_slot = n_cols * n_stats;
  const i64 filled_per_node = n_listed > 0 ? n_listed * n_stats : series_per_slot;
  const i64 node_index = warp_in_grid() / filled_per_node;
  if (node_index >= n_nodes || nodes[node_index].size == 0) return;

  const i64 filled = warp_in_grid() % filled_per_node;
  const i64 column = column_at(columns, n_listed, node_index, filled / n_stats);
  if (column == NO_COLUMN) return;
  const i64 series = column * n_stats + filled % n_stats;
  const i64 parent_slot = parent_slots[node_index];
  const i64 difference_slot = difference_slots[node_index];
  Sum* sums = pool + (nodes[node_index].slot * series_per_slot + series) * n_codes;

  Sum carry = 0;
  for (int base = 0; base < n_codes; base += WARP_SIZE) {
    const int code = base + lane_id();
    const Sum running = carry + warp_scan(code < n_codes ? sums[code] : Sum(0));
    carry = __shfl_sync(ALL_LANES, running, LAST_LANE);
    if (code >= n_codes) continue;
    sums[code] = running;
    if (parent_slot != NO_SLOT) {
      const Sum of_parent = pool[(parent_slot * series_per_slot + series) * n_codes + code];
      pool[(difference_slot * series_per_slot + series) * n_codes + code] = of_parent - running;
    }
  }
}
