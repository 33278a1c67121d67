target_sources(trimus_api
  PRIVATE activity.cpp artifact_handlers.cpp downloads.cpp remedy.cpp routes.cpp series_handlers.cpp steps.cpp)
