// Compiling to a file with no device, and launching that file with no Command. hip/launch_saved.cpp launches
// such a file without roller.
#include <roller/roller.hpp>

#include <iostream>

using namespace roller;

namespace {

void compile(const std::string& path, Target target) {
    CommandBuilder build;
    const auto x = build.input("x", DataType::Float, 2);
    const auto bias = build.input("bias", DataType::Float, 1);
    const auto y = build.output("y", DataType::Float, relu(x + bias));

    // An example stands for its class: here, dense rows whose length 256 divides. No pointer is followed.
    std::vector<float> rows(size_t{256} * 256), row(256);
    CommandArguments example = build.command()->createArguments();
    example.setTensor(x, rows.data(), {256, 256});
    example.setTensor(bias, row.data(), {256});
    example.setTensor(y, rows.data(), {256, 256});

    CommandKernel kernel(build.command(), "bias_relu");
    kernel.setContext(Context(target));
    kernel.save(path, {example});
}

/// Returns the last element of the result.
float launch(const SavedKernel& kernel, size_t rows, size_t columns) {
    std::vector<float> values(rows * columns, 3.0F);
    const size_t bytes = values.size() * sizeof(float);
    const auto device = defaultDevice();
    const auto x = device->allocate(bytes), y = device->allocate(bytes);
    device->copyToDevice(x.get(), values.data(), bytes);

    CommandArguments arguments = kernel.createArguments();
    arguments.setTensor(kernel.tag("x"), x.get(), {rows, columns});
    arguments.setTensor(kernel.tag("bias"), x.get(), {columns});
    arguments.setTensor(kernel.tag("y"), y.get(), {rows, columns});
    kernel.launchKernel(arguments);

    device->copyToHost(values.data(), y.get(), bytes);
    std::cout << rows << " x " << columns << " ran as " << kernel.plan(arguments) << '\n';
    return values.back();
}

} // namespace

int main() try {
    compile("bias_relu.hsaco", defaultDevice()->target());
    const SavedKernel kernel("bias_relu.hsaco");
    return launch(kernel, 256, 512) == 6 && launch(kernel, 7, 13) == 6 ? 0 : 1;
} catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
}
