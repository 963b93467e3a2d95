// Follows chosen workgroups through a kernel, executing only what decides their branches and addresses.
//
// It never writes global memory. An atomic returns zero, and a loop that polls memory and changes nothing is
// left, as if what it waits for had happened.
#pragma once

#include "sim/launch.hpp"
#include "sim/timing/costs.hpp"
#include "sim/timing/slice.hpp"
#include "sim/timing/wave_path.hpp"
#include "sim/workgroup.hpp"

#include <unordered_map>

namespace roller::sim::timing {

/// The global addresses that one instruction has touched.
struct Extent {
    uint64_t begin = UINT64_MAX, end = 0;

    bool isEmpty() const { return end == 0; }
    void include(const Extent& other) { *this = {std::min(begin, other.begin), std::max(end, other.end)}; }
};

/// An access to a line, or by a store to half of one.
struct Touch {
    uint64_t line = 0;     ///< twice its number, and one more for a store
    uint64_t position = 0; ///< how many lines the wave had touched before
    uint32_t step = 0;
    uint32_t burst = 0; ///< the same for accesses of one wave with no wait for memory between them
};

/// Keeps every touch of a share of the lines, chosen by hash. It halves the share whenever it has too many,
/// or stops if those are of so few lines that they do not halve.
struct TouchSample {
    uint64_t zeroBits = 0; ///< of the hash of a line that is kept
    std::vector<Touch> touches;

    void add(const Touch& touch);
};

struct Trace {
    std::vector<WavePath> waves;
    uint64_t work = 0;           ///< of the first wave: the cycles for which it holds its SIMD or matrix pipe
    uint64_t matrixCycles = 0;   ///< of all waves
    std::vector<uint64_t> lines; ///< by step
    TouchSample sample;
};

class Tracer {
public:
    enum class Scope : uint8_t {
        Everything,
        Branches,       ///< gives `work` alone
        Extents,        ///< only widens the extents
        FirstWaveStart, ///< gives the `sample`, up to the first loop iteration that ends after a few loads
    };

    Tracer(Launch& launch, const std::vector<Cost>& costs);

    /// Throws SimulatorFault or LimitError.
    Trace trace(uint64_t workgroup, Scope scope, uint64_t zeroBits = 0);

    /// By step, over all that was traced.
    const std::vector<Extent>& extents() const { return extents_; }

private:
    /// A slice, and for each step the next at or after it that needs attention.
    struct Plan {
        Slice slice;
        std::vector<uint32_t> nextStop;
    };

    struct Walker;
    class Run;

    void findStops(Plan& plan, bool withAddresses) const;

    Launch& launch_;
    const std::vector<Cost>& costs_;
    Workgroup group_;
    Plan branches_, addresses_;
    std::vector<uint64_t> workBefore_, matrixCyclesBefore_; ///< summed over the earlier steps
    std::vector<Extent> extents_;
    std::unordered_map<uint64_t, Event> ldsPatterns_; ///< by a hash of the lanes' addresses and the opcode
};

} // namespace roller::sim::timing
