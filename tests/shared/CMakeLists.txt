trimus_test(shared-tests
  SOURCES documents_test.cpp http_test.cpp parking_test.cpp log_limiter_test.cpp model_test.cpp names_test.cpp os_test.cpp
    placement_test.cpp sse_reader_test.cpp text_test.cpp written_number_test.cpp
  PRIVATE certs httplib)

trimus_test(archive-tests SOURCES archive_test.cpp caller_shares_test.cpp expand_test.cpp
  PRIVATE shared_archive PkgConfig::archive)

trimus_test(layer-tests SOURCES layer_test.cpp tree_test.cpp PRIVATE shared_layer PkgConfig::zstd trimus_test_instance)
