#ifndef _WIN32
#include "process.hpp"

#include <cerrno>
#include <csignal>
#include <string_view>
#include <system_error>
#include <vector>

#include <fcntl.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

extern char **environ;

namespace scoria {
namespace {

// Unlike a pipe, a socket can be written with no SIGPIPE, which would end the application along with the child.
void openSockets(int (&ends)[2]) {
#ifdef __APPLE__
    const int failed = socketpair(AF_UNIX, SOCK_STREAM, 0, ends);
    if (!failed)
        for (const int end : ends) fcntl(end, F_SETFD, FD_CLOEXEC);
#else
    const int failed = socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends);
#endif
    if (failed) throw std::system_error(errno, std::generic_category(), "cannot connect to Scoria's server");
}

// Options that are meant for the user's own Node could stop this one.
std::vector<char *> childEnvironment() {
    std::vector<char *> variables;
    for (char **variable = environ; *variable; variable++)
        if (std::string_view(*variable).rfind("NODE_OPTIONS=", 0) != 0) variables.push_back(*variable);
    variables.push_back(nullptr);
    return variables;
}

template <typename Move> bool transfer(std::size_t size, Move move) {
    constexpr std::size_t largest = 1 << 30;
    for (std::size_t at = 0; at < size;) {
        const ssize_t moved = move(at, size - at < largest ? size - at : largest);
        if (moved > 0)
            at += static_cast<std::size_t>(moved);
        else if (moved == 0 || errno != EINTR)
            return false;
    }
    return true;
}

} // namespace

struct Process::Handles {
    pid_t parent = getpid();
    pid_t child = 0;
    int socket = -1;
};

const char *const Process::programSuffix = "";

Process::Process(const std::filesystem::path &node, const std::filesystem::path &script)
    : handles(std::make_unique<Handles>()) {
    std::string words[] = {node.string(), script.string(), std::to_string(handles->parent)};
    char *const args[] = {words[0].data(), words[1].data(), words[2].data(), nullptr};
    const auto environment = childEnvironment();
    int ends[2];
    openSockets(ends);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
    // In a group of its own, the child is spared the Ctrl-C that the application may handle.
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    sigset_t noSignals;
    sigemptyset(&noSignals);
    posix_spawnattr_setsigmask(&attributes, &noSignals);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK);
    const int error = posix_spawnp(&handles->child, args[0], &actions, &attributes, args, environment.data());
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);
    if (error) {
        close(ends[0]);
        throw std::system_error(error, std::generic_category(), "cannot run " + words[0]);
    }
    handles->socket = ends[0];
}

Process::~Process() {
    if (handles->socket < 0) return;
    if (isChild())
        stop();
    else
        close(handles->socket);
}

bool Process::write(const void *data, std::size_t size) {
    return transfer(size, [&](std::size_t at, std::size_t length) {
        return send(handles->socket, static_cast<const char *>(data) + at, length, MSG_NOSIGNAL);
    });
}

bool Process::read(void *data, std::size_t size) {
    return transfer(size, [&](std::size_t at, std::size_t length) {
        return recv(handles->socket, static_cast<char *>(data) + at, length, 0);
    });
}

bool Process::isChild() const { return handles->parent == getpid(); }

std::string Process::stop() {
    // Closing would not be enough while a forked process holds a copy of the socket.
    shutdown(handles->socket, SHUT_RDWR);
    close(handles->socket);
    handles->socket = -1;
    int status = 0;
    while (waitpid(handles->child, &status, 0) < 0)
        if (errno != EINTR) return "has ended";
    return WIFSIGNALED(status) ? "was ended by signal " + std::to_string(WTERMSIG(status))
                               : "ended with status " + std::to_string(WEXITSTATUS(status));
}

} // namespace scoria
#endif
