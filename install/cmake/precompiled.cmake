# Parsing the standard library, nlohmann/json and the headers of shared/ is a quarter of the product's build, so
# GCC does it once. The builds with clang or without unity, and clang-tidy, still show a missing include.
if(CMAKE_UNITY_BUILD AND CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  file(GLOB headers CONFIGURE_DEPENDS shared/json/*.h shared/log/*.h shared/model/*.h shared/os/*.h shared/protocol/*.h)
  file(CONFIGURE OUTPUT precompiled.cpp CONTENT "")
  trimus_library(trimus_precompiled SOURCES "${PROJECT_BINARY_DIR}/precompiled.cpp" PUBLIC fmt::fmt)
  target_precompile_headers(trimus_precompiled PRIVATE <condition_variable> <thread> <variant> ${headers})
endif()

function(trimus_use_precompiled_headers target)
  if(TARGET trimus_precompiled)
    target_precompile_headers(${target} REUSE_FROM trimus_precompiled)
    target_compile_options(${target} PRIVATE -fpch-preprocess) # For ccache.
  endif()
endfunction()
