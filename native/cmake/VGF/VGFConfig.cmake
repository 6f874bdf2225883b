# find_package(VGF), under the names of Arm's package:
#   VGF::vgf         the static library
#   VGF::vgf-shared  the shared library
#   VGF::vgf-utils   header-only helpers for mapped files and .npy
if(TARGET VGF::vgf)
  return()
endif()

get_filename_component(_vgf_prefix "${CMAKE_CURRENT_LIST_DIR}/../../.." REALPATH)

add_library(VGF::vgf-utils INTERFACE IMPORTED)
add_library(VGF::vgf STATIC IMPORTED)
add_library(VGF::vgf-shared SHARED IMPORTED)
set_target_properties(VGF::vgf VGF::vgf-shared VGF::vgf-utils PROPERTIES
  INTERFACE_INCLUDE_DIRECTORIES "${_vgf_prefix}/include")
set_target_properties(VGF::vgf-utils PROPERTIES INTERFACE_COMPILE_FEATURES cxx_std_17)

# What Rust's standard library, inside the static library, needs of the system.
if(WIN32)
  set(_vgf_system ws2_32 userenv ntdll dbghelp)
elseif(APPLE OR ANDROID)
  set(_vgf_system ${CMAKE_DL_LIBS})
else()
  set(_vgf_system pthread m ${CMAKE_DL_LIBS})
endif()
set_target_properties(VGF::vgf PROPERTIES
  IMPORTED_LOCATION "${_vgf_prefix}/lib/${CMAKE_STATIC_LIBRARY_PREFIX}vgf${CMAKE_STATIC_LIBRARY_SUFFIX}"
  INTERFACE_LINK_LIBRARIES "${_vgf_system}")

if(WIN32)
  file(GLOB _vgf_import_library "${_vgf_prefix}/lib/*vgf.dll.*")
  set_target_properties(VGF::vgf-shared PROPERTIES
    IMPORTED_LOCATION "${_vgf_prefix}/bin/vgf.dll"
    IMPORTED_IMPLIB "${_vgf_import_library}"
    INTERFACE_COMPILE_DEFINITIONS MLSDK_DYNAMIC_LIB)
else()
  set_target_properties(VGF::vgf-shared PROPERTIES
    IMPORTED_LOCATION "${_vgf_prefix}/lib/libvgf${CMAKE_SHARED_LIBRARY_SUFFIX}")
endif()

unset(_vgf_import_library)
unset(_vgf_prefix)
unset(_vgf_system)
