# find_package(ScenarioRunner), under the names of Arm's package and build:
#   ScenarioRunnerLib                the C++ API, also as ScenarioRunner::ScenarioRunnerLib
#   ScenarioRunner::scenario-runner  the command, as are ::glslc, ::hlslc, ::dds_utils and ::png_utils
#   ScenarioRunner_RUNTIME           the folder that a program needs when it runs, a value for SCORIA_RUNTIME
include("${CMAKE_CURRENT_LIST_DIR}/../Scoria/ScoriaConfig.cmake")
set(ScenarioRunner_RUNTIME "${Scoria_PREFIX}/libexec/scoria")
if(TARGET ScenarioRunner::scenario-runner)
  return()
endif()

foreach(_scenario_command scenario-runner glslc hlslc dds_utils png_utils)
  file(GLOB _scenario_script "${ScenarioRunner_RUNTIME}/bin/${_scenario_command}*")
  add_executable(ScenarioRunner::${_scenario_command} IMPORTED)
  set_target_properties(ScenarioRunner::${_scenario_command} PROPERTIES IMPORTED_LOCATION "${_scenario_script}")
endforeach()
unset(_scenario_script)

# The library is a thin client whose interface is C++, so it is built with its user's compiler and standard library.
if(CMAKE_CXX_COMPILER_LOADED AND NOT TARGET ScenarioRunnerLib)
  find_package(Threads REQUIRED)
  file(GLOB _scenario_sources "${Scoria_PREFIX}/share/scoria/scenario/*.cpp")
  add_library(ScenarioRunnerLib STATIC EXCLUDE_FROM_ALL ${_scenario_sources})
  add_library(ScenarioRunner::ScenarioRunnerLib ALIAS ScenarioRunnerLib)
  set_target_properties(ScenarioRunnerLib PROPERTIES POSITION_INDEPENDENT_CODE ON)
  target_compile_features(ScenarioRunnerLib PUBLIC cxx_std_17)
  target_compile_definitions(ScenarioRunnerLib PRIVATE "SCORIA_DEFAULT_RUNTIME=\"${ScenarioRunner_RUNTIME}\"")
  target_link_libraries(ScenarioRunnerLib PUBLIC Scoria::VulkanHeaders VGF::vgf VGF::vgf-utils PRIVATE Threads::Threads)
  unset(_scenario_sources)
endif()
