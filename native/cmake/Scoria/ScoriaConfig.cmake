# find_package(Scoria) gives the targets of find_package(VGF), and:
#   Scoria::VulkanHeaders  Vulkan's headers, recent enough to have the ARM extensions
#   Scoria_LAYER_PATH      the folder of the layers' manifests, a value for VK_ADD_LAYER_PATH
include("${CMAKE_CURRENT_LIST_DIR}/../VGF/VGFConfig.cmake")

get_filename_component(Scoria_PREFIX "${CMAKE_CURRENT_LIST_DIR}/../../.." REALPATH)
set(Scoria_LAYER_PATH "${Scoria_PREFIX}/share/vulkan/explicit_layer.d")

if(NOT TARGET Scoria::VulkanHeaders)
  add_library(Scoria::VulkanHeaders INTERFACE IMPORTED)
  set_target_properties(Scoria::VulkanHeaders PROPERTIES
    INTERFACE_INCLUDE_DIRECTORIES "${Scoria_PREFIX}/include/scoria-vulkan")
endif()
