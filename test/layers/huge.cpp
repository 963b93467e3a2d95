// Tensors that span more than 4 GiB. The simulator backs only the memory that is touched.
#include "jobs.hpp"

using namespace roller;
using namespace roller::test;

namespace {

/// Runs a small job on copies of its tensors whose elements lie far apart along `axis`.
void checkStretched(Target target, const char* kernel, const char* options, int axis) {
    CAPTURE(target, kernel, options, axis);
    const auto device = makeSimulator(target);
    Harness harness(device);
    const tool::Job job = tool::jobFor(kernel, options);
    const auto stretched = [&](const tool::Operand& operand) {
        Dimensions strides = operand.layout.strides();
        strides[axis] = (int64_t{1} << 25) / operand.layout.sizes()[axis] * 256;
        return TensorDescriptor(operand.layout.dataType(), operand.layout.sizes(), strides);
    };
    checkOutcome(tool::runOn(*device, job, 1, [&](const tool::Placement& place) {
        CommandArguments arguments = job.arguments(place);
        std::map<std::string, std::shared_ptr<void>> memory;
        const auto bind = [&](const tool::Operand& operand) {
            const TensorDescriptor layout = stretched(operand);
            void* pointer = (memory[operand.name] = device->allocate(layout.totalAllocatedBytes())).get();
            writeTensor(layout, pointer, readTensor(operand.layout, place(operand)));
            arguments.setTensor(operand.tag, layout, pointer);
        };
        std::ranges::for_each(job.inputs, bind);
        for (const tool::Operand* output : job.outputs())
            bind(*output);
        harness.run(*job.command, arguments);
        for (const tool::Operand* output : job.outputs())
            writeTensor(output->layout, const_cast<void*>(place(*output)),
                        readTensor(stretched(*output), memory.at(output->name).get()));
    }));
}

} // namespace

TEST_CASE("Rows, convolution and attention reach past 4 GiB", "[huge]") {
    const Target target = GENERATE(from_range(allTargets));
    checkStretched(target, "softmax", "m=40,n=100", 0);
    checkStretched(target, "layernorm", "m=3,n=40000", 0);
    checkStretched(target, "rmsnorm", "m=9,n=50", 1);
    checkStretched(target, "quantize", "m=40,n=96", 0);
    for (int axis : {0, 2}) {
        checkStretched(target, "conv", "batch=3,c=16,k=16,h=6,w=5,pad=1", axis);
        checkStretched(target, "attention", "batch=3,heads=1,dim=64,seq=70,causal=1", axis);
    }
}
