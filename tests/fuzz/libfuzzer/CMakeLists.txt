# The fuzzers link the product's own targets, which the `fuzz` preset builds with coverage and sanitizers.
include(../targets/targets.cmake)

# toml++ is compiled from its headers in place of the packaged library, so that the fuzzer sees into it. It assumes
# some things that bad input makes untrue, which that library's compiler, GCC, ignores.
get_target_property(json_libraries shared_json LINK_LIBRARIES)
list(REMOVE_ITEM json_libraries tomlplusplus::tomlplusplus)
set_target_properties(shared_json PROPERTIES LINK_LIBRARIES "${json_libraries}")
target_compile_options(shared_json PRIVATE
  "-D__builtin_assume(x)=" "-fsanitize-ignorelist=${CMAKE_CURRENT_SOURCE_DIR}/known_faults.txt")

file(GLOB targets CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}/../corpus" ../corpus/*)
foreach(target IN LISTS targets)
  trimus_program(fuzz-${target} SOURCES entry.cpp PRIVATE fuzz_targets)
  target_compile_definitions(fuzz-${target} PRIVATE TRIMUS_FUZZ_TARGET=${target})
  target_link_options(fuzz-${target} PRIVATE -fsanitize=fuzzer)
endforeach()
