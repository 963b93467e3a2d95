// The speed of the host MX quantiser on one thread, by CPU time. Exits with 1 if a row misses the target.
#include <roller/mx.hpp>

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <ctime>
#include <random>

namespace {

using namespace roller;

constexpr double targetPerSecond = 200e6;
constexpr int64_t elements = int64_t{1} << 24;
constexpr int repeats = 5;

struct Case {
    mx::Format format;
    mx::ScaleRule rule = mx::ScaleRule::Ocp;
    int64_t columns = 4096;
};

/// The median, in elements a second, allocation of the result included.
double measure(const Case& job, std::span<const float> values, std::optional<mx::Stochastic> stochastic) {
    const int64_t rows = elements / job.columns;
    values = values.first(rows * job.columns);
    std::vector<double> seconds;
    for (int i = 0; i < repeats; ++i) {
        const std::clock_t start = std::clock();
        mx::quantize(values, rows, job.columns, job.format, {job.rule, stochastic});
        seconds.push_back(static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC);
    }
    std::ranges::sort(seconds);
    return static_cast<double>(values.size()) / seconds[repeats / 2];
}

} // namespace

int main() {
    using enum DataType;
    std::vector<float> values(elements);
    std::ranges::generate(values,
                          [engine = std::mt19937(1), normal = std::normal_distribution<float>()]() mutable {
                              return normal(engine);
                          });

    constexpr std::array rules{"ocp", "round up", "nearest"};
    bool met = true;
    fmt::print("Million elements a second on one thread; the target is {:.0f}.\n\n", targetPerSecond / 1e6);
    fmt::print("| Element | Scale | Block | Rule | Columns | Nearest even | Stochastic "
               "|\n|---|---|---|---|---|---|---|\n");
    for (const Case& job :
         {Case{{FP4}}, Case{{FP6}}, Case{{FP8}}, Case{{FP8}, mx::ScaleRule::RoundUp},
          Case{{FP4, FP8, 16}, mx::ScaleRule::Nearest}, Case{{FP4, E5M3, 16}, mx::ScaleRule::RoundUp},
          Case{{BF6}, mx::ScaleRule::Ocp, 931}}) {
        const double nearest = measure(job, values, {});
        const double stochastic = measure(job, values, mx::Stochastic{1});
        met = met && std::min(nearest, stochastic) >= targetPerSecond;
        fmt::print("| {} | {} | {} | {} | {} | {:.0f} | {:.0f} |\n", toString(job.format.element),
                   toString(job.format.scale), job.format.block, rules.at(static_cast<size_t>(job.rule)),
                   job.columns, nearest / 1e6, stochastic / 1e6);
    }
    return met ? 0 : 1;
}
