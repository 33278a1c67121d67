trimus_library(trimus_certs
  SOURCES authority.cpp certificate.cpp server_identity.cpp server_issuer.cpp trust.cpp
  PUBLIC trimus_shared
  PRIVATE OpenSSL::SSL)
