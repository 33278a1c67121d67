target_sources(trimus_api PRIVATE routes.cpp)
