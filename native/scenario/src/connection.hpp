// Calls into the server, one process that holds every scenario. src/cli/server defines the messages.
#pragma once

#include "json.hpp"
#include "process.hpp"

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>

namespace scoria {

struct Bytes {
    const void *data = nullptr;
    std::size_t size = 0;
};

struct Reply {
    // The numbers that the result starts with.
    std::vector<int64_t> numbers;
    // Its first byte string.
    std::vector<std::byte> bytes;

    std::size_t number() const { return static_cast<std::size_t>(numbers.at(0)); }
};

class Connection {
  public:
    // The running server, or else a new one.
    static std::shared_ptr<Connection> current();

    Connection();

    // Calls a function, or a method of the object `on`. Paths are relative to this process's working folder.
    Reply call(const char *name, const Json &args, Bytes bytes = {}, std::optional<std::size_t> on = {});

    void release(std::size_t handle) noexcept;

  private:
    using Message = std::vector<std::vector<std::byte>>;

    Message exchange(const Json &request, Bytes bytes);
    bool receive(Message &message);

    Process process;
    std::mutex turn;
    std::string whyEnded;
    std::atomic<bool> isOpen{true};
};

// An object in the server, which is freed with this one.
class Remote {
  public:
    static Remote create(const char *function, const Json &args);

    Remote(Remote &&) = default;
    ~Remote();

    Reply call(const char *method, const Json &args, Bytes bytes = {}) const;

    // Calls a method that makes another object.
    Remote derive(const char *method, const Json &args) const;

  private:
    Remote(std::shared_ptr<Connection> connection, std::size_t handle)
        : connection(std::move(connection)), handle(handle) {}

    std::shared_ptr<Connection> connection;
    std::size_t handle;
};

} // namespace scoria
