// Rows whose size is a power of two are swizzled: fields are added one at a time, each the best, until no
// conflict is left. Other rows are padded; if need be, and if LDS has room, up to a power of two. One access
// of one wave stands for all, since the others differ from it by an XOR or a shift that moves every lane
// alike.
#include "passes/lds_arrangement.hpp"

#include "lib/integers.hpp"

#include <algorithm>
#include <bit>

namespace roller::passes {
namespace {

using namespace ir;

/// One access of one wave.
struct Sample {
    const LdsService* service;
    int bytes;
    std::vector<int> offsets; ///< by lane, in elements
};

class Search {
public:
    Search(const Kernel& kernel, const Operation& source, const Operation& read, int innermost)
        : kernel_(kernel), writer_(kernel.layouts[source.layout]), reader_(kernel.layouts[read.layout]),
          bits_(bitsOf(source.type)), widestRead_(read.isTransposing ? 8 : 16),
          isDirect_(read.path.memory == MemoryType::DirectToLDS) {
        const Layout& reader = reader_;
        best_.unit = static_cast<int>(std::bit_ceil<unsigned>(kernel.target->accessBits / bits_));
        best_.unitsInLine = kernel.target->ldsService(false, 16).banks / 4;
        best_.axes = axesIn(source.axes);
        std::erase_if(best_.axes, [&](int axis) { return kernel.plan.tile[axis] == 1; });
        std::ranges::stable_sort(best_.axes, std::greater(), [&](int axis) {
            return std::tuple(axis == innermost, runAlong(reader, axis),
                              !reader.threads.empty() && reader.threads[0].axis == axis);
        });
    }

    LdsArrangement run(LdsSkew skew) {
        setPadding(0);
        if (best_.axes.size() < 2)
            return best_;
        const int row = best_.pitches[1], spare = static_cast<int>(std::bit_ceil<unsigned>(row)) - row;
        const bool maySwizzle = isPowerOfTwo(bits_) && skew != LdsSkew::Padding;
        if (maySwizzle && spare == 0) {
            swizzle();
        } else if (const int left = pad(); left > 0 && maySwizzle) {
            const LdsArrangement padded = best_;
            setPadding(spare);
            swizzle();
            if (conflicts() >= left || best_.elements * bits_ / 8 > kernel_.target->ldsBytes / 4)
                best_ = padded;
        }
        best_.elements =
            roundUp(best_.elements, best_.fields.empty() ? best_.unit : best_.unit * best_.unitsInLine);
        return best_;
    }

private:
    int runAlong(const Layout& layout, int axis) const {
        int run = 1;
        while (run < best_.unit && std::ranges::count(layout.elements, Digit{axis, 2, run}) > 0)
            run *= 2;
        return run;
    }

    void setPadding(int padding) {
        best_.pitches.clear();
        best_.elements = 1;
        for (int axis : best_.axes) {
            best_.pitches.push_back(best_.elements);
            best_.elements *= kernel_.plan.tile[axis] + (axis == best_.axes[0] ? padding : 0);
        }
        samples_.clear();
        for (const Layout* layout : {&writer_, &reader_}) {
            const int run =
                std::max(1, (best_.axes.empty() ? 1 : runAlong(*layout, best_.axes[0])) * bits_ / 8);
            const int bytes = std::min(run & -run, layout == &reader_ ? widestRead_ : run);
            Sample sample{&kernel_.target->ldsService(layout == &writer_, bytes), bytes};
            for (int lane = 0; lane < kernel_.target->waveSize; ++lane) {
                int& offset = sample.offsets.emplace_back();
                for (size_t at = 0; at < best_.axes.size(); ++at)
                    offset += layout->threadOffsetOf(lane, best_.axes[at]) * best_.pitches[at];
            }
            samples_.push_back(std::move(sample));
        }
    }

    /// Lanes that find their bank taken by another address. Accesses are aligned, so first words tell.
    int conflicts(int enough = INT32_MAX) const {
        int count = 0;
        for (const auto& [service, bytes, offsets] : samples_)
            for (const std::vector<int>& group : service->groups) {
                std::array<int, 64> owners; // NOLINT(cppcoreguidelines-pro-type-member-init): see `taken`
                uint64_t taken = 0;
                for (int lane : group) {
                    const int word = best_.swizzled(offsets[lane]) * bits_ / 32,
                              bank = word & (service->banks - 1);
                    if ((taken >> bank & 1) == 0)
                        owners[bank] = word;
                    taken |= uint64_t{1} << bank;
                    count += owners[bank] != word ? 1 : 0;
                }
                if (count >= enough)
                    return count;
            }
        return count;
    }

    /// Returns the conflicts that are left.
    int pad() {
        int padding = 0, fewest = conflicts();
        for (int units = 1; units <= 4 && fewest > 0; ++units) {
            setPadding(units * best_.unit);
            if (const int count = conflicts(); count < fewest)
                std::tie(padding, fewest) = std::pair(units * best_.unit, count);
        }
        setPadding(padding);
        return fewest;
    }

    /// A greedy search can end in a corner, so it starts again from other first fields.
    void swizzle() {
        constexpr size_t mostStarts = 16;
        const int unitBits = std::countr_zero<unsigned>(best_.unitsInLine);
        const int lineBits = std::bit_width<unsigned>((best_.elements - 1) / best_.unit / best_.unitsInLine);
        std::vector<LdsArrangement::Field> candidates;
        for (int width = unitBits; width > 0; --width)
            for (int from = 0; from + width <= lineBits; ++from)
                for (int to = 0; to + width <= unitBits; ++to)
                    candidates.push_back({from, width, to});

        // Where writes see half the banks that reads do, the unit's top bit is part of their line. Such a
        // swizzle is no longer its own inverse, which direct loads need.
        if (kernel_.target->ldsService(true, 16).banks < 4 * best_.unitsInLine && !isDirect_)
            for (int to = 0; to + 1 < unitBits; ++to)
                candidates.push_back({-1, 1, to});

        int fewest = addFields(candidates);
        std::vector<LdsArrangement::Field> chosen = best_.fields;
        for (size_t start = 0; fewest > 0 && start < std::min(mostStarts, candidates.size()); ++start) {
            best_.fields = {candidates[start]};
            if (const int left = addFields(candidates); left < fewest)
                std::tie(fewest, chosen) = std::pair(left, best_.fields);
        }
        best_.fields = std::move(chosen);
    }

    /// Returns the conflicts that are left.
    int addFields(std::span<const LdsArrangement::Field> candidates) {
        constexpr size_t mostFields = 4;
        int fewest = conflicts();
        while (fewest > 0 && best_.fields.size() < mostFields) {
            const LdsArrangement::Field* chosen = nullptr;
            best_.fields.emplace_back();
            for (size_t at = 0; at < candidates.size() && fewest > 0; ++at) {
                best_.fields.back() = candidates[at];
                if (const int count = conflicts(fewest); count < fewest)
                    std::tie(chosen, fewest) = std::pair(&candidates[at], count);
            }
            best_.fields.pop_back();
            if (chosen == nullptr)
                break;
            best_.fields.push_back(*chosen);
        }
        return fewest;
    }

    const Kernel& kernel_;
    const Layout &writer_, &reader_;
    int bits_, widestRead_;
    bool isDirect_;
    LdsArrangement best_;
    std::vector<Sample> samples_;
};

} // namespace

int LdsArrangement::swizzled(int offset) const {
    const int plain = offset, lineShift = std::countr_zero<unsigned>(unit * unitsInLine);
    for (const auto& [from, width, to] : fields)
        offset ^= ((plain >> (lineShift + from) & ((1 << width) - 1)) << to) * unit;
    return offset;
}

LdsArrangement arrangeInLds(const Kernel& kernel, const Operation& source, const Operation& read,
                            int innermost) {
    return Search(kernel, source, read, innermost).run(read.path.skew);
}

} // namespace roller::passes
