// Convolution and attention.
#include "jobs.hpp"

#include "runtime/tuning/workload.hpp"

using namespace roller;
using namespace roller::test;
using enum DataType;

TEST_CASE("Random convolutions agree with the plain loop", "[gpu][conv][property]") {
    const Target target = GENERATE(from_range(allTargets));
    Harness harness(target);
    for (uint64_t seed : propertySeeds(48)) {
        if (allTargets.at(seed % 3) != target)
            continue;
        Dice dice(seed);
        const int groups = dice.pick({1, 1, 2, 3});
        std::string options = fmt::format("groups={},layout={},type={}", groups,
                                          std::array{"NCHW", "CNHW", "NHWC", "CHWN"}[seed % 4],
                                          std::array{"f16", "bf16", "f32", "i8"}[seed / 4 % 4]);
        for (const char* name : {"c", "k"})
            options += fmt::format(",{}={}", name, groups * dice.pick({1, 3, 8, 16, 20}));
        for (const auto& [name, least, most] : {std::tuple("batch", 1, 4),
                                                {"h", 3, 12},
                                                {"w", 3, 12},
                                                {"r", 1, 3},
                                                {"s", 1, 4},
                                                {"stride", 1, 3},
                                                {"pad", 0, 2},
                                                {"dilation", 1, 2}})
            options += fmt::format(",{}={}", name, dice.between(least, most));
        options += dice.pick({"", ",epilogue=bias+relu", ",epilogue=bias+residual+relu"});
        check(harness, "conv", options, seed % 5 != 0);
    }
}

TEST_CASE("Convolution takes degenerate windows and ResNet-50's layers", "[gpu][conv]") {
    const Target target = GENERATE(from_range(allTargets));
    Harness harness(target);
    for (const char* options :
         {"h=1,w=1,pad=2,stride=2,c=5,k=3", "h=2,w=2,c=5,k=3", "c=0,k=4,h=4,w=4,epilogue=bias", "batch=0",
          "c=32,k=32,groups=32,h=9,w=9,pad=1", "c=8,k=8,h=9,w=7,stride=2x1,pad=0x2,dilation=1x3"})
        check(harness, "conv", options);
    size_t turn = 0;
    for (const char* layer : {"c=3,k=64,h=224,w=224,r=7,s=7,stride=2,pad=3", "c=64,k=64,h=56,w=56,pad=1",
                              "c=256,k=256,h=28,w=28,stride=2,pad=1", "c=512,k=512,h=7,w=7,pad=1"})
        if (allTargets.at(++turn % 3) == target)
            check(harness, tool::jobFor("conv", std::string(layer) + ",epilogue=bias+residual+relu"));
}

TEST_CASE("One convolution Command takes any filter, channels and strides", "[gpu][conv]") {
    Harness harness(GENERATE(from_range(allTargets)));
    const kernels::Conv conv = kernels::conv({.typeOut = Float, .stride = {1, 2}, .padding = 1, .groups = 2});
    for (const auto& [channels, taps, layout] : {std::tuple(8, 3, kernels::ImageLayout::NHWC),
                                                 {3, 2, kernels::ImageLayout::NHWC},
                                                 {4, 1, kernels::ImageLayout::NCHW}})
        for (bool specialize : {true, false}) {
            const Dimensions x{2, 2 * channels, 6, 7}, w{10, channels, taps, 3}, y{2, 10, 9 - taps, 4};
            Problem problem(harness, conv.command);
            problem.input(conv.x, x, kernels::stridesOf(layout, x));
            problem.input(conv.w, w, kernels::stridesOf(layout, w));
            problem.output(conv.y, y, kernels::stridesOf(layout, y));
            problem.check({}, specialize);
        }
}

TEST_CASE("Attention takes any lengths, grouped heads, masks and windows", "[gpu][attention]") {
    const Target target = GENERATE(from_range(allTargets));
    Harness harness(target);
    size_t turn = static_cast<size_t>(target);
    for (const char* options :
         {"seq=128", "seq=256,causal=1", "seq=1,kv-seq=1", "seq=1,kv-seq=300,heads=4,kv-heads=1,causal=1",
          "seq=70,kv-seq=0", "seq=0,kv-seq=9", "seq=131,kv-seq=77,batch=2",
          "seq=77,kv-seq=200,causal=1,heads=6,kv-heads=2", "seq=300,kv-seq=90,causal=1",
          "seq=330,causal=1,window=70", "seq=100,window=1", "seq=65,scale=-0.3"}) {
        check(harness, "attention",
              fmt::format("heads=1,type={},dim={},{}", turn % 2 == 0 ? "f16" : "bf16",
                          turn / 2 % 2 == 0 ? 64 : 128, options));
        ++turn;
    }
    check(harness, "attention", "seq=70,kv-seq=150,dim=64,heads=2,kv-heads=1,causal=1", false);
    check(harness, "attention", "seq=20,kv-seq=70,dim=128,heads=1,type=bf16,causal=1,window=30", false);
    check(harness, "attention", "seq=40,dim=80,heads=1,out-type=f32");
    check(harness, "attention", "seq=40,dim=32,heads=1,type=f32,causal=1");
}

TEST_CASE("Random attention agrees with a plain softmax", "[gpu][attention][property]") {
    for (uint64_t seed : propertySeeds(6)) {
        Harness harness(allTargets.at(seed % 3));
        Dice dice(seed);
        const auto length = [&] { return dice.oneIn(3) ? 32 * dice.between(1, 9) : dice.between(1, 300); };
        const int kvHeads = dice.between(1, 2), heads = kvHeads * dice.between(1, 3), seq = length(),
                  kvSeq = length();
        std::string options =
            fmt::format("heads={},kv-heads={},seq={},kv-seq={}", heads, kvHeads, seq, kvSeq);
        options += dice.pick({",dim=64", ",dim=128", ",dim=64,batch=2", ",dim=16", ",dim=96", ",dim=37",
                              ",dim=255", ",dim=256"});
        options += dice.pick({",type=f16", ",type=bf16", ",type=bf16,out-type=f32"});
        options += dice.oneIn(2) ? ",causal=1" : "";
        options += dice.oneIn(3) ? fmt::format(",window={}", length()) : "";
        INFO(options);
        check(harness, tool::jobFor("attention", options), !dice.oneIn(5));
    }
}

TEST_CASE("Attention runs the last queries of Llama-3's 8192 positions", "[gpu][attention]") {
    Harness harness(GENERATE(Target::Gfx942, Target::Gfx950));
    check(harness, tool::jobFor("attention", "type=bf16,heads=4,kv-heads=1,seq=32,kv-seq=8192,causal=1"));
}

TEST_CASE("Causal attention skips the tiles that it masks", "[attention]") {
    const auto simulator = makeSimulator(Target::Gfx942);
    Harness harness(simulator);
    const auto products = [&](const char* options) {
        simulator->resetCounters();
        check(harness, tool::jobFor("attention", std::string("heads=1,dim=64,seq=1024") + options));
        uint64_t count = 0;
        for (const auto& [opcode, runs] : simulator->counters().opcodes)
            count += opcode.starts_with("v_mfma") ? runs : 0;
        return count;
    };
    const uint64_t all = products("");
    CHECK(products(",causal=1") * 10 < all * 7);
    CHECK(products(",causal=1,window=64") * 10 < all * 4);
}

TEST_CASE("Attention to one key gives its value, however large the score", "[gpu][attention]") {
    Harness harness(GENERATE(from_range(allTargets)));
    tool::Job job = tool::jobFor("attention", "type=bf16,heads=1,seq=1,dim=64,scale=0.25");
    for (size_t input : {0, 1})
        changeInput(job, input, [](int64_t, double) { return 133120; });
    job.expect = [](const tool::Values& values) { return reference::Expected{values.at("v")}; };
    checkOutcome(tool::runOnInterpreter(job, 1));
    check(harness, job);
}

TEST_CASE("Attention takes a user's score, and any strides", "[gpu][attention]") {
    Harness harness(GENERATE(from_range(allTargets)));
    constexpr int64_t heads = 4, queries = 50, keys = 140, dim = 64;
    Operations::OperationTag bias;
    const kernels::Attention attention = kernels::attention(
        {.typeOut = Float, .dim = dim, .causal = true, .changeScore = [&](const kernels::Score& score) {
             const auto table = score.build.input("bias", Float, 2);
             bias = table;
             const auto distance = cast((score.query - score.key) * score.head, Float);
             return 3 * tanh(score.value * (1.0 / 3)) + table - 0.01 * distance;
         }});
    // Row 3 is masked whole, and row 4 in its first block.
    std::vector<double> biases = reference::randomValues(Float, queries * keys, 1, 1);
    std::fill_n(&biases[3 * keys], keys + 64, -HUGE_VAL);

    Problem problem(harness, attention.command);
    // Position before head, as a projection writes them.
    problem.input(attention.q, {1, heads, queries, dim}, {0, dim, heads * dim, 1});
    problem.input(attention.k, {1, 2, keys, dim}, {0, dim, 2 * dim, 1});
    problem.input(attention.v, {1, 2, keys, dim}, {0, dim * keys, 1, keys});
    problem.inputOf(bias, {Float, {queries, keys}}, biases);
    problem.output(attention.o, {1, heads, queries, dim}, {0, dim, heads * dim, 1});
    problem.check({}, true, 1e-3);
}

TEST_CASE("The tuner verifies plans on a few images and heads", "[conv][attention]") {
    const auto reducedSizes = [](const tool::Job& job) {
        const tuning::Problem whole(*job.command, job.placelessArguments());
        return whole.reduced(Context(Target::Gfx942)).tensors.at(job.output.tag.index()).sizes();
    };
    CHECK(reducedSizes(tool::jobFor("conv", "batch=64,k=64,pad=1,epilogue=residual")) ==
          Dimensions{4, 64, 28, 28});
    CHECK(reducedSizes(tool::jobFor("attention", "heads=32,kv-heads=8,seq=8192")) ==
          Dimensions{1, 4, 256, 128});
}
