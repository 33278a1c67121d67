target_sources(trimus_api PRIVATE company_metrics.cpp exposition.cpp instance_metrics.cpp routes.cpp)
