// Whatever is asked, the answer is right or is a RequestError.
#include "wild_command.hpp"

#include "lib/helpers.hpp"
#include "runtime/saved/conditions.hpp"
#include "support/recorder.hpp"
#include "support/seeds.hpp"

#include <roller/kernels.hpp>
#include <roller/saved_kernel.hpp>
#include <roller/simulator.hpp>

#include <algorithm>

using namespace roller;
using namespace roller::test;

namespace {

/// Empty if `action` is not refused.
std::string refusalOf(const std::function<void()>& action) {
    try {
        action();
        return "";
    } catch (const RequestError& error) {
        return error.what();
    }
}

using Buffers = std::vector<std::vector<int32_t>>;

Buffers contentsFor(const WildCommand& job, Dice& dice) {
    Buffers buffers;
    for (const WildCommand::Tensor& tensor : job.tensors)
        std::ranges::generate(
            buffers.emplace_back(TensorDescriptor(DataType::Int32, tensor.sizes).totalLogicalElements()),
            [&] { return dice.between(-2, 9); });
    return buffers;
}

/// What a launch leaves in the buffers. Every third runs from a file.
Buffers launched(const WildCommand& job, Buffers buffers, uint64_t seed) {
    const std::shared_ptr<Device> device = isAmd(defaultDevice()->target())
                                               ? makeSimulator(allTargets[seed / 3 % allTargets.size()])
                                               : defaultDevice();
    std::vector<std::shared_ptr<void>> memory;
    for (const std::vector<int32_t>& buffer : buffers)
        device->copyToDevice(memory.emplace_back(device->allocate(4 * buffer.size())).get(), buffer.data(),
                             4 * buffer.size());
    const CommandArguments arguments = job.arguments([&](int buffer) { return memory[buffer].get(); });
    CommandKernel kernel(job.command);
    kernel.setContext(Context(device, {.specialize = seed % 3 != 1, .validate = true}));
    if (seed % 3 == 2 && isAmd(device->target())) {
        // A variant that was made for other sizes must run these rightly, or leave them to the general one.
        WildCommand example = wildCommand(seed, Dice(seed).pick({0, -1, 1, 1, 8}));
        example.tensors.back().buffer = static_cast<int>(example.tensors.size());
        const bool isSame = example.command.toString() == job.command.toString();
        const SavedKernel saved(
            kernel.saveToBytes({isSame ? example.arguments(Recorder::addressOf) : arguments}), device);
        CHECK((isSame || saved.plan(arguments).starts_with("kernel:")));
        saved.launchKernel(arguments);
    } else {
        kernel.launchKernel(arguments);
    }
    for (size_t at = 0; at < buffers.size(); ++at)
        device->copyToHost(buffers[at].data(), memory[at].get(), 4 * buffers[at].size());
    return buffers;
}

} // namespace

TEST_CASE("A Command from wild calls is right or refused, also in place", "[gpu][property][wild]") {
    std::vector<uint64_t> seeds = propertySeeds(150);
    // Each of these meets a rare case: a loop of no steps, a slice of a reshaped product, and so on.
    if (seeds.size() == 150)
        seeds.insert(seeds.end(), {310, 325, 355, 360, 552, 2980, 7690, 8389, 11714, 13156});
    size_t ran = 0;
    for (const uint64_t seed : seeds) {
        INFO("seed " << seed);
        const WildCommand job = wildCommand(seed);
        INFO(job.toString());
        Dice dice(seed);
        const Buffers before = contentsFor(job, dice);

        // The reference writes to a buffer of its own, so that it owes nothing to the rules of overlap.
        WildCommand apart = job;
        apart.tensors.back().buffer = static_cast<int>(job.tensors.size()) - 1;
        Buffers expected = before, actual;
        const auto run = [&] {
            interpret(job.command, apart.arguments([&](int buffer) { return expected[buffer].data(); }));
            std::swap(expected.back(), expected[job.tensors.back().buffer]);
            expected.resize(expected.size() -
                            (job.tensors.back().buffer != apart.tensors.back().buffer ? 1 : 0));
            actual = launched(job, before, seed);
            actual.resize(expected.size());
            ++ran;
            for (size_t at = 0; at < actual.size(); ++at) {
                const auto [wrong, right] = std::ranges::mismatch(actual[at], expected[at]);
                if (wrong != actual[at].end())
                    FAIL_CHECK("buffer " << at << " has " << *wrong << " for " << *right << " at "
                                         << wrong - actual[at].begin());
            }
        };
        CHECK_NOTHROW(refusalOf(run));
    }
    CHECK(ran >= seeds.size() / 2);
}

TEST_CASE("A saved kernel's requirements refuse what the Command's own checks do", "[property][saved]") {
    const std::vector<uint64_t> seeds = propertySeeds(400);
    size_t refused = 0;
    for (const uint64_t seed : seeds) {
        const WildCommand original = wildCommand(seed);
        const saved::Conditions requirements = saved::requirementsOf(original.command);
        Dice dice(seed);
        for (int changes = 0; changes < 6; ++changes) {
            WildCommand job = original;
            for (int change = 0; change < (changes + 1) / 2; ++change) {
                auto& sizes = job.tensors[dice.between(0, static_cast<int>(job.tensors.size()) - 1)].sizes;
                if (!sizes.empty())
                    sizes[dice.between(0, static_cast<int>(sizes.size()) - 1)] =
                        dice.pick({0, 1, 1, 2, 3, 4, 17});
            }
            // Other overlaps than that of the same view are not the requirements' to refuse.
            if (WildCommand::Tensor& output = job.tensors.back();
                output.sizes != job.tensors[output.buffer].sizes)
                output.buffer = static_cast<int>(job.tensors.size());

            std::vector<int64_t> slots;
            for (const auto& [tag, sizes, buffer] : job.tensors) {
                slots.push_back(reinterpret_cast<intptr_t>(Recorder::addressOf(buffer)));
                slots.insert(slots.end(), sizes.begin(), sizes.end());
                slots.resize(slots.size() + sizes.size());
            }
            const std::string* rule = requirements.brokenBy(slots);
            const std::string refusal =
                refusalOf([&] { checkedSlots(job.command, job.arguments(Recorder::addressOf)); });
            INFO("seed " << seed << '\n' << job.toString() << refusal << '\n' << (rule ? *rule : ""));
            CHECK((rule == nullptr) == refusal.empty());
            refused += refusal.empty() ? 0 : 1;
        }
    }
    CHECK(refused >= seeds.size() / 2);
}

TEST_CASE("A corrupt saved kernel is refused, or launches without harm to the host", "[property][saved]") {
    const auto device = std::make_shared<Recorder>();
    const kernels::Gemm gemm = kernels::gemm({});
    CommandArguments arguments = gemm.command->createArguments();
    for (int number = 0; const auto tag : {gemm.a, gemm.b, gemm.c, gemm.d})
        arguments.setTensor(tag, Recorder::addressOf(number++), {256, 256});
    for (const auto tag : {gemm.alpha, gemm.beta})
        arguments.setScalar(tag, 2);
    CommandKernel kernel(gemm.command);
    kernel.setContext(Context(device));
    kernel.setCommandParameters({.split = Split::StreamK});
    const std::vector<std::byte> file = kernel.saveToBytes({arguments});
    const std::string_view text(reinterpret_cast<const char*>(file.data()), file.size());
    const int noteStart = static_cast<int>(text.find("roller")),
              noteEnd = static_cast<int>(text.rfind("value"));

    const std::vector<uint64_t> seeds = propertySeeds(1500);
    size_t launches = 0;
    for (const uint64_t seed : seeds) {
        INFO("seed " << seed);
        Dice dice(seed);
        std::vector<std::byte> bytes = file;
        for (int count = dice.between(1, 3); count > 0; --count) {
            const int at = dice.oneIn(5) ? dice.between(0, static_cast<int>(file.size()) - 1)
                                         : dice.between(noteStart, noteEnd);
            bytes[at] = static_cast<std::byte>(dice.oneIn(2) ? dice.between(-2, 9) : dice.between(0, 255));
        }
        if (dice.oneIn(20))
            bytes.resize(dice.between(0, static_cast<int>(file.size())));
        CHECK_NOTHROW(refusalOf([&] { SavedKernel(bytes, device).launchKernel(arguments); }));
        launches += device->take().empty() ? 0 : 1;
    }
    CHECK(launches > 0);
    CHECK(launches < seeds.size());
}

TEST_CASE("Past each limit of a kernel there is a refusal that states it", "[limits]") {
    const auto device = std::make_shared<Recorder>();
    const auto compile = [&](const std::function<CommandValue(CommandBuilder&, CommandValue)>& body) {
        CommandBuilder build;
        build.output("y", DataType::Float, body(build, build.input("x", DataType::Float, 2)));
        CommandKernel kernel(build.command());
        kernel.setContext(Context(device));
        kernel.generateKernel();
    };
    const auto repeated = [&](int count,
                              const std::function<CommandValue(CommandBuilder&, CommandValue)>& step) {
        compile([&](CommandBuilder& build, CommandValue value) {
            for (int at = 0; at < count; ++at)
                value = step(build, value);
            return value;
        });
    };
    const auto addInput = [](CommandBuilder& build, const CommandValue& x) {
        return x + build.input("", DataType::Float, 2);
    };
    CHECK_REFUSED(LimitError, repeated(100'001, [](auto&, const auto& x) { return -x; }),
                  "100000 operations");
    CHECK_REFUSED(LimitError, repeated(40, [](auto&, const auto& x) { return matmul(x, x); }), "limit is 31");
    CHECK_REFUSED(LimitError, repeated(1024, addInput), "1024 tensors");
    CHECK_REFUSED(LimitError, repeated(400, addInput), "limit is 4096");
    CHECK_REFUSED(CommandError, CommandBuilder().input("x", DataType::Float, 9), "0 to 8");

    const kernels::Cast cast = kernels::cast(DataType::UInt8, DataType::Int8);
    CommandArguments arguments = cast.command->createArguments();
    arguments.setTensor(cast.x, Recorder::addressOf(0), {int64_t{1} << 43});
    arguments.setTensor(cast.y, Recorder::addressOf(1), {int64_t{1} << 43});
    CommandKernel kernel(cast.command);
    kernel.setContext(Context(device));
    CHECK_REFUSED(LimitError, kernel.launchKernel(arguments), "fewer than 2^32 threads");
    CHECK_REFUSED(LimitError, kernel.saveToBytes(std::vector<RuntimeArguments>(256, arguments)),
                  "limit is 255");
    CHECK(device->take().empty());
}
