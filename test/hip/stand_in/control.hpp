// Steering the stand-in HIP library, which runs kernels on the simulator.
//
// A program that cannot call `reset` sets ROLLER_STAND_IN to a version and its GPUs: `6.2 gfx942 gfx90a`.
// In place of `failLater` it sets ROLLER_STAND_IN_FAIL: `hipMalloc 2`.
#pragma once

#include <string>
#include <vector>

namespace roller::standIn {

/// Major·100 + minor.
enum Version : int { Rocm52 = 502, Rocm56 = 506, Rocm57 = 507, Rocm62 = 602, Rocm70 = 700 };

/// Forgets everything. `gpus` are architecture names as HIP reports them.
void reset(Version version, const std::vector<std::string>& gpus);

/// Makes one later call of `function` return `status` and do nothing, after `skip` more have gone through.
void failLater(const std::string& function, int status, int skip = 0);

struct Census {
    std::vector<std::string> calls; ///< every call's name, in order
    /// What would have aborted the process or corrupted memory on a real GPU.
    std::vector<std::string> violations;
    size_t modules = 0, allocations = 0, events = 0;
    size_t queuedLaunches = 0, finishedLaunches = 0;
};

Census census();

} // namespace roller::standIn
