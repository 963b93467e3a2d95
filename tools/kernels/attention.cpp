// The kernel `attention`, on dense tensors of batch x head x position x dim.
#include "job.hpp"

#include "lib/fail.hpp"

namespace roller::tool {
namespace {

Job attentionJob(const Options& options) {
    const int64_t heads = options.size("heads"), seq = options.size("seq");
    const reference::AttentionShape shape{options.size("batch"), heads,
                                          options.has("kv-heads") ? options.size("kv-heads") : heads, seq,
                                          options.has("kv-seq") ? options.size("kv-seq") : seq};
    if (shape.kvHeads == 0 || heads % shape.kvHeads != 0)
        fail<RequestError>("--kv-heads is {}, and must divide --heads {}", shape.kvHeads, heads);
    kernels::AttentionOptions choices{.type = options.type("type"),
                                      .typeOut = options.optionalType("out-type"),
                                      .dim = options.size("dim"),
                                      .causal = options.has("causal")};
    if (options.has("scale"))
        choices.scale = options.real("scale");
    if (options.has("window"))
        choices.window = options.size("window");
    const kernels::Attention attention = kernels::attention(choices);

    const TensorDescriptor queries(choices.type, {shape.batch, heads, seq, choices.dim});
    const TensorDescriptor keys(choices.type, {shape.batch, shape.kvHeads, shape.kvSeq, choices.dim});
    return {fmt::format("{}attention, {} of {} heads on {}, {} queries and {} keys of dim {}, {}",
                        choices.causal ? "causal " : "", shape.batch, heads, shape.kvHeads, seq, shape.kvSeq,
                        choices.dim, toString(choices.type)),
            attention.command,
            // Scores of about ±2 single out some keys, without hiding the others.
            {boundedInput("q", attention.q, queries, 2), boundedInput("k", attention.k, keys, 2),
             boundedInput("v", attention.v, keys, 1)},
            {"o", attention.o, {attention.command->typeOf(attention.o), queries.sizes()}},
            {},
            readPlanOptions(options),
            [=](const Values& values) {
                return reference::attention(values.at("q"), values.at("k"), values.at("v"), shape, choices);
            }};
}

} // namespace

KernelRow attentionKernel() {
    return {"attention",
            "o = softmax(scale * q k^T) v",
            withPlanOptions(
                {{"batch", "1", "Sequences"},
                 {"heads", "2", "Heads of q and o"},
                 {"kv-heads", "", "Heads of k and v (default: --heads)"},
                 {"seq", "256", "Queries"},
                 {"kv-seq", "", "Keys (default: --seq)"},
                 {"dim", "128", "Size of a head"},
                 {"causal", "", "Hide later keys; the last query has the position of the last key", true},
                 {"window", "", "Hide keys that are this many positions back, or more"},
                 {"scale", "", "Factor of the scores (default: 1 / sqrt(dim))"},
                 {"type", "f16", "Type of q, k and v"},
                 {"out-type", "", "Type of o (default: --type)"}}),
            attentionJob,
            {"type=bf16,dim=64,heads=4,kv-heads=2,seq=200,kv-seq=333,causal=1"}};
}

} // namespace roller::tool
