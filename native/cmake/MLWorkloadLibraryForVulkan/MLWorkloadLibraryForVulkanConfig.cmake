# find_package(MLWorkloadLibraryForVulkan), under the names of Arm's package:
#   MLWorkloadLibraryForVulkan::mlworkloadlib         the static library
#   MLWorkloadLibraryForVulkan::mlworkloadlib_shared  the shared library
# Both bring Vulkan's headers: the project's own Vulkan::Headers if it has that target, and else the archive's.
# All that find_package(Scoria) gives comes too.
include("${CMAKE_CURRENT_LIST_DIR}/../Scoria/ScoriaConfig.cmake")

set(_workload_static MLWorkloadLibraryForVulkan::mlworkloadlib)
set(_workload_shared MLWorkloadLibraryForVulkan::mlworkloadlib_shared)

if(NOT TARGET ${_workload_static})
  add_library(${_workload_static} STATIC IMPORTED)
  add_library(${_workload_shared} SHARED IMPORTED)
  # vulkan.hpp opens the Vulkan loader at run time.
  set_target_properties(${_workload_static} ${_workload_shared} PROPERTIES
    INTERFACE_INCLUDE_DIRECTORIES "${Scoria_PREFIX}/include"
    INTERFACE_COMPILE_FEATURES "$<$<BOOL:${CMAKE_CXX_COMPILER_LOADED}>:cxx_std_17>"
    INTERFACE_LINK_LIBRARIES "$<IF:$<TARGET_EXISTS:Vulkan::Headers>,Vulkan::Headers,Scoria::VulkanHeaders>;${CMAKE_DL_LIBS}")

  # Rust's standard library is inside this one as it is inside libvgf, and needs the same of the system.
  get_target_property(_workload_system VGF::vgf INTERFACE_LINK_LIBRARIES)
  if(_workload_system)
    set_property(TARGET ${_workload_static} APPEND PROPERTY INTERFACE_LINK_LIBRARIES ${_workload_system})
  endif()
  set_target_properties(${_workload_static} PROPERTIES
    IMPORTED_LOCATION "${Scoria_PREFIX}/lib/${CMAKE_STATIC_LIBRARY_PREFIX}mlworkloadlib${CMAKE_STATIC_LIBRARY_SUFFIX}")

  if(WIN32)
    file(GLOB _workload_import_library "${Scoria_PREFIX}/lib/*mlworkloadlib.dll.*")
    set_target_properties(${_workload_shared} PROPERTIES
      IMPORTED_LOCATION "${Scoria_PREFIX}/bin/mlworkloadlib.dll"
      IMPORTED_IMPLIB "${_workload_import_library}")
  else()
    set_target_properties(${_workload_shared} PROPERTIES
      IMPORTED_LOCATION "${Scoria_PREFIX}/lib/libmlworkloadlib${CMAKE_SHARED_LIBRARY_SUFFIX}")
  endif()
endif()

unset(_workload_import_library)
unset(_workload_shared)
unset(_workload_static)
unset(_workload_system)
