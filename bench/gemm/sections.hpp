// The parts of the benchmark. Each prints a table, with the target that each row is held to.
#pragma once

#include "gemm/rivals.hpp"

namespace roller::bench {

struct Settings {
    Target target{};
    std::string python, kernelStats;
    std::string filter; ///< only jobs whose group or name holds this
    std::filesystem::path folder;
    int trials = 0;
    size_t shapes = 0;
    uint64_t seed = 0;
    bool printsTrials = false;

    bool includes(const Job& job) const {
        return (job.group + " " + job.name()).find(filter) != std::string::npos;
    }
};

inline const char* verdict(bool isMet) {
    return isMet ? "met" : "MISSED";
}

void compileTimes(const Settings& settings);
void mainLoops(const Settings& settings);
void launchCost(const Settings& settings);
void againstPeers(const Settings& settings);
void layouts(const Settings& settings);
void defaultPlans(const Settings& settings);

} // namespace roller::bench
