// What a Command and its arguments accept and refuse.
#include "helpers.hpp"

#include "lib/command/node.hpp"

#include <roller/kernels.hpp>

#include <random>
#include <set>

using namespace roller;
using namespace roller::Operations;
using enum DataType;

namespace {

/// The checks never read memory, so any address will do.
const void* at(uintptr_t address) {
    return reinterpret_cast<const void*>(address); // NOLINT(performance-no-int-to-ptr)
}

} // namespace

TEST_CASE("A refused operation names its cause and changes nothing", "[command]") {
    using Mode = RandomNumberGenerator::SeedMode;
    Command command;
    const auto tensor = command.addOperation(Tensor(2, Float, "x", {Tensor::anySize, 3}));
    const auto x = command.addOperation(T_Load_Tiled(tensor));
    const auto half = command.addOperation(Tensor(2, Half, "h"));
    const auto h = command.addOperation(T_Load_Linear(half));
    const auto four =
        command.addOperation(T_Load_Linear(command.addOperation(Tensor(2, Float, "four", {4, 4}))));
    const auto fp8 = command.addOperation(E_Cvt(x, FP8));
    const auto seed = command.addOperation(Constant(UInt32, 1));
    const auto thread = command.addOperation(ThreadIndex());
    const auto vector = command.addOperation(Tensor(1, Float));
    command.addOperation(T_Store_Tiled(h, half));
    const std::string before = command.toString();

    const std::vector<std::pair<Operation, std::string>> cases{
        {Tensor(9, Float), "rank 9; the ranks are 0 to 8"},
        {Tensor(2, Float, "", {1}), "rank 2 but 1 extents"},
        {Tensor(1, Float, "", {-2}), "extent -2"},
        {Constant(UInt8, 256), "256, which u8 cannot hold"},
        {Constant(Int64, 0x1p63), "cannot hold"},
        {Constant(FP4, Number(FP4, 16)), "code 0x10"},
        {T_Load_Scalar(tensor), "needs a Scalar, but got tensor 'x' (tag 0)"},
        {T_Load_Tiled(tensor, x), "a Scalar as its gate"},
        {T_Load_Tiled(half), "use the stored value"},
        {T_Store_Tiled(h, half), "stored to once"},
        {T_Store_Tiled(h, tensor), "convert the value with E_Cvt"},
        {T_Store_Tiled(x, vector), "rank may not exceed"},
        {T_Store_Tiled(four, tensor), "size 4, from axis 1 of tensor 'four'"},
        {E_Add(x, OperationTag(99)), "E_Add (tag 11) uses the unknown tag 99"},
        {E_Add(x, OperationTag(11)), "unknown tag 11"},
        {E_Add(x, {}), "never set"},
        {E_Add(x, tensor), "load it with"},
        {E_Add(x, h), "mixes T_Load of 'x' (tag 1) of type f32 with T_Load of 'h' (tag 3) of type f16"},
        {E_Add(x, four), "size 3, from axis 1 of tensor 'x' (tag 0) with sizes [?, 3], against size 4"},
        {E_Mul(fp8, fp8), "of type e4m3; the types are i8, u8"},
        {E_Exp(seed), "the types are f32, f16, bf16"},
        {E_Select(x, x, x), "needs bool"},
        {E_Bitcast(x, Half), "sizes must be equal"},
        {E_CvtStochastic(x, seed, Float), "the types are f16, bf16, e4m3"},
        {E_CvtStochastic(h, seed, FP8), "needs f32"},
        {E_RandomNumber(seed), "needs a RandomNumberGenerator"},
        {XOp{Arith::MulHigh, {seed, seed}}, "malformed"},
        {T_Mul(x, four), "contracted axes must have equal sizes"},
        {T_Mul(x, seed), "rank 2 or more"},
        {Permute(x, {0, 0}), "each axis once"},
        {Coordinate(x, 2), "the axes are -2 to 1"},
        {Spread(four, x, 1, 2), "in blocks of 2, the first must be 2"},
        {Spread(x, x, 1, 0), "blocks of 0"},
        {Assert(x), "needs bool"},
        {RandomNumberGenerator(seed, Mode::Philox), "needs u64"},
        {RandomNumberGenerator(seed, Mode::Default, seed), "only SeedMode::Philox"},
        {RandomNumberGenerator(thread), "differs from element to element"},
        {T_Execute(x), "getNextTag()"},
    };
    for (const auto& refused : cases)
        CHECK_REFUSED(CommandError, command.addOperation(refused.first), refused.second);
    CHECK(command.toString() == before);
}

TEST_CASE("A T_Execute joins whole or not at all, and draws are numbered in order", "[command]") {
    Command command;
    const auto generator = command.addOperation(RandomNumberGenerator(
        command.addOperation(Constant(UInt32, 1)), RandomNumberGenerator::SeedMode::PerThread));
    T_Execute execute(command.getNextTag());
    const auto first = execute.addXOp(E_RandomNumber(generator));
    const auto second = execute.addXOp(E_RandomNumber(generator));
    const auto sum = execute.addXOp(E_Add(first, second));
    T_Execute broken = execute;
    broken.addXOp(E_Sqrt(sum));

    const Command copy = command;
    CHECK_THROWS_AS(command.addOperation(broken), CommandError);
    CHECK(command.addOperation(std::make_shared<Operation>(execute)) == execute.tag());
    CHECK(nodesOf(command)[first.index()].ordinal == 0);
    CHECK(nodesOf(command)[second.index()].ordinal == 1);
    CHECK(nodesOf(command)[sum.index()].perElement);
    CHECK(nodesOf(copy).size() == 2);
}

TEST_CASE("The short form widens only where nothing is lost", "[command]") {
    CommandBuilder build;
    const auto of = [&](DataType type) { return build.input("", type, 1); };
    CHECK((2 * of(Half) + 0.5).type() == Half);
    CHECK((of(BFloat16) + of(Float)).type() == Float);
    CHECK((of(UInt8) * of(Int16)).type() == Int16);
    CHECK(select(of(Int8) < 0, 0, of(FP4)).type() == FP4);
    CHECK_REFUSED(CommandError, of(Half) + of(BFloat16), "cast one");
    CHECK_REFUSED(CommandError, of(Half) * of(E5M3), "cast one");
    CHECK_REFUSED(CommandError, of(Int8) + of(UInt32), "cast one");
    CHECK_REFUSED(CommandError, of(Int32) * 0.5, "0.5, which i32 cannot hold");
    CHECK_REFUSED(CommandError, of(Float) + CommandBuilder().scalar("s", Float), "two different Commands");
    CHECK_REFUSED(CommandError, select(of(Bool), 1, 2), "only literals");
    CHECK_REFUSED(CommandError, dropout(of(Float), 1.5, philox(build.constant(UInt64, 0))), "from 0 to 1");
    CHECK(kernels::parseEpilogue("Bias, GELU") ==
          std::vector{kernels::Epilogue::Bias, kernels::Epilogue::Gelu});
    CHECK_REFUSED(RequestError, kernels::parseEpilogue("bias,tanh"), "'tanh'");
}

TEST_CASE("Arguments fill their slots, converting only safely", "[arguments]") {
    CommandBuilder build;
    const auto count = build.scalar("count", Int16);
    const auto scale = build.scalar("scale", Half);
    const auto x = build.input("x", Half, 2, {Tensor::anySize, 4});
    const auto y = build.output("y", Half, x * scale);
    const Command& command = *build.command();
    CommandArguments arguments = command.createArguments();

    CHECK_REFUSED(ArgumentError, arguments.setScalar(count, 40000), "scalar 'count' (tag 0) has type i16");
    CHECK_REFUSED(ArgumentError, arguments.setScalar(count, 1.5), "1.5");
    CHECK_REFUSED(ArgumentError, arguments.setArgument(x, ArgumentType::Value, 0), "only a Scalar");
    CHECK_REFUSED(ArgumentError, arguments.setArgument(count, ArgumentType::Value, nullptr), "only a Tensor");
    CHECK_REFUSED(ArgumentError, arguments.setArgument(x, ArgumentType::Size, 2), "needs an axis");
    CHECK_REFUSED(ArgumentError, arguments.setArgument(x, ArgumentType::Size, 2, 1), "no axis 2");
    CHECK_REFUSED(ArgumentError, arguments.setArgument(x, ArgumentType::Size, 0, SIZE_MAX), "below 2^63");
    CHECK_REFUSED(ArgumentError, arguments.setTensor(x, at(64), {2, 5}), "fixed at 4");
    CHECK_REFUSED(ArgumentError, arguments.setTensor(x, at(64), {2, 4}, {-4, 1}), "tensor 'x'");
    CHECK_REFUSED(ArgumentError, setCommandTensorArg(arguments, x, {Float, {2, 4}}, at(64)), "got type f32");
    CHECK_REFUSED(ArgumentError, arguments.setScalar(OperationTag(50), 1), "unknown tag 50");

    arguments.setArgument(count, ArgumentType::Value, -2.0);
    arguments.setTensor(y, at(1024), {2, 4});
    CHECK_REFUSED(ArgumentError, checkedSlots(command, arguments), "value of scalar 'scale'");
    arguments.setArgument(scale, ArgumentType::Value, 1);
    arguments.setArgument(x, ArgumentType::Value, at(64));
    arguments.setArgument(x, ArgumentType::Size, 0, 2U);
    arguments.setArgument(x, ArgumentType::Stride, 0, size_t{8});
    CHECK_REFUSED(ArgumentError, checkedSlots(command, arguments), "stride of axis 1 of tensor 'x'");
    arguments.setArgument(x, ArgumentType::Stride, 1, 1);

    const auto slots = checkedSlots(Command(command), arguments.runtimeArguments());
    CHECK(std::vector(slots.begin(), slots.end()) ==
          std::vector<int64_t>{0xfffe, 0x3c00, 64, 2, 4, 8, 1, 1024, 2, 4, 4, 1});
    CHECK(firstSlotOf(command, y.index()) == 7);
    CHECK_REFUSED(ArgumentError, checkedSlots(*kernels::add(Half).command, arguments), "createArguments");
    CHECK_REFUSED(ArgumentError, checkedSlots(command, RuntimeArguments()), "createArguments");
}

TEST_CASE("A launch is checked again after any change", "[arguments]") {
    const kernels::Gemm gemm = kernels::gemm({.epilogue = {kernels::Epilogue::Bias}});
    CommandArguments arguments = gemm.command->createArguments();
    arguments.setTensor(gemm.a, at(0x1000), {3, 5});
    arguments.setTensor(gemm.b, at(0x2000), {5, 7});
    arguments.setTensor(gemm.bias, at(0x3000), {7});
    arguments.setTensor(gemm.d, at(0x4000), {3, 7});
    arguments.setScalar(gemm.alpha, 1);
    arguments.setScalar(gemm.beta, -0.0);
    const auto check = [&] { checkedSlots(*gemm.command, arguments); };
    CHECK_NOTHROW(check());

    SECTION("an open gate") {
        arguments.setScalar(gemm.beta, 0.5);
        CHECK_REFUSED(ArgumentError, check(), "pointer of tensor 'C'");
        arguments.setTensor(gemm.c, nullptr, {3, 7});
        CHECK_REFUSED(ArgumentError, check(), "null pointer");
        arguments.setTensor(gemm.c, at(0x4000), {3, 7});
        CHECK_NOTHROW(check());
        arguments.setArgument(gemm.c, ArgumentType::Value, at(0x4002));
        CHECK_REFUSED(ArgumentError, check(), "exactly the same view");
    }
    SECTION("sizes") {
        arguments.setTensor(gemm.bias, at(0x3000), {6});
        CHECK_REFUSED(ArgumentError, check(),
                      "size 7, from axis 1 of tensor 'B' (tag 2) with sizes [5, 7], against size 6, from "
                      "axis 0 of tensor 'bias'");
        arguments.setTensor(gemm.bias, at(0x3000), {1});
        CHECK_NOTHROW(check());
        arguments.setTensor(gemm.d, at(0x4000), {1, 7});
        CHECK_REFUSED(ArgumentError, check(), "size 3, from axis 0 of tensor 'A'");
        arguments.setTensor(gemm.b, at(0x2000), {1, 7});
        CHECK_REFUSED(ArgumentError, check(), "contracted axes");
    }
    SECTION("an empty reduction") {
        arguments.setTensor(gemm.a, nullptr, {3, 0});
        arguments.setTensor(gemm.b, nullptr, {0, 7});
        CHECK_NOTHROW(check());
    }
    SECTION("limits") {
        arguments.setArgument(gemm.a, ArgumentType::Size, 0, -1);
        CHECK_REFUSED(ArgumentError, check(), "negative");
        arguments.setArgument(gemm.a, ArgumentType::Size, 0, int64_t{1} << 31);
        CHECK_REFUSED(LimitError, check(), "below 2^31");
        arguments.setArgument(gemm.a, ArgumentType::Size, 0, int64_t{1} << 43);
        CHECK_REFUSED(LimitError, check(), "2^44");
        arguments.setArgument(gemm.a, ArgumentType::Size, 0, 3);
        arguments.setArgument(gemm.a, ArgumentType::Stride, 0, INT64_MAX);
        CHECK_REFUSED(LimitError, check(), "2^47");
    }
    SECTION("pointers") {
        arguments.setArgument(gemm.a, ArgumentType::Value, at(0x1001));
        CHECK_REFUSED(ArgumentError, check(), "multiple of 2");
        arguments.setArgument(gemm.a, ArgumentType::Value, at(UINTPTR_MAX - 1));
        CHECK_REFUSED(ArgumentError, check(), "address space");
    }
    SECTION("overlap") {
        arguments.setTensor(gemm.d, at(0x4000), {3, 7}, {6, 1});
        CHECK_REFUSED(ArgumentError, check(), "overlaps itself");
        arguments.setTensor(gemm.a, at(0x4000), {3, 7});
        arguments.setTensor(gemm.b, at(0x2000), {7, 7});
        arguments.setTensor(gemm.d, at(0x4000), {3, 7});
        CHECK_REFUSED(ArgumentError, check(), "T_Mul (tag 4) moves");
    }
}

TEST_CASE("An input that is overwritten may not be moved or broadcast", "[arguments]") {
    CommandBuilder build;
    const auto x = build.input("x", Float, 2);
    const auto y = build.output("y", Int32, x + 1);
    const bool transposed = GENERATE(false, true);
    const auto other = build.output("other", Float, transposed ? transpose(x) : x);
    CommandArguments arguments = build.command()->createArguments();
    arguments.setTensor(x, at(0x1000), {1, 1});
    arguments.setTensor(y, at(0x1000), {1, 1}, {5, 5});
    arguments.setTensor(other, at(0x2000), {1, 1});
    if (!transposed) {
        CHECK_NOTHROW(checkedSlots(*build.command(), arguments));
        arguments.setTensor(other, at(0x2000), {4, 1});
    }
    CHECK_REFUSED(ArgumentError, checkedSlots(*build.command(), arguments),
                  transposed ? "Permute" : "T_Store of 'other'");
}

TEST_CASE("Accepted views never overlap, and blocks of one matrix are accepted", "[arguments]") {
    const auto accepts = [](const TensorDescriptor& in, uintptr_t inAt, const TensorDescriptor& out,
                            uintptr_t outAt) {
        const kernels::Cast copy = kernels::cast(in.dataType(), out.dataType(), 2);
        CommandArguments arguments = copy.command->createArguments();
        arguments.setTensor(copy.x, in, at(inAt));
        arguments.setTensor(copy.y, out, at(outAt));
        return test::refusal<ArgumentError>([&] { checkedSlots(*copy.command, arguments); }) ==
               "nothing was thrown";
    };
    const TensorDescriptor block(Half, {9, 4}, {8, 1});
    const TensorDescriptor alternate(Half, {9, 4}, {8, 2});
    CHECK(accepts(block, 64, block, 72));
    CHECK(accepts(block, 72, block, 64));
    CHECK(accepts(alternate, 64, alternate, 66));
    CHECK_FALSE(accepts(block, 64, block, 74));

    std::mt19937 engine(1);
    int interleaved = 0;
    for (int trial = 0; trial < 4000; ++trial) {
        const Dimensions sizes{1 + engine() % 3, 1 + engine() % 3};
        const auto view = [&] {
            return TensorDescriptor(std::array{FP4, FP6, UInt8, Half}[engine() % 4], sizes,
                                    {engine() % 4 * 4, engine() % 4});
        };
        const TensorDescriptor in = view();
        const TensorDescriptor out = view();
        const uintptr_t outAt = 56 + engine() % 9 * 2;
        if (outAt == 64 || !accepts(in, 64, out, outAt))
            continue;
        const auto bitsTouched = [](const TensorDescriptor& layout, uintptr_t address) {
            const int width = bitsOf(layout.dataType());
            std::set<uint64_t> bits;
            for (int64_t i = 0; i < static_cast<int64_t>(layout.totalLogicalElements()) * width; ++i)
                bits.insert(address * 8 + layout.offsetOf(i / width) * width + i % width);
            return bits;
        };
        const std::set<uint64_t> read = bitsTouched(in, 64);
        std::set<uint64_t> all = bitsTouched(out, outAt);
        interleaved += *all.begin() < *read.rbegin() && *read.begin() < *all.rbegin();
        all.insert(read.begin(), read.end());
        REQUIRE(all.size() == read.size() + out.totalLogicalElements() * bitsOf(out.dataType()));
    }
    CHECK(interleaved > 20);
}
