trimus_library(trimus_archive
  SOURCES ./
  PUBLIC trimus_shared)
target_include_directories(trimus_archive SYSTEM PUBLIC ${archive_INCLUDE_DIRS})
