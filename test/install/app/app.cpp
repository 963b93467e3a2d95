// A user's program: multiplies two matrices on the default device, and checks the product.
#include <roller/roller.hpp>

#include <iostream>

int main() try {
    using namespace roller;
    const std::shared_ptr<Device> device = defaultDevice();
    const auto upload = [&](const std::vector<double>& values) {
        const std::vector<std::byte> bytes = fromDoubles(DataType::Half, values);
        std::shared_ptr<void> memory = device->allocate(bytes.size());
        device->copyToDevice(memory.get(), bytes.data(), bytes.size());
        return memory;
    };
    const auto a = upload({1, 2, 3, 4, 5, 6}), b = upload({1, 0, 0, 1, 2, 2});
    const auto d = device->allocate(4 * sizeof(float));

    const auto gemm = kernels::gemm({.typeOut = DataType::Float, .alpha = false, .beta = false});
    CommandArguments arguments = gemm.command->createArguments();
    arguments.setTensor(gemm.a, a.get(), {2, 3});
    arguments.setTensor(gemm.b, b.get(), {3, 2});
    arguments.setTensor(gemm.d, d.get(), {2, 2});
    CommandKernel kernel(gemm.command);
    kernel.launchKernel(arguments);

    std::array<float, 4> product{};
    device->copyToHost(product.data(), d.get(), sizeof product);
    const bool right = product == std::array<float, 4>{7, 8, 16, 17};
    std::cout << "The product is " << (right ? "right" : "wrong") << " on the " << device->description()
              << '\n';
    return right ? 0 : 1;
} catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
}
