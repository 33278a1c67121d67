trimus_library(trimus_broker SOURCES ./ PUBLIC trimus_shared PRIVATE httplib)
