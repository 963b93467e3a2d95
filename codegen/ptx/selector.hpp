// Prints a thread program as PTX, node by node. Values live in untyped 32-bit registers; the moves that give
// an instruction the registers it wants cost nothing, since the driver removes them.
#pragma once

#include "codegen/ptx/compile.hpp"

#include <fmt/format.h>

namespace roller::codegen::ptx {

using Registers = std::vector<std::string>;

struct Location {
    Registers words;  ///< or one predicate
    int bit = 0;      ///< where in the first word the value starts
    std::string wide; ///< if set, a 64-bit register that holds it too
    /// If set, the same number in a form that folds into arithmetic, but may not keep a NaN's bits.
    std::string number;
};

class Selector {
public:
    /// The arguments are added to `entry`.
    Selector(const ir::Kernel& kernel, const Program& program, Entry& entry);

    std::string run(std::span<const int> order, bool comments);
    /// Of what `run` used.
    std::string declarations() const;

private:
    enum File : uint8_t { predicates, halves, words, wides };

    const Node& node(int id) const { return program_.nodes[id]; }
    int operand(int id, int position) const { return program_.operandsOf(id)[position]; }
    std::string fresh(File file);
    Location fresh(Type type);
    template <class... Arguments>
    void emit(fmt::format_string<Arguments...> instruction, Arguments&&... arguments) {
        emitFormatted(instruction, fmt::make_format_args(std::forward<Arguments>(arguments)...));
    }
    void emitFormatted(fmt::string_view instruction, fmt::format_args arguments);
    /// A new word, as the result of `opcode` on these sources.
    std::string compute(std::string_view opcode, std::initializer_list<std::string_view> sources);

    // In select_values.cpp.
    /// From bit 0.
    Registers wordsOf(int id);
    std::string wordOf(int id) { return wordsOf(id)[0]; }
    std::string halfOf(int id);
    std::string wideOf(int id);
    Location fromHalf(const std::string& half);
    Location fromWide(const std::string& wide);
    Location constant(int id);
    Location extract(int id) const;
    Location concat(int id);
    struct Field;
    std::string assemble(std::span<const Field> fields, uint32_t constantBits, uint32_t constantMask);

    // In select_arith.cpp.
    Location arith(int id);
    Location changeSign(int id);

    // In select_memory.cpp.
    /// What goes before an instruction that only some lanes run.
    std::string guardOf(int predicate);
    std::string ldsAddress(int id, uint64_t immediate);
    Location load(int id);
    void store(int id);
    void loadToLds(int id);
    void barrier(int id);

    // In select_matrix.cpp.
    const ir::Product& productOf(int id) const { return kernel_.products[node(id).immediate]; }
    bool isAsynchronous(int id) const;
    Location multiply(int id);
    Location multiplyFromLds(int id);
    std::string descriptor(int address, const ir::OperandInLds& operand);
    void awaitMultiplies();

    Location argument(int id);
    Location copyOf(int id);
    std::string inAnyLane(int predicate);
    void endLoop(int id);
    void branch(int id);
    Location select(int id);

    const ir::Kernel& kernel_;
    const Program& program_;
    Entry& entry_;
    std::string text_;
    std::vector<Location> locations_;
    std::vector<int> readers_, nextEffects_, argumentOffsets_;
    std::array<int, 4> counts_{};
    std::vector<int> openLabels_;
    int labels_ = 0;
    bool hasDirectLoads_ = false, hasAsynchronousMultiplies_ = false;
    bool isInBatch_ = false;
    std::vector<int> running_; ///< the multiplies that may not have ended
};

bool isNative(Target target, Arith op, Type result, Type operand);

/// The driver moves no load above a store, which might be to the same place. So this issues each block's
/// loads together, in batches of up to `registers`.
std::vector<int> hoistLoads(const Program& program, std::span<const int> order, int registers);

} // namespace roller::codegen::ptx
