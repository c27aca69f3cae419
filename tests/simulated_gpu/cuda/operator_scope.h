#pragma once

// Where the two halves of the simulator meet. LibTorch's kernels are machine code for a GPU, so they are counted and
// not run. An operator that launched one is then computed on the CPU, by the library in ../operators.

#include <string_view>

namespace simulated_gpu {

/// One call of a LibTorch operator on this thread. Calls nest.
class OperatorScope {
public:
    explicit OperatorScope(std::string_view name);
    ~OperatorScope();
    OperatorScope(const OperatorScope&) = delete;
    OperatorScope& operator=(const OperatorScope&) = delete;

    /// Whether its results are still to be computed: it launched a kernel itself, and no caller of it has.
    [[nodiscard]] bool owesValues() const;

    static bool isOpen();
    /// Empty outside an operator.
    static std::string_view outermostName();
    /// Notes a kernel that was not run. Outside an operator, nothing would compute it, and the simulator gives up.
    static void noteSkipped(std::string_view kernel);

private:
    friend bool hasValues();

    std::string_view name_;
    OperatorScope* caller_;
    bool callerSkipped_;
    bool skipped_ = false;
};

/// Whether device memory holds what a GPU's would. It does not between a skipped kernel and the end of its operator,
/// nor while the process is past --values-up-to.
bool hasValues();
/// Counts a kernel that is not run, so that its operator owes the values. False once CUDA is lost.
bool launchUnrun(std::string_view what);
/// Loads the library of operators, the first time that LibTorch turns to CUDA.
void attachToLibTorch();

} // namespace simulated_gpu
