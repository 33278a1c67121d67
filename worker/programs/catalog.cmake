# Declares a folder for each row of kAgentClis in shared/model/adapter.cpp, and generates descriptor_of().
set(table "${PROJECT_SOURCE_DIR}/shared/model/adapter.cpp")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${table}")
file(STRINGS "${table}" clis REGEX "^ +{\"[a-z0-9_]+\", [a-z0-9_]+_provider},")
list(TRANSFORM clis REPLACE "^[^\"]*\"([a-z0-9_]+)\".*" "\\1")

file(GLOB sources CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_LIST_DIR}" "${CMAKE_CURRENT_LIST_DIR}/*/*.cpp")
list(TRANSFORM sources REPLACE "/.*" "" OUTPUT_VARIABLE folders)
foreach(cli IN LISTS clis folders)
  if(NOT cli STREQUAL "base" AND NOT (cli IN_LIST clis AND cli IN_LIST folders))
    message(FATAL_ERROR "${cli} needs both a row in ${table} and sources in worker/programs/${cli}/")
  endif()
endforeach()

foreach(cli IN LISTS clis)
  trimus_folder(programs/${cli} COLD USES worker/programs/base)
  list(APPEND cli_folders worker/programs/${cli})
  string(APPEND declarations "const CliDescriptor& ${cli}_descriptor();\n")
  string(APPEND choices "  if (to_string(cli) == \"${cli}\") return ${cli}_descriptor();\n")
endforeach()
trimus_folder(programs COLD USES ${cli_folders})
file(CONFIGURE OUTPUT catalog.cpp @ONLY CONTENT [[
#include "worker/programs/catalog.h"
namespace trimus::worker {
@declarations@
const CliDescriptor& descriptor_of(AgentCli cli) {
@choices@  throw std::logic_error(std::string(to_string(cli)) + " is not in the catalog of programs");
}
}
]])
target_sources(worker_programs PRIVATE "${CMAKE_CURRENT_BINARY_DIR}/catalog.cpp")
set_source_files_properties("${CMAKE_CURRENT_BINARY_DIR}/catalog.cpp" PROPERTIES UNITY_GROUP programs)
