# kraftbot beside a Docker engine of its own: `docker compose up --build`. See docs/install.md.
name: kraftbot

# The engine mounts files into tasks by the paths that the server gives it, so both containers
# have these volumes in the same places.
x-shared:
  - &state state:/var/lib/kraftbot
  - &agents agents:/opt/agents
  - &socket socket:/run/engine

services:
  server:
    build: { context: ., target: server }
    restart: unless-stopped
    depends_on:
      engine: { condition: service_healthy }
      worker-image: { condition: service_completed_successfully }
    ports: ["127.0.0.1:8080:8080"]
    env_file:
      - { path: .env, required: false }
    environment:
      KRAFT_SANDBOX: docker
      DOCKER_HOST: unix:///run/engine/docker.sock
    volumes: [*state, *agents, *socket]
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
    security_opt: [no-new-privileges]
    # Longer than KRAFT_DRAIN_SECONDS.
    stop_grace_period: 30s

  engine:
    image: docker:28-dind
    # Naming dockerd keeps the image from opening a TCP port. The group is the server's.
    command: [dockerd, --host=unix:///run/engine/docker.sock, --group=10001]
    privileged: true
    restart: unless-stopped
    environment:
      DOCKER_HOST: unix:///run/engine/docker.sock
    volumes: [*state, *agents, *socket, images:/var/lib/docker]
    healthcheck:
      test: [CMD, docker, version]
      interval: 5s
      start_period: 60s

  # Builds the tasks' image inside that engine, and copies out the agent CLIs for the server to lend.
  worker-image:
    image: docker:28-cli
    depends_on:
      engine: { condition: service_healthy }
    environment:
      DOCKER_HOST: unix:///run/engine/docker.sock
    volumes: [*socket, ".:/source:ro"]
    entrypoint: [sh, -ec]
    command:
      - |
        docker build --target worker --tag kraftbot-worker /source
        docker run --rm --user 0 --volume /opt/agents:/shared kraftbot-worker \
          cp --archive --update --remove-destination /opt/agents/. /shared

volumes:
  state:
  agents:
  socket:
  images:
