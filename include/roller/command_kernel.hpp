// Compiling a Command and launching it.
#pragma once

#include <roller/command.hpp>
#include <roller/context.hpp>
#include <roller/device.hpp>
#include <roller/kernel_graph.hpp>
#include <roller/parameters.hpp>

#include <memory>
#include <span>
#include <string>
#include <vector>

namespace roller {

struct Variant;

/// The graphs as one pass left them.
struct PassResult {
    std::string pass;
    KernelGraph::KernelGraph graph;
};

/// A Command compiled for one class of arguments.
class CompiledKernel {
public:
    explicit CompiledKernel(std::shared_ptr<const Variant> variant) : variant_(std::move(variant)) {}

    /// The bytes of a `.hsaco` file.
    std::span<const std::byte> codeObject() const;
    std::string assembly() const;
    /// The tiles, threads and split that were chosen, in a line.
    std::string plan() const;
    /// Parameters that give this plan again.
    CommandParameters parameters() const;
    /// From `translate` to the last pass, for each kernel of the plan.
    std::vector<PassResult> passes() const;

private:
    friend class CommandKernel;
    std::shared_ptr<const Variant> variant_;
};

/// Device memory for the partial sums of one launch at a time, aligned to 16 bytes. Its contents do not
/// matter.
struct Workspace {
    void* pointer = nullptr;
    size_t bytes = 0;
};

/// Holds a Command's compiled variants. Any number of threads may prepare and launch at once; the setters
/// need the CommandKernel to themselves, and drop what has been compiled.
class CommandKernel {
public:
    /// Takes a copy of the Command as it is now.
    explicit CommandKernel(const Command& command, std::string name = "kernel");
    explicit CommandKernel(const std::shared_ptr<const Command>& command, std::string name = "kernel");
    CommandKernel(CommandKernel&&) noexcept;
    CommandKernel& operator=(CommandKernel&&) noexcept;
    ~CommandKernel();

    /// Without a context, the default device is used.
    void setContext(const Context& context);
    void setContext(const Context* context);
    void setContext(const ContextPtr& context);
    void setCommandParameters(const CommandParameters& parameters);
    void setCommandParameters(const std::shared_ptr<const CommandParameters>& parameters);
    void setLaunchParameters(const std::shared_ptr<const CommandLaunchParameters>& parameters);

    /// Builds the general variant, which assumes nothing about the arguments, and loads it if the context has
    /// a device.
    CompiledKernel generateKernel();
    /// The general variant's code object.
    std::vector<std::byte> assembleKernel();
    /// Builds the variant that a launch with these arguments uses, and loads it if the context has a device.
    /// No pointer is followed.
    CompiledKernel prepare(const RuntimeArguments& arguments);

    /// What a launch with these arguments needs; 0 unless its plan splits sums. Prepares their variant.
    size_t workspaceBytes(const RuntimeArguments& arguments);

    /// Checks the arguments, prepares their variant on first sight of their class, and launches it. Without a
    /// workspace, a plan that needs one allocates it on the stream.
    /// While `stream` is being captured nothing is loaded or allocated: if the arguments' variant would need
    /// that, the general one runs instead.
    void launchKernel(const RuntimeArguments& arguments, Stream stream = nullptr,
                      std::optional<Workspace> workspace = {});

    /// The bytes of a `.hsaco` file for a SavedKernel: the general variant, and those that launches with the
    /// `examples` would use. No pointer is followed.
    std::vector<std::byte> saveToBytes(const std::vector<RuntimeArguments>& examples = {});
    /// The file holds either all of those bytes or what it held before, whatever happens meanwhile.
    void save(const std::string& path, const std::vector<RuntimeArguments>& examples = {});

    /// One self-contained HTML page on the variant for these arguments. Runs Graphviz's `dot`.
    std::string report(const RuntimeArguments& arguments);

private:
    struct State;
    std::unique_ptr<State> state_;
};

} // namespace roller
