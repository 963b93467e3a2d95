// The explicit API: one operation at a time, each named by the tag that adding it returns.
#include <roller/roller.hpp>

#include <iostream>
#include <numeric>

int main() try {
    using namespace roller;
    using namespace roller::Operations;

    Command command;
    const OperationTag x = command.addOperation(Tensor(1, DataType::Float, "x"));
    const OperationTag loaded = command.addOperation(T_Load_Linear(x));
    T_Execute execute(command.getNextTag());
    const OperationTag doubled = execute.addXOp(E_Add(loaded, loaded));
    command.addOperation(execute);
    const OperationTag y = command.addOperation(Tensor(1, DataType::Float, "y"));
    command.addOperation(T_Store_Linear(doubled, y));

    // Any size will do, and an output may overwrite an input that is used element by element.
    std::vector<float> values(1001);
    std::iota(values.begin(), values.end(), 0.0F);
    const size_t bytes = values.size() * sizeof(float);
    const auto device = defaultDevice();
    const auto memory = device->allocate(bytes);
    device->copyToDevice(memory.get(), values.data(), bytes);

    CommandArguments arguments = command.createArguments();
    arguments.setTensor(x, memory.get(), {values.size()});
    arguments.setTensor(y, memory.get(), {values.size()});
    CommandKernel(command, "twice").launchKernel(arguments);

    device->copyToHost(values.data(), memory.get(), bytes);
    std::cout << "1000 + 1000 = " << values[1000] << " on the " << device->description() << '\n';
    return values[1000] == 2000 ? 0 : 1;
} catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
}
