// Saving kernels, and launching what was saved.
#include "isa/code_object.hpp"
#include "isa/message_pack.hpp"
#include "lib/helpers.hpp"
#include "support/process.hpp"
#include "support/random_command.hpp"
#include "support/recorder.hpp"
#include "support/seeds.hpp"

#include <roller/check.hpp>
#include <roller/kernels.hpp>
#include <roller/saved_kernel.hpp>
#include <roller/simulator.hpp>

#include <fmt/format.h>

#include <cstring>
#include <iomanip>
#include <sstream>

using namespace roller;
using namespace roller::test;

namespace {

/// JSON without escapes, as MessagePack.
void pack(std::istream& json, isa::notes::Writer& writer) {
    const int first = (json >> std::ws).peek();
    if (first == '{' || first == '[') {
        isa::notes::Writer items;
        size_t count = 0;
        json.get();
        if ((json >> std::ws).peek() == ']')
            json.get();
        else
            for (char next = ','; next == ',' || next == ':'; json >> next, ++count)
                pack(json, items);
        first == '{' ? writer.map(count / 2) : writer.array(count);
        writer.bytes.insert(writer.bytes.end(), items.bytes.begin(), items.bytes.end());
    } else if (std::string text; first == '"' && json >> std::quoted(text)) {
        writer.value(text);
    } else if (bool flag = false; std::isalpha(first) != 0 && json >> std::boolalpha >> flag) {
        writer.value(flag);
    } else if (int64_t number = 0; json >> number) {
        writer.value(number);
    }
}

/// The note that version 1 wrote for y = (x · w + c) / d, around kernels that do nothing. It must never
/// change.
std::vector<std::byte> versionOne(const std::string& from = "", const std::string& to = "") {
    std::string text = readText(ROLLER_SAVED_NOTE);
    std::istringstream json(text.replace(text.find(from), from.size(), to));
    isa::notes::Writer writer;
    pack(json, writer);
    const auto kernel = [](const char* name, uint32_t threads, uint32_t bytes) {
        return isa::Kernel{.name = name,
                           .code = {{.opcode = isa::Opcode::s_endpgm}},
                           .arguments = {{"all", 0, bytes}},
                           .sgprCount = 3,
                           .workgroupSize = {threads, 1, 1}};
    };
    const std::array kernels{kernel("scaled_partial", 256, 80), kernel("scaled_final", 64, 64),
                             kernel("scaled_general", 256, 320)};
    const std::vector<uint8_t> file =
        isa::writeCodeObject(kernels, Target::Gfx942, std::array{isa::Note{"roller", 1, writer.bytes}});
    const auto bytes = std::as_bytes(std::span(file));
    return {bytes.begin(), bytes.end()};
}

/// A line for each launch: the kernel, its workgroups and threads, and its arguments as hexadecimal words.
std::string launchesOn(Recorder& device) {
    std::string text;
    for (const auto& [kernel, workgroups, threads, bytes] : device.take()) {
        std::vector<uint32_t> words(bytes.size() / 4);
        std::memcpy(words.data(), bytes.data(), bytes.size());
        text += fmt::format("{} {} {} {:x}\n", kernel, workgroups, threads, fmt::join(words, " "));
    }
    return text;
}

CommandArguments productOf(const kernels::Gemm& gemm, int64_t m, int64_t n, int64_t k) {
    CommandArguments arguments = gemm.command->createArguments();
    arguments.setTensor(gemm.a, Recorder::addressOf(0), {m, k});
    arguments.setTensor(gemm.b, Recorder::addressOf(1), {k, n}, {1, k});
    arguments.setTensor(gemm.d, Recorder::addressOf(2), {m, n});
    return arguments;
}

} // namespace

TEST_CASE("Version 1 of the format still launches as the compiler then did", "[saved]") {
    const auto device = std::make_shared<Recorder>();
    const SavedKernel kernel(versionOne(), device);
    CommandArguments arguments = kernel.createArguments();
    const auto launch = [&](int64_t m, int64_t k, int64_t depthOfW, int output = 3) {
        arguments.setTensor(kernel.tag("x"), Recorder::addressOf(0), {m, k});
        arguments.setTensor(kernel.tag("w"), Recorder::addressOf(1), {depthOfW, 16});
        arguments.setTensor(kernel.tag("y"), Recorder::addressOf(output), {m, 16});
        kernel.launchKernel(arguments);
        return launchesOn(*device);
    };
    arguments.setScalar(kernel.tag("d"), -7);
    CHECK_REFUSED(ArgumentError, launch(33, 7, 7), "tensor 'c' (tag 6) is not set");
    arguments.setTensor(kernel.tag("c"), Recorder::addressOf(2), {16});

    CHECK(launch(768, 1024, 1024) ==
          "scaled_partial 192 256 0 1000 18 0 55555556 6 100 30 4000 400 0 2000 1000 0 40 10 1 4 0 3e9000\n"
          "scaled_final 48 64 0 3e9000 3 4 0 3000 92492492 92492492 fffffff9 2 0 4000 400 40 0 0\n");
    CHECK(kernel.workspaceBytes(arguments) == 192 * 1024);
    CHECK(launch(33, 7, 7) == "scaled_general 1 256 21 0 1 1 3 0 1 1 0 1 7 1 1 0 1 0 0 1000 1c0 0 7 0 8 0 10 "
                              "0 10 0 10 0 0 2000 40 0 "
                              "20 0 4 0 1 0 20 0 0 0 200 0 0 0 0 0 1 0 0 3000 100 0 10 0 92492492 92492492 "
                              "fffffff9 2 0 4000 1000 0 "
                              "100 0 40 0 10 0 1 0 1 0 10 0 0 0\n");

    CHECK_REFUSED(ArgumentError, launch(33, 7, 8), "contracted axes must have equal sizes. Here tensor 'x'");
    CHECK_REFUSED(ArgumentError, launch(int64_t{1} << 31, 7, 7), "must be at most 2147483647");
    CHECK_REFUSED(ArgumentError, launch(33, 7, 7, 0), "overlaps");
    CHECK_REFUSED(ArgumentError, kernel.tag("z"), "scalar 'd' (tag 4)");
    CHECK(device->take().empty());
}

TEST_CASE("A file that cannot be launched is refused with its cause", "[saved]") {
    const auto device = std::make_shared<Recorder>();
    for (const auto& [from, to, cause] : std::initializer_list<std::array<const char*, 3>>{
             {"\"version\": 1", "\"version\": 2", "version 2 of the format"},
             {"\"ceil_log2\"", "\"cube\"", "unknown operator \"cube\""},
             {"[\"mul\", 2, 4]", "[\"mul\", 2, 5]", "outside 0 to 4"},
             {"[\"size\", 0, 0]", "[\"size\", 0, 2]", "outside 0 to 1"},
             {"[\"size\", 0, 0]", "[\"workspace\"]", "unknown operator"},
             {"\"offset\": 72", "\"offset\": 76", "a field of 8 at offset 76"},
             {"\"threads\": 64", "\"threads\": 0", "0 threads"},
             {"\"kernel\": \"scaled_final\"", "\"kernel\": \"other\"", "not in the file"},
             {"\"read_if\": [2]", "\"read_if\": [0]", "arguments are corrupt"}})
        CHECK_REFUSED(CodeObjectError, SavedKernel(versionOne(from, to), device), cause);
    CHECK_NOTHROW(SavedKernel(versionOne("\"name\"", "\"later\": [1], \"name\""), device));
    CHECK_REFUSED(TargetError, SavedKernel(versionOne(), makeSimulator(Target::Gfx950)), "saved for gfx942");
    CHECK_REFUSED(RequestError, SavedKernel("missing.hsaco", device), "No such file");

    CommandKernel kernel(kernels::add(DataType::Float).command);
    kernel.setContext(Context(device));
    CHECK_REFUSED(CodeObjectError, SavedKernel(kernel.assembleKernel(), device), "has no note");
    kernel.setContext(Context(Target::Sm90));
    CHECK_REFUSED(TargetError, kernel.saveToBytes(), "PTX");
}

TEST_CASE("Each example gets its own plan back, and a split keeps to its limit", "[saved]") {
    const auto device = std::make_shared<Recorder>();
    const kernels::Gemm gemm = kernels::gemm({.alpha = false, .beta = false});
    CommandKernel kernel(gemm.command, "product");
    kernel.setContext(Context(device));
    const std::vector<RuntimeArguments> examples{
        productOf(gemm, 512, 512, 65536), productOf(gemm, 8192, 8192, 512), productOf(gemm, 1, 77, 33)};
    const TemporaryFolder folder;
    kernel.save(folder / "product.hsaco", examples);
    const SavedKernel saved(folder / "product.hsaco", device);
    for (const RuntimeArguments& example : examples) {
        kernel.launchKernel(example);
        std::vector<Recorder::Launch> expected = device->take();
        saved.launchKernel(example);
        const std::vector<Recorder::Launch> actual = device->take();
        for (size_t at = 0; at < std::min(expected.size(), actual.size()); ++at)
            expected[at].kernel = actual[at].kernel;
        CHECK(actual == expected);
    }
    CHECK(saved.workspaceBytes(examples[0]) > 0);
    CHECK_THAT(saved.plan(productOf(gemm, 4096, 16384, 1024)), ContainsSubstring("product_2:"));

    const SavedKernel split(kernel.saveToBytes({examples[0]}), device);
    CHECK_THAT(split.plan(productOf(gemm, 4096, 4096, 4096)), ContainsSubstring("product:"));
    CHECK_THAT(split.plan(productOf(gemm, 1 << 19, 1 << 19, 1 << 19)), ContainsSubstring("product_general:"));
}

TEST_CASE("A variant's assumptions cover the span of a tensor, and the sizes of views", "[saved]") {
    CommandBuilder build;
    const auto x = build.input("x", DataType::Float, 1);
    const auto y = build.output("y", DataType::Float, sum(windows(x, 0, 3, 3), 0));
    const auto argumentsFor = [&](int64_t size, int64_t stride) {
        CommandArguments arguments = build.command()->createArguments();
        arguments.setTensor(x, Recorder::addressOf(0), {size}, {stride});
        arguments.setTensor(y, Recorder::addressOf(1), {1, 3});
        return arguments;
    };
    const auto device = std::make_shared<Recorder>();
    CommandKernel kernel(build.command());
    kernel.setContext(Context(device));
    const SavedKernel saved(kernel.saveToBytes({argumentsFor(601, 1000)}), device);
    CHECK(saved.plan(argumentsFor(602, 446'000)).starts_with("kernel:"));
    CHECK(saved.plan(argumentsFor(602, 447'000)).starts_with("kernel_general:")); // past 2^30 bytes
    CHECK(
        saved.plan(argumentsFor(603, 1000)).starts_with("kernel_general:")); // 8 does not divide 201 windows
}

TEST_CASE("Random Commands give the interpreter's bytes from a file", "[saved][property]") {
    const std::shared_ptr<Device> device = makeSimulator(Target::Gfx942);
    for (const uint64_t seed : propertySeeds(30)) {
        const RandomCommand job = randomCommand(seed, {.maxElements = 300});
        INFO("seed " << seed << '\n' << job.toString());
        const std::string difference = job.differenceOn(*device, [&](const RuntimeArguments& arguments) {
            CommandKernel kernel(job.command);
            kernel.setContext(Context(device));
            const bool isExample = seed % 4 != 0;
            const std::vector<std::byte> file = kernel.saveToBytes(std::vector(isExample ? 1 : 0, arguments));
            CHECK(checkCodeObject(file).passed());
            const SavedKernel saved(file, device);
            CHECK(saved.plan(arguments).starts_with("kernel:"));
            saved.launchKernel(arguments);
        });
        INFO(difference);
        CHECK(difference.empty());
    }
}
