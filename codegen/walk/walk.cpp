#include "codegen/walk/walk.hpp"

#include "codegen/expand/expand.hpp"
#include "codegen/program/operators.hpp"
#include "codegen/walk/global_access.hpp"
#include "codegen/walk/lds_access.hpp"
#include "codegen/walk/reduction.hpp"
#include "lib/fail.hpp"

#include <algorithm>
#include <bit>
#include <numeric>
#include <utility>

namespace roller::codegen {
namespace {

using namespace ir;
using enum DataType;

class Walker {
public:
    Walker(Kernel& kernel, Builder& builder)
        : state_{kernel, builder, IndexEmitter(builder)}, kernel_(kernel), control_(kernel.control),
          builder_(builder), tiles_(control_.idCount()) {}

    /// Outputs come last, after every load.
    void walkBody(int parent) {
        std::vector<int> outputs, fragments;
        for (int id : control_[parent].body) {
            if (control_[id].kind == Kind::Load && control_[id].path.memory == MemoryType::VGPR) {
                fragments.push_back(id);
                continue;
            }
            loadInTurn(std::exchange(fragments, {}));
            builder_.setOrigin(id);
            if (control_[id].isOutput())
                outputs.push_back(id);
            else
                visit(id);
        }
        loadInTurn(fragments);
        if (!outputs.empty())
            writeOutputs(outputs);
    }

private:
    void visit(int id) {
        const Operation& operation = control_[id];
        Tile& result = tiles_[id];
        switch (operation.kind) {
        case Kind::ForLoop: walkLoop(id); break;
        case Kind::Conditional: walkConditional(operation); break;
        case Kind::Carry: break;
        case Kind::Constant: result = single(builder_.constant(operation.type, operation.bits)); break;
        case Kind::LoadScalar: result = single(scalarArgument(operation)); break;
        case Kind::Coordinate: result = coordinate(operation); break;
        case Kind::SeedPRNG:
            result = operation.operands.size() == 1 ? operandOf(id, 0) : assign(id, Arith::Add);
            break;
        case Kind::Assign: result = assign(id, operation.arith); break;
        case Kind::RandomNumber:
        case Kind::ConvertLayout: result = operandOf(id, 0); break;
        case Kind::Load: result = accessFor(id).load(); break;
        case Kind::LoadLDS: result = loadLds(state_, operation); break;
        case Kind::StoreLDS:
            if (const int source = operation.operands[0];
                operation.isDirect && operation.vector.size() >= control_[source].vector.size() &&
                accessFor(source).canLoadToLds())
                storeLdsDirectly(state_, operation, accessFor(source));
            else
                storeLds(state_, operation, operandOf(id, 0));
            break;
        case Kind::Barrier:
            builder_.effect(
                Op::Barrier, {}, {},
                std::bit_cast<uint64_t>(InFlight{operation.loadsInFlight, operation.multipliesInFlight}));
            break;
        case Kind::MatrixMultiply: result = multiply(id); break;
        case Kind::ReduceInWave:
            result = reduceInWave(kernel_, operation, tiles_[operation.operands[0]]);
            break;
        default: bug("{} reached code generation", kernel_.describe(id));
        }
    }

    static Tile single(Value value) {
        Tile tile(1);
        tile.set(0, value);
        return tile;
    }

    /// With its elements in the order of the user's.
    Tile operandOf(int user, int position) {
        const int source = control_[user].operands[position];
        const int from = control_[source].layout, to = control_[user].layout;
        if (from == to)
            return tiles_[source];
        const auto [entry, isNew] = matches_.try_emplace({to, from, control_[source].axes});
        if (isNew)
            entry->second = matchElements(kernel_.layouts[to], kernel_.layouts[from], control_[source].axes);
        if (entry->second.empty())
            bug("{} needs elements that other threads hold", kernel_.describe(user));
        return tiles_[source].renamed(entry->second);
    }

    GlobalAccess& accessFor(int id) { return accesses_.try_emplace(id, state_, control_[id]).first->second; }

    /// Loads finish in order, and a matrix instruction needs a part of each operand. So they advance
    /// together, by pairs, which share their cache lines.
    void loadInTurn(const std::vector<int>& loads) {
        std::vector<std::tuple<double, int, int>> turns;
        for (int id : loads) {
            tiles_[id] = Tile(kernel_.layoutOf(id).elementCount());
            for (int vector = 0, count = accessFor(id).vectors().count(); vector < count; ++vector)
                turns.emplace_back(1.0 * (vector & ~1) / count, id, vector);
        }
        std::ranges::sort(turns);
        for (const auto& [turn, id, vector] : turns) {
            builder_.setOrigin(id);
            tiles_[id].set(accessFor(id).vectors(), vector, accessFor(id).load(vector));
        }
    }

    Value scalarArgument(const Operation& operation) {
        const Index slot = kernel_.pool().argument(firstSlotOf(kernel_.command, operation.tensor));
        const Value bits = builder_.argument(slot, bitsOf(operation.type) > 32 ? UInt64 : UInt32);
        return operation.type == Bool ? notEqual(bits, 0) : builder_.extract(bits, 0, operation.type);
    }

    Tile coordinate(const Operation& operation) {
        Site site(state_, operation);
        Tile tile(site.vectors().count());
        for (int element = 0; element < site.vectors().count(); ++element) {
            if (operation.type == Bool) {
                const Value uniform = site.uniformPredicate();
                tile.set(element, uniform & site.mask(element));
                continue;
            }
            const Index index = site.at(kernel_.coordinates.valueOf(operation.dimension), element);
            tile.set(element, bitcast(bitsOf(operation.type) > 32 ? state_.indices.wide(index)
                                                                  : state_.indices.narrow(index),
                                      operation.type));
        }
        return tile;
    }

    /// Draw k is k steps from the seed; the steps are kept, so that many draws take linear time.
    Value lfsrSteps(Value seed, uint64_t count) {
        std::vector<Value>& steps = lfsrStates_.try_emplace(seed.id, 1, seed).first->second;
        while (steps.size() <= count)
            steps.push_back(apply(Arith::LfsrStep, steps.back()));
        return steps[count];
    }

    Tile assign(int id, Arith op) {
        const Operation& operation = control_[id];
        const int count = kernel_.layoutOf(id).elementCount(),
                  arity = static_cast<int>(operation.operands.size());
        const bool isSingle =
            operation.type == Float && !isConversion(op) && !packsFloats(kernel_, operation);
        const int width =
            isSingle ? 1
                     : std::gcd(count, bestWidth(op, operation.type, control_[operation.operands[0]].type));
        std::array<Tile, 4> sources;
        for (int position = 0; position < arity; ++position)
            sources.at(position) = operandOf(id, position);

        Tile tile(count);
        for (int first = 0; first < count; first += width) {
            std::array<Value, 4> operands;
            for (int position = 0; position < arity; ++position)
                operands[position] = sources[position].get(first, width);
            tile.set(first, op == Arith::LfsrStep ? lfsrSteps(operands[0], operation.bits)
                                                  : builder_.arith(op, {operation.type, width},
                                                                   std::span(operands).first(arity)));
        }
        return tile;
    }

    /// Consecutive instructions go to different sums, so that none waits for the one before.
    Tile multiply(int id) {
        const Operation& operation = control_[id];
        const Fragments& fragments = kernel_.products[operation.product].fragments;
        const MatrixInstruction& instruction = *fragments.instruction;
        const auto fragmentsIn = [&](int position, const Layout& own, int count) {
            const int size =
                count > 0 && control_[operation.operands[position]].isInPlace ? 1 : own.elementCount();
            std::vector<Value> values;
            values.reserve(count);
            for (int number = 0; number < count; ++number)
                values.push_back(tiles_[operation.operands[position]].get(number * size, size));
            return values;
        };
        const int steps = fragments.depthSteps, last = static_cast<int>(operation.operands.size()) - 1;
        const int first = fragments.isTransposed ? 1 : 0, second = 1 - first;
        const bool isScaled = last > 2;
        const std::vector<Value> a = fragmentsIn(first, instruction.a, fragments.rows * steps);
        const std::vector<Value> b = fragmentsIn(second, instruction.b, fragments.columns * steps);
        const std::vector<Value> aScales =
            fragmentsIn(2 + first, instruction.aScales, isScaled ? fragments.rows : 0);
        const std::vector<Value> bScales =
            fragmentsIn(2 + second, instruction.bScales, isScaled ? fragments.columns : 0);
        std::vector<Value> sums = fragmentsIn(last, instruction.sum, fragments.rows * fragments.columns);

        for (int step = 0; step < steps; ++step)
            for (int column = 0; column < fragments.columns; ++column)
                for (int row = 0; row < fragments.rows; ++row) {
                    Value& sum = sums[column * fragments.rows + row];
                    const std::array all{a[row * steps + step], b[column * steps + step], sum,
                                         isScaled ? aScales[row] : Value{},
                                         isScaled ? bScales[column] : Value{}};
                    const std::span<const Value> operands(all.data(), operation.operands.size());
                    sum = instruction.name.empty()
                              ? fma(all[0], joined(sum.type(), sum.type().width, [&](int) { return all[1]; }),
                                    sum)
                              : builder_.effect(Op::MatrixMultiply, sum.type(), operands, operation.product);
                }
        if (instruction.name.empty()) // Keeps them before the loads that reuse their operands' registers.
            builder_.effect(Op::Use, {}, sums);
        Tile tile(kernel_.layoutOf(id).elementCount());
        for (int number = 0; number < std::ssize(sums); ++number)
            tile.set(number * sums[0].type().width, sums[number]);
        return tile;
    }

    struct Carried {
        int id;
        Vectors vectors;
        std::vector<Value> phis;
    };

    Carried beginCarry(int id) {
        const Operation& carry = control_[id];
        const Operation& next = control_[carry.operands[1]];
        const bool isSum = next.kind == Kind::MatrixMultiply && (carry.axes & kernel_.stepAxes()) == 0 &&
                           !kernel_.products[next.product].fragments.instruction->name.empty();
        Carried carried{id, Vectors(kernel_.layoutOf(id), carry.vector, carry.repeated)};
        const Tile first = operandOf(id, 0);
        builder_.setOrigin(id);
        tiles_[id] = Tile(kernel_.layoutOf(id).elementCount());
        for (int vector = 0; vector < carried.vectors.count(); ++vector) {
            const Value value = first.get(carried.vectors, vector);
            carried.phis.push_back(
                builder_.effect(Op::Phi, value.type(), {value},
                                static_cast<uint64_t>(isSum ? PhiClass::Sum : PhiClass::Varying)));
            tiles_[id].set(carried.vectors, vector, carried.phis.back());
        }
        return carried;
    }

    void walkLoop(int id) {
        const Operation& loop = control_[id];
        const Dimension& counter = kernel_.coordinates[loop.dimension];
        const Value step =
            builder_.effect(Op::Phi, UInt32, {builder_.u32(0)}, static_cast<uint64_t>(PhiClass::Uniform));
        const bool counts = !kernel_.pool().valueOf(counter.value);
        if (counts)
            state_.indices.bindLoop(counter.value, step);
        std::vector<Carried> carries;
        std::vector<int> advancing;
        for (int child : loop.body) {
            if (control_[child].kind == Kind::Carry)
                carries.push_back(beginCarry(child));
            if (control_[child].kind == Kind::Load && counts &&
                accessFor(child).carryDescriptor(counter.value))
                advancing.push_back(child);
        }

        // What is hoisted out of an outer loop saves little, and holds registers all through the inner one.
        const bool isOuter =
            std::ranges::any_of(loop.body, [&](int child) { return control_[child].kind == Kind::ForLoop; });
        if (kernel_.pool().rangeOf(*counter.extent).max > UINT32_MAX) {
            builder_.effect(Op::If, {}, {state_.indices.wide(*counter.extent) > UINT32_MAX});
            builder_.effect(Op::Trap);
            builder_.effect(Op::EndIf);
        }
        const bool maySkip = kernel_.pool().rangeOf(*counter.extent).min == 0;
        if (maySkip)
            builder_.effect(Op::If, {}, {notEqual(state_.indices.narrow(*counter.extent), 0)});
        builder_.effect(Op::LoopBegin, {}, {}, isOuter ? 1 : 0);
        walkBody(id);

        builder_.setOrigin(id);
        std::vector<Value> ends(1);
        for (const auto& [carry, vectors, phis] : carries) {
            const Tile next = operandOf(carry, 1);
            for (int vector = 0; vector < vectors.count(); ++vector)
                ends.insert(ends.end(), {phis[vector], next.get(vectors, vector)});
        }
        for (int load : advancing)
            std::ranges::copy(accessFor(load).nextDescriptor(counter.value), std::back_inserter(ends));
        // All that reads the counter comes before its increment, so that it needs one register.
        builder_.effect(Op::Use, {}, std::span(ends).subspan(1));
        ends.insert(ends.end(), {step, step + 1});
        ends[0] = ends.back() < state_.indices.narrow(*counter.extent);
        builder_.effect(Op::LoopEnd, {}, ends);
        if (maySkip)
            builder_.effect(Op::EndIf);

        for (const auto& [carry, vectors, phis] : carries)
            for (int vector = 0; vector < vectors.count(); ++vector)
                tiles_[carry].set(vectors, vector,
                                  builder_.effect(Op::LoopResult, phis[vector].type(), {phis[vector]}));
    }

    void walkConditional(const Operation& operation) {
        builder_.effect(Op::If, {},
                        {state_.indices.predicate(kernel_.coordinates.valueOf(operation.dimension))});
        walkBody(operation.body[0]);
        builder_.effect(Op::Else);
        walkBody(operation.body[1]);
        builder_.effect(Op::EndIf);
    }

    void checkAssertion(int id) {
        Site site(state_, control_[id]);
        const Tile condition = operandOf(id, 0);
        Value fails = builder_.boolean(false);
        for (int element = 0; element < site.vectors().count(); ++element) {
            const Value counts = site.predicate(element);
            fails = fails | (counts & ~condition.get(element));
        }
        builder_.effect(Op::If, {}, {fails & site.uniformPredicate()});
        builder_.effect(Op::Trap);
        builder_.effect(Op::EndIf);
    }

    /// Outputs advance together, a few elements at a time, which keeps what they share short-lived. All of
    /// their values are computed before any is stored, since an output may overwrite another's input.
    void writeOutputs(std::vector<int> outputs) {
        std::vector<int> digits;
        std::vector<Tile> values;
        std::erase_if(outputs, [&](int id) {
            builder_.setOrigin(id);
            if (control_[id].kind == Kind::Assert)
                checkAssertion(id);
            return control_[id].kind == Kind::Assert;
        });
        for (int id : outputs) {
            values.push_back(operandOf(id, 0));
            for (int digit : control_[id].vector)
                if (std::ranges::count(digits, digit) == 0)
                    digits.push_back(digit);
        }
        if (outputs.empty())
            return;

        const Layout& layout = kernel_.layoutOf(outputs[0]);
        const Vectors chunks(layout, digits);
        std::vector<int> chunkOf(layout.elementCount());
        for (int chunk = 0; chunk < chunks.count(); ++chunk)
            for (int lane = 0; lane < chunks.width(); ++lane)
                chunkOf[chunks.element(chunk, lane)] = chunk;
        struct Write {
            int output, vector;
        };
        std::vector<std::vector<Write>> writes(chunks.count());
        for (int output = 0; output < std::ssize(outputs); ++output) {
            const Vectors& vectors = accessFor(outputs[output]).vectors();
            for (int vector = 0; vector < vectors.count(); ++vector)
                writes[chunkOf[vectors.element(vector)]].push_back({output, vector});
        }

        for (const std::vector<Write>& chunk : writes) {
            std::vector<Value> data;
            for (const auto& [output, vector] : chunk) {
                builder_.setOrigin(outputs[output]);
                data.push_back(values[output].get(accessFor(outputs[output]).vectors(), vector));
            }
            if (outputs.size() > 1)
                builder_.effect(Op::Use, {}, data);
            for (size_t at = 0; at < chunk.size(); ++at) {
                builder_.setOrigin(outputs[chunk[at].output]);
                accessFor(outputs[chunk[at].output]).store(chunk[at].vector, data[at]);
            }
        }
    }

    WalkState state_;
    Kernel& kernel_;
    const ControlGraph& control_;
    Builder& builder_;
    std::vector<Tile> tiles_;
    std::map<int, GlobalAccess> accesses_;
    std::map<std::tuple<int, int, AxisSet>, std::vector<int>> matches_;
    std::map<int, std::vector<Value>> lfsrStates_;
};

} // namespace

Program walk(Kernel& kernel, const Abilities& abilities) {
    Builder builder(abilities, kernel.pool());
    Walker(kernel, builder).walkBody(ControlGraph::root);
    return builder.finish();
}

} // namespace roller::codegen
