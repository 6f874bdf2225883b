// `cases` lists the cases. `cases ASSETS NAME[:ARGUMENT...]...` runs them, and prints each one's verdict.
#include "cases/inspection.hpp"
#include "cases/models.hpp"
#include "cases/refusals.hpp"
#include "cases/running.hpp"
#ifdef SCORIA_WORKLOAD_LIBRARY
#include "cases/additions.hpp"
#endif

#include <sstream>

int main(int argc, char **argv) {
    if (argc == 1)
        for (const auto &each : cases) std::puts(each.first.c_str());
    int failures = 0;
    for (int i = 2; i < argc; ++i) {
        assets = argv[1];
        std::istringstream words(argv[i]);
        std::string name;
        std::getline(words, name, ':');
        arguments.clear();
        for (std::string word; std::getline(words, word, ':');) arguments.push_back(word);
        try {
            cases.at(name)();
            std::printf("%s passed\n", argv[i]);
            continue;
        } catch (const Failure &failure) {
            std::printf("%s: %s\n", argv[i], failure.what.c_str());
        } catch (const std::exception &error) {
            std::printf("%s threw: %s\n", argv[i], error.what());
        }
        ++failures;
    }
    return failures > 0;
}
