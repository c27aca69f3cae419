#include "engine/distributed/comm/tensor_group.h"

#include "base/units.h"
#include "engine/distributed/comm/backends.h"

#include <ATen/ops/from_blob.h>
#include <ATen/ops/zeros.h>
#include <c10/core/impl/DeviceGuardImplInterface.h>

#include <deque>
#include <utility>

namespace headroom {
namespace {

using Works = std::vector<c10::intrusive_ptr<c10d::Work>>;
using SharedBytes = std::shared_ptr<std::string>;

/// It keeps the bytes alive, and takes nothing from the allocator, so that a rank which is out of memory can still
/// communicate.
std::vector<at::Tensor> tensorOver(const SharedBytes& bytes) {
    return {at::from_blob(
        bytes->data(), {std::ssize(*bytes)}, [bytes](void*) {}, at::kByte)};
}

Message receiveFrom(c10d::Backend& group, int from, int tag) {
    const auto read = [&](std::size_t size) {
        const auto bytes = std::make_shared<std::string>(size, '\0');
        if (auto tensors = tensorOver(bytes); size > 0) {
            group.recv(tensors, from, tag)->wait();
        }
        return std::move(*bytes);
    };
    std::uint64_t size = 0;
    read(sizeof(size)).copy(reinterpret_cast<char*>(&size), sizeof(size));
    Json front = Json::from_cbor(read(size));
    Message message{std::move(front[0])};
    for (const Json& partSize : front[1]) {
        message.parts.push_back(read(partSize));
    }
    return message;
}

class BackendGroup final : public TensorGroup {
public:
    BackendGroup(const RankPlace& place, Watchdog::Settings settings, const RunControl& control)
        : place_(place), store_(std::make_shared<RankStore>(place)),
          watch_(place, store_, std::move(settings), control) {
        watch_.await([store = store_, groups = groups_] { groups->gloo = store->makeGloo(); }, true);
    }

    ~BackendGroup() override {
        // Closing a group waits for its work, which after a fault may never end.
        const bool sound = !watch_.hasFault();
        std::thread closing(
            [groups = std::move(groups_), sent = std::move(sent_), started = std::move(started_)]() mutable {
                groups->closeNccl(false); // Unless all ranks have left the device together.
                sent.clear();
                started.clear();
                groups.reset();
            });
        sound ? closing.join() : closing.detach();
    }

    BackendGroup(const BackendGroup&) = delete;
    BackendGroup& operator=(const BackendGroup&) = delete;

    [[nodiscard]] const RankPlace& place() const override { return place_; }
    [[nodiscard]] Watchdog& watch() override { return watch_; }
    [[nodiscard]] std::string backend() const override { return takesNccl() ? "nccl" : "gloo"; }

    void send(int to, Channel channel, Message message) override {
        Json sizes = Json::array();
        for (const std::string& part : message.parts) {
            sizes.push_back(part.size());
        }
        std::string front;
        Json::to_cbor(Json::array({std::move(message.head), sizes}), front);
        const std::uint64_t size = front.size();
        message.parts.insert(message.parts.begin(),
                             {std::string(reinterpret_cast<const char*>(&size), sizeof(size)), front});
        std::deque<Works>& queue = sent_[{to, channel}];
        Works& works = queue.emplace_back();
        orBreak([&] {
            for (std::string& part : message.parts) {
                if (auto tensors = tensorOver(std::make_shared<std::string>(std::move(part))); tensors[0].numel() > 0) {
                    works.push_back(groups_->gloo->send(tensors, to, static_cast<int>(channel)));
                }
            }
        });
        // A pipeline has at most a message for each rank on its way, so this wait never holds one up.
        if (std::ssize(queue) > place_.ranks + 1) {
            awaitAll(std::move(queue.front()));
            queue.pop_front();
        }
    }

    Message receive(int from, Channel channel) override {
        const auto message = std::make_shared<Message>();
        watch_.await([groups = groups_, message, from, channel] {
            *message = receiveFrom(*groups->gloo, from, static_cast<int>(channel));
        });
        return std::move(*message);
    }

    void flush() override {
        Works all;
        for (const auto& queue : std::exchange(sent_, {})) {
            for (const Works& works : queue.second) {
                all.insert(all.end(), works.begin(), works.end());
            }
        }
        awaitAll(std::move(all));
    }

    void useDevice(const std::string& device, bool gpusDiffer) override {
        const c10::Device gpu(device);
        if (!gpu.is_cuda()) {
            return;
        }
        c10::impl::getDeviceGuardImpl(gpu.type())->setDevice(gpu);
        if (gpusDiffer) {
            // NCCL connects at its first collective, and blocks while it does.
            watch_.await([store = store_, groups = groups_, gpu] {
                c10::impl::getDeviceGuardImpl(gpu.type())->setDevice(gpu);
                const Group nccl = store->makeNccl();
                if (std::vector<at::Tensor> nothing{at::zeros({1}, gpu)}; nccl) {
                    nccl->allreduce(nothing)->wait();
                    nothing.front().cpu();
                }
                groups->nccl = nccl;
            });
        }
    }

    void leaveDevice(const std::optional<Failure>& failure) override {
        const bool sound = !failure || failure->kind != ErrorKind::DeviceFailure;
        watch_.await([groups = groups_, sound] { groups->closeNccl(sound); });
    }

    void goThroughHost(bool throughHost) override { throughHost_ = throughHost; }

    [[nodiscard]] bool goesThroughHost() const override { return throughHost_; }

    void startSum(const at::Tensor& tensor) override {
        limitStaging();
        orBreak([&] {
            std::vector<at::Tensor> tensors{forBackend(tensor)};
            started_.push_back(ofTensors().allreduce(tensors));
        });
    }

    void startBroadcast(const at::Tensor& tensor, int from) override {
        limitStaging();
        orBreak([&] {
            std::vector<at::Tensor> tensors{forBackend(tensor)};
            started_.push_back(ofTensors().broadcast(tensors, {.rootRank = from}));
        });
    }

    void finishCollectives() override {
        const Works works = std::exchange(started_, {});
        if (!takesNccl()) {
            const auto staged = std::exchange(staged_, {});
            awaitAll(works);
            for (const auto& [onDevice, onHost] : staged) {
                onDevice.copy_(onHost);
            }
            return;
        }
        // NCCL's wait() only makes the stream wait, and a stream that waits for a dead rank would hang the save.
        awaitCollective([groups = groups_, works] {
            for (const auto& work : works) {
                while (!work->isCompleted()) {
                    std::this_thread::sleep_for(std::chrono::microseconds(50));
                }
                if (const std::exception_ptr failure = work->exception()) {
                    std::rethrow_exception(failure);
                }
            }
        });
        for (const auto& work : works) {
            work->wait();
        }
    }

private:
    struct Groups {
        Group gloo;
        Group nccl;
        std::atomic<bool> ncclClosed = false;

        void closeNccl(bool sound) {
            try {
                if (nccl && !ncclClosed.exchange(true)) {
                    sound ? nccl->shutdown() : nccl->abort();
                }
            } catch (const std::exception&) { // The process has no further use for it.
            }
        }
    };

    [[nodiscard]] bool takesNccl() const { return groups_->nccl && !throughHost_; }
    [[nodiscard]] c10d::Backend& ofTensors() const { return *(takesNccl() ? groups_->nccl : groups_->gloo); }

    /// Gloo would make pinned copies of its own, and freeing those after a sticky CUDA error ends the process.
    at::Tensor forBackend(const at::Tensor& tensor) {
        return takesNccl() || tensor.is_cpu() ? tensor
                                              : staged_.emplace_back(tensor.detach(), tensor.detach().cpu()).second;
    }

    /// A rank that streams has no RAM to spare for a copy of all that its GPU holds.
    void limitStaging() {
        std::int64_t bytes = 0;
        std::ranges::for_each(staged_,
                              [&](const auto& own) { bytes += static_cast<std::int64_t>(own.second.nbytes()); });
        if (throughHost_ && bytes >= 64 * mebibyte) {
            finishCollectives();
        }
    }

    void awaitAll(Works works) {
        if (!works.empty()) {
            watch_.await([groups = groups_, works = std::move(works)] {
                for (const auto& work : works) {
                    work->wait();
                }
            });
        }
    }

    /// After a fault NCCL's kernels would spin, and freeing memory waits for them.
    void awaitCollective(std::function<void()> wait) {
        try {
            watch_.await(std::move(wait));
        } catch (...) {
            std::thread([groups = groups_] { groups->closeNccl(false); }).detach();
            throw;
        }
    }

    /// A link that has broken may throw as soon as it is used.
    void orBreak(const std::function<void()>& start) {
        try {
            start();
        } catch (const std::exception&) {
            awaitCollective([error = std::current_exception()] { std::rethrow_exception(error); });
        }
    }

    RankPlace place_;
    std::shared_ptr<RankStore> store_;
    Watchdog watch_;
    std::shared_ptr<Groups> groups_ = std::make_shared<Groups>();
    std::map<std::pair<int, Channel>, std::deque<Works>> sent_;
    bool throughHost_ = false;
    Works started_;
    std::vector<std::pair<at::Tensor, at::Tensor>> staged_; ///< Tensors on the device, and their copies on the host.
};

} // namespace

std::unique_ptr<TensorGroup> joinProcessGroup(const RankPlace& place, Watchdog::Settings settings,
                                              const RunControl& control) {
    return std::make_unique<BackendGroup>(place, std::move(settings), control);
}

} // namespace headroom
