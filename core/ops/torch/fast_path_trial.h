#pragma once

#include "ops/torch/dropout.h"
#include "ops/torch/model.h"

#include <ATen/CPUGeneratorImpl.h>

namespace headroom {

/// The numbers that a check works on. They have the job's widths and precision, and are the same each time.
class FastPathTrial {
public:
    using Results = std::vector<at::Tensor>;

    FastPathTrial(const ModelSpec& jobSpec, Compute where) : spec(jobSpec), compute(std::move(where)) {}

    void restart() { generator_.set_current_seed(0); }

    at::Tensor noise(at::IntArrayRef shape, at::ScalarType type);
    [[nodiscard]] Dropout dropout(double rate) const;
    /// The inputs' gradients, and then the output.
    Results withGradients(const at::Tensor& output, Results inputs);
    /// One of the job's blocks up to layer 1, with random weights that all train. It gives their gradients, the input's
    /// and then the output; without autograd, only the output.
    Results throughBlock(Block block, const PassMethod& method = {});
    /// That model.
    [[nodiscard]] const Model& model();

    const ModelSpec& spec;
    const Compute compute;
    const std::vector<std::int64_t> frames{70, 1, 261}; ///< More than one batch of queries.
    const std::int64_t rows = 332;
    const std::vector<RandomKey> keys{RandomKey(1), RandomKey(2), RandomKey(3)};

private:
    at::Generator generator_ = at::detail::createCPUGenerator(0);
    std::optional<ModelPlan> plan_;
    std::optional<Model> model_;
};

/// A tolerance that follows the job's precision.
constexpr double byPrecision = -1;

struct FastPathCheck {
    bool FastPaths::*flag;
    FastPathTrial::Results (*work)(FastPathTrial&); ///< By the fast paths that are active.
    double tolerance;
    const char* title;
};

} // namespace headroom
