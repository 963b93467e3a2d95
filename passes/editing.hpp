// What several passes ask of the graphs, or do to them.
#pragma once

#include "lib/graph/kernel.hpp"

namespace roller::passes {

/// From operations to the ones that take their place.
using Replacements = std::map<int, int>;

int replacementOf(int operation, const Replacements& replacements);
/// Changes the operands of everything in the kernel.
void replaceUses(ir::Kernel& kernel, const Replacements& replacements);
/// Changes the operation's dimension and guards.
void rebind(ir::Kernel& kernel, ir::Operation& operation, ir::CoordinateGraph::Rebinding& rebinding);
/// A new operation like `original`, on the replaced operands. It is added to `replacements`.
int clone(ir::Kernel& kernel, int original, Replacements& replacements);

/// The root and every operation that has a body.
std::vector<int> parentsIn(const ir::Kernel& kernel);

/// Before tiling: how far a step along the axis moves an access, if every step moves it alike.
std::optional<ir::Index> strideAlong(ir::Kernel& kernel, const ir::Operation& access, int axis);
/// Whether a step along the axis moves an access by one element, except perhaps where a digit of it wraps.
bool hasUnitStride(ir::Kernel& kernel, const ir::Operation& access, int axis);
/// Before tiling: the largest power of two of which every aligned run along the axis moves an access
/// evenly. It is 0 if neighbours may share an address, as they do a scale.
int64_t evenRunAlong(ir::Kernel& kernel, const ir::Operation& access, int axis);
/// Before tiling: the axis along which an access is contiguous. Where none is known to be, the tensor's last
/// that varies, which is likeliest; `none` if there is no such axis.
int contiguousAxisOf(ir::Kernel& kernel, const ir::Operation& access);
/// Whether the load varies along `axis`, but is known to be contiguous along another.
bool isTransposing(ir::Kernel& kernel, const ir::Operation& load, int axis);
/// Whether the load is contiguous along a ragged axis, and a step along `axis` is longer than any vector.
bool canRunOn(ir::Kernel& kernel, const ir::Operation& load, int axis);
/// By id: the operation whose layout a value would most easily take, or `none`. A Contract's sum has a fixed
/// layout, so it outranks any Load; among Loads, the one with the most bits in a tile.
std::vector<int> anchorsOf(ir::Kernel& kernel);
/// The first of the outputs with the most elements. Its order in memory decides the order of the work.
const ir::Operation& mainOutputOf(const ir::Kernel& kernel);
/// The access whose order in memory decides the layout of the outputs: the main output, unless that is only
/// the result of a reduction. With `mayBeSummed`, also a load along an axis that the outputs lack.
const ir::Operation& leadingAccessOf(const ir::Kernel& kernel, bool mayBeSummed = false);
/// The size in memory of the narrowest type among the kernel's accesses of this kind that vary along `axis`.
int narrowestBits(const ir::Kernel& kernel, ir::Kind kind, int axis);

/// The size of the type whose widest access decides how long a thread's runs along `axis` are.
int runBits(const ir::Kernel& kernel, int axis);

/// Whether Philox, rather than memory or a product, is most of the kernel's work.
bool isMostlyRandom(const ir::Kernel& kernel);

} // namespace roller::passes
