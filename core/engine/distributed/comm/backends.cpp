#include "engine/distributed/comm/backends.h"

#include "engine/device/cuda_modules.h"
#include "engine/distributed/comm/nccl_module.h"
#include "engine/distributed/group/file_store.h"

#include <c10/util/Logging.h>
#include <c10/util/ScopeExit.h>
#include <c10/util/env.h>
#include <torch/csrc/distributed/c10d/FileStore.hpp>
#include <torch/csrc/distributed/c10d/PrefixStore.hpp>
#include <torch/csrc/distributed/c10d/ProcessGroupGloo.hpp>
#include <torch/csrc/distributed/c10d/TCPStore.hpp>

#include <netdb.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <unistd.h>

namespace headroom {
namespace {

/// The watchdog decides when to give up, and a paused run may wait for days. c10d counts milliseconds in 31 bits.
constexpr std::chrono::milliseconds nearlyForever = std::chrono::hours(24 * 20);

/// That of this machine from which rank 0 is reached. Connecting a datagram socket sends nothing.
std::string ownAddressTowards(const RankPlace& place) {
    const addrinfo wanted{.ai_socktype = SOCK_DGRAM};
    addrinfo* found = nullptr;
    TORCH_CHECK(::getaddrinfo(place.address.c_str(), c10::str(place.port).c_str(), &wanted, &found) == 0,
                "MASTER_ADDR is ", place.address, ", which names no machine");
    const auto release = c10::make_scope_exit([found] { ::freeaddrinfo(found); });
    std::map<int, std::string> byFamily;
    for (const addrinfo* next = found; next != nullptr; next = next->ai_next) {
        const int socket = ::socket(next->ai_family, SOCK_DGRAM, 0);
        sockaddr_storage own{};
        socklen_t size = sizeof(own);
        auto* address = reinterpret_cast<sockaddr*>(&own);
        std::array<char, NI_MAXHOST> text{};
        if (::connect(socket, next->ai_addr, next->ai_addrlen) == 0 && ::getsockname(socket, address, &size) == 0 &&
            ::getnameinfo(address, size, text.data(), text.size(), nullptr, 0, NI_NUMERICHOST) == 0) {
            byFamily.emplace(next->ai_family, text.data());
        }
        ::close(socket);
    }
    TORCH_CHECK(!byFamily.empty(), "there is no route to ", place.address);
    return byFamily.begin()->second; // IPv4 first, so that all ranks agree.
}

bool isLoopback(const addrinfo& address) {
    return address.ai_family == AF_INET &&
           ntohl(reinterpret_cast<const sockaddr_in*>(address.ai_addr)->sin_addr.s_addr) >> 24U == IN_LOOPBACKNET;
}

/// A socket at the address that the ranks were given, IPv4 first. c10d's own would listen on every interface.
std::optional<int> listenAt(const RankPlace& place) {
    const bool namesNetwork = environment("GLOO_SOCKET_IFNAME").value_or("lo") != "lo";
    for (const int family : {AF_INET, AF_INET6}) {
        const addrinfo wanted{.ai_family = family, .ai_socktype = SOCK_STREAM};
        addrinfo* found = nullptr;
        if (::getaddrinfo(place.address.c_str(), c10::str(place.port).c_str(), &wanted, &found) != 0) {
            continue;
        }
        const auto release = c10::make_scope_exit([found] { ::freeaddrinfo(found); });
        for (const addrinfo* next = found; next != nullptr; next = next->ai_next) {
            // Debian gives a machine's own name a loopback address, which the other machines cannot reach.
            if (isLoopback(*next) && namesNetwork) {
                return std::nullopt;
            }
            const int socket = ::socket(family, SOCK_STREAM | SOCK_CLOEXEC, 0);
            const int on = 1;
            ::setsockopt(socket, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on));
            if (::bind(socket, next->ai_addr, next->ai_addrlen) == 0 && ::listen(socket, SOMAXCONN) == 0) {
                return socket;
            }
            const int code = errno;
            ::close(socket);
            TORCH_CHECK(code != EADDRINUSE, std::generic_category().message(code), ".");
        }
    }
    // A service's or a router's address leads here without being this machine's own.
    TORCH_CHECK(
        namesNetwork,
        "that is no address of this machine. If it leads here, set GLOO_SOCKET_IFNAME to the network's interface.");
    return std::nullopt;
}

} // namespace

void RankStore::open() {
    if (!environment("TORCH_CPP_LOG_LEVEL")) { // Or c10d prints a stack trace for each failure that the run reports.
        FLAGS_caffe2_log_level = c10::GLOG_FATAL;
    }
    try {
        c10::intrusive_ptr<c10d::Store> store;
        if (place_.isSelfLaunched()) {
            // Its destructor writes, and on a full disk then reads for ever. So it is never destroyed.
            static auto* const kept = new std::vector<c10::intrusive_ptr<c10d::Store>>;
            store = kept->emplace_back(c10::make_intrusive<c10d::FileStore>(place_.meetingFolder / "store", -1));
        } else {
            const bool serves = place_.rank == 0 && !place_.launcherHoldsStore;
            store = c10::make_intrusive<c10d::TCPStore>(
                place_.address, c10d::TCPStoreOptions{.port = static_cast<std::uint16_t>(place_.port),
                                                      .isServer = serves,
                                                      .waitWorkers = false,
                                                      .masterListenFd = serves ? listenAt(place_) : std::nullopt});
        }
        store_ = c10::make_intrusive<c10d::PrefixStore>("headroom/" + place_.attempt, store);
    } catch (const c10::Error& error) {
        const std::string cause = error.what_without_backtrace();
        throw Error(ErrorKind::DeviceFailure,
                    c10::str("Rank ", place_.rank, " cannot meet the others at ",
                             place_.isSelfLaunched() ? place_.meetingFolder.string()
                                                     : c10::str(place_.address, ":", place_.port),
                             ": ", cause.substr(0, cause.find('\n')),
                             place_.isSelfLaunched() ? " Set TMPDIR to a local folder."
                                                     : " Check MASTER_ADDR, and that MASTER_PORT is free."));
    }
}

void RankStore::set(const std::string& key, const std::string& value) {
    // A FileStore only ever appends.
    place_.isSelfLaunched() ? writeSlot(place_.meetingFolder, key, value) : store_->set(key, value);
}

std::optional<std::string> RankStore::find(const std::string& key) {
    if (place_.isSelfLaunched()) {
        return readSlot(place_.meetingFolder, key);
    }
    return store_->check({key}) ? std::optional(store_->get_to_str(key)) : std::nullopt;
}

c10::intrusive_ptr<c10d::Store> RankStore::storeOf(const char* group) const {
    return c10::make_intrusive<c10d::PrefixStore>(group, place_.isSelfLaunched() ? store_ : store_->clone());
}

Group RankStore::makeGloo() const {
    using Gloo = c10d::ProcessGroupGloo;
    const auto options = Gloo::Options::create(nearlyForever);
    const auto interface = environment("GLOO_SOCKET_IFNAME");
    if (place_.isSelfLaunched()) {
        options->devices = {Gloo::createDeviceForHostname("127.0.0.1")};
    } else if (interface) {
        options->devices = {Gloo::createDeviceForInterface(interface->substr(0, interface->find(',')))};
    } else {
        options->devices = {Gloo::createDeviceForHostname(ownAddressTowards(place_))};
    }
    return c10::make_intrusive<Gloo>(storeOf("gloo"), place_.rank, place_.ranks, options);
}

Group RankStore::makeNccl() const {
    void* make = findInCudaModule("libheadroom-nccl.so", "headroomMakeNccl");
    if (make == nullptr) {
        return {};
    }
    // By default it would end the process at a failure, with nothing saved or reported.
    c10::utils::set_env("TORCH_NCCL_ASYNC_ERROR_HANDLING", "0");
    c10::utils::set_env("TORCH_NCCL_ENABLE_MONITORING", "0");
    c10::utils::set_env("TORCH_NCCL_RETHROW_CUDA_ERRORS", "0");
    if (place_.isSelfLaunched()) {
        c10::utils::set_env("NCCL_SOCKET_IFNAME", "lo");
        c10::utils::set_env("NCCL_IB_DISABLE", "1");
    }
    Group group;
    reinterpret_cast<decltype(&headroomMakeNccl)>(make)(storeOf("nccl"), place_.rank, place_.ranks, nearlyForever,
                                                        group);
    return group;
}

} // namespace headroom
