# The root of every sandbox on a worker with `sandbox.runtime = "docker"`:
#
#   docker build -t trimus-sandbox - < install/sandbox.Dockerfile
#
# Agent CLIs are mounted from the host, so this holds what they and their tasks call.
FROM debian:13-slim

RUN apt-get update \
    && apt-get install --yes --no-install-recommends \
        build-essential ca-certificates curl git jq less netbase nodejs npm openssh-client procps python3 \
        python3-pip python3-venv ripgrep unzip xz-utils \
    && rm -rf /var/lib/apt/lists/*

# The worker chooses a sandbox's user, and adds it to /etc/passwd. This one is for `docker run`.
RUN useradd --no-create-home --home-dir /tmp --shell /bin/bash sandbox

USER sandbox
