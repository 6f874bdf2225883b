#include "connection.hpp"

#include <charconv>
#include <cstdlib>
#include <stdexcept>

namespace scoria {
namespace {

namespace fs = std::filesystem;

// CMake gives the place where the package was found, and an application that has moved names another.
fs::path runtimeFolder() {
    const char *chosen = std::getenv("SCORIA_RUNTIME");
    if (chosen && *chosen) return fs::absolute(chosen);
#ifdef __cpp_char8_t
    return fs::path(u8"" SCORIA_DEFAULT_RUNTIME);
#else
    return fs::u8path(u8"" SCORIA_DEFAULT_RUNTIME);
#endif
}

// A runtime without a Node of its own uses the one on PATH.
fs::path nodeProgram() {
    const fs::path own = runtimeFolder() / "programs" / "bin" / (std::string("node") + Process::programSuffix);
    return fs::exists(own) ? own : "node";
}

fs::path serverScript() {
    const fs::path script = runtimeFolder() / "dist" / "cli" / "server" / "main.js";
    if (fs::exists(script)) return script;
    throw std::runtime_error(script.string() + " is missing: set SCORIA_RUNTIME to the archive's libexec/scoria");
}

std::string_view textOf(const std::vector<std::byte> &bytes) {
    return {reinterpret_cast<const char *>(bytes.data()), bytes.size()};
}

std::vector<int64_t> leadingNumbers(std::string_view json) {
    std::vector<int64_t> numbers;
    const char *end = json.data() + json.size();
    for (const char *at = json.data() + (json.substr(0, 1) == "["); at < end;) {
        int64_t number = 0;
        const auto [next, error] = std::from_chars(at, end, number);
        if (error != std::errc()) break;
        numbers.push_back(number);
        at = next == end ? end : next + 1;
    }
    return numbers;
}

} // namespace

std::shared_ptr<Connection> Connection::current() {
    static std::mutex starting;
    static std::shared_ptr<Connection> connection;
    const std::lock_guard lock(starting);
    if (!connection || !connection->isOpen || !connection->process.isChild())
        connection = std::make_shared<Connection>();
    return connection;
}

Connection::Connection() : process(nodeProgram(), serverScript()) {}

Reply Connection::call(const char *name, const Json &args, Bytes bytes, std::optional<std::size_t> on) {
    std::error_code ignored;
    Message reply =
        exchange(Json::object({{"call", name}, {"args", args}, {"on", on}, {"cwd", fs::current_path(ignored)}}), bytes);
    if (textOf(reply.at(0)) != "ok") throw std::runtime_error(std::string(textOf(reply.at(1))));
    reply.resize(3);
    return {leadingNumbers(textOf(reply[1])), std::move(reply[2])};
}

void Connection::release(std::size_t handle) noexcept {
    try {
        exchange(Json::object({{"release", std::vector{handle}}}), {});
    } catch (const std::exception &) {
        // A server that has ended holds nothing.
    }
}

Connection::Message Connection::exchange(const Json &request, Bytes bytes) {
    if (!process.isChild())
        throw std::runtime_error("a scenario serves only the process that made it: load it again after a fork");
    const std::lock_guard lock(turn);
    if (!isOpen) throw std::runtime_error(whyEnded);
    const uint64_t header[] = {2, request.text.size(), bytes.size};
    Message reply;
    try {
        if (process.write(header, sizeof header) && process.write(request.text.data(), request.text.size()) &&
            process.write(bytes.data, bytes.size) && receive(reply))
            return reply;
        whyEnded = "Scoria's server " + process.stop() + ", and its scenarios are gone";
    } catch (const std::bad_alloc &) {
        // The rest of the reply is still in the pipe, so no later one could be read.
        process.stop();
        whyEnded = "a reply did not fit in memory, which ended Scoria's server and its scenarios";
    }
    isOpen = false;
    throw std::runtime_error(whyEnded);
}

bool Connection::receive(Message &message) {
    uint64_t count = 0;
    if (!process.read(&count, sizeof count)) return false;
    std::vector<uint64_t> lengths(count);
    if (!process.read(lengths.data(), count * sizeof(uint64_t))) return false;
    for (const uint64_t length : lengths)
        if (!process.read(message.emplace_back(length).data(), length)) return false;
    return true;
}

Remote Remote::create(const char *function, const Json &args) {
    const auto connection = Connection::current();
    return {connection, connection->call(function, args).number()};
}

Remote::~Remote() {
    if (connection) connection->release(handle);
}

Reply Remote::call(const char *method, const Json &args, Bytes bytes) const {
    return connection->call(method, args, bytes, handle);
}

Remote Remote::derive(const char *method, const Json &args) const { return {connection, call(method, args).number()}; }

} // namespace scoria
