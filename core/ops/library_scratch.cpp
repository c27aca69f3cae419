#include "ops/library_scratch.h"

#include "base/system.h"
#include "base/units.h"

#include <algorithm>
#include <bit>

namespace headroom {

std::int64_t rowSumScratch(const DeviceChoice& device, std::int64_t rows, std::int64_t width) {
    // A block of 128 threads takes 4 columns a thread. Once a thread has 256 rows, blocks share them through memory.
    const auto across = static_cast<std::int64_t>(
        std::bit_floor(static_cast<std::uint64_t>(std::clamp<std::int64_t>(width / 4, 1, 32))));
    const std::int64_t rowsPerThread = divideUp(rows, 128 / across);
    if (device.isCpu() || rowsPerThread < 256) {
        return 0;
    }
    const std::int64_t toFillTheGpu = divideUp(16 * device.processors, divideUp(width, 4 * across));
    return 16 * width * across *
           std::max(std::min(toFillTheGpu, divideUp(rowsPerThread, 16)), divideUp(rowsPerThread, 256));
}

std::int64_t normScratch(const DeviceChoice& device, std::int64_t rows, std::int64_t width) {
    if (device.isCpu()) {
        return 8 * device.threads * width;
    }
    if (rows <= 65536 || width / 32 >= device.processors / 2) {
        return 0;
    }
    const std::int64_t partialSums = std::min(32768 / divideUp(width, 32), divideUp(rows, 32));
    return 8 * width * partialSums + rowSumScratch(device, partialSums, width);
}

Scratch matmulScratch(const DeviceChoice& device, std::int64_t rows, std::int64_t inputs, std::int64_t outputs,
                      bool isStock) {
    if (!device.isCpu() || device.precision != "bf16" || !cpuHasFastBf16() || rows * inputs * outputs <= 4096 ||
        (!isStock && cpuTakesBlockedMatmuls())) {
        return {};
    }
    // Each of oneDNN's threads has a packed block of one operand, and a tile of sums in fp32.
    const auto ofMatmul = [&](std::int64_t depth, std::int64_t width) {
        const std::int64_t columns = std::min<std::int64_t>(width, 64);
        const std::int64_t packed = 2 * std::min<std::int64_t>(depth, depth > 1024 ? 1024 : 512) * columns;
        const std::int64_t tile =
            std::min({rows, std::int64_t{256}, divideUp(rows * divideUp(width, 64), device.threads)});
        return 1024 + std::max<std::int64_t>(packed, 4096) + 4 * tile * columns;
    };
    // For the weight's gradient it packs both.
    const std::int64_t down = std::clamp<std::int64_t>(outputs, 64, 256);
    const std::int64_t across = std::clamp<std::int64_t>(inputs, 16, 64);
    const std::int64_t ofWeight = (2 * std::min<std::int64_t>(rows, 512) * (down + across) + 4 * down * across) *
                                  (rows > 512 && outputs > 512 ? 3 : 1);
    return {device.threads * ofMatmul(inputs, outputs), device.threads * std::max(ofMatmul(outputs, inputs), ofWeight)};
}

Scratch fusedAttentionScratch(const DeviceChoice& device, const ModelSpec& spec, std::int64_t clips,
                              std::int64_t frames, double dropoutRate) {
    const bool half = device.precision != "fp32";
    if (device.isCpu()) { // Each thread has a tile of scores.
        const std::int64_t rows = std::min<std::int64_t>(frames, frames >= 768 ? 256 : (frames >= 192 ? 64 : 32));
        const std::int64_t tiles = (half ? 6 : 4) * device.threads * rows * std::min<std::int64_t>(frames, 512);
        return {tiles, 2 * tiles};
    }
    // Both of CUDA's kernels sum the queries' gradient in fp32, in whole tiles.
    const std::int64_t heads = clips * spec.heads;
    const std::int64_t width = spec.hidden / spec.heads;
    if (!half || device.halfPrecision != "bf16") {
        return {0, efficientAttentionScratch(spec, clips, frames)};
    }
    // Without dropout, flash attention shares the keys among processors that would be idle.
    const std::int64_t rowBytes = 4 * heads * (32 * divideUp(width, 32) + 1);
    const bool idle = dropoutRate == 0 && 10 * heads * divideUp(frames, 64) < 16 * device.processors;
    const std::int64_t splits = idle ? divideUp(frames, width <= 64 ? 256 : 128) : 1;
    return {splits > 1 ? splits * frames * rowBytes : 0, 128 * divideUp(frames, 128) * rowBytes};
}

std::int64_t efficientAttentionScratch(const ModelSpec& spec, std::int64_t clips, std::int64_t frames) {
    return clips * spec.heads * (4 * frames + 16400 * divideUp(frames, 64) * divideUp(spec.hidden / spec.heads, 64));
}

std::int64_t packedAttentionScratch(const ModelSpec& spec, std::int64_t clips, std::int64_t rows) {
    return 4 * (rows + 128 * clips) * spec.heads * (32 * divideUp(spec.hidden / spec.heads, 32) + 1);
}

Scratch convScratch(const DeviceChoice& device, std::int64_t clips, const FakeTensor& input, const FakeTensor& kernel,
                    const FakeTensor& output, std::int64_t groups) {
    const bool half = input.itemBytes == 2;
    if (!device.isCpu()) { // For its tensor cores, cuDNN copies every operand with the channels last.
        const std::int64_t copies = half ? input.bytes() + kernel.bytes() + output.bytes() : 0;
        return {copies, copies};
    }
    const std::int64_t unfolded = output.rows * kernel.width * input.itemBytes; // Of one group.
    const bool oneDnn =
        half ? device.precision == "bf16" && cpuHasFastBf16() : clips > 1 || groups > 1 || input.items() > 20480;
    if (!oneDnn) {
        const std::int64_t scratch = unfolded + (groups > 1 ? input.bytes() / groups : 0);
        return {std::max(scratch, groups > 1 ? output.bytes() : 0), scratch};
    }
    if (input.rows == output.rows) {
        // The positional conv. Each thread unfolds a clip, a tile at a time going forward, and sums its own gradient.
        constexpr std::int64_t tileBytes = 300 << 10;
        return {std::max(std::min(unfolded / clips, device.threads * tileBytes), output.bytes()),
                device.threads * (unfolded / clips + (kernel.learns() ? 4 * kernel.bytes() : 0))};
    }
    // Operands are copied into blocks of 8 channels.
    const std::int64_t blocked = input.width == 1 ? 8 * input.bytes() : input.bytes();
    return {std::max(input.bytes() + kernel.bytes(), output.bytes()),
            std::max(blocked + output.bytes(), 2 * input.bytes() - kernel.bytes())};
}

} // namespace headroom
