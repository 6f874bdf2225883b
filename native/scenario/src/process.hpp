// A Node that runs one script, with its standard input and output joined to this process.
#pragma once

#include <cstddef>
#include <filesystem>
#include <memory>
#include <string>

namespace scoria {

class Process {
  public:
    static const char *const programSuffix;

    // The script's one argument is the id of this process.
    Process(const std::filesystem::path &node, const std::filesystem::path &script);
    ~Process();

    // Each moves all of the bytes, or returns false because the other side has ended.
    bool write(const void *data, std::size_t size);
    bool read(void *data, std::size_t size);

    // False in a copy that a fork has made, which must leave the child to its parent.
    bool isChild() const;

    // Closes the pipes, which asks the child to end, and waits. Returns how it ended, such as "ended with status 1".
    std::string stop();

  private:
    struct Handles;
    std::unique_ptr<Handles> handles;
};

} // namespace scoria
