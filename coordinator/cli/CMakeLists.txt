trimus_library(trimus_cli
  SOURCES
    api.cpp daemon.cpp follow.cpp interrupts.cpp machine_limits.cpp profile.cpp rule_input.cpp subcommand.cpp
    table.cpp task_file.cpp task_request.cpp terminal.cpp
    access_commands.cpp dev_command.cpp egress_commands.cpp login_command.cpp run_commands.cpp task_commands.cpp
    explain_command.cpp worker_commands.cpp
    enrolment_commands.cpp file_commands.cpp progress_bar.cpp transfers.cpp working_tree.cpp
    preset_commands.cpp usage_command.cpp audit_command.cpp peer_commands.cpp console_command.cpp
  PUBLIC trimus_shared
  PRIVATE trimus_archive trimus_certs)

trimus_program(trimus SOURCES main.cpp PRIVATE trimus_cli OpenSSL::Crypto)
