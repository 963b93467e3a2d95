// The ready-made GEMM.
#include <roller/kernels.hpp>
#include <roller/short_form.hpp>

#include "lib/fail.hpp"

#include <boost/algorithm/string/predicate.hpp>
#include <boost/tokenizer.hpp>

#include <algorithm>
#include <array>

namespace roller::kernels {

Gemm gemm(const GemmOptions& options) {
    CommandBuilder build;
    const int rank = options.batched ? 3 : 2;
    const auto a = build.input("A", options.typeA, rank);
    const auto b = build.input("B", options.typeB, rank);
    Gemm result{.command = build.command(), .a = a, .b = b};

    const auto scaled = [&](const CommandValue& data, const std::optional<BlockScales>& scales,
                            const char* name, int depthAxis, OperationTag& tag) {
        if (!scales)
            return data;
        const auto factors = build.input(name, scales->type, rank);
        tag = factors;
        return dequantize(data, factors, depthAxis, scales->block);
    };
    const auto left = scaled(a, options.scalesA, "A_scales", rank - 1, result.aScales);
    const auto right = scaled(b, options.scalesB, "B_scales", rank - 2, result.bScales);

    auto d = matmul(left, right);
    const DataType out = options.typeOut.value_or(bitsOf(a.type()) >= 16 ? a.type() : d.type());
    if (isInteger(d.type()) && isFloat(out))
        d = cast(d, DataType::Float);
    const DataType compute = d.type();

    if (options.alpha) {
        const auto alpha = build.scalar("alpha", compute);
        result.alpha = alpha;
        d = alpha * d;
    }
    if (options.beta) {
        const auto beta = build.scalar("beta", compute);
        const auto c = build.gatedInput("C", out, rank, beta);
        result.beta = beta;
        result.c = c;
        d = d + beta * cast(c, compute);
    }
    for (Epilogue step : options.epilogue) {
        switch (step) {
        case Epilogue::Bias:
            if (!result.bias.isSet())
                result.bias = build.input("bias", out, 1);
            d = d + cast(CommandValue(build.command(), result.bias), compute);
            break;
        case Epilogue::Relu: d = relu(d); break;
        case Epilogue::Gelu: d = gelu(d); break;
        case Epilogue::Silu: d = silu(d); break;
        }
    }
    result.d = build.output("D", out, d);
    return result;
}

namespace {
constexpr std::array<std::string_view, 4> epilogueNames{"bias", "relu", "gelu", "silu"};
}

std::string_view toString(Epilogue step) {
    return epilogueNames.at(static_cast<size_t>(step));
}

std::vector<Epilogue> parseEpilogue(std::string_view list) {
    using Separator = boost::char_separator<char>;
    const std::string text(list);
    std::vector<Epilogue> steps;
    for (const std::string& word : boost::tokenizer<Separator>(text, Separator(",+ "))) {
        const auto matches = [&](std::string_view name) { return boost::iequals(word, name); };
        if (const auto* found = std::ranges::find_if(epilogueNames, matches); found != epilogueNames.end())
            steps.push_back(static_cast<Epilogue>(found - epilogueNames.begin()));
        else if (!matches("none"))
            fail<RequestError>("unknown epilogue step '{}'; the steps are bias, relu, gelu and silu", word);
    }
    return steps;
}

} // namespace roller::kernels
