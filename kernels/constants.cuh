// The numbers of gputree/backends/constants.py, where each is explained. A test holds the two to
// the same values.
#include "records.cuh"

constexpr int WEIGHT_BITS = 60;
constexpr i64 WEIGHT_SHRINK = 256;
constexpr int RANGE_SHRINK = 16;
constexpr int MAX_SCALE_EXPONENT = 1020;

constexpr double WEIGHT_TOLERANCE = 0x1.fffffffffep-1;
constexpr double MAX_LIMIT_SCALE = 0x1p900;
constexpr double UNREACHABLE_LIMIT = 0x1p62;

constexpr double LEAST_IMPURITY = 0x1p-45;
constexpr double LEAST_SLACK = 0x1p1;
constexpr double SLACK_TIMES_IMPURITY = 0x1p-4;

constexpr int BALANCE_BITS = 48;

constexpr u64 DRAW_STEP = 0xD1B54A32D192ED03;
constexpr int MAX_ORDERED_COLUMNS = 4096;

constexpr double NEWTON_ROUNDING = 0x1p-48;
constexpr int GAIN_BITS = 28;
