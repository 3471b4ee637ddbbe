// The constants of gputree/backends/records/boosting.py, where each is explained. A test holds the
// two to the same values.
#include "records.cuh"

constexpr int SQUARED = 0;
constexpr int ABSOLUTE = 1;
constexpr int PINBALL = 2;
constexpr int HUBER = 3;
constexpr int BINOMIAL = 4;
constexpr int MULTINOMIAL = 5;
constexpr int EXPONENTIAL = 6;
constexpr int POISSON_DEVIANCE = 7;
constexpr int GAMMA_DEVIANCE = 8;

constexpr double MAX_EXPONENT = 0x1.2cp8;
constexpr double LEAST_CURVATURE = 0x1p-20;
constexpr double LEAST_HESSIAN = 0x1p-500;
constexpr double MAX_QUANTISED_LOSS = 0x1p62;
