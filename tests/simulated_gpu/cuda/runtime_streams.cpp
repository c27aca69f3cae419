// The CUDA runtime: streams and events. Graphs are not imitated, so no stream ever captures.

#include "cuda/context.h"
#include "cuda/streams.h"

#include <cuda_runtime_api.h>

using namespace simulated_gpu;

struct CUstream_st {};
struct CUevent_st : Event {};

namespace {

template <typename Act>
cudaError_t unlessLost(Call kind, std::string_view what, Act act) {
    const cudaError_t error = enter(kind, what);
    if (error == cudaSuccess) {
        act();
    }
    return error;
}

} // namespace

cudaError_t cudaDeviceGetStreamPriorityRange(int* least, int* greatest) {
    *least = 0;
    *greatest = -5;
    return cudaSuccess;
}

cudaError_t cudaStreamCreateWithPriority(cudaStream_t* stream, unsigned, int) {
    *stream = new CUstream_st; // LibTorch makes pools of them, and destroys none.
    return cudaSuccess;
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
    return unlessLost(Call::Wait, "cudaStreamSynchronize", [&] { waitForStream(stream); });
}

cudaError_t cudaStreamQuery(cudaStream_t stream) {
    CUevent_st end;
    end.record(stream);
    return cudaEventQuery(&end);
}

cudaError_t cudaDeviceSynchronize() {
    return unlessLost(Call::Wait, "cudaDeviceSynchronize", waitForAllStreams);
}

cudaError_t cudaStreamWaitEvent(cudaStream_t, cudaEvent_t event, unsigned) {
    return unlessLost(Call::Other, "cudaStreamWaitEvent", [&] { event->waitForCollective(); });
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned) {
    return unlessLost(Call::Other, "cudaEventCreate", [&] { *event = new CUevent_st; });
}

cudaError_t cudaEventDestroy(cudaEvent_t event) {
    return unlessLost(Call::Other, "cudaEventDestroy", [&] { delete event; });
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
    return unlessLost(Call::Other, "cudaEventRecord", [&] { event->record(stream); });
}

cudaError_t cudaEventRecordWithFlags(cudaEvent_t event, cudaStream_t stream, unsigned) {
    return cudaEventRecord(event, stream);
}

cudaError_t cudaEventQuery(cudaEvent_t event) {
    const cudaError_t error = enter(Call::Other, "cudaEventQuery");
    return error != cudaSuccess || event->hasHappened() ? error : cudaErrorNotReady;
}

cudaError_t cudaEventSynchronize(cudaEvent_t event) {
    return unlessLost(Call::Wait, "cudaEventSynchronize", [&] { event->wait(); });
}

cudaError_t cudaStreamIsCapturing(cudaStream_t, cudaStreamCaptureStatus* status) {
    *status = cudaStreamCaptureStatusNone;
    return cudaSuccess;
}

cudaError_t cudaStreamGetCaptureInfo(cudaStream_t stream, cudaStreamCaptureStatus* status, unsigned long long*,
                                     cudaGraph_t*, const cudaGraphNode_t**, const cudaGraphEdgeData**, std::size_t*) {
    return cudaStreamIsCapturing(stream, status);
}

cudaError_t cudaThreadExchangeStreamCaptureMode(cudaStreamCaptureMode*) {
    return cudaSuccess;
}
