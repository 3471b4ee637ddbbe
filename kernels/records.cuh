// The records and constants of gputree/backends/records/, where each field is explained. A test
// holds the two to the same names, types and values.

using u8 = unsigned char;
using u32 = unsigned int;
using i64 = long long;
using u64 = unsigned long long;

// records/table.py

constexpr i64 MAX_KEY = 0x7FFFFFFFFFFFFFFF;
constexpr i64 MIN_KEY = -MAX_KEY - 1;
constexpr int MISSING_CODE = 0;
constexpr int MAX_BINS = 255;

// records/nodes.py

constexpr i64 NO_SLOT = -1;
constexpr i64 NO_COLUMN = -1;
constexpr double WEIGHT_UNIT = 0x1p-57;
constexpr double LEAST_WEIGHT = 0x1p-800;

struct Output {
  double target_centre;
  double target_scale;
  double loss;
  double gain_factor;
};

struct Node {
  i64 start;
  i64 size;
  i64 slot;
  double weight_scale;
  double target_centre;
  double target_scale;
  i64 outputs_address;
  i64 weight;
  i64 min_weight;
  double loss;
  double score_factor;
  double slack;
  double lowest_value;
  double highest_value;
  double l2;
  double tree_loss;
  i64 number;
  i64 parent;
  i64 depth;
  i64 tree;
  u64 path;
#if N_OUTPUTS > 1
  Output outputs[N_OUTPUTS];
#endif
};

struct Piece {
  i64 node;
  i64 start;
  i64 size;
};

// records/cuts.py

constexpr i64 NO_CUT = -1;
constexpr double FULL_SCORE = 0x1p40;

struct Cut {
  i64 score;
  i64 column;
  i64 key;
  i64 missing_left;
  i64 first_code;
  i64 last_code;
  i64 highest_left;
  i64 lowest_right;
};

struct Pair {
  i64 node;
  i64 column;
  i64 start;
  i64 size;
};

// records/splits.py

constexpr i64 THRESHOLD = 0;
constexpr i64 SUBSET_BY_CODE = 2;
constexpr i64 NO_CHILD = -1;

struct Split {
  i64 kind;
  i64 column;
  i64 missing_left;
  i64 key;
  i64 first_code;
  i64 last_code;
  i64 first_level;
  i64 n_levels;
};

struct Sides {
  i64 start;
  i64 n_left;
  i64 n_right;
  i64 n_missing;
  i64 highest_left;
  i64 lowest_right;
};

struct MultiwaySplit {
  i64 column;
  i64 first_branch;
  i64 n_branches;
  i64 shares_missing;
};

struct Branch {
  i64 key;
  i64 child;
  double share;
};

// records/subtrees.py

struct Root {
  double weight;
  double target_scale;
  double loss_scale;
  double tree_loss;
  double unit;
  double min_weight;
  double min_gain;
};

// records/tallies.py

constexpr i64 BY_SIDE = 2;

struct TallyRequest {
  i64 node;
  i64 column;
  i64 method;
  i64 start;
  i64 size;
  i64 n_levels;
  i64 threshold;
};

struct LevelScan {
  i64 node;
  i64 start;
  i64 size;
  i64 order_term;
  i64 bit_price;
};

struct LevelCut {
  i64 score;
  i64 n_admissible;
  i64 left_weight;
  i64 last_left;
  i64 left_mask;
};

struct BranchScan {
  i64 node;
  i64 start;
  i64 size;
  double scale;
};

struct BranchSums {
  i64 loss;
  i64 weight_log_weight;
  i64 n_large_enough;
};

// records/medians.py

struct MedianScan {
  i64 node;
  i64 column;
  i64 missing_left;
  i64 first_level;
  i64 n_levels;
};

struct MedianCut {
  i64 score;
  i64 key;
  i64 n_missing;
};

// records/routes.py

struct Route {
  i64 key;
  int column;
  int left;
  int right;
  int missing;
  int first_level;
  int n_levels;
};

struct ShapNode {
  double share;
  double column_share;
  int parent;
  int earlier;
  int depth;
  int column;
  int link;
  int taken_by;
  int shared_by;
  int finish;
};
