#ifdef _WIN32
#include "process.hpp"

#include <system_error>

#include <windows.h>

namespace scoria {
namespace {

using Handle = std::unique_ptr<void, decltype(&CloseHandle)>;

Handle owned(HANDLE handle = nullptr) { return {handle, CloseHandle}; }

[[noreturn]] void fail(const std::string &action) {
    throw std::system_error(static_cast<int>(GetLastError()), std::system_category(), "cannot " + action);
}

void openPipe(Handle &reading, Handle &writing) {
    constexpr DWORD capacity = 1 << 20;
    HANDLE ends[2];
    if (!CreatePipe(&ends[0], &ends[1], nullptr, capacity)) fail("connect to Scoria's server");
    reading = owned(ends[0]);
    writing = owned(ends[1]);
}

// Options that are meant for the user's own Node could stop this one.
std::wstring childEnvironment() {
    std::wstring block;
    wchar_t *variables = GetEnvironmentStringsW();
    for (const wchar_t *variable = variables; *variable; variable += wcslen(variable) + 1)
        if (_wcsnicmp(variable, L"NODE_OPTIONS=", 13) != 0) block.append(variable, wcslen(variable) + 1);
    FreeEnvironmentStringsW(variables);
    return block + L'\0';
}

template <typename Move> bool transfer(std::size_t size, Move move) {
    constexpr std::size_t largest = 1 << 30;
    DWORD moved = 0;
    for (std::size_t at = 0; at < size; at += moved)
        if (!move(at, static_cast<DWORD>(size - at < largest ? size - at : largest), &moved)) return false;
    return true;
}

} // namespace

struct Process::Handles {
    Handle child = owned();
    Handle requests = owned();
    Handle replies = owned();
};

const char *const Process::programSuffix = ".exe";

Process::Process(const std::filesystem::path &node, const std::filesystem::path &script)
    : handles(std::make_unique<Handles>()) {
    Handle input = owned(), output = owned();
    openPipe(input, handles->requests);
    openPipe(handles->replies, output);
    for (HANDLE end : {input.get(), output.get()}) SetHandleInformation(end, HANDLE_FLAG_INHERIT, HANDLE_FLAG_INHERIT);
    STARTUPINFOW startup{};
    startup.cb = sizeof startup;
    startup.dwFlags = STARTF_USESTDHANDLES;
    startup.hStdInput = input.get();
    startup.hStdOutput = output.get();
    startup.hStdError = GetStdHandle(STD_ERROR_HANDLE);
    // A file's name cannot hold a quotation mark.
    std::wstring line =
        L'"' + node.wstring() + L"\" \"" + script.wstring() + L"\" " + std::to_wstring(GetCurrentProcessId());
    std::wstring environment = childEnvironment();
    const DWORD flags =
        CREATE_NEW_PROCESS_GROUP | CREATE_UNICODE_ENVIRONMENT | (GetConsoleWindow() ? 0 : CREATE_NO_WINDOW);
    PROCESS_INFORMATION started{};
    if (!CreateProcessW(nullptr, line.data(), nullptr, nullptr, TRUE, flags, environment.data(), nullptr, &startup,
                        &started))
        fail("run Scoria's server");
    CloseHandle(started.hThread);
    handles->child = owned(started.hProcess);
}

Process::~Process() { stop(); }

bool Process::write(const void *data, std::size_t size) {
    return transfer(size, [&](std::size_t at, DWORD length, DWORD *moved) {
        return WriteFile(handles->requests.get(), static_cast<const char *>(data) + at, length, moved, nullptr);
    });
}

bool Process::read(void *data, std::size_t size) {
    return transfer(size, [&](std::size_t at, DWORD length, DWORD *moved) {
        return ReadFile(handles->replies.get(), static_cast<char *>(data) + at, length, moved, nullptr);
    });
}

bool Process::isChild() const { return true; }

std::string Process::stop() {
    handles->requests.reset();
    handles->replies.reset();
    WaitForSingleObject(handles->child.get(), INFINITE);
    DWORD status = 0;
    GetExitCodeProcess(handles->child.get(), &status);
    return "ended with status " + std::to_string(status);
}

} // namespace scoria
#endif
