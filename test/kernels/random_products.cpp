// Random Commands with products among broadcasts, transposes and several outputs, against the interpreter.
#include "kernels/problem.hpp"

#include "support/catch.hpp"
#include "support/seeds.hpp"

#include <roller/roller.hpp>

using namespace roller;
using namespace roller::test;
using enum DataType;

namespace {

/// Every value is a Float that holds a small integer.
class Generator {
public:
    explicit Generator(uint64_t seed) : dice_(seed) {
        for (int64_t& size : sizes_)
            size = dice_.pick({1, dice_.between(2, 20), dice_.between(21, 90), 32, 64});
    }

    std::shared_ptr<Command> build() {
        const Dimensions shape = dice_.oneIn(4) ? Dimensions{dice_.between(1, 3), anySize(), anySize()}
                                                : Dimensions{anySize(), anySize()};
        addOutput(product(shape, 3));
        while (dice_.oneIn(3))
            addOutput(dice_.oneIn(2) ? made_[dice_.between(0, static_cast<int>(made_.size()) - 1)]
                                     : value(shape, 2));
        return builder_.command();
    }

    void bind(Problem& problem) {
        for (const auto& [tag, shape] : inputs_)
            problem.input(tag, shape, stridesFor(shape));
        for (const auto& [tag, shape] : outputs_)
            problem.output(tag, shape, stridesFor(shape));
    }

private:
    struct Shaped {
        CommandValue value;
        Dimensions shape;
    };

    int64_t anySize() { return sizes_[dice_.between(0, static_cast<int>(sizes_.size()) - 1)]; }

    Dimensions stridesFor(const Dimensions& shape) {
        std::vector<int> order(shape.size());
        std::iota(order.rbegin(), order.rend(), 0);
        if (order.size() > 1 && dice_.oneIn(2))
            std::swap(order[0], order[dice_.between(1, static_cast<int>(order.size()) - 1)]);
        Dimensions strides(std::vector<int64_t>(shape.size()));
        int64_t stride = dice_.oneIn(8) ? 2 : 1;
        for (int axis : order) {
            strides[axis] = stride;
            stride = stride * shape[axis] + dice_.pick({0, 0, 3});
        }
        return strides;
    }

    void addOutput(const Shaped& result) {
        outputs_.emplace_back(builder_.output("", Float, result.value), result.shape);
    }

    Shaped input(const Dimensions& shape) {
        const CommandValue loaded =
            builder_.input("", dice_.pick({Half, BFloat16, Float, Int8}), static_cast<int>(shape.size()));
        inputs_.emplace_back(loaded, shape);
        return {cast(loaded, Float), shape};
    }

    /// A shape that broadcasts to the given one.
    Dimensions smaller(Dimensions shape) {
        shape.erase(shape.begin(), shape.begin() + dice_.between(0, static_cast<int>(shape.size())));
        for (int64_t& size : shape)
            size = dice_.oneIn(3) ? 1 : size;
        return shape;
    }

    Shaped product(const Dimensions& shape, int depth) {
        Dimensions left = shape, right = shape;
        left.back() = right.end()[-2] = anySize();
        if (right.size() > 2 && dice_.oneIn(2))
            right.erase(right.begin());
        const DataType type = dice_.pick({Half, BFloat16, Float});
        const CommandValue a = cast(clamp(value(left, depth - 1).value, -4, 4), type);
        return {matmul(a, cast(clamp(value(right, depth - 1).value, -4, 4), type)), shape};
    }

    Shaped fresh(const Dimensions& shape, int depth) {
        const int choice = depth <= 0 ? 0 : dice_.between(0, 6);
        if (choice == 1 || choice == 2) {
            const CommandValue whole = value(shape, depth - 1).value,
                               part = value(smaller(shape), depth - 1).value;
            return {choice == 1 ? whole + part : select(whole > part, part, whole * 2), shape};
        }
        if (choice == 3 && !shape.empty()) {
            const CommandValue whole = value(shape, depth - 1).value;
            return {whole + cast(index(whole, -1) & 3, Float), shape};
        }
        if (choice == 4 && shape.size() > 1) {
            std::vector<int> axes(shape.size());
            std::iota(axes.begin(), axes.end(), 0);
            const size_t first = axes.size() == 3 && dice_.oneIn(3) ? 0 : axes.size() - 2;
            Dimensions swapped = shape;
            std::swap(axes[first], axes.back());
            std::swap(swapped[first], swapped.back());
            return {permute(value(swapped, depth - 1).value, axes), shape};
        }
        return choice == 5 && shape.size() > 1 ? product(shape, depth) : input(shape);
    }

    Shaped value(const Dimensions& shape, int depth) {
        for (const Shaped& old : made_)
            if (old.shape == shape && dice_.oneIn(3))
                return old;
        Shaped result = fresh(shape, depth);
        return made_.emplace_back(std::move(result));
    }

    Dice dice_;
    std::array<int64_t, 3> sizes_{};
    CommandBuilder builder_;
    std::vector<Shaped> made_;
    std::vector<std::pair<Operations::OperationTag, Dimensions>> inputs_, outputs_;
};

} // namespace

TEST_CASE("Random Commands with products agree with the interpreter", "[gpu][gemm][property]") {
    const Target target = GENERATE(from_range(allTargets));
    Harness harness(target);
    int refused = 0;
    const std::vector<uint64_t> seeds = propertySeeds(60);
    for (uint64_t seed : seeds) {
        Generator generator(seed * allTargets.size() + static_cast<uint64_t>(target));
        const std::shared_ptr<Command> command = generator.build();
        Problem problem(harness, command);
        generator.bind(problem);
        INFO(toString(target) << ", seed " << seed << "\n" << command->toString());
        try {
            problem.check({}, seed % 8 != 0);
        } catch (const std::exception& error) {
            CHECK_THAT(error.what(), ContainsSubstring("cannot be one kernel"));
            ++refused;
        }
    }
    CHECK(refused <= 1 + std::ssize(seeds) / 10);
}
