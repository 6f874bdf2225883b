// A new folder among the system's temporary files, removed with all that it holds when the object goes.
#pragma once

#include <filesystem>
#include <random>
#include <string>
#include <string_view>

class TempFolder {
  public:
    explicit TempFolder(std::string_view prefix) {
        std::random_device random;
        do {
            path_ = std::filesystem::temp_directory_path() / (std::string(prefix) + "_" + std::to_string(random()));
        } while (!std::filesystem::create_directory(path_));
        std::filesystem::permissions(path_, std::filesystem::perms::owner_all);
    }
    TempFolder(const TempFolder &) = delete;
    TempFolder &operator=(const TempFolder &) = delete;
    ~TempFolder() {
        std::error_code ignored;
        std::filesystem::remove_all(path_, ignored);
    }

    const std::filesystem::path &path() const { return path_; }
    std::filesystem::path relative(std::string_view name) const { return path_ / name; }

  private:
    std::filesystem::path path_;
};
