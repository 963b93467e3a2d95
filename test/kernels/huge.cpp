// Tensors past 2 and 4 GiB. The simulator backs only the memory that is touched, and runs chosen workgroups.
#include "kernels/gemm_case.hpp"

#include "support/catch.hpp"

#include <roller/roller.hpp>

using namespace roller;
using namespace roller::test;
using enum DataType;

namespace {

double aAt(int64_t row, int64_t depth) {
    return static_cast<double>((row + 2 * depth) % 5 - 2);
}

double bAt(int64_t depth, int64_t column) {
    return static_cast<double>((depth + column) % 3 - 1);
}

/// Checks the first and the last tile of D.
void checkCorners(Target target, int64_t m, int64_t n, int64_t k, std::string_view layout, DataType typeOut,
                  int64_t padding = 0) {
    CAPTURE(target, m, n, k, layout, padding);
    constexpr int64_t tile = 64;
    // The workgroup of the last tile is among the last few, whose order suits the caches.
    const auto device =
        makeSimulator(target, {.chooseWorkgroups = [](const LaunchShape& shape) {
                          std::vector<WorkgroupId> chosen{{0, 0, 0}};
                          for (uint32_t back = 1; back <= 8 && back < shape.workgroups[0]; ++back)
                              chosen.push_back({shape.workgroups[0] - back, 0, 0});
                          return chosen;
                      }});
    const TensorDescriptor a = matrixLayout(BFloat16, m, k, layout[0] == 'T', padding);
    const TensorDescriptor b = matrixLayout(BFloat16, k, n, layout[1] == 'T', padding),
                           d = matrixLayout(typeOut, m, n, false, padding);
    const auto onA = device->allocate(a.totalAllocatedBytes()),
               onB = device->allocate(b.totalAllocatedBytes());
    const auto onD = device->allocate(d.totalAllocatedBytes());
    const auto corners = [&](int64_t size) {
        std::vector<int64_t> indices;
        for (int64_t at = 0; at < size;
             at = at + 1 == tile ? std::max(tile, (size - 1) / tile * tile) : at + 1)
            indices.push_back(at);
        return indices;
    };
    for (int64_t depth = 0; depth < k; ++depth) {
        for (int64_t row : corners(m))
            writeElement(BFloat16, onA.get(), a.offsetOf(row * k + depth), aAt(row, depth));
        for (int64_t column : corners(n))
            writeElement(BFloat16, onB.get(), b.offsetOf(depth * n + column), bAt(depth, column));
    }

    const kernels::Gemm gemm =
        kernels::gemm({.typeA = BFloat16, .typeOut = typeOut, .alpha = false, .beta = false});
    CommandArguments arguments = gemm.command->createArguments();
    arguments.setTensor(gemm.a, a, onA.get());
    arguments.setTensor(gemm.b, b, onB.get());
    arguments.setTensor(gemm.d, d, onD.get());
    Harness(device).run(*gemm.command, arguments, {.tile = {{tile, tile, 32}}, .split = Split::None});

    int wrong = 0;
    for (int64_t row : corners(m))
        for (int64_t column : corners(n)) {
            double sum = 0;
            for (int64_t depth = 0; depth < k; ++depth)
                sum += aAt(row, depth) * bAt(depth, column);
            const bool isRun = (row < tile && column < tile) ||
                               (row >= (m - 1) / tile * tile && column >= (n - 1) / tile * tile);
            wrong += isRun && readElement(typeOut, onD.get(), d.offsetOf(row * n + column)) != sum ? 1 : 0;
        }
    CHECK(wrong == 0);
}

} // namespace

TEST_CASE("GEMM reaches past 4 GiB", "[gemm][huge]") {
    const Target target = GENERATE(from_range(allTargets));
    checkCorners(target, 4194432, 256, 48, "NN", BFloat16);
    checkCorners(target, 32768, 32768, 128, "TN", Float);
    checkCorners(target, 70001, 40003, 37, "NT", Float);
    // One tile of each tensor spans more than a buffer can.
    checkCorners(target, 100, 70, 70, "TT", BFloat16, int64_t{1} << 26);
}

TEST_CASE("A vector longer than 2^32 elements ends where it should", "[elementwise][huge]") {
    const auto device = makeSimulator(
        GENERATE(from_range(allTargets)), {.chooseWorkgroups = [](const LaunchShape& shape) {
            return std::vector<WorkgroupId>{{shape.workgroups[0] - 2, 0, 0}, {shape.workgroups[0] - 1, 0, 0}};
        }});
    constexpr int64_t size = (int64_t{1} << 32) + 12345, tail = 3000;
    const auto x = device->allocate(size), y = device->allocate(2 * size);
    for (int64_t at = size - tail; at < size; ++at)
        writeElement(Int8, x.get(), at, static_cast<double>(at % 101));
    const kernels::Cast cast = kernels::cast(Int8, Int16);
    CommandArguments arguments = cast.command->createArguments();
    arguments.setTensor(cast.x, x.get(), {size});
    arguments.setTensor(cast.y, y.get(), {size});
    Harness(device).run(*cast.command, arguments);
    int wrong = 0;
    for (int64_t at = size - tail; at < size; ++at)
        wrong += readElement(Int16, y.get(), at) != static_cast<double>(at % 101) ? 1 : 0;
    CHECK(wrong == 0);
}
