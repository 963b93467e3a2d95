#include "lib/kernels/epilogue.hpp"

#include "lib/fail.hpp"

#include <boost/algorithm/string/predicate.hpp>
#include <boost/tokenizer.hpp>

#include <algorithm>
#include <array>

namespace roller::kernels {

DataType defaultOutputType(const CommandValue& operand, const CommandValue& product) {
    return bitsOf(operand.type()) >= 16 ? operand.type() : product.type();
}

CommandValue startEpilogue(const CommandValue& product, DataType out) {
    return isInteger(product.type()) && isFloat(out) ? cast(product, DataType::Float) : product;
}

CommandValue applyEpilogue(CommandBuilder& build, CommandValue value, const std::vector<Epilogue>& steps,
                           DataType out, int biasAxis, OperationTag& bias, OperationTag& residual) {
    const auto addend = [&](OperationTag& tag, const char* name, int rank, int axis) {
        if (!tag.isSet())
            tag = build.input(name, out, rank);
        CommandValue term(build.command(), tag);
        while (term.rank() < -axis)
            term = unsqueeze(term, -1);
        return cast(term, value.type());
    };
    for (Epilogue step : steps) {
        switch (step) {
        case Epilogue::Bias: value = value + addend(bias, "bias", 1, biasAxis); break;
        case Epilogue::Residual: value = value + addend(residual, "residual", value.rank(), -1); break;
        case Epilogue::Relu: value = relu(value); break;
        case Epilogue::Gelu: value = gelu(value); break;
        case Epilogue::Silu: value = silu(value); break;
        }
    }
    return value;
}

namespace {
constexpr std::array<std::string_view, 5> epilogueNames{"bias", "relu", "gelu", "silu", "residual"};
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
            fail<RequestError>(
                "unknown epilogue step '{}'; the steps are bias, residual, relu, gelu and silu", word);
    }
    return steps;
}

} // namespace roller::kernels
