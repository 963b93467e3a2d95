#include <roller/command_kernel.hpp>

#include "lib/fail.hpp"
#include "lib/files.hpp"
#include "runtime/launch.hpp"
#include "runtime/report/report.hpp"
#include "runtime/saved/file.hpp"
#include "runtime/variant_cache.hpp"

#include <atomic>

namespace roller {
namespace {

template <class T>
const T& required(const T* pointer, std::string_view what) {
    if (pointer == nullptr)
        fail<RequestError>("a CommandKernel was given a null {}", what);
    return *pointer;
}

} // namespace

struct CommandKernel::State {
    Command command;
    std::string name;
    std::optional<Context> context;
    CommandParameters parameters;
    CommandLaunchParameters launchParameters;

    /// What follows from the above, once it is first needed.
    struct Setup {
        Context context;
        VariantCache variants;
        std::once_flag hasDevice;
        std::shared_ptr<Device> launchDevice;

        Setup(const Context& chosen, const State& state)
            : context(chosen), variants(std::make_shared<Recipe>(
                                   Recipe{state.command, state.name, state.parameters, chosen.target(),
                                          chosen.computeUnits(), chosen.options().validate})) {}
    };
    std::mutex mutex;
    /// Earlier ones are kept, because a captured graph may still run their code.
    std::vector<std::unique_ptr<Setup>> setups;
    std::atomic<Setup*> current = nullptr;
    std::atomic<bool> wasCaptured = false;

    State(const Command& command, std::string name) : command(command), name(std::move(name)) {}

    Setup& setup() {
        if (Setup* known = current.load(std::memory_order_acquire))
            return *known;
        const std::scoped_lock lock(mutex);
        if (current == nullptr)
            current = setups
                          .emplace_back(
                              std::make_unique<Setup>(context ? *context : Context(defaultDevice()), *this))
                          .get();
        return *current;
    }

    Setup& amdSetup(std::string_view product) {
        Setup& chosen = setup();
        if (!isAmd(chosen.context.target()))
            fail<TargetError>("{} is for gfx90a, gfx942 or gfx950; for {}, take the PTX from "
                              "CompiledKernel::assembly or `roller compile -o FILE.ptx`",
                              product, toString(chosen.context.target()));
        return chosen;
    }

    void reset() {
        if (current.exchange(nullptr) != nullptr && !wasCaptured.exchange(false))
            setups.pop_back();
    }

    static Device& deviceOf(Setup& setup) {
        if (setup.context.device())
            return *setup.context.device();
        std::call_once(setup.hasDevice, [&] { setup.launchDevice = defaultDevice(); });
        if (setup.launchDevice->target() != setup.context.target())
            fail<TargetError>(
                "the kernel is for {}, and the default device is {}; make the Context from a device, "
                "such as deviceFor(target)",
                toString(setup.context.target()), setup.launchDevice->description());
        return *setup.launchDevice;
    }
};

CommandKernel::CommandKernel(const Command& command, std::string name)
    : state_(std::make_unique<State>(command, std::move(name))) {}
CommandKernel::CommandKernel(const std::shared_ptr<const Command>& command, std::string name)
    : CommandKernel(required(command.get(), "Command"), std::move(name)) {}
CommandKernel::CommandKernel(CommandKernel&&) noexcept = default;
CommandKernel& CommandKernel::operator=(CommandKernel&&) noexcept = default;
CommandKernel::~CommandKernel() = default;

void CommandKernel::setContext(const Context& context) {
    state_->context = context;
    state_->reset();
}

void CommandKernel::setContext(const Context* context) {
    setContext(required(context, "Context"));
}

void CommandKernel::setContext(const ContextPtr& context) {
    setContext(context.get());
}

void CommandKernel::setCommandParameters(const CommandParameters& parameters) {
    state_->parameters = parameters;
    state_->reset();
}

void CommandKernel::setCommandParameters(const std::shared_ptr<const CommandParameters>& parameters) {
    setCommandParameters(required(parameters.get(), "CommandParameters"));
}

void CommandKernel::setLaunchParameters(const std::shared_ptr<const CommandLaunchParameters>& parameters) {
    state_->launchParameters = required(parameters.get(), "CommandLaunchParameters");
}

CompiledKernel CommandKernel::generateKernel() {
    State::Setup& setup = state_->setup();
    return CompiledKernel(setup.variants.obtain({}, setup.context.device().get()).variant);
}

std::vector<std::byte> CommandKernel::assembleKernel() {
    return state_->setup().variants.obtain({}, nullptr).variant->codeObject;
}

CompiledKernel CommandKernel::prepare(const RuntimeArguments& arguments) {
    const std::span<const int64_t> slots = checkedSlots(state_->command, arguments);
    State::Setup& setup = state_->setup();
    const auto chosen = setup.context.options().specialize ? slots : std::span<const int64_t>();
    return CompiledKernel(setup.variants.obtain(chosen, setup.context.device().get()).variant);
}

size_t CommandKernel::workspaceBytes(const RuntimeArguments& arguments) {
    return workspaceBytesOf(*prepare(arguments).variant_, checkedSlots(state_->command, arguments));
}

void CommandKernel::launchKernel(const RuntimeArguments& arguments, Stream stream,
                                 std::optional<Workspace> workspace) {
    const std::span<const int64_t> slots = checkedSlots(state_->command, arguments);
    State::Setup& setup = state_->setup();
    Device& device = State::deviceOf(setup);
    const bool specialize = setup.context.options().specialize;

    const bool isCapturing = device.isCapturing(stream);
    const std::optional<VariantCache::Entry> entry =
        isCapturing ? setup.variants.obtainForCapture(slots, specialize, workspace.has_value())
                    : setup.variants.obtain(specialize ? slots : std::span<const int64_t>(), &device);
    if (!entry)
        fail<RequestError>(
            "the stream is being captured, and no loaded variant of '{}' can run these arguments; before "
            "the capture begins, call generateKernel(), or prepare(arguments) and pass a Workspace of "
            "workspaceBytes(arguments)",
            state_->name);
    if (isCapturing)
        state_->wasCaptured = true;
    checkWorkitemCount(*entry->variant, slots, state_->launchParameters);
    launchVariant(*entry->variant, *entry->loaded, slots, device, stream, workspace);
}

std::vector<std::byte> CommandKernel::saveToBytes(const std::vector<RuntimeArguments>& examples) {
    if (examples.size() >= saved::maxVariants)
        fail<LimitError>("'{}' is to be saved with {} examples; the limit is {}", state_->name,
                         examples.size(), saved::maxVariants - 1);
    VariantCache& variants = state_->amdSetup("a saved kernel").variants;
    std::vector<saved::Example> chosen;
    for (const RuntimeArguments& arguments : examples) {
        const std::span<const int64_t> slots = checkedSlots(state_->command, arguments);
        chosen.push_back({variants.obtain(slots, nullptr).variant, slots});
    }
    try {
        chosen.push_back({variants.obtain({}, nullptr).variant});
    } catch (const RequestError&) {
        // A plan that was fixed for the examples may not fit with the general variant's narrow accesses.
        // Manual thread tiles must stay, since they decide what a PerThread generator gives.
        if (chosen.empty() || !state_->parameters.macroTiles.empty())
            throw;
        Recipe open = *chosen[0].variant->recipe;
        open.parameters = {.allowXf32 = open.parameters.allowXf32};
        chosen.push_back({VariantCache(std::make_shared<Recipe>(open)).obtain({}, nullptr).variant});
    }
    return saved::write(chosen);
}

void CommandKernel::save(const std::string& path, const std::vector<RuntimeArguments>& examples) {
    writeFile(path, {saveToBytes(examples)});
}

std::string CommandKernel::report(const RuntimeArguments& arguments) {
    state_->amdSetup("a report");
    return report::page(*prepare(arguments).variant_, checkedSlots(state_->command, arguments));
}

} // namespace roller
