// A kernel ready to run: each instruction decoded once and bound to the code that carries it out.
#pragma once

#include "isa/code_object.hpp"
#include "isa/decode.hpp"
#include "sim/check/wait_states.hpp"
#include "sim/memory.hpp"

#include <functional>
#include <vector>

namespace roller::sim {

class Wave;

using Action = std::function<void(Wave&)>;

/// The kinds of memory operation, by the order in which they finish.
enum class Queue : uint8_t {
    None,
    Vector, ///< in order, on vmcnt
    Lds,    ///< in order, on lgkmcnt
    Scalar, ///< in any order, on lgkmcnt
    Flat,   ///< in any order, on both
};

/// Registers are numbered in one sequence: 128 scalar ones, then the VGPRs, then the AGPRs.
inline constexpr unsigned scalarRegisterCount = 128;

struct RegisterRun {
    uint16_t first = 0;
    uint8_t count = 0;
    bool written = false;
};

struct Step {
    Action action;
    uint8_t runCount = 0;
    Queue queue = Queue::None;
    std::array<RegisterRun, 9> runs{}; ///< all that it reads or writes, but for EXEC and SCC
    isa::DecodedInstruction decoded;
};

/// A code object placed in device memory.
class LoadedObject {
public:
    explicit LoadedObject(isa::CodeObject object);

    const isa::CodeObject& object() const { return object_; }
    uint64_t base() const { return base_; }
    const std::vector<Region>& regions() const { return regions_; }

private:
    isa::CodeObject object_;
    std::vector<uint8_t> storage_;
    uint64_t base_;
    std::vector<Region> regions_;
};

class Program {
public:
    /// Throws CodeObjectError for an instruction that cannot be decoded.
    Program(std::shared_ptr<const LoadedObject> loaded, const isa::KernelInfo& kernel);

    const LoadedObject& loaded() const { return *loaded_; }
    const isa::KernelInfo& kernel() const { return kernel_; }
    Target target() const { return loaded_->object().target; }

    /// In address order, with a last step that reports running past the end.
    const std::vector<Step>& steps() const { return steps_; }
    uint32_t entry() const { return entry_; }
    std::optional<uint32_t> stepAt(uint64_t address) const;

    /// The index of a VGPR or AGPR in a wave's one vector file.
    unsigned vectorIndex(const isa::Operand& operand) const {
        return operand.value + (operand.kind == isa::Operand::Kind::Agpr ? kernel_.descriptor.firstAgpr : 0);
    }

    std::span<const Hazard> hazards(bool withWarnings) const { return withWarnings ? allHazards_ : hazards_; }

    Step bind(const isa::DecodedInstruction& decoded) const;

    std::string registerName(unsigned number) const;
    /// `s_load_dword s4, s[0:1], 0x0 at 0x1600`
    std::string describe(uint32_t step) const;

private:
    std::string excessRegisters(const isa::Operand& operand) const;

    std::shared_ptr<const LoadedObject> loaded_;
    const isa::KernelInfo& kernel_;
    std::vector<Step> steps_;
    std::vector<Hazard> hazards_, allHazards_;
    uint32_t entry_ = 0;
};

} // namespace roller::sim
