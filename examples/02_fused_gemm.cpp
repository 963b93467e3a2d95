// The short form: a product, a bias and an activation as one kernel, checked against the host interpreter.
#include <roller/roller.hpp>

#include <cmath>
#include <iostream>

int main() try {
    using namespace roller;

    CommandBuilder build;
    const auto x = build.input("x", DataType::BFloat16, 2);
    const auto w = build.input("w", DataType::BFloat16, 2);
    const auto bias = build.input("bias", DataType::BFloat16, 1);
    const auto y = build.output("y", DataType::Float, gelu(matmul(x, transpose(w)) + bias));
    CommandKernel kernel(build.command(), "linear_gelu");

    // The same tensors on the host and on the device.
    constexpr int m = 100, n = 75, k = 333;
    const auto device = defaultDevice();
    CommandArguments onHost = build.command()->createArguments(), onDevice = onHost;
    std::vector<std::vector<std::byte>> hostMemory;
    std::vector<std::shared_ptr<void>> deviceMemory;
    const auto bind = [&](Operations::OperationTag tag, const TensorDescriptor& layout) {
        std::vector<double> values(layout.totalLogicalElements());
        for (size_t at = 0; at < values.size(); ++at)
            values[at] = std::sin(static_cast<double>(at)) / 8;
        auto& bytes = hostMemory.emplace_back(fromDoubles(layout.dataType(), values));
        void* copy = deviceMemory.emplace_back(device->allocate(bytes.size())).get();
        device->copyToDevice(copy, bytes.data(), bytes.size());
        onHost.setTensor(tag, layout, bytes.data());
        onDevice.setTensor(tag, layout, copy);
    };
    bind(x, {DataType::BFloat16, {m, k}});
    bind(w, {DataType::BFloat16, {n, k}});
    bind(bias, {DataType::BFloat16, {n}});
    bind(y, {DataType::Float, {m, n}});

    kernel.launchKernel(onDevice);
    interpret(*build.command(), onHost);

    std::vector<float> result(size_t{m} * n);
    device->copyToHost(result.data(), deviceMemory.back().get(), result.size() * sizeof(float));
    double worst = 0;
    for (int at = 0; at < m * n; ++at)
        worst = std::max(worst,
                         std::abs(result[at] - readElement(DataType::Float, hostMemory.back().data(), at)));
    std::cout << kernel.prepare(onDevice).plan() << "; largest difference from the host " << worst << '\n';
    return worst < 1e-4 ? 0 : 1;
} catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
}
