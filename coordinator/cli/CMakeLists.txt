file(GLOB sources CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" *.cpp)
list(REMOVE_ITEM sources main.cpp)
trimus_library(trimus_cli SOURCES ${sources} PUBLIC trimus_shared PRIVATE trimus_archive trimus_certs)

trimus_program(trimus SOURCES main.cpp PRIVATE trimus_cli OpenSSL::Crypto)
