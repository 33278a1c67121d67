trimus_library(trimus_archive
  SOURCES library.cpp pack.cpp paths.cpp reader.cpp unpack.cpp
  PUBLIC trimus_shared)
target_include_directories(trimus_archive SYSTEM PUBLIC ${archive_INCLUDE_DIRS})
