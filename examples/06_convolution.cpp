// Views: a convolution along time is a product with windows of the input. The windows are only addresses, and
// never exist in memory. kernels::conv is the same idea for images.
#include "tensors.hpp"

int main() try {
    using namespace roller;

    CommandBuilder build;
    const auto x = build.input("x", DataType::Half, 3); // batch, time, channel
    const auto w = build.input("w", DataType::Half, 3); // tap, channel, filter
    const auto bias = build.input("bias", DataType::Half, 1);

    // Three taps, two steps apart. Padding only the past makes it causal.
    const auto taps = windows(pad(x, 1, 4, 0), 1, 3, 1, 2); // batch, time, tap, channel
    const auto product = matmul(flatten(taps, 2, 3), flatten(w, 0, 1));
    const auto y = build.output("y", DataType::Float, silu(product + bias));

    constexpr int batch = 2, time = 150, channels = 32, filters = 48;
    Tensors tensors(build.command());
    tensors.add(x, {batch, time, channels});
    tensors.add(w, {3, channels, filters});
    tensors.add(bias, {filters});
    tensors.add(y, {batch, time, filters});
    return tensors.agree(1e-4) ? 0 : 1;
} catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
}
