// A whole file, mapped read-only for as long as the object lives. Failures throw std::runtime_error.
#pragma once

#include <cstddef>
#include <filesystem>
#include <memory>
#include <stdexcept>
#include <string>
#include <system_error>

#ifdef _WIN32
#ifndef NOMINMAX
#define NOMINMAX
#endif
#include <windows.h>
#else
#include <cerrno>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>
#endif

class MemoryMap {
  public:
    explicit MemoryMap(const std::string &path) {
        std::error_code error;
        size_ = static_cast<size_t>(std::filesystem::file_size(path, error));
        // An empty file cannot be mapped, and need not be.
        if (!error && size_ > 0) error = map(path);
        if (error) throw std::system_error(error, "cannot map " + path);
    }

    size_t size() const { return size_; }

    const void *ptr(size_t offset = 0) const {
        if (offset > size_) throw std::runtime_error("an offset lies past the end of the mapped file");
        return static_cast<const char *>(view_.get()) + offset;
    }

  private:
#ifdef _WIN32
    std::error_code map(const std::string &path) {
        HANDLE file = CreateFileA(path.c_str(), GENERIC_READ, FILE_SHARE_READ, nullptr, OPEN_EXISTING, 0, nullptr);
        HANDLE mapping =
            file == INVALID_HANDLE_VALUE ? nullptr : CreateFileMappingA(file, nullptr, PAGE_READONLY, 0, 0, nullptr);
        void *view = mapping ? MapViewOfFile(mapping, FILE_MAP_READ, 0, 0, size_) : nullptr;
        const std::error_code error(view ? 0 : static_cast<int>(GetLastError()), std::system_category());
        if (mapping) CloseHandle(mapping);
        if (file != INVALID_HANDLE_VALUE) CloseHandle(file);
        if (view) view_.reset(view, UnmapViewOfFile);
        return error;
    }
#else
    std::error_code map(const std::string &path) {
        const int file = open(path.c_str(), O_RDONLY | O_CLOEXEC);
        void *view = file < 0 ? MAP_FAILED : mmap(nullptr, size_, PROT_READ, MAP_PRIVATE, file, 0);
        const std::error_code error(view == MAP_FAILED ? errno : 0, std::generic_category());
        if (file >= 0) close(file);
        if (!error) view_.reset(view, [size = size_](void *address) { munmap(address, size); });
        return error;
    }
#endif

    std::shared_ptr<void> view_;
    size_t size_ = 0;
};
