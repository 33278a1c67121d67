add_subdirectory(egress)
add_subdirectory(isolation)
add_subdirectory(doctor)

trimus_library(trimus_worker
  SOURCES
    agent.cpp doctor/doctor.cpp doctor/doctor_command.cpp
    devices/ host/ journal/ link/ loops/ programs/ run/ workspace/
  PUBLIC trimus_shared trimus_broker trimus_doctor trimus_egress trimus_isolation
  PRIVATE trimus_archive trimus_certs PkgConfig::sodium)

trimus_program(trimus-worker SOURCES main.cpp PRIVATE trimus_certs trimus_worker)
