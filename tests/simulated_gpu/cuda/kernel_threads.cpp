#include "cuda/kernel_threads.h"

#include "cuda/context.h"
#include "cuda/host_kernel.h"
#include "cuda/memory.h"
#include "cuda/settings.h"

#include <algorithm>
#include <mutex>

/// Leaves this stack, whose top it writes to `from`, for the one at `to`. swapcontext() would make a system call each
/// time, and a layer norm switches a thousand times for each row.
extern "C" void simulatedSwitch(void** from, void* to);
asm(R"(
    .pushsection .text
    .hidden simulatedSwitch
    .globl simulatedSwitch
simulatedSwitch:
    push %rbx; push %rbp; push %r12; push %r13; push %r14; push %r15
    mov %rsp, (%rdi)
    mov %rsi, %rsp
    pop %r15; pop %r14; pop %r13; pop %r12; pop %rbp; pop %rbx
    pop %rax
    jmp *%rax
    .popsection
)");

namespace simulated_gpu {

ThreadPlace threadPlace;

namespace {

constexpr unsigned lanes = 32;
constexpr std::size_t stackBytes = (32 << 10) + 320; // Not a power of two, or the stacks would share cache sets.

enum class Turn { Ready, AtWarpBarrier, AtBlockBarrier, Ended };

struct Fiber {
    void* stackTop;
    Turn turn;
    unsigned long long offered;
};

/// The block that is running.
struct Block {
    const std::function<void()>* body = nullptr;
    std::vector<Fiber> fibers;
    std::vector<char> stacks;
    void* scheduler = nullptr;
    unsigned current = 0;
};

Block& runningBlock() {
    static auto* const only = new Block;
    return *only;
}

std::uint64_t volumeOf(Index size) {
    return std::uint64_t{size.x} * size.y * size.z;
}

Index indexOf(std::uint64_t number, Index size) {
    return {static_cast<unsigned>(number % size.x), static_cast<unsigned>(number / size.x % size.y),
            static_cast<unsigned>(number / size.x / size.y)};
}

template <typename Visit>
void inChosenOrder(std::uint64_t count, Visit visit) {
    const bool reversed = settings().reverseThreads;
    for (std::uint64_t i = 0; i < count; ++i) {
        visit(reversed ? count - 1 - i : i);
    }
}

void becomeThread(unsigned thread) {
    const Index size = threadPlace.blockSize;
    threadPlace.thread = size.y * size.z == 1 ? Index{thread, 0, 0} : indexOf(thread, size);
    threadPlace.lane = thread % lanes;
}

void yield(Turn turn) {
    Block& block = runningBlock();
    block.fibers[block.current].turn = turn;
    simulatedSwitch(&block.fibers[block.current].stackTop, block.scheduler);
}

void startFiber() {
    (*runningBlock().body)();
    yield(Turn::Ended);
}

/// As if it had switched away at the start of startFiber(): six registers, that address, and a caller's.
void prepare(Fiber& fiber, char* stack) {
    void** top = reinterpret_cast<void**>(stack + stackBytes) - 8;
    top[6] = reinterpret_cast<void*>(&startFiber);
    top[7] = nullptr;
    fiber.stackTop = top;
    fiber.turn = Turn::Ready;
}

/// Each thread runs until it ends or meets a barrier. When none can go on, the warps' barriers open, or else the
/// block's.
void runAsFibers(unsigned threads, const std::function<void()>& body) {
    Block& block = runningBlock();
    block.body = &body;
    block.fibers.resize(threads);
    block.stacks.resize(std::max(block.stacks.size(), threads * stackBytes));
    for (unsigned thread = 0; thread < threads; ++thread) {
        prepare(block.fibers[thread], &block.stacks[thread * stackBytes]);
    }
    const auto open = [&](Turn barrier) {
        bool any = false;
        for (Fiber& fiber : block.fibers) {
            any = any || fiber.turn == barrier;
            fiber.turn = fiber.turn == barrier ? Turn::Ready : fiber.turn;
        }
        return any;
    };
    do {
        inChosenOrder(threads, [&](std::uint64_t thread) {
            if (block.fibers[thread].turn == Turn::Ready) {
                becomeThread(block.current = static_cast<unsigned>(thread));
                simulatedSwitch(&block.scheduler, block.fibers[thread].stackTop);
            }
        });
    } while (open(Turn::AtWarpBarrier) || open(Turn::AtBlockBarrier));
}

} // namespace

void runGrid(Index grid, Index block, bool hasBarriers, const std::function<void()>& body) {
    static std::mutex oneAtATime;
    const std::scoped_lock lock(oneAtATime);
    threadPlace.gridSize = grid;
    threadPlace.blockSize = block;
    inChosenOrder(volumeOf(grid), [&](std::uint64_t number) {
        threadPlace.block = indexOf(number, grid);
        if (hasBarriers) {
            runAsFibers(volumeOf(block), body);
            return;
        }
        inChosenOrder(volumeOf(block), [&](std::uint64_t thread) {
            becomeThread(static_cast<unsigned>(thread));
            body();
        });
    });
}

void awaitBlock() {
    yield(Turn::AtBlockBarrier);
}

void awaitWarp() {
    yield(Turn::AtWarpBarrier);
}

unsigned long long exchangeInWarp(unsigned long long value, unsigned lane) {
    Block& block = runningBlock();
    block.fibers[block.current].offered = value;
    awaitWarp();
    const unsigned source = block.current / lanes * lanes + lane;
    // A lane that is not there gives any value on a GPU, and NaN here.
    value =
        source < block.fibers.size() && block.fibers[source].turn != Turn::Ended ? block.fibers[source].offered : ~0ULL;
    awaitWarp();
    return value;
}

bool checkArgument(const void* pointer) {
    const bool sound = pointer == nullptr || deviceMappingAt(pointer) || isPinned(pointer);
    if (!sound) {
        meetIllegalAddress();
    }
    return sound;
}

} // namespace simulated_gpu
