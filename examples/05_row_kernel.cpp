// Reductions: log-softmax as one kernel. A reduction keeps its axis with size 1, so it broadcasts back.
#include "tensors.hpp"

int main() try {
    using namespace roller;

    CommandBuilder build;
    const auto logits = build.input("logits", DataType::BFloat16, 2);
    const auto shifted = logits - maxAlong(logits, -1); // in f32, since the reduction widens
    const auto y = build.output("y", DataType::Float, shifted - log(sum(exp(shifted), -1)));

    Tensors tensors(build.command());
    tensors.add(logits, {12, 5003});
    tensors.add(y, {12, 5003});
    return tensors.agree(1e-5) ? 0 : 1;
} catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
}
