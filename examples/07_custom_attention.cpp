// Attention with a sliding window, a soft cap and a bias. The window bounds the loop over the keys, so tiles
// outside it are skipped; the rest is arithmetic on each block of scores.
#include "tensors.hpp"

int main() try {
    using namespace roller;

    Operations::OperationTag bias;
    const auto cappedAndBiased = [&](const kernels::Score& score) {
        constexpr double cap = 0.5;
        const auto table = score.build.input("bias", DataType::Half, 2); // query, key
        bias = table;
        return cap * tanh(score.value * (1 / cap)) + table;
    };
    const kernels::Attention attention = kernels::attention(
        {.type = DataType::Half, .dim = 64, .causal = true, .window = 96, .changeScore = cappedAndBiased});

    constexpr int heads = 4, kvHeads = 2, positions = 300, dim = 64;
    Tensors tensors(attention.command);
    tensors.add(attention.q, {1, heads, positions, dim});
    tensors.add(attention.k, {1, kvHeads, positions, dim});
    tensors.add(attention.v, {1, kvHeads, positions, dim});
    tensors.add(bias, {positions, positions});
    tensors.add(attention.o, {1, heads, positions, dim});
    return tensors.agree(2e-3) ? 0 : 1;
} catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
}
