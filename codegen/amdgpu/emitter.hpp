// Appends instructions, moving operands to where the encoding can reach them.
#pragma once

#include "codegen/amdgpu/machine.hpp"
#include "codegen/program/nesting.hpp"

#include <unordered_map>

namespace roller::codegen::amdgpu {

/// Where a value is: in some registers, from some bit of the first; or nowhere, being a constant.
struct Location {
    isa::Operand registers;
    int bit = 0;
    uint64_t constant = 0; ///< repeated, if there are more than two words

    Location() = default;
    Location(isa::Operand registers) : registers(registers) {}
    static Location of(uint64_t bits, int words = 1) {
        Location result({isa::Operand::Kind::Constant, static_cast<uint8_t>(words)});
        result.constant = bits;
        return result;
    }

    bool isConstant() const { return registers.kind == isa::Operand::Kind::Constant; }
    int words() const { return registers.count; }
    Location word(int number) const {
        return isConstant() ? of(static_cast<uint32_t>(constant >> 32 * (number % 2)))
                            : partOf(registers, number);
    }
    bool operator==(const Location&) const = default;
};

class Emitter {
public:
    using Locations = std::initializer_list<Location>;

    Emitter(Function& function, Target target);

    Function& function() { return function_; }
    Target target() const { return target_; }
    const Nesting& nesting() const { return nesting_; }
    void setOrigin(int operation) { origin_ = operation; }
    /// Ends the block, as this operation of the program does.
    void step(const Node& marker);

    Location fresh(File file, int words);
    bool isScalar(const Location& value) const { return value.isConstant() || isIn(value, File::Scalar); }
    bool isIn(const Location& value, File file) const {
        return isVirtual(value.registers) && function_.fileOf(value.registers) == file;
    }
    bool isFromThisBlock(const Location& value) const {
        return isVirtual(value.registers) && births_[value.registers.value].block == nesting_.here().block;
    }
    /// The register changes in the loop that is about to begin.
    void markCarried(const Location& phi);

    void copy(const Location& to, const Location& from) { copyIn(nesting_.here().block, to, from); }
    /// The value, aligned, in that file. Copies are reused, and are made outside the loops that they can be.
    Location inFile(const Location& value, File file);

    /// With legal operands, but not yet appended.
    isa::Instruction legalize(isa::Opcode opcode, Locations results, std::span<const Location> sources,
                              const isa::Modifiers& modifiers = {}, isa::Form form = isa::Form::Shortest);
    void append(const isa::Instruction& instruction);
    void emit(isa::Opcode opcode, Locations results, Locations sources,
              const isa::Modifiers& modifiers = {}) {
        append(legalize(opcode, results, sources, modifiers));
    }
    /// Emits into a new register. A second result, such as a carry, is dropped.
    Location compute(isa::Opcode opcode, std::span<const Location> sources,
                     const isa::Modifiers& modifiers = {}, isa::Form form = isa::Form::Shortest);
    Location compute(isa::Opcode opcode, Locations sources, const isa::Modifiers& modifiers = {},
                     isa::Form form = isa::Form::Shortest) {
        return compute(opcode, std::span(sources), modifiers, form);
    }

    /// What `emitGroup` emits stays together.
    void glued(auto&& emitGroup) {
        const size_t first = code().size();
        emitGroup();
        for (size_t at = first; at + 1 < code().size(); ++at)
            code()[at].isGlued = true;
    }

private:
    struct Birth {
        int block = 0, loopDepth = 0;
    };
    struct CopyKey {
        Location value;
        File file;
        bool operator==(const CopyKey&) const = default;
    };
    struct CopyHash {
        size_t operator()(const CopyKey& key) const;
    };

    std::vector<MachineInstruction>& code() { return function_.blocks.back().code; }
    void copyIn(int block, const Location& to, const Location& from);

    Function& function_;
    Target target_;
    Nesting nesting_;
    int origin_ = 0;
    std::vector<Birth> births_;                                              ///< by virtual register
    std::unordered_map<CopyKey, std::pair<Location, int>, CopyHash> copies_; ///< with the scope of each
};

} // namespace roller::codegen::amdgpu
