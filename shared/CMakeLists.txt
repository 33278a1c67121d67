trimus_library(trimus_shared
  SOURCES ./ http/ json/ model/ net/ os/ protocol/ text/
  PUBLIC nlohmann_json::nlohmann_json fmt::fmt CLI11::CLI11 Threads::Threads
  PRIVATE httplib spdlog::spdlog tomlplusplus::tomlplusplus PkgConfig::sodium PkgConfig::idn2 PkgConfig::psl)
set_source_files_properties(version.cpp PROPERTIES COMPILE_DEFINITIONS TRIMUS_VERSION="${PROJECT_VERSION}")

add_subdirectory(archive)
