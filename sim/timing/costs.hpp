// What each instruction of a kernel asks of a compute unit, whatever its operands hold.
#pragma once

#include "sim/program.hpp"
#include "sim/timing/card.hpp"

namespace roller::sim::timing {

struct Cost {
    enum class Kind : uint8_t {
        Scalar,
        Vector,
        PackedSingle, ///< a VALU instruction that cannot run beside an MFMA
        Matrix,
        ScalarMemory,
        Lds,
        Load,
        Store, ///< atomics too
        Wait,
        Barrier,
        Nop,
        Priority,
        Jump,
        End,
    };

    Kind kind = Kind::Scalar;
    bool isFlat = false;         ///< counts on lgkmcnt as well as vmcnt
    uint16_t hold = issueCycles; ///< until the wave may issue again
    uint16_t unit = 0;           ///< on the matrix pipe, the address unit, or the bus to LDS
    uint16_t valu = 0;           ///< in which the VALU takes nothing else
    uint16_t lds = 0;            ///< on the bus from LDS; of a load to LDS, in its banks
    uint8_t vm = 0, lgkm = 0;    ///< the counts of a Wait
    uint8_t priority = 0;

    bool isAccess() const { return kind == Kind::Lds || kind == Kind::Load || kind == Kind::Store; }
};

/// By step.
std::vector<Cost> costsOf(const Program& program);

bool jumps(const isa::Instruction& instruction);

} // namespace roller::sim::timing
