# Each folder of the product is one target, named for its path: coordinator/store is coordinator_store.

# trimus_folder(PATH [HOT|COLD] [USES folder...] [LINKS PUBLIC|PRIVATE library...] [PROGRAM name])
#
# A folder can use only folders that were declared before it, and include only those that it uses, directly or
# through another. So no two folders can come to include each other. With PROGRAM, its main.cpp makes that program.
# HOT is for a folder that works on each byte or file, and is optimised most. The others compile a quarter sooner,
# and those that are COLD, whose code mostly waits or runs seldom, a third.
function(trimus_folder path)
  cmake_parse_arguments(ARG "HOT;COLD" "PROGRAM" "USES;LINKS" ${ARGN})
  file(REAL_PATH "${path}" directory)
  file(REAL_PATH "${PROJECT_SOURCE_DIR}" root)
  file(RELATIVE_PATH folder "${root}" "${directory}")
  string(REPLACE "/" "_" target "${folder}")
  string(REPLACE "/" "_" used_targets "${ARG_USES}")

  set(within_reach "${folder}")
  foreach(used IN LISTS used_targets)
    if(NOT TARGET ${used})
      message(FATAL_ERROR "${folder} uses ${used}, which must be declared before it")
    endif()
    get_target_property(further ${used} TRIMUS_WITHIN_REACH)
    list(APPEND within_reach ${further})
  endforeach()
  list(REMOVE_DUPLICATES within_reach)

  file(GLOB files CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" "${path}/*.cpp" "${path}/*.h")
  foreach(file IN LISTS files)
    trimus_check_includes("${file}" "${within_reach}")
  endforeach()

  set(all_files ${files})
  list(FILTER files INCLUDE REGEX "\\.cpp$")
  list(FILTER files EXCLUDE REGEX "(^|/)main\\.cpp$")
  if(files)
    trimus_library(${target} SOURCES ${files} PUBLIC ${used_targets})
    target_link_libraries(${target} ${ARG_LINKS})
    if(NOT ARG_HOT)
      target_compile_options(${target} PRIVATE $<$<CONFIG:Release>:$<IF:$<BOOL:${ARG_COLD}>,-Og,-O1>>)
    endif()
    if(ARG_COLD AND CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
      target_compile_options(${target} PRIVATE -fno-guess-branch-probability -fno-tree-fre) # The slowest of -Og.
    endif()
    if("shared/json" IN_LIST within_reach)
      trimus_use_precompiled_headers(${target} ${all_files})
    endif()
  else()
    add_library(${target} INTERFACE)
    target_link_libraries(${target} INTERFACE ${used_targets})
  endif()
  set_target_properties(${target} PROPERTIES TRIMUS_WITHIN_REACH "${within_reach}")
  if(ARG_PROGRAM)
    trimus_program(${ARG_PROGRAM} SOURCES "${path}/main.cpp" PRIVATE ${target})
    trimus_use_precompiled_headers(${ARG_PROGRAM} "${path}/main.cpp")
    target_compile_options(${ARG_PROGRAM} PRIVATE $<$<CONFIG:Release>:-Og>)
  endif()
endfunction()

# The linker alone would miss a use that is all in a header.
function(trimus_check_includes file folders)
  file(STRINGS "${file}" lines REGEX "^#include \"")
  foreach(line IN LISTS lines)
    string(REGEX REPLACE "^#include \"(.*)/[^/]*\".*" "\\1" folder "${line}")
    if(NOT folder IN_LIST folders)
      message(SEND_ERROR "${file} includes from ${folder}, which is not among the USES of its folder")
    endif()
  endforeach()
endfunction()
