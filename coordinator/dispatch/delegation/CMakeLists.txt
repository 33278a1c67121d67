trimus_library(trimus_delegation SOURCES ./ PUBLIC trimus_a2a_objects PRIVATE trimus_archive)
