// The LFSR generator through the explicit API, as a rocRoller program uses it.
#include "support/catch.hpp"
#include "support/device.hpp"
#include "support/harness.hpp"

#include <roller/roller.hpp>

#include <set>

using namespace roller;
using namespace roller::Operations;
using namespace roller::test;
using SeedMode = RandomNumberGenerator::SeedMode;

namespace {

uint32_t stepped(uint32_t state, int steps = 1) {
    for (; steps > 0; --steps)
        state = state >= 0x80000000 ? (state * 2) ^ 0xC5 : state * 2;
    return state;
}

struct Generator {
    OperationTag seed, generator;

    Generator(Command& command, SeedMode mode)
        : seed(command.addOperation(Scalar(DataType::UInt32))),
          generator(
              command.addOperation(RandomNumberGenerator(command.addOperation(T_Load_Scalar(seed)), mode))) {}

    OperationTag addDrawTo(Command& command, OperationTag value) const {
        T_Execute execute(command.getNextTag());
        const OperationTag sum = execute.addXOp(E_Add(execute.addXOp(E_RandomNumber(generator)), value));
        command.addOperation(std::make_shared<Operation>(execute));
        return sum;
    }
};

OperationTag storeLinear(Command& command, OperationTag value) {
    const OperationTag tensor = command.addOperation(Tensor(1, DataType::UInt32));
    command.addOperation(T_Store_Linear(value, tensor));
    return tensor;
}

std::shared_ptr<uint32_t> bindVector(CommandArguments& arguments, OperationTag tag, Device& device,
                                     size_t size, uint32_t fill) {
    auto memory = make_shared_device(std::vector(size, fill), device);
    arguments.setArgument(tag, ArgumentType::Value, memory.get());
    arguments.setArgument(tag, ArgumentType::Size, 0, size);
    arguments.setArgument(tag, ArgumentType::Stride, 0, size_t{1});
    return memory;
}

/// `valueFor` takes the generator's starting state for each element.
std::vector<uint32_t> expected(size_t size, uint32_t seed, SeedMode mode, auto valueFor) {
    std::vector<uint32_t> values(size);
    for (size_t at = 0; at < size; ++at)
        values[at] = valueFor(static_cast<uint32_t>(seed + (mode == SeedMode::PerThread ? at : 0)));
    return values;
}

} // namespace

TEST_CASE("One generator gives one step from its seed", "[gpu][prng]") {
    const Target target = GENERATE(from_range(allTargets));
    Harness harness(target);
    for (SeedMode mode : {SeedMode::Default, SeedMode::PerThread}) {
        const auto command = std::make_shared<Command>();
        const Generator random(*command, mode);
        const OperationTag input = command->addOperation(Tensor(1, DataType::UInt32));
        const OperationTag output =
            storeLinear(*command, random.addDrawTo(*command, command->addOperation(T_Load_Linear(input))));

        CommandKernel kernel(command, "OneGenerator");
        const Context context = harness.context();
        kernel.setContext(&context);
        const CompiledKernel general = kernel.generateKernel();
        harness.record(general);
        CHECK(kernel.assembleKernel().size() == general.codeObject().size());
        CHECK((general.assembly().find("v_prng_b32") != std::string::npos) ==
              (harness.device().target() == Target::Gfx950));

        // The larger sizes take wide loads in several workgroups, and the larger seed crosses bit 31.
        for (const auto& [size, seed] :
             {std::pair<size_t, uint32_t>(32, 123), {5003, 0x7FFFFF00}, {4096, 0xFFFFFFF0}}) {
            CAPTURE(target, mode, size);
            CommandArguments arguments = command->createArguments();
            arguments.setArgument(random.seed, ArgumentType::Value, seed);
            const auto in = bindVector(arguments, input, harness.device(), size, 7);
            const auto out = bindVector(arguments, output, harness.device(), size, 0);
            harness.record(kernel.prepare(arguments));
            kernel.launchKernel(arguments.runtimeArguments());
            CHECK(download(out, size, harness.device()) ==
                  expected(size, seed, mode, [](uint32_t state) { return stepped(state) + 7; }));
        }
    }
}

TEST_CASE("Several generators in one kernel are independent", "[gpu][prng]") {
    Harness harness(GENERATE(from_range(allTargets)));
    for (SeedMode mode : {SeedMode::Default, SeedMode::PerThread})
        for (const auto& sizes : {std::array<size_t, 4>{32, 32, 32, 32}, {5, 0, 2100, 1}}) {
            Command command;
            std::vector<std::array<OperationTag, 3>> chains;
            while (chains.size() < sizes.size()) {
                const Generator random(command, mode);
                const OperationTag input = command.addOperation(Tensor(1, DataType::UInt32));
                const OperationTag sum =
                    random.addDrawTo(command, command.addOperation(T_Load_Linear(input)));
                chains.push_back({random.seed, input, storeLinear(command, sum)});
            }
            for (bool specialize : {true, false}) {
                CommandArguments arguments = command.createArguments();
                std::vector<std::shared_ptr<uint32_t>> inputs, outputs;
                for (uint32_t at = 0; at < chains.size(); ++at) {
                    arguments.setArgument(chains[at][0], ArgumentType::Value, at + 1);
                    inputs.push_back(bindVector(arguments, chains[at][1], harness.device(), sizes[at], 0));
                    outputs.push_back(bindVector(arguments, chains[at][2], harness.device(), sizes[at], 99));
                }
                harness.run(command, arguments, {}, specialize);
                for (uint32_t at = 0; at < chains.size(); ++at)
                    CHECK(download(outputs[at], sizes[at], harness.device()) ==
                          expected(sizes[at], at + 1, mode, [](uint32_t state) { return stepped(state); }));
            }
        }
}

TEST_CASE("Draws come in the order in which they were added", "[gpu][prng]") {
    Harness harness(GENERATE(from_range(allTargets)));
    for (SeedMode mode : {SeedMode::Default, SeedMode::PerThread}) {
        Command command;
        const Generator random(command, mode);
        const OperationTag input = command.addOperation(Tensor(1, DataType::UInt32));
        const OperationTag first = random.addDrawTo(command, command.addOperation(T_Load_Linear(input)));
        const OperationTag second = random.addDrawTo(command, first);
        const OperationTag secondOutput = storeLinear(command, second),
                           firstOutput = storeLinear(command, first);

        constexpr size_t size = 32;
        constexpr uint32_t seed = 0x60000123;
        CommandArguments arguments = command.createArguments();
        arguments.setArgument(random.seed, ArgumentType::Value, seed);
        const auto in = bindVector(arguments, input, harness.device(), size, 0);
        const auto once = bindVector(arguments, firstOutput, harness.device(), size, 0);
        const auto twice = bindVector(arguments, secondOutput, harness.device(), size, 0);
        harness.run(command, arguments);
        CHECK(download(once, size, harness.device()) ==
              expected(size, seed, mode, [](uint32_t state) { return stepped(state); }));
        CHECK(download(twice, size, harness.device()) ==
              expected(size, seed, mode, [](uint32_t state) { return stepped(state) + stepped(state, 2); }));
    }
}

TEST_CASE("With manual tiles, each thread tile has a value of its own", "[gpu][prng]") {
    Harness harness(GENERATE(from_range(allTargets)));
    constexpr unsigned rows = 32, columns = 16;
    constexpr int threadRows = 4, threadColumns = 2;
    constexpr uint32_t seed = 345;
    for (SeedMode mode : {SeedMode::Default, SeedMode::PerThread}) {
        const auto command = std::make_shared<Command>();
        const Generator random(*command, mode);
        const OperationTag input = command->addOperation(Tensor(2, DataType::UInt32));
        const OperationTag loaded = command->addOperation(T_Load_Tiled(input));
        const OperationTag sum = random.addDrawTo(*command, loaded);
        const OperationTag output = command->addOperation(Tensor(2, DataType::UInt32));
        command->addOperation(T_Store_Tiled(sum, output));

        const auto parameters = std::make_shared<CommandParameters>();
        parameters->setManualKernelDimension(2);
        parameters->setManualWorkgroupSize({2, 2, 1});
        const KernelGraph::CoordinateGraph::MacroTile tile({8, 4}, LayoutType::ROW_MAJOR,
                                                           {threadRows, threadColumns}, MemoryType::VGPR);
        parameters->setDimensionInfo(loaded, tile);
        parameters->setDimensionInfo(output, tile);
        CommandKernel kernel(command, "Tiled");
        kernel.setContext(harness.context());
        kernel.setCommandParameters(parameters);
        harness.record(kernel.generateKernel());

        const auto count = [](unsigned value) { return std::make_shared<Expression::Expression>(value); };
        const auto launch = std::make_shared<CommandLaunchParameters>();
        launch->setManualWorkitemCount({count(rows / threadRows), count(columns / threadColumns), count(1)});
        kernel.setLaunchParameters(launch);

        CommandArguments arguments = command->createArguments();
        arguments.setArgument(random.seed, ArgumentType::Value, seed);
        const std::vector<uint32_t> zeros(rows * columns);
        const auto in = make_shared_device(zeros, harness.device()),
                   out = make_shared_device(zeros, harness.device());
        const TensorDescriptor layout(DataType::UInt32, {rows, columns}, {columns, 1});
        setCommandTensorArg(arguments, input, layout, in.get());
        setCommandTensorArg(arguments, output, layout, out.get());
        harness.record(kernel.prepare(arguments));
        kernel.launchKernel(arguments.runtimeArguments());

        const std::vector<uint32_t> result = download(out, zeros.size(), harness.device());
        std::vector<uint32_t> corners;
        corners.reserve(result.size());
        for (size_t at = 0; at < result.size(); ++at)
            corners.push_back(result[at / columns / threadRows * threadRows * columns +
                                     at % columns / threadColumns * threadColumns]);
        CHECK(result == corners);
        const std::vector<uint32_t> all = expected(zeros.size() / threadRows / threadColumns, seed, mode,
                                                   [](uint32_t state) { return stepped(state); });
        CHECK(std::set(result.begin(), result.end()) == std::set(all.begin(), all.end()));

        launch->setManualWorkitemCount({count(7), count(8), count(1)});
        kernel.setLaunchParameters(launch);
        CHECK_THROWS_WITH(kernel.launchKernel(arguments),
                          ContainsSubstring("axis 0 is 7, but covering the tensors takes 8"));
    }
}

TEST_CASE("AddPRNG puts each draw in a Block under its seed", "[prng][kernel-graph]") {
    using namespace roller::KernelGraph;
    using Graph::Direction;

    const auto command = std::make_shared<Command>();
    const Generator random(*command, SeedMode::Default);
    const OperationTag loaded =
        command->addOperation(T_Load_Linear(command->addOperation(Tensor(1, DataType::UInt32))));
    T_Execute execute(command->getNextTag());
    std::array<OperationTag, 3> tags;
    for (OperationTag& tag : tags)
        tag = execute.addXOp(E_RandomNumber(random.generator));
    const OperationTag result = execute.addXOp(
        E_Mul(execute.addXOp(E_Sub(execute.addXOp(E_Add(loaded, tags[2])), tags[1])), tags[0]));
    command->addOperation(std::make_shared<Operation>(execute));
    storeLinear(*command, result);

    auto before = translate(command);
    const auto seeds = before.control.getNodes<ControlGraph::SeedPRNG>().to<std::vector>();
    REQUIRE(seeds.size() == 1);
    const auto draws =
        before.control.getOutputNodeIndices<ControlGraph::Sequence>(seeds[0]).to<std::vector>();
    REQUIRE(draws.size() == 3);
    CHECK(before.control.childNodes(seeds[0]).to<std::vector>() == draws);
    for (int draw : draws) {
        CHECK(before.control.parentNodes(draw).to<std::vector>() == seeds);
        for (int other : draws)
            CHECK(before.control.path<Direction::Downstream>({draw}, {other}).size() ==
                  (draw == other ? 1 : 0));
    }

    const Context context(GENERATE(from_range(allTargets)));
    const auto after = before.transform(std::make_shared<AddPRNG>(&context));
    const auto blocks = after.control.getNodes<ControlGraph::Block>();
    CHECK(blocks.size() == 3);
    CHECK(before.control.getNodes<ControlGraph::Block>().empty());
    for (int block : blocks)
        CHECK(after.control.path<Direction::Downstream>(seeds, {block}).size() == 3);
    for (int draw : draws) {
        const auto path = after.control.path<Direction::Downstream>(seeds, {draw}).to<std::vector>();
        REQUIRE(path.size() == 7);
        CHECK(path.front() == seeds[0]);
        CHECK(path.back() == draw);
        CHECK(after.control.getOutputNodeIndices<ControlGraph::Body>(path[2]).to<std::vector>() ==
              std::vector{path[4]});
        CHECK(after.control.path<Direction::Upstream>({draw}, seeds).to<std::vector>() ==
              std::vector(path.rbegin(), path.rend()));
    }
    CHECK_THROWS_AS(after.control.childNodes(10'000), RequestError);
}
