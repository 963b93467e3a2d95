// The digits of the operand's layout say where a row lies. For 4096 elements in 256 threads,
//     elements: 8 by 1, 2 by 2048        threads: 64 by 8 (lanes), 4 by 512 (waves),
// each thread combines its 16 elements, and six exchanges combine the lanes. The digit of the waves then
// becomes an axis of four elements, which a ConvertLayout brings to every thread.
#include "passes/editing.hpp"
#include "passes/passes.hpp"
#include "passes/tile_coordinates.hpp"

#include "lib/fail.hpp"
#include "lib/integers.hpp"

#include <algorithm>
#include <utility>

namespace roller::passes {
namespace {

using namespace ir;

class ReductionLowerer {
public:
    explicit ReductionLowerer(Kernel& kernel) : kernel_(kernel), control_(kernel.control), tiles_(kernel) {}

    /// A Reduce whose axis has a loop stands in that loop, and ends after it, unless it is of blocks.
    void lowerBody(int parent, std::vector<int>& before, std::vector<int>& after) {
        std::vector<int> body;
        for (int id : std::vector(control_[parent].body)) {
            std::vector<int> following;
            if (control_[id].kind == Kind::ForLoop)
                lowerBody(id, body, following);
            if (control_[id].kind != Kind::Reduce) {
                body.push_back(id);
                body.insert(body.end(), following.begin(), following.end());
                continue;
            }
            reduce_ = control_[id];
            body_ = &body;
            int value = inThread(reduce_.operands[0]);
            if (const Axis& axis = kernel_.axes[reduce_.reduced.axis];
                axis.isContracted && !axis.isHeld && reduce_.reduced.to == 0) {
                value = carried(value, before);
                body_ = &after;
            }
            control_[id] = acrossThreads(value);
            body_->push_back(id);
        }
        control_[parent].body = std::move(body);
    }

private:
    enum class Place : uint8_t { Elsewhere, Below, Inside, Above };

    Place placeOf(const Digit& digit) const {
        const auto [axis, from, to] = reduce_.reduced;
        if (digit.axis != axis)
            return Place::Elsewhere;
        for (int bound : {from, to})
            if (bound > 1 &&
                (digit.weight < bound ? bound % (digit.weight * digit.extent) : digit.weight % bound) != 0)
                fail<ParameterError>(
                    "{} works in blocks of {}, which this tile and these waves cut; use powers of two",
                    describe(nodesOf(kernel_.command), reduce_.tag), bound);
        return digit.weight < from             ? Place::Below
               : to != 0 && digit.weight >= to ? Place::Above
                                               : Place::Inside;
    }

    Operation step(Kind kind, std::vector<int> operands, const Layout& layout) {
        const AxisSet axes = operands.empty() ? 0 : control_[operands[0]].axes;
        return {.kind = kind,
                .type = reduce_.type,
                .operands = std::move(operands),
                .axes = axes,
                .tag = reduce_.tag,
                .layout = kernel_.addLayout(layout),
                .arith = reduce_.arith};
    }
    int add(Operation operation) { return body_->emplace_back(control_.add(std::move(operation))); }

    int identity() {
        Operation constant = step(Kind::Constant, {}, {});
        constant.bits = identityOf(reduce_.arith, reduce_.type);
        return control_.add(std::move(constant));
    }

    int inThread(int value) {
        Layout layout = kernel_.layoutOf(value);
        if (std::erase_if(layout.elements,
                          [&](const Digit& digit) { return placeOf(digit) == Place::Below; }) > 0)
            value = add(step(Kind::ConvertLayout, {value}, layout));
        std::vector<int> inside;
        for (int position = 0; position < std::ssize(layout.elements); ++position)
            if (placeOf(layout.elements[position]) == Place::Inside)
                inside.push_back(position);
        std::erase_if(layout.elements, [&](const Digit& digit) { return placeOf(digit) == Place::Inside; });
        Operation folded = step(Kind::ReduceInWave, {value}, layout);
        folded.vector = std::move(inside);
        return add(std::move(folded));
    }

    int carried(int value, std::vector<int>& before) {
        const Layout layout = kernel_.layoutOf(value);
        Operation carry = step(Kind::Carry, {value}, layout);
        carry.operands = {before.emplace_back(identity())};
        const int id = *body_->insert(body_->begin(), control_.add(std::move(carry)));
        const int next = add(step(Kind::Assign, {id, value}, layout));
        control_[id].operands.push_back(next);
        return id;
    }

    /// A result that is the same for all threads is wanted in idle ones too, so they take part, with nothing.
    int withIdleThreads(int value) {
        const Layout layout = kernel_.layoutOf(value);
        Operation isBusy = step(Kind::Coordinate, {}, layout);
        isBusy.type = DataType::Bool;
        isBusy.guards = tiles_.idleGuardsOf(isBusy.layout);
        if (isBusy.guards.empty())
            return value;
        Operation chosen = step(Kind::Assign, {value}, layout);
        chosen.arith = Arith::Select;
        chosen.operands = {add(std::move(isBusy)), value, body_->emplace_back(identity())};
        return add(std::move(chosen));
    }

    int axisOf(const std::string& name, int size) {
        const auto [entry, isNew] = axes_.try_emplace({name, size});
        if (isNew) {
            entry->second = kernel_.addAxis(name, kernel_.pool().constant(size), false);
            kernel_.plan.tile.push_back(size);
        }
        return entry->second;
    }

    /// Returns the last step.
    Operation acrossThreads(int value) {
        const Layout& result = kernel_.layouts[reduce_.layout];
        const bool joinsIdle = result.threads.empty();
        value = joinsIdle ? withIdleThreads(value) : value;
        const Layout layout = kernel_.layoutOf(value);
        Layout primes;
        for (const Digit& digit : layout.threads)
            primes.addElements(digit);

        Operation last = step(Kind::ReduceInWave, {value}, result);
        std::vector<size_t> far;
        int parts = 1, stride = 1;
        for (size_t at = 0; at < primes.elements.size(); stride *= primes.elements[at++].extent) {
            Digit& digit = primes.elements[at];
            const Place place = joinsIdle && digit.axis == Digit::idle ? Place::Inside : placeOf(digit);
            if (place == Place::Inside &&
                (digit.extent != 2 || !isPowerOfTwo(stride) || stride >= kernel_.target->waveSize)) {
                far.push_back(at);
                digit.weight = std::exchange(parts, parts * digit.extent);
            } else if (place == Place::Inside) {
                last.bits |= stride;
            }
            digit.axis = place == Place::Inside || place == Place::Below ? Digit::copies : digit.axis;
        }
        if (!far.empty())
            last = acrossWaves(std::move(last), layout.elements, primes.elements, far, parts);
        last.axes = reduce_.axes;
        last.layout = reduce_.layout;
        for (int position = 0; position < std::ssize(result.elements); ++position)
            if (placeOf(result.elements[position]) == Place::Inside)
                last.repeated.push_back(position);
        return last;
    }

    /// The digits of `threads` at `far` tell apart the `parts` partial results that are left.
    Operation acrossWaves(Operation inWave, const std::vector<Digit>& elements,
                          const std::vector<Digit>& threads, const std::vector<size_t>& far, int parts) {
        const auto [axis, from, to] = reduce_.reduced;
        const int part = axisOf("part", parts),
                  block = to != 0 ? axisOf("block", kernel_.plan.tile[axis] / to) : part;
        const auto compact = [&, axis = axis, to = to](Digit digit) {
            return digit.axis == axis ? Digit{block, digit.extent, digit.weight / to} : digit;
        };
        Layout writer, reader;
        reader.addElements({part, parts, 1});
        Operation last = step(Kind::ReduceInWave, {}, {});
        while (last.vector.size() < reader.elements.size())
            last.vector.push_back(static_cast<int>(last.vector.size()));
        for (const Digit& digit : elements)
            reader.elements.push_back(writer.elements.emplace_back(compact(digit)));
        for (size_t at = 0; at < threads.size(); ++at) {
            const Digit digit = compact(threads[at]);
            writer.addThreads(std::ranges::count(far, at) > 0 ? Digit{part, digit.extent, digit.weight}
                                                              : digit);
            reader.addThreads(digit);
        }
        inWave.axes = (inWave.axes & ~only(axis)) | only(part) | only(block);
        inWave.layout = kernel_.addLayout(writer);
        last.operands = {add(step(Kind::ConvertLayout, {add(std::move(inWave))}, reader))};
        return last;
    }

    Kernel& kernel_;
    ControlGraph& control_;
    TileCoordinates tiles_;
    Operation reduce_;
    std::vector<int>* body_ = nullptr; ///< where its steps go
    std::map<std::pair<std::string, int>, int> axes_;
};

/// Reductions that do not depend on each other go through LDS together, and so share a barrier.
void groupExchanges(ControlGraph& control) {
    std::vector<int>& body = control[ControlGraph::root].body;
    if (!control.operations(Kind::ForLoop).empty())
        return;
    std::vector<int> rounds(control.idCount());
    for (int id : body) {
        for (int operand : control[id].operands)
            rounds[id] = std::max(rounds[id], rounds[operand]);
        rounds[id] += control[id].kind == Kind::ConvertLayout ? 1 : 0;
    }
    std::ranges::stable_sort(body, {},
                             [&](int id) { return control[id].isOutput() ? INT32_MAX : rounds[id]; });
}

} // namespace

void lowerReductions(Kernel& kernel) {
    std::vector<int> outside;
    ReductionLowerer(kernel).lowerBody(ControlGraph::root, outside, outside);
    groupExchanges(kernel.control);
}

} // namespace roller::passes
