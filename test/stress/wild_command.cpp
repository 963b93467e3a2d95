// Each call goes first to a twin whose sizes are fixed. That one refuses what would not fit at launch, and
// knows the shape of the output.
#include "wild_command.hpp"

#include "lib/command/shapes.hpp"
#include "support/catch.hpp"
#include "support/seeds.hpp"

#include <roller/error.hpp>

#include <fmt/core.h>

namespace roller::test {
namespace {

using namespace Operations;

class Maker {
public:
    Maker(uint64_t seed, int growth) : dice_(seed) {
        for (int64_t& size : sizes_) {
            size = dice_.oneIn(30) ? 0 : dice_.pick({1, 2, 3, 4, 6, 8, 17, 32, 70});
            size += size > 1 ? growth : 0;
        }
    }

    WildCommand make() && {
        for (int count = dice_.between(1, 3); count > 0; --count) {
            std::vector<int64_t> sizes(dice_.between(1, 3));
            for (int64_t& size : sizes)
                size = dice_.oneIn(6) ? 1 : sizes_[dice_.between(0, 2)];
            keep(add(T_Load_Tiled(declare(sizes))));
        }
        for (int count = dice_.between(1, 10); count > 0; --count)
            keep(dice_.oneIn(12) ? loop() : dice_.oneIn(8) ? product() : add(anyOperation()));

        const OperationTag last = values_.back();
        add(T_Store_Tiled(last, declare(shapeOf(last))));
        for (const WildCommand::Tensor& input : job_.tensors)
            if (input.sizes == job_.tensors.back().sizes && dice_.oneIn(2))
                job_.tensors.back().buffer = input.buffer;
        return std::move(job_);
    }

private:
    std::vector<int64_t> shapeOf(OperationTag tag) const { return nodesOf(twin_)[tag.index()].extents; }

    OperationTag declare(const std::vector<int64_t>& sizes) {
        const int rank = static_cast<int>(sizes.size());
        twin_.addOperation(Tensor(rank, DataType::Int32, "", sizes));
        job_.tensors.push_back({job_.command.addOperation(Tensor(rank, DataType::Int32)), sizes,
                                static_cast<int>(job_.tensors.size())});
        return job_.tensors.back().tag;
    }

    /// The tag is unset if the operation is refused.
    OperationTag add(const Operation& operation) {
        const std::string before = twin_.toString();
        try {
            twin_.addOperation(operation);
        } catch (const RequestError&) {
            REQUIRE(twin_.toString() == before);
            return {};
        }
        return job_.command.addOperation(operation);
    }

    void keep(OperationTag tag) {
        if (!tag.isSet())
            return;
        const std::vector<int64_t> sizes = shapeOf(tag);
        const bool isSmall = elementCount(sizes) <= 500'000 &&
                             std::ranges::all_of(sizes, [](int64_t size) { return size <= 500'000; });
        if (isSmall && twin_.typeOf(tag) == DataType::Int32)
            values_.push_back(tag);
    }

    OperationTag value() {
        if (dice_.oneIn(30))
            return OperationTag(dice_.between(-2, twin_.getNextTag().index() + 1));
        return dice_.oneIn(3) ? values_[dice_.between(0, static_cast<int>(values_.size()) - 1)]
                              : values_.back();
    }
    int small(int low, int high) {
        return dice_.oneIn(40) ? dice_.pick({INT32_MIN, -9, -1, 0, 9, INT32_MAX}) : dice_.between(low, high);
    }
    int64_t wide(int low, int high) {
        return dice_.oneIn(40) ? dice_.pick({INT64_MIN, INT64_MAX, int64_t{1} << 44}) : small(low, high);
    }
    int axis() { return small(-2, 1); }
    AxisSize size() { return dice_.oneIn(3) ? AxisSize(add(Size{value(), axis()})) : AxisSize(wide(1, 4)); }
    OperationTag integer(const Operation& operation) { return add(E_Cvt(add(operation), DataType::Int32)); }

    // Braces fix the order in which the dice are thrown.
    Operation anyOperation() {
        switch (dice_.between(0, 14)) {
        case 0:
            return Permute{value(),
                           dice_.pick<std::vector<int>>({{1, 0}, {1, 0}, {2, 0, 1}, {0, 2, 1}, {0, 0}})};
        case 1: return Broadcast{value(), value()};
        case 2:
        case 3: return Reduce{static_cast<Reduce::Kind>(dice_.between(0, 3)), value(), axis()};
        case 4: {
            const Spread spread{value(), value(), axis(), dice_.oneIn(4) ? small(1, 5) : 16};
            const OperationTag blocks =
                add(Reduce(Reduce::Kind::Max, spread.like, spread.axis, spread.block));
            keep(blocks);
            return dice_.oneIn(4) ? spread : Spread(blocks, spread.like, spread.axis, spread.block);
        }
        case 5: return Reshape{value(), axis(), small(0, 2), {int64_t{-1}}};
        case 6: return Reshape{value(), axis(), small(1, 2), {size(), dice_.oneIn(3) ? size() : int64_t{-1}}};
        case 7:
            return Slice{value(), axis(), wide(-3, 2), dice_.oneIn(2) ? Slice::toEnd : wide(-2, 9),
                         wide(1, 3)};
        case 8: return Pad{value(), axis(), wide(0, 2), wide(0, 3)};
        case 9: return Window{value(), axis(), size(), wide(1, 3), wide(1, 2)};
        case 10: return Gather{value(), value(), axis()};
        case 11: return XOp{Arith::Add, {value(), integer(Coordinate{value(), axis()})}};
        case 12: return XOp{Arith::Mul, {value(), integer(Size{value(), axis()})}};
        default: return XOp{dice_.pick({Arith::Add, Arith::Sub, Arith::Max, Arith::Fma}), {value(), value()}};
        }
    }

    OperationTag product() {
        const OperationTag a = add(E_Cvt(value(), DataType::Int8)), b = add(E_Cvt(value(), DataType::Int8));
        const OperationTag plain = add(T_Mul(a, b));
        return plain.isSet() ? plain : add(T_Mul(a, add(Permute(b, {1, 0}))));
    }

    /// A sum along an axis, block by block. A loop that cannot be closed is taken back.
    OperationTag loop() {
        const std::pair before(twin_, job_.command);
        const OperationTag like = value(), other = value();
        const int along = axis();
        const auto sum = [&](OperationTag tag) { return add(Reduce(Reduce::Kind::Sum, tag, along)); };
        const OperationTag first = sum(like);
        const auto end = dice_.oneIn(2) ? std::optional(add(Coordinate(first, axis()))) : std::nullopt;
        const OperationTag loop = add(Loop(like, along, dice_.pick({16, 16, 64, 5}), {}, end));
        const OperationTag carry = add(Carry(first, loop));
        const OperationTag result =
            add(LoopResult(carry, add(E_Add(carry, sum(add(LoopBlock(other, loop, along)))))));
        if (!result.isSet())
            std::tie(twin_, job_.command) = before;
        return result;
    }

    Dice dice_;
    std::array<int64_t, 3> sizes_{};
    WildCommand job_;
    Command twin_;
    std::vector<OperationTag> values_;
};

} // namespace

CommandArguments WildCommand::arguments(const std::function<const void*(int)>& place) const {
    CommandArguments result = command.createArguments();
    for (const Tensor& tensor : tensors)
        result.setTensor(tensor.tag, place(tensor.buffer), tensor.sizes);
    return result;
}

std::string WildCommand::toString() const {
    std::string text = command.toString();
    for (const auto& [tag, sizes, buffer] : tensors)
        text += fmt::format("%{} has sizes {} in buffer {}\n", tag.index(), formatSizes(sizes), buffer);
    return text;
}

WildCommand wildCommand(uint64_t seed, int growth) {
    return Maker(seed, growth).make();
}

} // namespace roller::test
