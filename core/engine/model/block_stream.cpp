#include "engine/model/block_stream.h"

#include <ATen/ops/zeros.h>
#include <c10/util/ScopeExit.h>

namespace headroom {
namespace {

/// A streamed buffer on the device.
struct DeviceBuffer {
    const Parameters::Buffer* buffer;
    std::unique_ptr<Bus::AsyncCopy> weights;
    at::Tensor gradient;
};

} // namespace

void streamBlocks(const Model& model, const std::vector<StreamSchedule::Visit>& visits, bool learns,
                  const std::function<void(Block)>& work) {
    const Parameters& parameters = model.parameters;
    Bus& bus = model.streaming->bus;
    const auto prefetch = [&](Block block) {
        const Tagged tagged(parameters.tagOf(block, TensorKind::Weights));
        std::vector<DeviceBuffer> onDevice;
        for (const Parameters::Buffer& buffer : parameters.buffers()) {
            if (buffer.block == block && buffer.isStreamed()) {
                onDevice.push_back({&buffer, bus.prefetch(buffer.size, parameters.partsOf(buffer))});
            }
        }
        return onDevice;
    };
    std::vector<std::unique_ptr<Bus::AsyncCopy>> leaving;
    visitWithPrefetch(visits, prefetch, [&](Block block, std::vector<DeviceBuffer>& onDevice) {
        const auto takeBack = c10::make_scope_exit([&] {
            std::ranges::for_each(onDevice, [&](const DeviceBuffer& own) { parameters.takeBack(*own.buffer); });
        });
        for (auto& [buffer, weights, gradient] : onDevice) {
            const Tagged tagged(parameters.tagOf(block, TensorKind::Gradients));
            gradient = learns && buffer->trains ? at::zeros({buffer->size}, parameters.device()) : at::Tensor();
            parameters.lend(*buffer, weights->arrived(), gradient);
        }
        work(block);
        leaving.clear();
        for (const DeviceBuffer& own : onDevice) {
            if (own.gradient.defined()) {
                leaving.push_back(bus.sendHome(own.gradient, own.buffer->gradient));
            }
        }
    });
}

} // namespace headroom
