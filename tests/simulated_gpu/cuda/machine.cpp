#include "cuda/machine.h"

#include "cuda/settings.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <span>

namespace simulated_gpu {
namespace {

constexpr int mostProcesses = 64;
constexpr int thiefProcess = 4194305; // Above every id that Linux gives.

struct Account {
    std::array<std::atomic<std::int64_t>, mostGpus> held;
    std::array<std::atomic<std::int64_t>, mostGpus> stolen;
    std::atomic<bool> doomed;
};

/// A shared file with an account for each process. A process owns one by a lock on the byte of that number, which the
/// kernel lifts however the process ends.
class Accounts {
public:
    Accounts() : file_(::open(settings().machine.c_str(), O_RDWR | O_CLOEXEC)) {
        constexpr std::size_t size = mostProcesses * sizeof(Account);
        if (file_ < 0 || ::ftruncate(file_, size) != 0) {
            giveUp("its machine is gone. Start the program with `run`, and keep that command running.");
        }
        all_ = static_cast<Account*>(::mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, file_, 0));
        for (flock lock = lockOn(0); ::fcntl(file_, F_SETLK, &lock) != 0; lock = lockOn(own_)) {
            if (++own_ == mostProcesses) {
                giveUp("too many processes use it at once.");
            }
        }
        std::ranges::fill(own().held, 0);
        std::ranges::fill(own().stolen, 0);
        own().doomed = false;
    }

    std::span<Account> all() { return {all_, mostProcesses}; }
    Account& own() { return all_[own_]; }

    [[nodiscard]] std::vector<Holder> holders(int gpu) const {
        std::vector<Holder> holders;
        for (int index = 0; index < mostProcesses; ++index) {
            const std::int64_t held = all_[index].held.at(gpu);
            const std::int64_t stolen = all_[index].stolen.at(gpu);
            if (const int process = held + stolen > 0 ? ownerOf(index) : 0; process != 0) {
                holders.insert(holders.end(), {{process, held}, {thiefProcess + index, stolen}});
            }
        }
        std::erase_if(holders, [](const Holder& holder) { return holder.bytes == 0; });
        return holders;
    }

private:
    static flock lockOn(int index) { return {.l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = index, .l_len = 1}; }

    /// 0 if none lives.
    [[nodiscard]] int ownerOf(int index) const {
        if (index == own_) {
            return ::getpid();
        }
        flock lock = lockOn(index);
        return ::fcntl(file_, F_GETLK, &lock) == 0 && lock.l_type != F_UNLCK ? lock.l_pid : 0;
    }

    int file_;
    int own_ = 0;
    Account* all_ = nullptr;
};

Accounts& accounts() {
    static auto* const shared = new Accounts;
    return *shared;
}

std::int64_t balanceOf(int gpu) {
    std::int64_t balance = settings().model.totalBytes;
    for (const Holder& holder : holdersOf(gpu)) {
        balance -= holder.bytes;
    }
    return balance;
}

} // namespace

std::vector<Holder> holdersOf(int gpu) {
    return accounts().holders(gpu);
}

std::int64_t freeBytesOf(int gpu) {
    return std::max<std::int64_t>(balanceOf(gpu), 0);
}

bool take(int gpu, std::int64_t bytes) {
    if (bytes > freeBytesOf(gpu)) {
        return false;
    }
    // Another process may have seen the same room. A lock would do, but a stopped process could hold it for good.
    accounts().own().held.at(gpu) += bytes;
    if (balanceOf(gpu) < 0) {
        giveBack(gpu, bytes);
        return false;
    }
    return true;
}

void giveBack(int gpu, std::int64_t bytes) {
    accounts().own().held.at(gpu) -= bytes;
}

void doomAll() {
    for (Account& account : accounts().all()) {
        account.doomed = true;
    }
}

bool isDoomed() {
    return accounts().own().doomed;
}

void steal(int gpu, std::int64_t leftBytes) {
    accounts().own().stolen.at(gpu) = 0;
    accounts().own().stolen.at(gpu) = std::max<std::int64_t>(freeBytesOf(gpu) - leftBytes, 0);
}

} // namespace simulated_gpu
