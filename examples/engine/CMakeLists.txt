# cmake -S . -B build -DCMAKE_PREFIX_PATH=/path/to/the/unpacked/archive && cmake --build build
cmake_minimum_required(VERSION 3.20)
project(engine LANGUAGES CXX)

find_package(MLWorkloadLibraryForVulkan 0.11 CONFIG REQUIRED)
find_package(Threads REQUIRED)

add_executable(engine main.cpp)
target_compile_definitions(engine PRIVATE LAYER_FOLDER="${Scoria_LAYER_PATH}" ASSETS="${CMAKE_CURRENT_SOURCE_DIR}/assets")
target_link_libraries(engine PRIVATE MLWorkloadLibraryForVulkan::mlworkloadlib Threads::Threads)

add_executable(infer infer.cpp)
target_compile_definitions(infer PRIVATE LAYER_FOLDER="${Scoria_LAYER_PATH}")
target_link_libraries(infer PRIVATE MLWorkloadLibraryForVulkan::mlworkloadlib VGF::vgf-utils)
