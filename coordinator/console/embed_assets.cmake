# Writes OUTPUT, a C++ file that holds each of FILES, whose paths start at ROOT.
set(type.css "text/css; charset=utf-8")
set(type.html "text/html; charset=utf-8")
set(type.js "text/javascript; charset=utf-8")
set(type.svg "image/svg+xml")

set(index 0)
foreach(path IN LISTS FILES)
  cmake_path(GET path EXTENSION LAST_ONLY extension)
  file(READ "${ROOT}/${path}" hex HEX)
  string(SHA256 digest "${hex}")
  string(REGEX REPLACE "(..)" "'\\\\x\\1'," bytes "${hex}")
  string(APPEND arrays "constexpr char kFile${index}[] = {${bytes}0};\n")
  string(APPEND table "  {\"${path}\", \"${type${extension}}\", \"${digest}\", {kFile${index}, sizeof kFile${index} - 1}},\n")
  math(EXPR index "${index} + 1")
endforeach()

file(WRITE "${OUTPUT}" "// Made by embed_assets.cmake.
// NOLINTBEGIN
#include \"coordinator/console/assets.h\"
namespace trimus::coordinator {
${arrays}constexpr Asset kAssets[] = {
${table}};
std::span<const Asset> embedded_assets() { return kAssets; }
}
// NOLINTEND
")
