// Registers, arguments, loops and branches.
#include "codegen/ptx/selector.hpp"

#include "lib/fail.hpp"
#include "lib/integers.hpp"

#include <algorithm>

namespace roller::codegen::ptx {
namespace {

constexpr int maxArgumentBytes = 4096;

std::string_view moveFor(Type type) {
    return type.element == DataType::Bool ? "mov.pred" : "mov.b32";
}

} // namespace

Selector::Selector(const ir::Kernel& kernel, const Program& program, Entry& entry)
    : kernel_(kernel), program_(program), entry_(entry), locations_(program.nodes.size()),
      readers_(program.nodes.size()), nextEffects_(program.nodes.size()),
      argumentOffsets_(program.nodes.size(), -1) {
    for (size_t at = 0; at < program.effects.size(); ++at) {
        const int id = program.effects[at];
        nextEffects_[id] = program.effects[(at + 1) % program.effects.size()];
        hasDirectLoads_ = hasDirectLoads_ || node(id).op == Op::GlobalToLds;
        hasAsynchronousMultiplies_ = hasAsynchronousMultiplies_ || isAsynchronous(id);
    }
}

std::string Selector::fresh(File file) {
    return fmt::format("%{}{}", "phrd"[file], counts_[file]++);
}

Location Selector::fresh(Type type) {
    Location result;
    for (int number = 0; number < type.words(); ++number)
        result.words.push_back(fresh(type.element == DataType::Bool ? predicates : words));
    return result;
}

void Selector::emitFormatted(fmt::string_view instruction, fmt::format_args arguments) {
    text_ += "    ";
    fmt::vformat_to(std::back_inserter(text_), instruction, arguments);
    text_ += ";\n";
}

std::string Selector::compute(std::string_view opcode, std::initializer_list<std::string_view> sources) {
    std::string result = fresh(words);
    emit("{} {}, {}", opcode, result, fmt::join(sources, ", "));
    return result;
}

std::string Selector::declarations() const {
    std::string text =
        fmt::format("    .reg .pred %q, %p<{}>;\n    .reg .b16 %h<{}>;\n"
                    "    .reg .b32 %t, %lds, %r<{}>;\n    .reg .b64 %d<{}>;\n",
                    counts_[predicates] + 1, counts_[halves] + 1, counts_[words] + 1, counts_[wides] + 1);
    if (kernel_.ldsBytes > 0)
        text += fmt::format("    .shared .align {} .b8 lds[{}];\n    mov.u32 %lds, lds;\n",
                            std::ranges::max(kernel_.buffers, {}, &ir::Buffer::alignment).alignment,
                            kernel_.ldsBytes);
    return text;
}

Location Selector::argument(int id) {
    const int bytes = 4 * node(id).type.words();
    int& offset = argumentOffsets_[id];
    if (offset < 0) {
        offset = roundUp(entry_.argumentBytes, bytes);
        entry_.argumentBytes = offset + bytes;
        entry_.arguments.push_back({{static_cast<int>(node(id).immediate)}, offset, bytes});
    }
    const std::string result = fresh(bytes == 8 ? wides : words);
    emit("ld.param.b{} {}, [arguments+{}]", 8 * bytes, result, offset);
    return bytes == 8 ? fromWide(result) : Location{{result}};
}

Location Selector::copyOf(int id) {
    const Registers sources = wordsOf(id);
    Location copy = fresh(node(id).type);
    for (size_t at = 0; at < sources.size(); ++at)
        emit("{} {}, {}", moveFor(node(id).type), copy.words[at], sources[at]);
    return copy;
}

std::string Selector::inAnyLane(int predicate) {
    if (node(predicate).isUniform)
        return copyOf(predicate).words[0];
    std::string any = fresh(predicates);
    emit("vote.sync.any.pred {}, {}, -1", any, wordOf(predicate));
    return any;
}

void Selector::endLoop(int id) {
    const std::string again = inAnyLane(operand(id, 0));
    // The moves happen at once, so one phi must not overwrite what another is about to take.
    std::vector<std::pair<int, Location>> moves;
    for (int position = 1; position < node(id).operandCount; position += 2) {
        const int phi = operand(id, position), next = operand(id, position + 1);
        if (locations_[phi].words == locations_[next].words && locations_[next].bit == 0)
            continue;
        if (isAsynchronous(next))
            awaitMultiplies();
        moves.emplace_back(phi, copyOf(next));
    }
    for (const auto& [phi, next] : moves)
        for (size_t at = 0; at < next.words.size(); ++at)
            emit("{} {}, {}", moveFor(node(phi).type), locations_[phi].words[at], next.words[at]);
    emit("@{} bra.uni $L{}", again, openLabels_.back());
    openLabels_.pop_back();
}

void Selector::branch(int id) {
    const Op op = node(id).op;
    awaitMultiplies();
    if (op == Op::If)
        emit("@!{} bra.uni $L{}", inAnyLane(operand(id, 0)), labels_);
    if (op == Op::Else)
        emit("bra.uni $L{}", labels_);
    if (op != Op::If) {
        text_ += fmt::format("$L{}:\n", op == Op::LoopBegin ? labels_ : openLabels_.back());
        if (op != Op::LoopBegin)
            openLabels_.pop_back();
    }
    if (op != Op::EndIf)
        openLabels_.push_back(labels_++);
}

Location Selector::select(int id) {
    const Op op = node(id).op;
    const bool readsSums = op != Op::Use && op != Op::LoopEnd && !isAsynchronous(id) &&
                           std::ranges::any_of(program_.operandsOf(id),
                                               [&](int of) { return std::ranges::count(running_, of) > 0; });
    if (readsSums || op == Op::LoopResult)
        awaitMultiplies();
    switch (op) {
    case Op::Constant: return constant(id);
    case Op::Argument: return argument(id);
    case Op::Thread: return {{compute("mov.u32", {"%tid.x"})}};
    case Op::Workgroup: return {{compute("mov.u32", {"%ctaid.x"})}};
    case Op::Arith: return arith(id);
    case Op::Extract: return extract(id);
    case Op::Concat: return concat(id);
    case Op::GlobalLoad:
    case Op::LdsLoad: return load(id);
    case Op::FirstLane: return {{compute("shfl.sync.idx.b32", {wordOf(operand(id, 0)), "0, 31, -1"})}};
    case Op::LaneXor:
        return {{compute("shfl.sync.bfly.b32",
                         {wordOf(operand(id, 0)), std::to_string(node(id).immediate), "31, -1"})}};
    case Op::MatrixMultiply: return isAsynchronous(id) ? multiplyFromLds(id) : multiply(id);
    case Op::Phi: return copyOf(operand(id, 0));
    case Op::LoopResult: return locations_[operand(id, 0)];
    case Op::GlobalStore:
    case Op::GlobalAnd:
    case Op::GlobalOr:
    case Op::LdsStore: store(id); break;
    case Op::GlobalToLds: loadToLds(id); break;
    case Op::Barrier: barrier(id); break;
    case Op::Trap: emit("trap"); break;
    case Op::Use: break;
    case Op::LoopEnd: endLoop(id); break;
    case Op::LoopBegin:
    case Op::If:
    case Op::Else:
    case Op::EndIf: branch(id); break;
    default: bug("node kind {} has no PTX", static_cast<int>(op));
    }
    return {};
}

std::string Selector::run(std::span<const int> order, bool comments) {
    for (int id : order)
        if (const Op op = node(id).op; op != Op::Use && op != Op::LoopEnd && op != Op::LoopResult)
            for (int used : program_.operandsOf(id))
                ++readers_[used];

    // The device lets the kernel start while the stream's previous one is ending, which saves about 1.5 us.
    emit("griddepcontrol.wait");
    int origin = ir::none;
    for (int id : order) {
        if (comments && node(id).origin != origin) {
            origin = node(id).origin;
            // Escaped, since the driver takes nothing but ASCII, and a name could end the line.
            std::string what = kernel_.describe(origin);
            std::ranges::replace_if(
                what, [](unsigned char c) { return c < ' ' || c > '~' || c == '\\'; }, '?');
            text_ += fmt::format("    // %{} {}\n", origin, what);
        }
        locations_[id] = select(id);
    }
    if (hasDirectLoads_) // Another workgroup is about to get this LDS.
        emit("cp.async.wait_all");
    emit("ret");

    entry_.argumentBytes = std::max(entry_.argumentBytes, 4);
    if (entry_.argumentBytes > maxArgumentBytes)
        fail<LimitError>("the kernel needs {} bytes of pointers, sizes and scalars, and the limit is {}; "
                         "split the Command",
                         entry_.argumentBytes, maxArgumentBytes);
    return std::move(text_);
}

} // namespace roller::codegen::ptx
