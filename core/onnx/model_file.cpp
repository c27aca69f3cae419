#include "onnx/model_file.h"

#include "base/bytes.h"
#include "base/units.h"

#include <numeric>

namespace headroom {
namespace {

/// A runtime can then map each weight of an external file into memory.
constexpr std::int64_t onnxPageBytes = 4096;

std::int64_t bytesOfWeight(const OnnxWeight& weight) {
    const OnnxInts& shape = weight.tensor.shape;
    return std::accumulate(shape.begin(), shape.end(), std::int64_t{sizeof(float)}, std::multiplies());
}

} // namespace

void OnnxModelFile::write(const fs::path& file, const OnnxGraph& graph,
                          const std::function<std::vector<float>(int)>& read, const Monitor& monitor) const {
    const auto writeWeights = [&](AtomicFile& output, const std::function<std::string(const OnnxWeight&)>& before) {
        for (Progress progress{"Exporting", 0, std::ssize(graph.weights())}; const OnnxWeight& own : graph.weights()) {
            monitor.report(progress);
            output.write(before(own));
            output.write(asBytes(read(own.id)));
            ++progress.done;
        }
        output.commit();
    };
    const auto startOf = [](const OnnxWeight& own) { return onnx::initializerStart(own.tensor, bytesOfWeight(own)); };
    std::string fields = graph.fields();
    std::int64_t graphBytes = std::ssize(fields);
    for (const OnnxWeight& own : graph.weights()) {
        graphBytes += std::ssize(startOf(own)) + bytesOfWeight(own);
    }
    if (const std::string start = onnx::modelStart(description, metadata, graphBytes);
        std::ssize(start) + graphBytes <= mostBytes) {
        AtomicFile whole(file);
        whole.write(start + fields);
        writeWeights(whole, startOf);
        return;
    }
    const fs::path beside = file.string() + ".data";
    AtomicFile data(beside);
    std::int64_t end = 0;
    writeWeights(data, [&](const OnnxWeight& own) {
        const std::int64_t gap = roundUp(end, onnxPageBytes) - end;
        fields += onnx::externalInitializer(own.tensor, beside.filename(), end + gap, bytesOfWeight(own));
        end += gap + bytesOfWeight(own);
        return std::string(static_cast<std::size_t>(gap), '\0');
    });
    writeAtomically(file, onnx::modelStart(description, metadata, std::ssize(fields)) + fields);
}

} // namespace headroom
