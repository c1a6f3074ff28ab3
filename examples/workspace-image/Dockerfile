# A full image for dim workspaces: sudo, Docker and Compose. Copy it to
# .dim/Dockerfile, add your own tools, and name it in .dim/workspace.yml:
#
#   image: {dockerfile: Dockerfile}
FROM debian:13-slim
RUN apt-get update \
 && apt-get install -y --no-install-recommends \
      ca-certificates curl git git-lfs jq less openssh-client procps sudo \
      docker.io docker-cli docker-buildx docker-compose iptables \
 && rm -rf /var/lib/apt/lists/*
RUN useradd --create-home --shell /bin/bash dim \
 && echo 'dim ALL=(ALL) NOPASSWD: ALL' >/etc/sudoers.d/dim
USER dim
