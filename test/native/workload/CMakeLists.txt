cmake_minimum_required(VERSION 3.20)
project(workload_cases LANGUAGES C CXX)

find_package(MLWorkloadLibraryForVulkan 0.11 CONFIG REQUIRED)

# One translation unit, as each one that includes vulkan.hpp takes many seconds.
add_library(objects OBJECT main.cpp)
target_compile_options(objects PRIVATE -Wall -Wextra -Wshadow -Werror)
target_link_libraries(objects PRIVATE MLWorkloadLibraryForVulkan::mlworkloadlib)
set_target_properties(objects PROPERTIES CXX_STANDARD 17 CXX_EXTENSIONS OFF)

# The wrappers see the allocations of the static library and of its headers, and not those of the layers or the driver.
set(counted "LINKER:--wrap=malloc,--wrap=calloc,--wrap=realloc,--wrap=posix_memalign,--wrap=_Znwm")
add_executable(cases $<TARGET_OBJECTS:objects>)
target_link_libraries(cases PRIVATE MLWorkloadLibraryForVulkan::mlworkloadlib VGF::vgf)
target_link_options(cases PRIVATE ${counted})

add_executable(cases_shared $<TARGET_OBJECTS:objects>)
target_link_libraries(cases_shared PRIVATE MLWorkloadLibraryForVulkan::mlworkloadlib_shared VGF::vgf)
target_link_options(cases_shared PRIVATE ${counted})

add_executable(inspect inspect.c)
target_compile_options(inspect PRIVATE -Wall -Wextra -Werror)
target_link_libraries(inspect PRIVATE MLWorkloadLibraryForVulkan::mlworkloadlib VGF::vgf)
