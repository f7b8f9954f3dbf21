# Two replicas on one PostgreSQL, for a TLS proxy on this machine. See manual/tasks/ship.md.
name: platform

x-replica: &replica
  build: ..
  restart: unless-stopped
  depends_on:
    postgres: { condition: service_healthy }
  # For the variables of your manifests.
  env_file: .env
  environment:
    DATABASE_URL: postgres://platform:${POSTGRES_PASSWORD:?put it in .env}@postgres/platform
    PUBLIC_URL: ${PUBLIC_URL:?put the URL that clients use in .env}
    STATE_KEY: ${STATE_KEY:?put 32 or more random characters in .env}
  # The folder and not its files, or a replica would not see keys.toml after an editor has replaced it.
  volumes: ["./config:/etc/platform:ro"]
  read_only: true
  # For the private folders of commands and servers.
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  # Above `shutdown_timeout`, so that running calls finish and are recorded.
  stop_grace_period: 85s

services:
  one:
    <<: *replica
    ports: ["127.0.0.1:8080:8080"]
  two:
    <<: *replica
    ports: ["127.0.0.1:8081:8080"]
  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: platform
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?put it in .env}
    volumes: ["trail:/var/lib/postgresql/data"]
    healthcheck:
      # Over TCP: while the image makes the database, it listens on its socket alone.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=platform]
      interval: 2s
      retries: 30

volumes:
  trail:
