// What to tell someone whose own PyTorch script ran out of memory.

#include "base/units.h"
#include "memory/doctor/log_case.h"

namespace headroom {
namespace {

constexpr const char* noEmptyCache =
    "torch.cuda.empty_cache(): the allocator empties its cache by itself before it fails, and live tensors stay.";
constexpr const char* noAllocatorSetting =
    "max_split_size_mb or expandable_segments: PyTorch prints that hint whatever the cause.";
constexpr const char* splitAudio = "Split long audio into windows of 10 to 30 s (chunk_length_s in a Transformers "
                                   "pipeline). Attention grows with the square of the length.";
constexpr const char* captureTables = "Print torch.cuda.memory_summary() after steps 2, 20 and 200, and paste all "
                                      "three. A count of allocations that keeps rising is a leak.";
constexpr const char* captureSnapshot = "Call torch.cuda.memory._record_memory_history() at the start, and "
                                        "torch.cuda.memory._dump_snapshot(\"oom.pickle\") "
                                        "where the error is caught. Open that file here.";
constexpr const char* captureSmi = "Run nvidia-smi just before the job starts, and again while it runs.";

class ScriptAdviser {
public:
    ScriptAdviser(Diagnosis& diagnosis, const LogCase& log) : diagnosis_(diagnosis), log_(log) {}

    void advise() {
        switch (diagnosis_.cause) {
        case Cause::TooLarge:
            return tooLarge();
        case Cause::HugeAllocation:
            return hugeAllocation();
        case Cause::Fragmentation:
            return fragmentation();
        case Cause::OtherProcess:
            return otherProcess();
        case Cause::MemoryCap:
            return memoryCap();
        case Cause::Leak:
            return leak();
        case Cause::EvalAccumulation:
            return evalAccumulation();
        case Cause::DataParallelImbalance:
            return imbalance();
        case Cause::HostMemory:
            return hostMemory();
        case Cause::NotOom:
            return notOom();
        case Cause::Unknown:
            return unknown();
        }
    }

private:
    void remedy(std::string text, std::optional<std::int64_t> bytes = std::nullopt) {
        diagnosis_.remedies.push_back({std::move(text), bytes});
    }
    [[nodiscard]] bool isApple() const { return log_.message.allocator == FailureMessage::Allocator::Apple; }

    void tooLarge() {
        const bool piecesWouldDo =
            log_.unusedBytes >= std::max<std::int64_t>(log_.requestedBytes, 1) && log_.isShare(*log_.unusedBytes, 0.04);
        diagnosis_.wontHelp = {noEmptyCache};
        if (log_.failedIn(Sign::LoadsCheckpoint)) {
            remedy(
                "It failed in torch.load(), which puts tensors on the GPU that saved them. Pass map_location=\"cpu\".");
        } else if (log_.failedIn(Sign::MovesWeights)) {
            remedy("It failed while the weights went to the GPU. Load them in 16 bits (torch_dtype=torch.bfloat16), "
                   "drop the layers that you do not read, and check that no earlier model is still there.");
        } else {
            shrinkPass();
        }
        if (log_.failedIn(Sign::LoadsCheckpoint) || log_.failedIn(Sign::MovesWeights)) {
            diagnosis_.wontHelp.insert(diagnosis_.wontHelp.begin(), "A smaller batch: none was being run.");
        }
        if (piecesWouldDo && !isApple()) {
            joinPieces();
        } else {
            diagnosis_.wontHelp.emplace_back(noAllocatorSetting);
        }
        if (isApple()) {
            diagnosis_.wontHelp = {
                "PYTORCH_MPS_HIGH_WATERMARK_RATIO=0.0, much: it lifts the limit, and the Mac then swaps or stalls."};
        } else if (!judgeTables(log_)) {
            diagnosis_.captureNext = {
                std::string("A leak ends with the same figures, so rule one out if many steps ran well first. ") +
                captureTables};
        }
    }

    void shrinkPass() {
        if (log_.failedIn(Sign::OptimizerStep)) {
            remedy("It failed in the optimizer, which takes 8 bytes for each trainable parameter. Freeze the lower "
                   "layers, and pass fused=True or foreach=False to AdamW, which avoids a copy of its state.");
        }
        if (log_.failedIn(Sign::EvaluationLoop)) {
            remedy(
                "It failed in evaluation's forward pass. Run it under torch.no_grad(), lower its batch "
                "(per_device_eval_batch_size), and set eval_accumulation_steps=1 in case kept outputs fill the GPU.");
        }
        if (log_.failedIn(Sign::Inference) || log_.isShare(log_.requestedBytes, 0.25)) {
            remedy(splitAudio);
        }
        if (log_.failedIn(Sign::Attention)) {
            remedy("Use attention that keeps no frames x frames matrix: attn_implementation=\"sdpa\".");
        }
        if (log_.failedIn(Sign::Inference)) {
            remedy("Lower the batch if it is over 1, and load the model in 16 bits.");
            return;
        }
        if (log_.stated(Setting::BatchPerDevice, log_.stated(Setting::Batch)) != 1) {
            remedy("Halve the batch per device and double the gradient accumulation, which keeps the update.");
        }
        remedy(
            "Find the longest clips. A batch is padded to its longest, so sort by length (group_by_length=True), batch "
            "by seconds, or crop those few rather than drop them.");
        if (!log_.shows(Sign::Checkpointing)) {
            remedy("Use gradient checkpointing (model.gradient_checkpointing_enable()), and train in bf16 or fp16.");
        }
        remedy("Freeze the CNN (model.freeze_feature_encoder()), and run inference under torch.no_grad().");
    }

    void joinPieces() {
        remedy(log_.shows(Sign::NoExpandableSegments)
                   ? "Set PYTORCH_CUDA_ALLOC_CONF=max_split_size_mb:128 before the script starts. The log says that "
                     "expandable_segments does not work on this system."
                   : "Set PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True before the script starts. On Windows, or "
                     "before PyTorch 2.1, use max_split_size_mb:128.",
               log_.unusedBytes);
    }

    void hugeAllocation() {
        remedy(splitAudio);
        remedy("Use attention that makes no frames x frames matrix: attn_implementation=\"sdpa\", or "
               "torch.nn.functional.scaled_dot_product_attention.");
        remedy("Print the shapes at the failing line. A wrong sample rate, or [N, 1] broadcast against [N], does this "
               "too.");
        diagnosis_.wontHelp = {"A smaller batch, if it is already small: one long input is enough.",
                               "Freeing memory, or any allocator setting: the tensor hardly fits an empty GPU."};
    }

    void fragmentation() {
        joinPieces();
        remedy("Make sizes repeat: pad clips to a few fixed lengths, or run the longest batch first.");
        diagnosis_.wontHelp = {
            "torch.cuda.empty_cache() at the failure: it frees only whole segments, and has already run.",
            "A smaller batch, except by luck: the fragmentation builds up again."};
    }

    void otherProcess() {
        const auto held = log_.foreignBytes > 0 ? std::optional(log_.foreignBytes) : std::nullopt;
        if (log_.isHeldInProcess()) {
            remedy("Keep other libraries off the GPU. TensorFlow and JAX take most of it on first use: set "
                   "TF_FORCE_GPU_ALLOW_GROWTH=true or XLA_PYTHON_CLIENT_PREALLOCATE=false.",
                   held);
        }
        remedy("Find the holder with nvidia-smi. If it is yours, such as an old notebook kernel or a run that hangs, "
               "stop it.",
               held);
        remedy("Or take a free GPU with CUDA_VISIBLE_DEVICES.");
        if (!describeBatch(log_).empty() || log_.message.processes.size() >= 3) {
            remedy("With one process for each GPU, call torch.cuda.set_device(local_rank) first, and load checkpoints "
                   "with map_location=\"cpu\". Otherwise every rank takes a part of GPU 0.");
        }
        diagnosis_.wontHelp = {"torch.cuda.empty_cache(): it frees only this process's cache.", noAllocatorSetting};
        if (log_.isShare(log_.message.figures.allocatedBytes.value_or(0), 0.25)) {
            remedy("If the GPU must be shared, fit in what is left with a smaller batch and gradient accumulation.");
        } else {
            diagnosis_.wontHelp.insert(diagnosis_.wontHelp.begin(),
                                       "A smaller batch, except briefly: your tensors do not hold the memory.");
        }
    }

    void memoryCap() {
        remedy("Raise or remove torch.cuda.set_per_process_memory_fraction(). Search your libraries and "
               "PYTORCH_CUDA_ALLOC_CONF for it too.",
               log_.message.figures.freeBytes);
        remedy("If the cap is there to share the GPU, fit under it with a smaller batch and gradient accumulation.");
        diagnosis_.wontHelp = {"Closing other programs: the GPU has room.", noEmptyCache};
        if (!log_.message.allowedBytes) {
            diagnosis_.captureNext = {
                "Print torch.cuda.get_per_process_memory_fraction(). If it is 1, look for a limit of the "
                "container or, on Windows, a small paging file."};
        }
    }

    void leak() {
        remedy("Keep numbers, not tensors: total += loss.item(), and outputs.append(x.detach().cpu()). A tensor that "
               "needs a gradient keeps its whole graph.");
        remedy("Run validation and prediction under torch.no_grad(). model.eval() does not do that.");
        remedy("Detach any state that goes from one step to the next, and reset metrics that store their inputs.");
        diagnosis_.wontHelp = {"A smaller batch: it only puts the failure off, and batch 1 fails too.", noEmptyCache,
                               noAllocatorSetting};
        diagnosis_.captureNext = {std::string("To find the line: ") + captureSnapshot};
    }

    void evalAccumulation() {
        remedy(
            "Return only what you score. Hidden states are the usual bulk, and a weighted layer sum turns them on: add "
            "\"hidden_states\" and \"attentions\" to config.keys_to_ignore_at_inference.");
        remedy("Reduce the logits of each batch with preprocess_logits_for_metrics, for example to their argmax.");
        remedy("Set eval_accumulation_steps=1, which moves outputs to RAM as they come.");
        diagnosis_.wontHelp = {"A smaller batch, for training or evaluation: the sum over all batches stays the same.",
                               noEmptyCache, noAllocatorSetting};
    }

    void imbalance() {
        remedy("Use DistributedDataParallel (DDP), one process per GPU: torchrun --nproc_per_node=N script.py.");
        if (log_.shows(Sign::WeakGpu)) {
            remedy("Leave the weak GPU out with CUDA_VISIBLE_DEVICES.");
        }
        remedy("Or compute the loss inside forward() and return only that, so that large outputs are never gathered.");
        diagnosis_.wontHelp = {"More GPUs: the first still holds the optimizer and everyone's outputs.", noEmptyCache};
    }

    void hostMemory() {
        if (log_.shows(Sign::SharedMemory)) {
            remedy("Give the container more shared memory: docker run --shm-size=8g, or --ipc=host.");
        }
        if (log_.requestedBytes > gibibyte) {
            remedy("Split long audio, and decode it in parts. One tensor of " + formatBytes(log_.requestedBytes) +
                   " was asked for.");
        }
        remedy("Use fewer DataLoader workers and a lower prefetch_factor. num_workers=0 shows if they are the cause.");
        remedy("Read clips as they are needed, not all ahead, or ask the scheduler for more RAM.");
        diagnosis_.wontHelp = {"A larger GPU, or any CUDA setting: the GPU's memory is not what ran out."};
        if (log_.shows(Sign::Killed)) {
            diagnosis_.captureNext = {"Look for \"Out of memory\" in dmesg, or for OUT_OF_MEMORY in sacct."};
        }
    }

    void notOom() {
        if (log_.message.impossibleSize || log_.requestedBytes > 1024 * gibibyte) {
            remedy("Between ranks: call torch.cuda.set_device(local_rank) before any collective, and make every rank "
                   "run the same collectives in the same order. TORCH_DISTRIBUTED_DEBUG=DETAIL checks that.");
            remedy("In one process: print the shape that the failing line asks for.");
        } else {
            remedy("Check that every label is below the number of classes, and every token or position within its "
                   "embedding.");
            remedy("Run the batch on the CPU, or with CUDA_LAUNCH_BLOCKING=1, to see the real line. Restart the "
                   "process first.");
        }
        diagnosis_.wontHelp = {"A smaller batch or a larger GPU: memory did not run out."};
    }

    void unknown() {
        if (isApple()) {
            remedy("Pad clips to a few fixed lengths, and call torch.mps.empty_cache() every few steps.");
            diagnosis_.captureNext = {"Print torch.mps.current_allocated_memory() and "
                                      "torch.mps.driver_allocated_memory() after steps 2, 20 and 200."};
            return;
        }
        diagnosis_.captureNext = {"Paste the whole error, from \"Traceback\" to the end of its last line.", captureSmi,
                                  captureTables, captureSnapshot};
    }

    Diagnosis& diagnosis_;
    const LogCase& log_;
};

} // namespace

void adviseScript(Diagnosis& diagnosis, const LogCase& log) {
    ScriptAdviser(diagnosis, log).advise();
}

} // namespace headroom
