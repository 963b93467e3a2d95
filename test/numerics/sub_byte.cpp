// Elements narrower than a byte, at every alignment. Each tensor ends with its allocation, and a canary lies
// in every bit that is not an element.
#include "job.hpp"

#include <random>

using namespace roller;
using namespace roller::test;
using enum DataType;

namespace {

Codes randomCodes(const TensorDescriptor& layout) {
    std::mt19937_64 random(layout.totalAllocatedElements());
    Codes codes(layout.totalLogicalElements());
    for (uint64_t& code : codes)
        code = random() & valueMask(layout.dataType());
    return codes;
}

void checkCopy(Harness& harness, const TensorDescriptor& from, const TensorDescriptor& to, size_t byteOffset,
               bool specialize = true) {
    Job job;
    job.keep(job.tensor(from, randomCodes(from), byteOffset), to, byteOffset);
    job.check(harness, specialize);
}

} // namespace

TEST_CASE("A row of sub-byte elements ends anywhere", "[gpu][sub-byte]") {
    Harness harness(GENERATE(from_range(allTargets)));
    for (DataType type : {Int4, FP6})
        for (int size : {1, 2, 3, 5, 6, 31, 33, 62, 63, 1001, 8195, 8222})
            checkCopy(harness, {type, {size}}, {type, {size}}, size % 4);
}

TEST_CASE("Sub-byte tensors have any strides", "[gpu][sub-byte]") {
    Harness harness(GENERATE(from_range(allTargets)));
    const std::vector<Dimensions> strides{{40, 1}, {38, 1}, {37, 1}, {1, 9}, {1, 12}, {113, 3}};
    for (DataType type : {FP4, BF6})
        for (size_t at = 0; at < strides.size(); ++at) {
            const TensorDescriptor layout(type, {9, 37}, strides[at]), bytes(UInt8, {9, 37});
            checkCopy(harness, layout, {type, {9, 37}, strides[(at + 1) % strides.size()]}, at % 4,
                      at % 2 == 0);
            checkCopy(harness, layout, bytes, at % 3);
            checkCopy(harness, bytes, layout, at % 3);
        }
}

TEST_CASE("Sub-byte tensors change in place", "[gpu][sub-byte]") {
    Harness harness(GENERATE(from_range(allTargets)));
    for (DataType type : {FP4, FP6})
        for (int stride : {1001, 1004})
            for (bool specialize : {true, false}) {
                const TensorDescriptor layout(type, {5, 999}, {stride, 1});
                Job job;
                job.keepInPlace(-cast(job.tensor(layout, randomCodes(layout), 1), Float));
                job.check(harness, specialize);
            }
}

TEST_CASE("Sub-byte rows that start at a byte move in wide accesses, with no atomics", "[sub-byte]") {
    const auto simulator = makeSimulator(Target::Gfx942);
    Harness harness(simulator);
    for (DataType type : {FP4, FP6}) {
        const TensorDescriptor layout(type, {4, 16387}, {16388, 1});
        simulator->resetCounters();
        checkCopy(harness, layout, layout, 1);
        auto opcodes = simulator->counters().opcodes;
        constexpr int interiorWaves = 4 * 16384 / (64 * 32);
        CHECK(opcodes["buffer_load_dwordx4"] >= interiorWaves);
        CHECK(opcodes["buffer_store_dwordx4"] >= interiorWaves);
        CHECK(opcodes["global_atomic_or"] == 0);
    }
}
