// Matrix instructions. They ignore EXEC.
//
// By default an element is a chain of f32 fused multiply-adds in order of k, starting from C. Common shapes
// do that on the host's vector units. The general path works element by element from the layouts, and also
// serves f64, several blocks, broadcasts, extreme scales and the hardware's own rounding.
#include "isa/operands.hpp"
#include "sim/exec/bind.hpp"
#include "sim/exec/matrix_kernels.hpp"
#include "sim/exec/matrix_layout.hpp"
#include "sim/exec/matrix_sum.hpp"
#include "sim/exec/narrow_formats.hpp"
#include "sim/launch.hpp"
#include "sim/workgroup.hpp"

#include <cmath>
#include <numeric>

namespace roller::sim {
namespace {

using isa::MatrixType;
using Accumulator = std::array<Lanes, 32>;

constexpr unsigned maxDepth = 128, maxInputElements = 2048;

DataType dataTypeOf(MatrixType type, uint8_t format, Target target) {
    switch (type) {
    case MatrixType::F64: return DataType::Double;
    case MatrixType::F16: return DataType::Half;
    case MatrixType::Bf16: return DataType::BFloat16;
    case MatrixType::I8: return DataType::Int8;
    case MatrixType::Fp8: return e4m3On(target);
    case MatrixType::Bf8: return e5m2On(target);
    case MatrixType::F8f6f4:
        return std::array{DataType::FP8, DataType::BF8, DataType::FP6, DataType::BF6, DataType::FP4}.at(
            format);
    default: return DataType::Float;
    }
}

double doubleAt(const Lanes* pair, unsigned lane) {
    return std::bit_cast<double>(pair[0][lane] | uint64_t{pair[1][lane]} << 32);
}

/// A or B.
struct Input {
    InputFormat format;
    unsigned first, registers;
    bool twoRuns, negated = false;
    std::array<uint16_t, maxDepth> rows{}; ///< where each k of block 0 starts once unpacked
    uint8_t laneMask = 63, laneShift = 0; ///< broadcasts read lane `(lane + laneShift) & laneMask | laneBase`
    uint8_t laneBase = 0;
    std::optional<unsigned> scaleRegister{};
    uint32_t scaleShift = 0, constantScale = 127;

    unsigned sourceLane(unsigned lane) const { return ((lane + laneShift) & laneMask) | laneBase; }
    uint32_t scaleCode(const Wave& wave, unsigned lane) const {
        return scaleRegister ? wave.v[*scaleRegister][lane] >> scaleShift & 0xFF : constantScale;
    }
};

class MatrixStep {
public:
    MatrixStep(const isa::Instruction& instruction, const Program& program)
        : shape_(isa::info(instruction.opcode).matrix), target_(program.target()),
          destination_(program.vectorIndex(instruction.dst[0])), resultRegisters_(instruction.dst[0].count),
          scaled_(isa::info(instruction.opcode).srcCount == 5) {
        const isa::Modifiers& modifiers = instruction.modifiers;
        inputs_ = {input(instruction, program, 0), input(instruction, program, 1)};
        if (instruction.src[2].kind == isa::Operand::Kind::Constant)
            constantAddend_ =
                isa::constantValue(instruction.src[2], isa::info(instruction.opcode).src[2].type);
        else
            addend_ = program.vectorIndex(instruction.src[2]);

        if (shape_.d == MatrixType::F64 && target_ != Target::Gfx90a) { // blgp holds three negations
            inputs_[0].negated = hasLane(modifiers.blgp | modifiers.neg, 0);
            inputs_[1].negated = hasLane(modifiers.blgp | modifiers.neg, 1);
            negatesAddend_ = hasLane(modifiers.blgp | modifiers.neg, 2);
        } else if (shape_.a != MatrixType::F8f6f4 && shape_.d != MatrixType::F64) {
            planBroadcasts(modifiers);
        }
        vectorises_ = hostHasAvx2() && shape_.blocks == 1 && shape_.d != MatrixType::F64 &&
                      (shape_.a == MatrixType::F8f6f4 || (modifiers.cbsz | modifiers.blgp) == 0);
    }

    void operator()(Wave& wave) const {
        Accumulator spare;
        const Lanes* addend = addend_ ? &wave.v[*addend_] : spare.data();
        for (unsigned index = 0; !addend_ && index < resultRegisters_; ++index)
            spare[index].fill(static_cast<uint32_t>(
                shape_.d == MatrixType::F64 ? constantAddend_ >> index % 2 * 32 : constantAddend_));

        const bool roundsItself = wave.launch.options.exactMatrixArithmetic && shape_.d == MatrixType::F32 &&
                                  shape_.a != MatrixType::F32;
        const bool obeysMode = shape_.a == MatrixType::F32 && wave.mode.denormals32 != 3;
        if (!vectorises_ || roundsItself || obeysMode || !hasModestScales(wave))
            multiplyByElements(wave, addend, roundsItself);
        else if (saturates(wave))
            multiplySaturating(wave, addend);
        else
            multiplyFast(wave, addend, &wave.v[destination_]);
        propagate(wave);
        wave.group.counters.matrixFlops += uint64_t{2} * shape_.m * shape_.n * shape_.k * shape_.blocks;
    }

private:
    Input input(const isa::Instruction& instruction, const Program& program, unsigned side) const {
        const isa::Modifiers& modifiers = instruction.modifiers;
        const MatrixType kind = side == 0 ? shape_.a : shape_.b;
        const DataType type = dataTypeOf(kind, side == 0 ? modifiers.cbsz : modifiers.blgp, target_);
        Input input{.format = {.type = type,
                               .items = unsigned{shape_.m} * shape_.k * shape_.blocks / laneCount,
                               .flushes = target_ == Target::Gfx90a && bitsOf(type) == 16,
                               .reduced = kind == MatrixType::Xf32},
                    .first = program.vectorIndex(instruction.src[side]),
                    .registers = instruction.src[side].count,
                    .twoRuns = kind == MatrixType::F8f6f4 && bitsOf(type) == 8};
        for (unsigned k = 0; k < shape_.k; ++k) {
            const Slot slot = inputSlot(shape_, input.twoRuns, 0, 0, k);
            input.rows[k] = slot.item * laneCount + slot.lane;
        }
        const isa::Operand& scale = instruction.src[3 + side];
        input.scaleShift = 8 * (2 * (modifiers.opSelHi >> side & 1) + (modifiers.opSel >> side & 1));
        if (scale.kind == isa::Operand::Kind::Vgpr) {
            input.scaleRegister = scale.value;
        } else if (scale.kind == isa::Operand::Kind::Constant) { // an inline float gives its exponent
            const bool isInteger = scale.value + 16 <= 80;
            input.constantScale = scale.value >> (isInteger ? input.scaleShift : 23) & 0xFF;
        }
        return input;
    }

    void planBroadcasts(const isa::Modifiers& modifiers) {
        const unsigned lanes = laneCount >> std::min<unsigned>(modifiers.cbsz, 4);
        inputs_[0].laneMask = lanes - 1;
        inputs_[0].laneBase = lanes * modifiers.abid % laneCount;
        const unsigned pattern = modifiers.blgp;
        inputs_[1].laneShift = pattern == 3 ? 16 : 0;
        inputs_[1].laneMask = pattern >= 4 ? 15 : pattern == 1 || pattern == 2 ? 31 : 63;
        inputs_[1].laneBase = pattern >= 4 ? (pattern - 4) * 16 : pattern == 2 ? 32 : 0;
    }

    /// True if scaling the inputs themselves stays well inside f32's range.
    bool hasModestScales(const Wave& wave) const {
        bool modest = true;
        for (unsigned lane = 0; scaled_ && lane < laneCount; ++lane)
            for (const Input& input : inputs_)
                modest &= input.scaleCode(wave, lane) - (127 - 96) <= 2 * 96;
        return modest;
    }

    /// From gfx942 on, FP16_OVFL also clamps a matrix result that overflows f32 or i32.
    bool saturates(const Wave& wave) const { return wave.mode.fp16Overflow && target_ != Target::Gfx90a; }

    void multiplySaturating(Wave& wave, const Lanes* addend) const {
        Accumulator sums;
        multiplyFast(wave, addend, sums.data());
        uint32_t nearEdge = 0;
        for (const Lanes& lanes : std::span(sums).first(resultRegisters_))
            for (const uint32_t bits : lanes)
                nearEdge |= shape_.d == MatrixType::I32 ? bits ^ bits << 1 : (bits & 0x7F800000) + 0x00800000;
        if (nearEdge >> 31 != 0)
            multiplyByElements(wave, addend, false);
        else
            std::copy_n(sums.begin(), resultRegisters_, &wave.v[destination_]);
    }

    void multiplyFast(const Wave& wave, const Lanes* addend, Lanes* result) const {
        std::array<Unpacked, 2> unpacked;
        for (unsigned side = 0; side < 2; ++side) {
            unpack(&wave.v[inputs_[side].first], inputs_[side].format, unpacked[side]);
            if (scaled_)
                applyScales(wave, inputs_[side], unpacked[side]);
        }
        const auto multiply = [&](const Lanes* c, Lanes* d) {
            multiplyBlock(unpacked[0], unpacked[1], inputs_[0].rows.data(), inputs_[1].rows.data(), shape_.m,
                          shape_.k, c, d);
        };
        if (shape_.d == MatrixType::F32 && !inputs_[0].format.flushes)
            return multiply(addend, result);

        // Sums of i8 products are exact in f32, but C need not be, so it is added afterwards.
        const bool isInteger = shape_.d == MatrixType::I32;
        Accumulator sums;
        for (unsigned index = 0; index < resultRegisters_; ++index)
            for (unsigned lane = 0; lane < laneCount; ++lane)
                sums[index][lane] = isInteger ? 0 : flushed(addend[index][lane]);
        multiply(sums.data(), sums.data());
        for (unsigned index = 0; index < resultRegisters_; ++index) {
            for (unsigned lane = 0; isInteger && lane < laneCount; ++lane)
                sums[index][lane] =
                    addend[index][lane] + static_cast<int32_t>(std::bit_cast<float>(sums[index][lane]));
            for (unsigned lane = 0; !isInteger && lane < laneCount; ++lane)
                sums[index][lane] = flushed(sums[index][lane]);
        }
        std::copy_n(sums.begin(), resultRegisters_, result);
    }

    void applyScales(const Wave& wave, const Input& input, Unpacked& unpacked) const {
        std::array<float, laneCount> scales;
        for (unsigned lane = 0; lane < laneCount; ++lane)
            scales[lane] = std::bit_cast<float>(input.scaleCode(wave, lane) << 23);
        for (unsigned k = 0; k < shape_.k; ++k) {
            for (unsigned first = 0; first < shape_.m; first += 16) {
                float* __restrict const values = &unpacked.values[input.rows[k] + first];
                const float* __restrict const factors = &scales[scaleLane(shape_, first, k)];
                for (size_t i = 0; i < 16; ++i)
                    values[i] *= factors[i];
            }
        }
    }

    /// By block, then row or column, then k; scaled.
    void gather(const Wave& wave, const Input& input, double* out) const {
        const bool isDouble = input.format.type == DataType::Double;
        InputFormat format = input.format;
        format.flushes |= shape_.a == MatrixType::F32 && (wave.mode.denormals32 & 1) == 0;
        Unpacked unpacked;
        if (!isDouble)
            unpack(&wave.v[input.first], format, unpacked);
        for (unsigned row = 0; row < shape_.blocks * shape_.m; ++row) {
            for (unsigned k = 0; k < shape_.k; ++k) {
                const unsigned lane = input.sourceLane(input.rows[k] % laneCount + row);
                const double value = isDouble ? doubleAt(&wave.v[input.first], lane)
                                              : unpacked.values[input.rows[k] / laneCount * laneCount + lane];
                const uint32_t scale = input.scaleCode(wave, scaleLane(shape_, row, k));
                *out++ = (input.negated ? -value : value) * valuesOf(DataType::E8M0)[scale];
            }
        }
    }

    float floatElement(const Wave& wave, std::span<const double> a, std::span<const double> b, float c,
                       bool roundsItself) const {
        const bool flushes =
            inputs_[0].format.flushes || (shape_.a == MatrixType::F32 && (wave.mode.denormals32 & 2) == 0);
        float sum = flushes ? flushed(c) : c;
        if (roundsItself)
            sum = hardwareSum(target_, formatOf(inputs_[0].format.type), formatOf(inputs_[1].format.type), a,
                              b, sum, inputs_[0].format.items);
        for (size_t k = 0; !roundsItself && k < a.size(); ++k)
            sum = std::fma(static_cast<float>(a[k]), static_cast<float>(b[k]), sum);
        if (saturates(wave) && std::isinf(sum) &&
            std::isfinite(std::inner_product(a.begin(), a.end(), b.begin(), double{c})))
            return std::copysign(std::numeric_limits<float>::max(), sum);
        return flushes ? flushed(sum) : sum;
    }

    uint32_t integerElement(const Wave& wave, std::span<const double> a, std::span<const double> b,
                            uint32_t c) const {
        const int64_t sum = static_cast<int32_t>(c) +
                            static_cast<int64_t>(std::inner_product(a.begin(), a.end(), b.begin(), 0.0));
        return static_cast<uint32_t>(saturates(wave) ? std::clamp<int64_t>(sum, INT32_MIN, INT32_MAX) : sum);
    }

    template <class Visitor>
    void forEachResult(Visitor visit) const {
        for (unsigned block = 0; block < shape_.blocks; ++block)
            for (unsigned i = 0; i < shape_.m; ++i)
                for (unsigned j = 0; j < shape_.n; ++j)
                    visit(block * shape_.m + i, block * shape_.n + j, resultSlot(shape_, block, i, j));
    }

    void multiplyByElements(Wave& wave, const Lanes* addend, bool roundsItself) const {
        std::array<std::array<double, maxInputElements>, 2> values;
        gather(wave, inputs_[0], values[0].data());
        gather(wave, inputs_[1], values[1].data());
        roundsItself |= !hasModestScales(wave);
        Accumulator sums;
        forEachResult([&](size_t row, size_t column, Slot slot) {
            const std::span a(&values[0][row * shape_.k], shape_.k),
                b(&values[1][column * shape_.k], shape_.k);
            if (shape_.d == MatrixType::F64) {
                const size_t low = size_t{2} * slot.item;
                double sum = (negatesAddend_ ? -1 : 1) * doubleAt(&addend[low], slot.lane);
                for (size_t k = 0; k < a.size(); ++k)
                    sum = std::fma(a[k], b[k], sum);
                sums[low][slot.lane] = static_cast<uint32_t>(std::bit_cast<uint64_t>(sum));
                sums[low + 1][slot.lane] = std::bit_cast<uint64_t>(sum) >> 32;
                return;
            }
            const uint32_t c = addend[slot.item][slot.lane];
            sums[slot.item][slot.lane] = shape_.d == MatrixType::I32
                                             ? integerElement(wave, a, b, c)
                                             : std::bit_cast<uint32_t>(floatElement(
                                                   wave, a, b, std::bit_cast<float>(c), roundsItself));
        });
        std::copy_n(sums.begin(), resultRegisters_, &wave.v[destination_]);
    }

    /// The rows of A, or columns of B, over all blocks, that have an undefined element or scale.
    uint64_t undefinedRows(const Wave& wave, const Input& input, Origin& origin) const {
        uint64_t lanes = 0, rows = 0;
        for (const VectorState& state : std::span(wave.vState).subspan(input.first, input.registers)) {
            lanes |= state.undefinedLanes;
            origin = state.undefinedLanes != 0 ? state.origin : origin;
        }
        forEachLane(input.scaleRegister ? wave.vState[*input.scaleRegister].undefinedLanes : 0,
                    [&](unsigned lane) {
                        if (const Scalar scales = wave.lane(*input.scaleRegister, lane);
                            (scales.undefined >> input.scaleShift & 0xFF) != 0) {
                            lanes |= uint64_t{1} << lane;
                            origin = scales.origin;
                        }
                    });
        for (unsigned lane = 0; lanes != 0 && lane < laneCount; ++lane)
            rows |= uint64_t{hasLane(lanes, input.sourceLane(lane))} << lane % (shape_.m * shape_.blocks);
        return rows;
    }

    /// Zero times garbage may be NaN, so an undefined input spoils its whole row or column.
    void propagate(Wave& wave) const {
        Origin origin;
        const uint64_t rows = undefinedRows(wave, inputs_[0], origin),
                       columns = undefinedRows(wave, inputs_[1], origin);
        std::array<uint64_t, std::tuple_size_v<Accumulator>> undefined;
        const unsigned width = shape_.d == MatrixType::F64 ? 2 : 1;
        for (unsigned index = 0; index < resultRegisters_; ++index) {
            undefined[index] = addend_ ? wave.vState[*addend_ + index].undefinedLanes : 0;
            origin = undefined[index] != 0 ? wave.vState[*addend_ + index].origin : origin;
        }
        if ((rows | columns) != 0)
            forEachResult([&](unsigned row, unsigned column, Slot slot) {
                undefined[size_t{slot.item} * width] |=
                    uint64_t{hasLane(rows, row) || hasLane(columns, column)} << slot.lane;
            });
        for (unsigned index = 0; index < resultRegisters_; ++index) {
            const uint64_t lanes = undefined[index] | undefined[index ^ (width - 1)];
            wave.vState[destination_ + index] = {lanes, origin};
            if (lanes != 0)
                wave.vUndefined[destination_ + index].fill(~0U);
        }
    }

    isa::MatrixInfo shape_;
    Target target_;
    unsigned destination_, resultRegisters_;
    bool scaled_, vectorises_ = false, negatesAddend_ = false;
    std::array<Input, 2> inputs_{};
    std::optional<unsigned> addend_;
    uint64_t constantAddend_ = 0;
};

} // namespace

Action bindMatrix(const isa::Instruction& instruction, const Program& program) {
    return MatrixStep(instruction, program);
}

} // namespace roller::sim
