#include "layers/rivals.hpp"

#include "lib/integers.hpp"

#include <fmt/format.h>

#include <bit>

namespace roller::bench {
namespace {

/// The longest row that Triton's kernels hold in registers.
constexpr int64_t longestRow = 32768;

const tool::Operand* operandNamed(const tool::Job& job, std::string_view name) {
    for (const tool::Operand& input : job.inputs)
        if (input.name == name)
            return &input;
    for (const tool::Operand* output : job.outputs())
        if (output->name == name)
            return output;
    return nullptr;
}

class Candidates {
public:
    Candidates(const Layer& layer, Target target) : layer_(layer), job_(layer.job()), target_(target) {}

    std::vector<Rival> list() {
        if (layer_.kernel == "conv")
            conv();
        else if (layer_.kernel == "attention")
            attention();
        else if (layer_.kernel == "quantize")
            quantize();
        else
            rows();
        return std::move(rivals_);
    }

private:
    const std::vector<int64_t>& sizes(const char* name) const {
        return operandNamed(job_, name)->layout.sizes();
    }
    DataType outputType() const { return job_.output.layout.dataType(); }

    /// A pointer that the job lacks is never followed.
    void start(const char* kernel, const std::vector<std::string>& pointers, const std::string& constants) {
        std::vector<std::string> typed;
        for (const std::string& name : pointers) {
            const tool::Operand* operand = operandNamed(job_, name);
            typed.push_back(fmt::format(
                "{}:{}", name, toString(operand != nullptr ? operand->layout.dataType() : outputType())));
        }
        common_ = fmt::format("compiler=triton kernel={} pointers={} {} ", kernel, fmt::join(typed, ","),
                              constants);
    }

    void add(const std::string& tuning, int64_t x, int64_t y = 1) {
        rivals_.push_back(
            {common_ + tuning, tuning, {static_cast<uint32_t>(x), static_cast<uint32_t>(y), 1}});
    }

    /// The target's one tuning switch, off and on.
    std::vector<std::string> switches() const {
        if (target_ == Target::Gfx90a)
            return {""};
        return {"", target_ == Target::Gfx942 ? " kpack=2" : " async=1"};
    }

    void rows() {
        const int64_t m = sizes("x")[0], n = sizes("x")[1];
        if (layer_.kernel == "softmax")
            start("softmax", {"x", "y"}, fmt::format("N={}", n));
        else if (job_.otherOutputs.empty())
            start("norm", {"x", "weight", "bias", "y"},
                  fmt::format("N={} CENTRED={:d}", n, layer_.kernel == "layernorm"));
        else
            start("add_norm", {"x", "residual", "weight", "y", "sum", "y_scales"},
                  fmt::format("N={} TOP={}", n, reference::rounded(outputType(), HUGE_VAL)));
        const int64_t whole = std::bit_ceil<uint64_t>(n);
        for (int64_t block : n <= longestRow ? std::vector{whole} : std::vector<int64_t>{8192, 16384})
            for (int waves = 1; waves <= 16; waves *= 2)
                if (const int64_t each = block / 64 / waves; each <= 64 && (each >= 8 || waves == 1))
                    add(fmt::format("BLOCK={} waves={}", block, waves), m);
    }

    void quantize() {
        const int64_t count = sizes("x")[0] * sizes("x")[1];
        start("quantize", {"x", "y", "y_scales"},
              fmt::format("COUNT={} FP4={:d} STOCHASTIC={:d}", count, outputType() == DataType::FP4,
                          layer_.has("stochastic")));
        for (int64_t block : {2048, 4096, 8192})
            add(fmt::format("BLOCK={} waves=4", block), ceilDiv(count, block));
    }

    void conv() {
        const std::vector<int64_t>&x = sizes("x"), &y = sizes("y");
        const int64_t pixels = y[0] * y[2] * y[3], k = y[1];
        start("conv", {"x", "w", "bias", "residual", "y"},
              fmt::format("PIXELS={} C={} SIDE={} SIDE_OUT={} K={} R={} STRIDE={} FUSED={:d}", pixels, x[1],
                          x[2], y[2], k, sizes("w")[2], x[2] / y[2], layer_.has("epilogue")));
        for (const auto [rows, columns, waves] :
             {std::array<int64_t, 3>{64, 64, 4}, {128, 64, 4}, {256, 64, 4}, {128, 128, 4}, {256, 128, 8}})
            for (const std::string& tuning : switches())
                if (k % columns == 0)
                    add(fmt::format("ROWS={} COLUMNS={} STEP={} waves={} matrix_instr_nonkdim=16{}", rows,
                                    columns, x[1] < 64 ? 32 : 64, waves, tuning),
                        ceilDiv(pixels, rows) * (k / columns));
    }

    void attention() {
        const std::vector<int64_t>& q = sizes("q");
        const bool isCausal = layer_.has("causal");
        start("attention", {"q", "k", "v", "o"},
              fmt::format("SEQ={} DIM={} GROUP={} CAUSAL={:d} HEADS_FIRST={:d}", q[2], q[3],
                          q[1] / sizes("k")[1], isCausal, isCausal));
        for (const auto [queries, keys, waves, resident] :
             {std::array{128, 64, 4, 2}, {256, 64, 8, 2}, {128, 32, 4, 2}, {256, 32, 8, 2}, {128, 64, 4, 1}})
            for (const auto [instruction, stages] : {std::array{32, 1}, {32, 2}, {16, 2}})
                for (const std::string& tuning : switches()) {
                    const int64_t heads = q[0] * q[1], tiles = q[2] / queries;
                    add(fmt::format("waves_per_eu={} QUERIES={} KEYS={} waves={} matrix_instr_nonkdim={} "
                                    "num_stages={}{}",
                                    resident, queries, keys, waves, instruction, stages, tuning),
                        isCausal ? heads : tiles, isCausal ? tiles : heads);
                }
    }

    const Layer& layer_;
    tool::Job job_;
    Target target_;
    std::string common_;
    std::vector<Rival> rivals_;
};

} // namespace

void Rival::launch(const Peer& peer, Device& device, const tool::Job& job,
                   const tool::Placement& place) const {
    PeerArguments pointers;
    for (const auto& [name, slot] : peer.offsetAndSize)
        if (const tool::Operand* operand = operandNamed(job, name))
            pointers[name] = std::bit_cast<uint64_t>(place(*operand));
    peer.launch(device, grid, pointers);
}

std::vector<Rival> rivalsOf(const Layer& layer, Target target) {
    return Candidates(layer, target).list();
}

} // namespace roller::bench
