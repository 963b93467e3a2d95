// Attention in f64, with a plain softmax over each query's whole row of scores.
#include "reference.hpp"

#include "lib/formats/format.hpp"
#include "lib/interpreter/matrix_product.hpp"

#include <algorithm>
#include <cmath>

namespace roller::reference {
namespace {

constexpr int64_t queriesAtOnce = 256;

/// One KV head.
class Head {
public:
    Head(const double* k, const double* v, AttentionShape shape, const kernels::AttentionOptions& options)
        : shape_(shape), options_(options), dim_(options.dim), keys_(shape.kvSeq),
          scale_(options.scale.value_or(1 / std::sqrt(static_cast<double>(dim_)))),
          kTransposed_(keys_ * dim_), vAndMagnitudes_(2 * keys_ * dim_) {
        for (int64_t i = 0; i < keys_ * dim_; ++i) {
            kTransposed_[i % dim_ * keys_ + i / dim_] = k[i];
            vAndMagnitudes_[i + i / dim_ * dim_] = v[i];
            vAndMagnitudes_[i + i / dim_ * dim_ + dim_] = std::abs(v[i]);
            largestV_ = std::max(largestV_, std::abs(v[i]));
        }
    }

    /// Appends the results of `count` queries from `first` on.
    void attend(std::span<const double> q, int64_t first, int64_t count, Expected& result) const {
        Expected scores = product(q, kTransposed_, {size_t(count), size_t(keys_), size_t(dim_)});
        std::vector<Errors> errors(count);
        for (int64_t row = 0; row < count && keys_ != 0; ++row)
            errors[row] = weigh(&scores.values[row * keys_], &scores.slack[row * keys_], first + row);
        std::vector<double> sums(2 * count * dim_);
        multiplyMatrices(std::array{MatrixProduct{scores.values.data(), vAndMagnitudes_.data(), sums.data()}},
                         count, 2 * dim_, keys_);
        for (int64_t i = 0; i < count * dim_; ++i) {
            const int64_t row = i / dim_;
            result.values.push_back(sums[i + row * dim_]);
            result.slack.push_back(errors[row].relative * sums[i + row * dim_ + dim_] + errors[row].absolute);
        }
    }

private:
    struct Errors {
        double relative = 0, absolute = 0;
    };

    /// Turns a query's scores into its weights.
    Errors weigh(double* scores, const double* slack, int64_t query) const {
        const int64_t next = query + keys_ - shape_.seq + 1;
        const int64_t end = options_.causal ? std::clamp<int64_t>(next, 0, keys_) : keys_;
        const int64_t begin = options_.window ? std::clamp<int64_t>(next - *options_.window, 0, end) : 0;
        std::fill(scores, scores + begin, 0);
        std::fill(scores + end, scores + keys_, 0);
        if (begin == end)
            return {};
        double largest = -HUGE_VAL, scoreError = 0, total = 0;
        for (int64_t key = begin; key < end; ++key) {
            largest = std::max(largest, scores[key] *= scale_);
            scoreError =
                std::max(scoreError, slack[key] * std::abs(scale_) + std::abs(scores[key]) * 0x1p-22);
        }
        for (int64_t key = begin; key < end; ++key)
            total += scores[key] = std::exp(scores[key] - largest);
        for (int64_t key = begin; key < end; ++key)
            scores[key] /= total;
        // The largest weight of f16 is 2^7, and those that are subnormal may be flushed.
        const FloatFormat& format = formatOf(options_.type);
        const double rounding = std::ldexp(0.5, -format.mantissaBits),
                     terms = static_cast<double>(end - begin);
        return {rounding + 2 * scoreError + (terms + 16) * 0x1p-23,
                std::ldexp(1, format.minExponent() - 7) * terms * largestV_ / total};
    }

    AttentionShape shape_;
    const kernels::AttentionOptions& options_;
    int64_t dim_, keys_;
    double scale_, largestV_ = 0;
    std::vector<double> kTransposed_, vAndMagnitudes_; ///< dim x keys, and keys x 2 dim
};

} // namespace

Expected attention(std::span<const double> q, std::span<const double> k, std::span<const double> v,
                   AttentionShape shape, const kernels::AttentionOptions& options) {
    Expected result;
    for (int64_t index = 0; index < shape.batch * shape.heads; ++index) {
        const int64_t offset = index / (shape.heads / shape.kvHeads) * shape.kvSeq * options.dim;
        const Head head(k.data() + offset, v.data() + offset, shape, options);
        for (int64_t first = 0; first < shape.seq; first += queriesAtOnce) {
            const int64_t count = std::min(queriesAtOnce, shape.seq - first);
            head.attend(q.subspan((index * shape.seq + first) * options.dim, count * options.dim), first,
                        count, result);
        }
    }
    return result;
}

} // namespace roller::reference
