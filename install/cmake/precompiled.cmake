# Parsing the standard library, nlohmann/json and the headers of shared/ is a quarter of the product's build, so
# GCC does it once. It also compiles the members of the commonest classes once, and not in each folder. Merely
# to have nlohmann/json costs each file most of a second, so there is a set without it. The builds with clang or
# without unity, and clang-tidy, still show a missing include.
if(CMAKE_UNITY_BUILD AND CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  file(GLOB headers CONFIGURE_DEPENDS shared/json/*.h shared/log/*.h shared/model/*.h shared/os/*.h shared/protocol/*.h)
  list(FILTER headers EXCLUDE REGEX "/json_of\\.h$")
  list(PREPEND headers <condition_variable> <thread> <variant>)
  foreach(kind plain json)
    set(list "${CMAKE_CURRENT_LIST_DIR}/templates_${kind}.inc")
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${list}")
    file(READ "${list}" defined)
    string(REPLACE "\ntemplate " "\nextern template " declared "${defined}")
    file(CONFIGURE OUTPUT precompiled_${kind}.h CONTENT "@declared@")
    file(CONFIGURE OUTPUT precompiled_${kind}.cpp CONTENT "#include \"${list}\"\n")
    trimus_library(trimus_precompiled_${kind} SOURCES "${PROJECT_BINARY_DIR}/precompiled_${kind}.cpp" PUBLIC fmt::fmt)
    # Not for the target: GCC 12 crashes on a header that was precompiled with less optimisation than its user.
    set_source_files_properties("${PROJECT_BINARY_DIR}/precompiled_${kind}.cpp" PROPERTIES
      COMPILE_OPTIONS $<$<CONFIG:Release>:-O1>)
    list(APPEND headers "${PROJECT_BINARY_DIR}/precompiled_${kind}.h")
    target_precompile_headers(trimus_precompiled_${kind} PRIVATE ${headers})
    # GCC knows a precompiled header's files by their paths and checksums. ccache looks at neither a checkout's
    # path nor comments, so it could give back one whose files GCC would then include a second time.
    set_target_properties(trimus_precompiled_${kind} PROPERTIES CXX_COMPILER_LAUNCHER "")
    list(APPEND headers "${PROJECT_SOURCE_DIR}/shared/json/json_of.h")
  endforeach()
  target_link_libraries(trimus_precompiled_json PUBLIC trimus_precompiled_plain)
endif()

function(trimus_use_precompiled_headers target)
  if(NOT TARGET trimus_precompiled_plain)
    return()
  endif()
  set(kind plain)
  foreach(file IN LISTS ARGN)
    file(STRINGS "${file}" lines REGEX "^#include .(nlohmann/json\\.hpp|shared/json/json_of\\.h)")
    if(lines)
      set(kind json)
    endif()
  endforeach()
  target_precompile_headers(${target} REUSE_FROM trimus_precompiled_${kind})
  target_link_libraries(${target} PRIVATE trimus_precompiled_${kind})
  target_compile_options(${target} PRIVATE -fpch-preprocess) # For ccache.
endfunction()
