// Launching a saved kernel with plain HIP calls, and none of roller. docs/saved-kernels.md has the format.
//
//     roller compile add --n 1048576 -o add.hsaco
//     g++ -std=c++20 -D__HIP_PLATFORM_AMD__ -I/opt/rocm/include launch_saved.cpp -L/opt/rocm/lib -lamdhip64
//     ./a.out add.hsaco
#define MSGPACK_NO_BOOST
#include <elf.h>
#include <hip/hip_runtime_api.h>
#include <msgpack/unpack.hpp>

#include <algorithm>
#include <cstring>
#include <fstream>
#include <iostream>
#include <iterator>
#include <numeric>
#include <span>

namespace {

using Object = msgpack::object;

void check(hipError_t status) {
    if (status != hipSuccess)
        throw std::runtime_error(hipGetErrorName(status));
}

std::string_view text(const Object& object) {
    return {object.via.str.ptr, object.via.str.size};
}

std::span<const Object> items(const Object& array) {
    return {array.via.array.ptr, array.via.array.size};
}

const Object& at(const Object& map, std::string_view key) {
    for (const auto& entry : std::span(map.via.map.ptr, map.via.map.size))
        if (text(entry.key) == key)
            return entry.val;
    throw std::runtime_error("the note lacks " + std::string(key));
}

/// This trusts the file, as hipModuleLoadData does.
msgpack::object_handle readNote(const std::string& file) {
    const auto* header = reinterpret_cast<const Elf64_Ehdr*>(file.data());
    const auto padded = [](size_t bytes) { return (bytes + 3) / 4 * 4; };
    for (const Elf64_Phdr& segment :
         std::span(reinterpret_cast<const Elf64_Phdr*>(&file[header->e_phoff]), header->e_phnum))
        for (size_t offset = 0; segment.p_type == PT_NOTE && offset < segment.p_filesz;) {
            const auto* note = reinterpret_cast<const Elf64_Nhdr*>(&file[segment.p_offset + offset]);
            const char* owner = reinterpret_cast<const char*>(note + 1);
            if (std::string_view(owner) == "roller" && note->n_type == 1)
                return msgpack::unpack(owner + padded(note->n_namesz), note->n_descsz);
            offset += sizeof *note + padded(note->n_namesz) + padded(note->n_descsz);
        }
    throw std::runtime_error("the file has no note from roller");
}

struct Tensor {
    void* pointer = nullptr;
    std::vector<int64_t> sizes, strides;
};

/// A table of values, with the operators that `add` needs.
std::vector<int64_t> evaluate(const Object& owner, std::span<const Tensor> arguments) {
    std::vector<int64_t> values;
    for (const Object& entry : items(at(owner, "values"))) {
        const std::string_view name = text(items(entry)[0]);
        const auto field = [&](int position) { return items(entry)[1 + position].via.i64; };
        const auto operand = [&](int position) { return values[field(position)]; };
        const auto remainder = [&] { return (operand(0) % operand(1) + operand(1)) % operand(1); };
        values.push_back(name == "constant"   ? field(0)
                         : name == "pointer"  ? reinterpret_cast<intptr_t>(arguments[field(0)].pointer)
                         : name == "size"     ? arguments[field(0)].sizes[field(1)]
                         : name == "stride"   ? arguments[field(0)].strides[field(1)]
                         : name == "add"      ? operand(0) + operand(1)
                         : name == "mul"      ? operand(0) * operand(1)
                         : name == "div"      ? (operand(0) - remainder()) / operand(1)
                         : name == "mod"      ? remainder()
                         : name == "min"      ? std::min(operand(0), operand(1))
                         : name == "max"      ? std::max(operand(0), operand(1))
                         : name == "negative" ? int64_t{operand(0) < 0}
                         : name == "any_bits" ? int64_t{(operand(0) & field(1)) != 0}
                         : name == "select"
                             ? operand(operand(0) != 0 ? 1 : 2)
                             : throw std::runtime_error("unknown operator " + std::string(name)));
    }
    return values;
}

bool holds(const Object& conditions, std::span<const Tensor> arguments) {
    const std::vector<int64_t> values = evaluate(conditions, arguments);
    return std::ranges::all_of(items(at(conditions, "rules")),
                               [&](const Object& rule) { return values[at(rule, "broken").via.u64] == 0; });
}

void launch(hipModule_t module, const Object& note, std::span<const Tensor> arguments) {
    const std::span<const Object> variants = items(at(note, "variants"));
    const auto variant = std::ranges::find_if(
        variants, [&](const Object& each) { return holds(at(each, "assumes"), arguments); });
    if (at(note, "version").via.u64 != 1 || !holds(at(note, "requires"), arguments) ||
        variant == variants.end())
        throw std::runtime_error("the file cannot run these arguments");

    for (const Object& step : items(at(*variant, "launches"))) {
        const std::vector<int64_t> values = evaluate(step, arguments);
        size_t size = at(step, "argument_bytes").via.u64;
        std::vector<std::byte> bytes(size);
        for (const Object& field : items(at(step, "fields")))
            std::memcpy(&bytes[at(field, "offset").via.u64], &values[at(field, "value").via.u64],
                        at(field, "bytes").via.u64);

        const std::string name(text(at(step, "kernel")));
        hipFunction_t kernel{};
        check(hipModuleGetFunction(&kernel, module, name.c_str()));
        std::array<void*, 5> extra{HIP_LAUNCH_PARAM_BUFFER_POINTER, bytes.data(),
                                   HIP_LAUNCH_PARAM_BUFFER_SIZE, &size, HIP_LAUNCH_PARAM_END};
        if (const int64_t workgroups = values[at(step, "workgroups").via.u64]; workgroups != 0)
            check(hipModuleLaunchKernel(kernel, workgroups, 1, 1, at(step, "threads").via.u64, 1, 1, 0,
                                        nullptr, nullptr, extra.data()));
        std::cout << "launched " << name << '\n';
    }
}

bool addsRightly(hipModule_t module, const Object& note, int64_t count) {
    std::vector<float> values(count);
    std::iota(values.begin(), values.end(), 0.0F);
    const size_t bytes = count * sizeof(float);
    std::vector<Tensor> arguments(3, {nullptr, {count}, {1}}); // x, x2 and y, in the note's order
    for (Tensor& tensor : arguments) {
        check(hipMalloc(&tensor.pointer, bytes));
        check(hipMemcpy(tensor.pointer, values.data(), bytes, hipMemcpyHostToDevice));
    }
    launch(module, note, arguments);
    std::vector<float> sums(count);
    check(hipMemcpy(sums.data(), arguments[2].pointer, bytes, hipMemcpyDeviceToHost));
    for (const Tensor& tensor : arguments)
        check(hipFree(tensor.pointer));
    return std::ranges::equal(sums, values, [](float sum, float value) { return sum == 2 * value; });
}

} // namespace

int main(int argc, char** argv) try {
    std::ifstream stream(argc == 2 ? argv[1] : "add.hsaco", std::ios::binary);
    const std::string file(std::istreambuf_iterator<char>(stream), {});
    if (!file.starts_with(ELFMAG))
        throw std::runtime_error("give the file that `roller compile add -o add.hsaco` wrote");
    const msgpack::object_handle note = readNote(file);
    hipModule_t module{};
    check(hipModuleLoadData(&module, file.data()));

    // The first size suits the variant that the file was made for, and the second only the general one.
    const bool isRight = addsRightly(module, note.get(), 4096) && addsRightly(module, note.get(), 1001);
    check(hipModuleUnload(module));
    std::cout << (isRight ? "the sums are right\n" : "a sum is wrong\n");
    return isRight ? 0 : 1;
} catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
}
