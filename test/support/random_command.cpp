// Picks a shape, loads a few inputs that broadcast to it, applies random operations to a growing pool of
// values, and stores the latest ones. No expression makes two random choices, so a seed means the same to any
// compiler.
#include "support/random_command.hpp"

#include <roller/elements.hpp>
#include <roller/short_form.hpp>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>

namespace roller::test {
namespace {

using namespace Operations;
using Sizes = std::vector<int64_t>;
using Value = CommandValue;
using TypeFilter = std::function<bool(DataType)>;

bool anyType(DataType) {
    return true;
}
bool isWideInteger(DataType type) {
    return isInteger(type) && bitsOf(type) >= 8;
}
bool isWideFloat(DataType type) {
    return isFloat(type) && bitsOf(type) >= 16;
}
bool isWide(DataType type) {
    return isWideInteger(type) || isWideFloat(type);
}
bool isBitwise(DataType type) {
    return isWideInteger(type) || type == DataType::Bool;
}

struct Choice {
    Value (*unary)(const Value&);
    Value (*binary)(const Value&, const Value&);
    bool (*accepts)(DataType);
};

// clang-format off
const std::vector<Choice> choices{
    {nullptr, operator+, isWide},         {nullptr, operator-, isWide},         {nullptr, operator*, isWide},
    {nullptr, operator/, isWide},         {nullptr, operator%, isWideInteger},  {nullptr, min, isWide},
    {nullptr, max, isWide},               {nullptr, operator&, isBitwise},      {nullptr, operator|, isBitwise},
    {nullptr, operator^, isBitwise},      {nullptr, operator<<, isWideInteger}, {nullptr, operator>>, isWideInteger},
    {nullptr, operator==, isWide},        {nullptr, operator!=, isBitwise},     {nullptr, operator!=, isWide},
    {nullptr, operator<, isWide},         {nullptr, operator<=, isWide},        {nullptr, operator>, isWide},
    {nullptr, operator>=, isWide},        {operator-, nullptr, isWide},         {operator~, nullptr, isBitwise},
    {abs, nullptr, isWide},               {sqrt, nullptr, isWideFloat},
};
// clang-format on

class Generator {
public:
    Generator(uint64_t seed, const RandomCommandOptions& options) : engine_(seed), options_(options) {
        job_.command = build_.command();
    }

    RandomCommand run() {
        chooseShape();
        const bool inPlace = isInPlace_ = options_.inPlace && oneIn(4);
        pool_.push_back(inPlace || !oneIn(4) ? input(type(), shape_, inPlace) : broadcastInput());
        const RandomCommand::Tensor first = job_.tensors.front();
        for (int64_t more = below(4); more > 0; --more)
            pool_.push_back(broadcastInput());
        for (int64_t steps = below(options_.maxSteps + 1); steps > 0; --steps)
            pool_.push_back(options_.reductionsAndViews && oneIn(3) ? stepAlongAxis() : step());

        for (int64_t extra = oneIn(3) ? 1 + below(2) : 0; extra > 0; --extra) {
            // An input that is overwritten may reach only outputs of its own shape.
            const Value value = pick();
            output(value, inPlace || oneIn(2) ? shape_ : Sizes(shape_.end() - value.rank(), shape_.end()));
        }
        if (inPlace)
            overwrite(first, pool_.back());
        else
            output(pool_.back(), shape_);
        return std::move(job_);
    }

private:
    int64_t below(int64_t limit) { return static_cast<int64_t>(engine_() % limit); }
    bool oneIn(int odds) { return below(odds) == 0; }
    Value emit(const Operation& operation) { return {job_.command, job_.command->addOperation(operation)}; }

    DataType type(const TypeFilter& accepts = anyType) {
        std::vector<DataType> legal;
        std::ranges::copy_if(options_.types, std::back_inserter(legal), accepts);
        const bool useAll = legal.empty();
        for (int i = 0; useAll && i <= static_cast<int>(DataType::E5M3); ++i)
            if (accepts(static_cast<DataType>(i)))
                legal.push_back(static_cast<DataType>(i));
        return legal[below(std::ssize(legal))];
    }

    std::vector<int> shuffledAxes(size_t rank) {
        std::vector<int> axes(rank);
        std::iota(axes.begin(), axes.end(), 0);
        for (size_t i = rank; i > 1; --i)
            std::swap(axes[i - 1], axes[below(static_cast<int64_t>(i))]);
        return axes;
    }

    void chooseShape() {
        shape_.resize(oneIn(8) ? below(9) : 1 + below(3));
        int64_t room = options_.maxElements;
        for (int axis : shuffledAxes(shape_.size())) {
            const int64_t limit = shape_.size() > 3 ? 4 : (oneIn(2) ? room : 20);
            shape_[axis] = 1 + below(std::max<int64_t>(std::min(limit, room), 1));
            if (oneIn(2))
                shape_[axis] -= shape_[axis] > 16 ? shape_[axis] % 16 : 0;
            room /= shape_[axis];
        }
        if (!shape_.empty() && oneIn(20))
            shape_[below(std::ssize(shape_))] = 0;
    }

    /// Raw bits, the ends of each range, small integers, and moderate values with few bits, which make ties.
    uint64_t code(DataType type) {
        const int bits = bitsOf(type);
        const uint64_t mask = ~uint64_t{0} >> (64 - bits);
        uint64_t element = engine_() & mask;
        switch (below(6)) {
        case 0:
            element = (static_cast<uint64_t>(below(5) - 2) + (element >> (bits - 1) << (bits - 1))) & mask;
            break;
        case 1:
            writeElement(type, &element, 0, std::array{0.0, -0.0, HUGE_VAL, -HUGE_VAL, 1.0, -1.0}[below(6)]);
            break;
        case 2: writeElement(type, &element, 0, static_cast<double>(below(41) - 20)); break;
        case 3:
        case 4: {
            const auto significand = static_cast<double>(below(8192) - 4096);
            writeElement(type, &element, 0, std::ldexp(significand, static_cast<int>(below(24)) - 20));
            break;
        }
        default: break;
        }
        // Makes NaNs quiet: min and max of a signalling one are not defined.
        if (const double value = readElement(type, &element, 0); std::isnan(value))
            writeElement(type, &element, 0, value);
        return element;
    }

    Number number(DataType type) { return {type, code(type) & (type == DataType::Bool ? 1 : ~uint64_t{0})}; }

    Value scalar(Number value) {
        const Value loaded = build_.scalar("", value.type);
        job_.scalars.push_back({loaded, value});
        return loaded;
    }

    Value singleValue(DataType type) {
        const Number value = number(type);
        return oneIn(2) ? build_.constant(type, value) : scalar(value);
    }

    TensorDescriptor layout(DataType type, const Sizes& sizes, bool mayRepeat) {
        std::vector<int> order = shuffledAxes(sizes.size());
        if (!oneIn(3))
            std::ranges::sort(order, std::greater());
        const bool isDense = oneIn(2);
        Sizes strides(sizes.size());
        int64_t stride = isDense || !oneIn(3) ? 1 : 2 + below(2);
        for (int axis : order) {
            strides[axis] = !isDense && mayRepeat && oneIn(8) ? 0 : stride;
            stride *= std::max<int64_t>(sizes[axis], 1);
            stride += !isDense && oneIn(2) ? below(9) : 0;
        }
        return {type, sizes, strides};
    }

    OperationTag declare(const TensorDescriptor& layout) {
        Sizes extents = layout.sizes();
        for (int64_t& extent : extents)
            extent = oneIn(8) ? extent : Tensor::anySize;
        return emit(Tensor(layout.rank(), layout.dataType(), "", extents));
    }

    /// Some tensors end where their buffer does, so that a read past the end is caught.
    RandomCommand::Tensor allocate(const TensorDescriptor& layout, bool isOutput) {
        const size_t offset = oneIn(2) ? 0 : below(17) * bytesFor(layout.dataType(), 1);
        const size_t margin = oneIn(2) ? 0 : 1 + below(16);
        std::vector<std::byte>& buffer =
            job_.buffers.emplace_back(std::max<size_t>(offset + layout.totalAllocatedBytes() + margin, 1));
        for (size_t i = 0; i < buffer.size(); ++i)
            buffer[i] = static_cast<std::byte>(0xa5 + 59 * i);
        job_.tensors.push_back({declare(layout), layout, job_.buffers.size() - 1, offset, isOutput});
        return job_.tensors.back();
    }

    Value input(DataType type, const Sizes& sizes, bool isOverwritten = false) {
        const RandomCommand::Tensor tensor = allocate(layout(type, sizes, !isOverwritten), false);
        for (int64_t i = 0; i < static_cast<int64_t>(tensor.layout.totalLogicalElements()); ++i)
            writeBits(type, &job_.buffers.back()[tensor.byteOffset], tensor.layout.offsetOf(i), code(type));
        if (!oneIn(10))
            return emit(T_Load_Linear(tensor.tag));
        const DataType gateType = this->type(isWide);
        const Value gate = scalar(oneIn(2) ? Number(gateType, 0) : number(gateType));
        return emit(T_Load_Linear(tensor.tag, gate.tag()));
    }

    Value broadcastInput() {
        const DataType elementType = type();
        Sizes sizes(shape_.begin() + (oneIn(3) ? below(std::ssize(shape_) + 1) : 0), shape_.end());
        for (int64_t& size : sizes)
            size = oneIn(6) ? 1 : size;
        if (options_.reductionsAndViews && oneIn(2))
            return viewed(elementType, sizes, 1 + below(3));
        if (!options_.permuteAndSpread || sizes.empty() || !oneIn(4))
            return input(elementType, sizes);

        if (oneIn(2))
            return permuted(elementType, sizes, 0);
        const Value like = pool_.emplace_back(input(type(), sizes));
        const auto axis = static_cast<int>(below(std::ssize(sizes)));
        const int block = std::array{2, 3, 16, 32}[below(4)];
        sizes[axis] = (sizes[axis] + block - 1) / block;
        return spread(input(elementType, sizes), like, axis, block);
    }

    Value permuted(DataType type, const Sizes& sizes, int64_t depth) {
        const std::vector<int> axes = shuffledAxes(sizes.size());
        Sizes stored(sizes.size());
        for (size_t axis = 0; axis < sizes.size(); ++axis)
            stored[axes[axis]] = sizes[axis];
        return permute(viewed(type, stored, depth), axes);
    }

    /// A value of these sizes, `depth` views or reductions away from an input.
    Value viewed(DataType type, Sizes sizes, int64_t depth) {
        const int64_t count = std::accumulate(sizes.begin(), sizes.end(), int64_t{1}, std::multiplies());
        if (depth == 0 || sizes.empty() || count > 4 * options_.maxElements)
            return input(type, sizes);
        const auto axis = static_cast<int>(below(std::ssize(sizes)));
        const int64_t size = sizes[axis], step = 1 + below(3), before = below(4), after = below(4);
        const bool hasNext = axis + 1 < std::ssize(sizes) && count != 0;
        const auto source = [&](int64_t replaced, const Sizes& by) {
            const auto at = sizes.erase(sizes.begin() + axis, sizes.begin() + axis + replaced);
            sizes.insert(at, by.begin(), by.end());
            return viewed(type, sizes, depth - 1);
        };
        switch (below(8)) {
        case 0: return slice(source(1, {before + size * step + after + 1}), axis, before, -after - 1, step);
        case 1:
            if (before + after <= size)
                return pad(source(1, {size - before - after}), axis, before, after);
            break;
        case 2:
            if (const int64_t inner = std::gcd(size, 12 * step); sizes.size() < 8)
                return flatten(source(1, {size / inner, inner}), axis, axis + 1);
            break;
        case 3:
            if (const int64_t inner = hasNext ? sizes[axis + 1] : 0; hasNext)
                return unflatten(source(2, {size * inner}), axis, {-1, inner});
            break;
        case 4:
            if (const int64_t length = hasNext ? sizes[axis + 1] : 0, dilation = 1 + after % 2; hasNext)
                return windows(source(2, {(size - 1) * step + (length - 1) * dilation + 1 + before % step}),
                               axis, length, step, dilation);
            break;
        case 5: {
            const Value indices = indicesOf({size});
            return gather(source(1, {below(24)}), axis, indices);
        }
        case 6: {
            if (size == 1)
                return cast(
                    reduced(source(1, {below(options_.maxElements / std::max<int64_t>(count, 1) + 4)}), axis,
                            {}),
                    type);
            const int block = std::array{2, 3, 8, 32}[below(count > options_.maxElements / 4 ? 2 : 4)];
            const int64_t missing = size == 0 ? 0 : below(block);
            return cast(reduced(source(1, {size * block - missing}), axis, block), type);
        }
        default: break;
        }
        return permuted(type, sizes, depth - 1);
    }

    /// Many are in range of a short axis, and many are not.
    Value indicesOf(const Sizes& sizes) {
        const Value indices = input(type(isWideInteger), sizes);
        return oneIn(2) ? indices : indices & 15;
    }

    Value reduced(const Value& value, int axis, std::optional<int> block) {
        if (!oneIn(3))
            return (oneIn(2) ? maxAlong : minAlong)(value, axis, block);
        if (!isFloat(value.type()))
            return sum(value, axis, block);
        return sum(cast(cast(value, DataType::Int8),
                        value.type() == DataType::Double ? value.type() : DataType::Float),
                   axis, block);
    }

    /// Reduces or moves the elements of a computed value, and keeps its shape.
    Value stepAlongAxis() {
        const Value value = latest();
        if (value.rank() == 0)
            return step();
        const auto axis = static_cast<int>(below(value.rank()));
        // An input that is overwritten can be reduced, but not moved.
        switch (below(isInPlace_ ? 4 : 7)) {
        case 0: return reduced(value, axis, {});
        case 1:
        case 2: {
            const Value result = reduced(value, axis, {});
            return cast(value, result.type()) - result;
        }
        case 3: {
            const int block = std::array{2, 3, 16, 32, 256}[below(5)];
            const Value result = spread(reduced(value, axis, block), value, axis, block);
            return cast(value, result.type()) - result;
        }
        case 4: {
            const int64_t shift = 1 + below(3);
            return slice(pad(value, axis, shift, 0), axis, 0, -shift);
        }
        case 5: return gather(value, axis, indicesOf({shape_.end()[axis - value.rank()]}));
        default: {
            const Value flat = flatten(value, axis, -1);
            std::vector<Value> sizes;
            for (int i = axis; i < value.rank(); ++i)
                sizes.push_back(size(value, i));
            return unflatten(cast(flat, DataType::Int64) + index(flat, axis), axis, sizes);
        }
        }
    }

    void output(const Value& value, const Sizes& sizes) {
        const Value stored = oneIn(2) ? value : cast(value, type());
        emit(T_Store_Linear(stored, allocate(layout(stored.type(), sizes, false), true).tag));
    }

    /// Through the input's own tag, or through a second tensor at the same place.
    void overwrite(RandomCommand::Tensor tensor, const Value& value) {
        const DataType original = tensor.layout.dataType();
        if (oneIn(2)) {
            tensor.layout = {type([&](DataType other) { return bitsOf(other) == bitsOf(original); }),
                             tensor.layout.sizes(), tensor.layout.strides()};
            tensor.tag = declare(tensor.layout);
        }
        tensor.isOutput = true;
        job_.tensors.push_back(tensor);
        emit(T_Store_Linear(cast(value, tensor.layout.dataType()), tensor.tag));
    }

    Value pick() { return pool_[below(std::ssize(pool_))]; }
    /// Mostly the last value, so that most operations reach an output.
    Value latest() { return oneIn(5) ? pick() : pool_.back(); }
    Value another(DataType type) { return oneIn(4) ? singleValue(type) : cast(pick(), type); }

    Value latestAs(const TypeFilter& accepts) {
        const Value value = latest();
        return accepts(value.type()) ? value : cast(value, type(accepts));
    }

    static Value withoutNan(const Value& value) {
        if (!isFloat(value.type()))
            return value;
        const Value comparable = isWide(value.type()) ? value : cast(value, DataType::Float);
        return select(comparable == comparable, value, 1); // NOLINT(misc-redundant-expression): false for NaN
    }

    Value randomWord() {
        using Mode = RandomNumberGenerator::SeedMode;
        if (!options_.randomNumbers)
            return another(DataType::UInt32);
        if (oneIn(5)) {
            const Value value = withoutNan(cast(pick(), DataType::Float));
            return oneIn(3) ? build_.threadIndex() : roundingHash(value, singleValue(DataType::UInt32));
        }
        if (!source_ || oneIn(3)) {
            const Mode mode =
                std::array{Mode::Default, Mode::PerThread, Mode::Philox, Mode::Philox}[below(4)];
            const Value seed = singleValue(mode == Mode::Philox ? DataType::UInt64 : DataType::UInt32);
            source_ = mode == Mode::Philox ? philox(seed, singleValue(DataType::UInt64)) : lfsr(seed, mode);
        }
        return randomBits(*source_);
    }

    Value conversion() {
        switch (below(4)) {
        case 0: {
            const Value value = withoutNan(latestAs([](DataType from) { return from != DataType::Bool; }));
            const auto fits = [&](DataType to) {
                return to != DataType::Bool && bitsOf(to) == bitsOf(value.type());
            };
            return withoutNan(bitcast(value, type(fits)));
        }
        case 1: {
            const DataType to = type(isFloat);
            return castNonSaturating(latest(), to);
        }
        case 2: {
            const DataType to =
                type([](DataType other) { return isFloat(other) && isSigned(other) && bitsOf(other) < 32; });
            const Value value = latest();
            return stochasticRoundWithBits(value, to, randomWord());
        }
        default: {
            const DataType to = type();
            return cast(latest(), to);
        }
        }
    }

    Value step() {
        switch (below(16)) {
        case 0:
        case 1:
        case 2: return conversion();
        case 3: {
            const Value first = latest();
            const Value second = another(first.type());
            return select(another(DataType::Bool), first, second);
        }
        case 4: {
            const Value first = latestAs(isWideFloat);
            const Value second = another(first.type());
            return fma(first, second, another(first.type()));
        }
        case 5: {
            const Value word = randomWord();
            return word ^ cast(latest(), DataType::UInt32);
        }
        case 6: {
            Value like = latest();
            if (like.rank() == 0)
                return like;
            const Value position = index(like, static_cast<int>(below(like.rank())));
            return position + cast(like, DataType::Int64);
        }
        default: {
            const Choice& choice = choices[below(std::ssize(choices))];
            const Value first = latestAs(choice.accepts);
            if (choice.unary != nullptr)
                return choice.unary(first);
            const Value second = another(first.type());
            return oneIn(2) ? choice.binary(first, second) : choice.binary(second, first);
        }
        }
    }

    std::mt19937_64 engine_;
    const RandomCommandOptions& options_;
    CommandBuilder build_;
    RandomCommand job_;
    Sizes shape_;
    bool isInPlace_ = false;
    std::vector<Value> pool_;
    std::optional<RandomSource> source_;
};

} // namespace

RandomCommand randomCommand(uint64_t seed, const RandomCommandOptions& options) {
    return Generator(seed, options).run();
}

} // namespace roller::test
