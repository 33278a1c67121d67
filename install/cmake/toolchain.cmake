# Compiler and linker settings, and the functions that every part is declared with.

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")
# Thin archives, indexed as they are made. Plain ar and ranlib would each load every linker plugin on the host.
if(CMAKE_CXX_COMPILER_AR)
  set(CMAKE_AR "${CMAKE_CXX_COMPILER_AR}")
endif()
set(CMAKE_CXX_ARCHIVE_CREATE "<CMAKE_AR> qcs --thin <TARGET> <LINK_FLAGS> <OBJECTS>")
set(CMAKE_CXX_ARCHIVE_FINISH "")

find_program(CCACHE ccache)
if(CCACHE)
  # With a base directory, a second checkout hits the cache of the first. Precompiled headers need the rest.
  set(CMAKE_CXX_COMPILER_LAUNCHER
    env "CCACHE_BASEDIR=${PROJECT_SOURCE_DIR}" CCACHE_SLOPPINESS=pch_defines,time_macros "${CCACHE}")
endif()

add_library(trimus_settings INTERFACE)
target_include_directories(trimus_settings INTERFACE "${PROJECT_SOURCE_DIR}")
# A designated initializer may leave members at their defaults, which -Wextra would flag.
target_compile_options(trimus_settings INTERFACE
  -pipe -Wall -Wextra -Wconversion -Wno-missing-field-initializers -fstack-protector-strong
  $<$<BOOL:${TRIMUS_WERROR}>:-Werror>)
# GCC 12 reports an overlap in every optimised `"text" + std::string` (GCC bug 105329).
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13)
  target_compile_options(trimus_settings INTERFACE -Wno-restrict)
endif()
# In a unity build every source is an included file, whose private types GCC takes for a header's.
target_compile_options(trimus_settings INTERFACE $<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)
# GCC would spend a tenth of its time collecting garbage, although each job has 1.5 GiB (install/build-jobs.sh).
target_compile_options(trimus_settings INTERFACE $<$<CXX_COMPILER_ID:GNU>:--param=ggc-min-heapsize=786432>)
# __FILE__ is then the same in every checkout, and so is the cached object.
target_compile_options(trimus_settings INTERFACE "-fmacro-prefix-map=${PROJECT_SOURCE_DIR}/=")
target_compile_definitions(trimus_settings INTERFACE _GLIBCXX_ASSERTIONS)
target_link_options(trimus_settings INTERFACE LINKER:--as-needed LINKER:-z,relro,-z,now)
# Code that is never called would still share pages with code that is, and so take memory.
target_compile_options(trimus_settings INTERFACE -ffunction-sections)
target_link_options(trimus_settings INTERFACE LINKER:--gc-sections)

add_library(trimus_sanitizers INTERFACE)
if(TRIMUS_SANITIZE)
  target_compile_options(trimus_sanitizers INTERFACE -fsanitize=${TRIMUS_SANITIZE} -fno-sanitize-recover=all)
  target_link_options(trimus_sanitizers INTERFACE -fsanitize=${TRIMUS_SANITIZE})
endif()

# trimus_sources(TARGET file...) adds sources; `FOLDER/` stands for all that are in it. A unity build compiles
# a target's sources of one folder as one file, because a small source spends most of its time on headers. So
# their private names must differ.
function(trimus_sources target)
  set(sources "")
  foreach(entry IN LISTS ARGN)
    if(entry MATCHES "/$")
      file(GLOB entry CONFIGURE_DEPENDS "${entry}*.cpp")
    endif()
    list(APPEND sources ${entry})
  endforeach()
  target_sources(${target} PRIVATE ${sources})
  set_target_properties(${target} PROPERTIES UNITY_BUILD_MODE GROUP)
  foreach(source IN LISTS sources)
    cmake_path(ABSOLUTE_PATH source NORMALIZE)
    cmake_path(GET source PARENT_PATH folder)
    cmake_path(GET folder FILENAME group)
    set_source_files_properties("${source}" TARGET_DIRECTORY ${target} PROPERTIES UNITY_GROUP "${group}")
  endforeach()
endfunction()

# trimus_library(NAME SOURCES file... [PUBLIC library...] [PRIVATE library...])
function(trimus_library name)
  cmake_parse_arguments(ARG "" "" "SOURCES;PUBLIC;PRIVATE" ${ARGN})
  add_library(${name} STATIC)
  trimus_sources(${name} ${ARG_SOURCES})
  target_link_libraries(${name} PUBLIC trimus_settings trimus_sanitizers ${ARG_PUBLIC} PRIVATE ${ARG_PRIVATE})
endfunction()

# trimus_embedded_program(NAME SOURCES file... INTO library BY file) builds a program that runs inside
# confinements, and which that file of the library embeds (worker/isolation/embedded_program.h). It is static,
# never has a sanitizer, and stays out of bin/.
function(trimus_embedded_program name)
  cmake_parse_arguments(ARG "" "INTO;BY" "SOURCES" ${ARGN})
  add_executable(${name})
  trimus_sources(${name} ${ARG_SOURCES})
  set_target_properties(${name} PROPERTIES UNITY_BUILD_MODE BATCH UNITY_BUILD_BATCH_SIZE 0)
  target_link_libraries(${name} PRIVATE trimus_settings)
  target_compile_options(${name} PRIVATE -Os)
  target_link_options(${name} PRIVATE -static-pie -s)
  set_target_properties(${name} PROPERTIES
    RUNTIME_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}" POSITION_INDEPENDENT_CODE ON)
  set_source_files_properties(${ARG_BY} PROPERTIES
    COMPILE_DEFINITIONS TRIMUS_EMBEDDED_FILE="${CMAKE_CURRENT_BINARY_DIR}/${name}"
    OBJECT_DEPENDS "${CMAKE_CURRENT_BINARY_DIR}/${name}")
  add_dependencies(${ARG_INTO} ${name})
endfunction()

# trimus_program(NAME SOURCES file... PRIVATE library...)
function(trimus_program name)
  cmake_parse_arguments(ARG "" "" "SOURCES;PRIVATE" ${ARGN})
  add_executable(${name})
  trimus_sources(${name} ${ARG_SOURCES})
  target_link_libraries(${name} PRIVATE ${ARG_PRIVATE})
endfunction()
