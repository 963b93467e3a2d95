// Compiling and loading happen outside the lock, so a first sight never holds up other launches. Two threads
// may then build the same variant, and the second is dropped.
#include "runtime/variant_cache.hpp"

#include "runtime/launch.hpp"

#include <algorithm>

namespace roller {
namespace {

int64_t shapeValue(std::span<const int64_t> slots, const std::pair<int, uint64_t>& slot) {
    return slot.second == 0 ? slots[slot.first] : (slots[slot.first] & slot.second) != 0 ? 1 : 0;
}

auto load(const Variant& variant, Device& device) {
    return std::make_shared<std::vector<std::shared_ptr<DeviceKernel>>>(
        kernelsOf(variant, *device.load(variant.codeObject)));
}

} // namespace

VariantCache::VariantCache(std::shared_ptr<const Recipe> recipe) : recipe_(std::move(recipe)) {
    const std::span<const Node> nodes = nodesOf(recipe_->command);
    for (int tag = 0; tag < std::ssize(nodes); ++tag) {
        const Node& node = nodes[tag];
        for (int field = 1; node.kind == NodeKind::Tensor && field <= 2 * node.rank(); ++field)
            shapeSlots_.emplace_back(firstSlotOf(recipe_->command, tag) + field, 0);
        if (const uint64_t low = alignmentBits(recipe_->target); node.kind == NodeKind::Tensor && low != 0)
            shapeSlots_.emplace_back(firstSlotOf(recipe_->command, tag), low);
        if (node.kind == NodeKind::Load && node.operands.size() > 1)
            shapeSlots_.emplace_back(firstSlotOf(recipe_->command, node.operands[1]),
                                     gateBits(nodes[node.operands[1]].type));
    }
}

uint64_t VariantCache::hashOf(std::span<const int64_t> slots) const {
    uint64_t hash = 0;
    for (const auto& slot : shapeSlots_)
        hash = mixHash(hash + 1, shapeValue(slots, slot));
    return hash;
}

VariantCache::Held* VariantCache::findByShape(std::span<const int64_t> slots) {
    if (slots.empty())
        return general_;
    const auto found = shapes_.find(hashOf(slots));
    if (found == shapes_.end())
        return nullptr;
    const bool isSame = std::ranges::all_of(shapeSlots_, [&](const auto& slot) {
        return shapeValue(slots, slot) == shapeValue(found->second.slots, slot);
    });
    return isSame ? found->second.held : nullptr;
}

VariantCache::Key VariantCache::keyOf(std::span<const int64_t> slots) const {
    const Command& command = recipe_->command;
    const ArgumentClass arguments =
        slots.empty() ? generalClass(command) : classOf(command, slots, recipe_->target);
    return {arguments, choosePlan(*recipe_, arguments, slots)};
}

/// A launch that is under way keeps its own reference, and the device keeps code that is still running.
void VariantCache::evict(std::vector<Entry>& evicted) {
    if (shapes_.size() >= maxShapes)
        shapes_.clear();
    if (variants_.size() < maxVariants)
        return;
    const auto oldest = std::ranges::min_element(
        variants_, {}, [](const auto& item) { return std::pair(item.second.isPinned, item.second.lastUse); });
    if (oldest->second.isPinned)
        return;
    std::erase_if(shapes_, [&](const auto& item) { return item.second.held == &oldest->second; });
    evicted.push_back(std::move(oldest->second));
    variants_.erase(oldest);
}

VariantCache::Entry VariantCache::obtain(std::span<const int64_t> slots, Device* device) {
    std::vector<Entry> evicted; // Outlives the lock, so that unloading happens outside it.
    std::unique_lock lock(mutex_);
    if (Held* held = findByShape(slots); held != nullptr && (held->loaded || device == nullptr)) {
        held->lastUse = ++clock_;
        return *held;
    }
    lock.unlock();
    Key key = keyOf(slots);

    lock.lock();
    const auto known = variants_.find(key);
    Entry entry = known != variants_.end() ? Entry(known->second) : Entry{};
    lock.unlock();
    if (!entry.variant)
        entry.variant = buildVariant(recipe_, key.first, key.second);
    if (!entry.loaded && device != nullptr)
        entry.loaded = load(*entry.variant, *device);

    lock.lock();
    if (!variants_.contains(key) || shapes_.size() >= maxShapes)
        evict(evicted);
    Held& held = variants_[std::move(key)];
    if (!held.loaded)
        static_cast<Entry&>(held) = entry;
    held.lastUse = ++clock_;
    if (slots.empty()) {
        general_ = &held;
        held.isPinned = true;
    } else {
        shapes_[hashOf(slots)] = {{slots.begin(), slots.end()}, &held};
    }
    return held;
}

std::optional<VariantCache::Entry> VariantCache::obtainForCapture(std::span<const int64_t> slots,
                                                                  bool specialize, bool hasWorkspace) {
    const std::optional<Key> key = specialize ? std::optional(keyOf(slots)) : std::nullopt;
    const std::scoped_lock lock(mutex_);
    const auto found = key ? variants_.find(*key) : variants_.end();
    const bool isReady = found != variants_.end() && found->second.loaded &&
                         (hasWorkspace || found->second.variant->workspaceBytes.resultCount() == 0);
    Held* held = isReady ? &found->second : general_;
    if (held == nullptr || !held->loaded)
        return std::nullopt;
    held->isPinned = true;
    return *held;
}

} // namespace roller
