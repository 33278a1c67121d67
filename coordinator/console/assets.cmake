set(root "${CMAKE_CURRENT_LIST_DIR}/assets")
set(embedded "${CMAKE_CURRENT_BINARY_DIR}/embedded_assets.cpp")
file(GLOB_RECURSE assets CONFIGURE_DEPENDS RELATIVE "${root}"
  "${root}/*.css" "${root}/*.html" "${root}/*.js" "${root}/*.svg")
list(TRANSFORM assets PREPEND "${root}/" OUTPUT_VARIABLE asset_files)
add_custom_command(OUTPUT "${embedded}"
  COMMAND "${CMAKE_COMMAND}" "-DROOT=${root}" "-DFILES=${assets}" "-DOUTPUT=${embedded}"
    -P "${CMAKE_CURRENT_LIST_DIR}/embed_assets.cmake"
  DEPENDS "${CMAKE_CURRENT_LIST_DIR}/embed_assets.cmake" ${asset_files}
  COMMENT "Embedding the console's assets"
  VERBATIM)
trimus_library(trimus_console_assets SOURCES "${embedded}")
# Tools that read the list of sources run before this one is made.
set_target_properties(trimus_console_assets PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
