# What `cmake --install` installs, and how `cpack` makes a tarball and three .deb packages of it.
# The units and the installer name no prefix, so every destination is relative and fixed.

set(sources "${PROJECT_SOURCE_DIR}/install")

function(install_program program component)
  install(TARGETS ${program} RUNTIME DESTINATION bin COMPONENT ${component})
  # bash and fish load a completion by its command's name.
  install(FILES "${sources}/completions/trimus.bash" RENAME ${program}
          DESTINATION share/bash-completion/completions COMPONENT ${component})
  install(FILES "${sources}/completions/trimus.fish" RENAME ${program}.fish
          DESTINATION share/fish/vendor_completions.d COMPONENT ${component})
  # Debian's zsh reads site-functions only under /usr/local, and vendor-completions only under /usr.
  foreach(directory site-functions vendor-completions)
    install(FILES "${sources}/completions/_trimus" RENAME _${program}
            DESTINATION share/zsh/${directory} COMPONENT ${component})
  endforeach()
  install(FILES "${PROJECT_SOURCE_DIR}/docs/reference/man/${program}.1"
          DESTINATION share/man/man1 COMPONENT ${component})
  install(FILES "${PROJECT_SOURCE_DIR}/README.md" DESTINATION share/doc/${program} COMPONENT ${component})
  install(DIRECTORY "${PROJECT_SOURCE_DIR}/docs" DESTINATION share/doc/${program} COMPONENT ${component})
endfunction()

install_program(trimus client)

install_program(trimus-coordinator coordinator)
install(FILES "${sources}/systemd/trimus-coordinator.service" DESTINATION lib/systemd/system COMPONENT coordinator)
install(FILES "${sources}/systemd/trimus-coordinator.conf" DESTINATION lib/sysusers.d COMPONENT coordinator)
install(FILES "${sources}/examples/coordinator.toml" DESTINATION share/trimus COMPONENT coordinator)

install_program(trimus-worker worker)
install(FILES "${sources}/systemd/trimus-worker.service" "${sources}/systemd/trimus-worker-gpus.service"
  DESTINATION lib/systemd/system COMPONENT worker)
install(PROGRAMS "${sources}/install-worker.sh" DESTINATION share/trimus COMPONENT worker)
install(FILES "${sources}/apparmor/trimus-worker" DESTINATION share/trimus/apparmor COMPONENT worker)
install(FILES "${sources}/sandbox.Dockerfile" DESTINATION share/trimus COMPONENT worker)
file(CREATE_LINK ../share/trimus/install-worker.sh "${PROJECT_BINARY_DIR}/trimus-install-worker" SYMBOLIC)
install(FILES "${PROJECT_BINARY_DIR}/trimus-install-worker" DESTINATION bin COMPONENT worker)

set(CPACK_GENERATOR TGZ DEB)
set(CPACK_SOURCE_GENERATOR "")
set(CPACK_PACKAGE_DIRECTORY "${PROJECT_BINARY_DIR}/packages")
set(CPACK_PACKAGE_FILE_NAME "trimus-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR}")
set(CPACK_PACKAGE_VENDOR Trimus)
set(CPACK_PACKAGE_CONTACT "The Trimus project" CACHE STRING "The Maintainer of the .deb packages")
set(CPACK_PACKAGE_CHECKSUM SHA256)
set(CPACK_STRIP_FILES ON)
# Whatever the builder's umask.
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS
    OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
set(CPACK_VERBATIM_VARIABLES ON)

set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION admin)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)

# This, libpq and libnftables are loaded on first use, so dpkg-shlibdeps cannot see them.
set(libarchive "libarchive13t64 | libarchive13")

set(CPACK_DEBIAN_CLIENT_PACKAGE_NAME trimus)
set(CPACK_DEBIAN_CLIENT_DESCRIPTION "The client, which submits and follows tasks and manages a fleet.")
set(CPACK_DEBIAN_CLIENT_PACKAGE_DEPENDS "${libarchive}")
set(CPACK_DEBIAN_CLIENT_PACKAGE_RECOMMENDS git)
set(CPACK_DEBIAN_CLIENT_PACKAGE_SUGGESTS "trimus-coordinator, trimus-worker")

set(CPACK_DEBIAN_COORDINATOR_DESCRIPTION "The coordinator, which queues tasks and hands them to workers.")
set(CPACK_DEBIAN_COORDINATOR_PACKAGE_DEPENDS
    "${libarchive}, libpq5 (>= 14), systemd | systemd-standalone-sysusers | systemd-sysusers")
set(CPACK_DEBIAN_COORDINATOR_PACKAGE_RECOMMENDS trimus)
file(GLOB CPACK_DEBIAN_COORDINATOR_PACKAGE_CONTROL_EXTRA "${sources}/debian/coordinator/p*")

set(CPACK_DEBIAN_WORKER_DESCRIPTION "The worker, which claims tasks and runs each in a sandbox or container.")
set(CPACK_DEBIAN_WORKER_PACKAGE_DEPENDS "bubblewrap (>= 0.8), ca-certificates, git, libnftables1, ${libarchive}")
set(CPACK_DEBIAN_WORKER_PACKAGE_SUGGESTS "docker.io | docker-ce, skopeo")
file(GLOB CPACK_DEBIAN_WORKER_PACKAGE_CONTROL_EXTRA "${sources}/debian/worker/p*")

include(CPack)
