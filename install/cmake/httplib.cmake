# Defines the target `httplib`. Distributions ship versions with known request-smuggling and
# unbounded-body faults, so the header comes from the first source that has a new enough one.

set(HTTPLIB_VERSION 0.43.2)
set(HTTPLIB_SHA256 659313d571e952d63ad57a406868df7321fe0668593c43fc601427391a82bd78)
set(HTTPLIB_DIR "${PROJECT_BINARY_DIR}/httplib")
set(TRIMUS_HTTPLIB_HEADER "" CACHE FILEPATH "A copy of httplib.h to use, for a machine without a network")

function(httplib_is_new_enough result header)
  set(${result} FALSE PARENT_SCOPE)
  if(EXISTS "${header}")
    file(STRINGS "${header}" line REGEX "^#define CPPHTTPLIB_VERSION \"")
    string(REGEX MATCH "[0-9]+(\\.[0-9]+)+" version "${line}")
    if(version VERSION_GREATER_EQUAL HTTPLIB_VERSION)
      set(${result} TRUE PARENT_SCOPE)
    endif()
  endif()
endfunction()

function(httplib_locate result)
  set(fetched "${HTTPLIB_DIR}/source/include/httplib.h")
  find_file(system_header httplib.h NO_CACHE)
  foreach(header "${TRIMUS_HTTPLIB_HEADER}" "${system_header}" "${fetched}")
    httplib_is_new_enough(usable "${header}")
    if(usable)
      set(${result} "${header}" PARENT_SCOPE)
      return()
    endif()
  endforeach()

  file(REMOVE_RECURSE "${HTTPLIB_DIR}/source")
  find_program(micromamba micromamba NO_CACHE)
  if(micromamba)
    message(STATUS "Fetching cpp-httplib ${HTTPLIB_VERSION} from conda-forge")
    execute_process(COMMAND "${micromamba}" create --quiet --yes --no-deps --prefix "${HTTPLIB_DIR}/source"
                            --channel conda-forge "cpp-httplib=${HTTPLIB_VERSION}" OUTPUT_QUIET)
  endif()
  if(NOT EXISTS "${fetched}")
    message(STATUS "Downloading cpp-httplib ${HTTPLIB_VERSION}")
    file(DOWNLOAD "https://raw.githubusercontent.com/yhirose/cpp-httplib/v${HTTPLIB_VERSION}/httplib.h"
         "${fetched}" TLS_VERIFY ON STATUS status)
  endif()
  file(SHA256 "${fetched}" actual)
  if(NOT actual STREQUAL HTTPLIB_SHA256)
    file(REMOVE "${fetched}")
    message(FATAL_ERROR "Could not get cpp-httplib ${HTTPLIB_VERSION} with SHA-256 ${HTTPLIB_SHA256} (${status}). "
                        "Copy its httplib.h to this machine and pass -DTRIMUS_HTTPLIB_HEADER=PATH.")
  endif()
  set(${result} "${fetched}" PARENT_SCOPE)
endfunction()

# The definitions lie between two long rules. Compiling them once saves 15 s in each file that includes it.
function(httplib_split header)
  string(REPEAT "-" 76 dashes)
  file(READ "${header}" text)
  string(FIND "${text}" "// ${dashes}" first)
  string(FIND "${text}" "// ${dashes}" last REVERSE)
  math(EXPR length "${last} - ${first}")
  string(SUBSTRING "${text}" 0 ${first} before)
  string(SUBSTRING "${text}" ${first} ${length} definitions)
  string(SUBSTRING "${text}" ${last} -1 after)
  string(REPLACE "inline " "" definitions "${definitions}")
  file(WRITE "${HTTPLIB_DIR}/next/httplib.h" "${before}${after}")
  file(WRITE "${HTTPLIB_DIR}/next/httplib.cc" "#include <httplib.h>\nnamespace httplib {\n${definitions}}\n")
  foreach(file httplib.h httplib.cc)
    file(COPY_FILE "${HTTPLIB_DIR}/next/${file}" "${HTTPLIB_DIR}/${file}" ONLY_IF_DIFFERENT)
  endforeach()
endfunction()

httplib_locate(httplib_header)
httplib_split("${httplib_header}")

add_library(httplib STATIC "${HTTPLIB_DIR}/httplib.cc")
target_include_directories(httplib SYSTEM PUBLIC "${HTTPLIB_DIR}")
target_compile_definitions(httplib PUBLIC
  CPPHTTPLIB_OPENSSL_SUPPORT
  # Saves a round trip on every body over 1 KiB.
  CPPHTTPLIB_EXPECT_100_THRESHOLD=0)
target_compile_options(httplib PRIVATE -ffunction-sections $<$<CONFIG:Release>:-O1>)
target_link_libraries(httplib PUBLIC OpenSSL::SSL Threads::Threads PRIVATE trimus_sanitizers)
