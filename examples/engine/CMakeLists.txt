# cmake -S . -B build -DCMAKE_PREFIX_PATH=/path/to/the/unpacked/archive && cmake --build build
cmake_minimum_required(VERSION 3.20)
project(engine LANGUAGES CXX)

find_package(Scoria REQUIRED)

add_executable(engine main.cpp)
target_compile_features(engine PRIVATE cxx_std_20)
target_compile_definitions(engine PRIVATE LAYER_PATH="${Scoria_LAYER_PATH}")
target_link_libraries(engine PRIVATE VGF::vgf VGF::vgf-utils Scoria::VulkanHeaders ${CMAKE_DL_LIBS})
