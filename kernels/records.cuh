// The records of gputree/backends/records.py. Kernels receive their tables as arrays of i64.

typedef unsigned char u8;
typedef unsigned int u32;
typedef long long i64;
typedef unsigned long long u64;

constexpr int MISSING_CODE = 0;
constexpr int MAX_CODES = 256;
constexpr i64 NO_CUT = -1;

struct Node {
  i64 start, size, slot, presorted, weight, min_weight;
  double centre, scale, weight_scale, factor, entropy, slack, loss;
  i64 number, parent, depth, tree;
  u64 path;
};
struct Cut { i64 score, column, key, missing_left, first, last, set_start, set_size; };
struct Sides { i64 n_left, n_right, n_missing, low, high; };
struct Piece { i64 node, start, size; };
struct Pair { i64 node, column, start, size; };
struct Count { i64 node, column, start, size, n_levels, two_way, key, in_pool; };
struct Scan { i64 node, start, size, term; };
struct Finding { i64 score, count, line, weight; };
struct Branch { i64 key, child; double share; };
struct Route { i64 key; int column, left, right, missing, set_start, set_size; };

template <class Record> __device__ inline const Record& record(const i64* table, i64 index) {
  return reinterpret_cast<const Record*>(table)[index];
}
template <class Record> __device__ inline Record& writable(i64* table, i64 index) {
  return reinterpret_cast<Record*>(table)[index];
}
