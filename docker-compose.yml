# cp .env.example .env, fill in the two secrets, then: docker compose up --build
name: keynodes

x-environment: &environment
  KEYNODES_DATABASE_URL: postgresql://keynodes@postgres:5432/keynodes
  KEYNODES_BROKER_URL: redis://redis:6379/0
  # Apart from the URL, so that no character of it needs escaping.
  PGPASSWORD: ${POSTGRES_PASSWORD:?set POSTGRES_PASSWORD in .env}

x-keynodes: &keynodes
  build: .
  init: true
  restart: unless-stopped
  stop_grace_period: 20s
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  env_file:
    - path: .env
      required: false
  volumes:
    - kernels:/var/cache/keynodes
  depends_on:
    postgres:
      condition: service_healthy
    redis:
      condition: service_healthy

services:
  api:
    <<: *keynodes
    command: [keynodes, serve, --host, 0.0.0.0, --port, "8000"]
    environment:
      <<: *environment
      KEYNODES_ADMIN_KEY: ${KEYNODES_ADMIN_KEY:?set KEYNODES_ADMIN_KEY in .env}
    ports:
      - ${API_PORT:-8000}:8000
    healthcheck:
      test:
        - CMD
        - python
        - -c
        - import http.client as h; c = h.HTTPConnection("127.0.0.1:8000", timeout=4); c.request("GET", "/health/ready"); exit(c.getresponse().status != 200)
      interval: 10s
      timeout: 5s
      start_period: 30s

  worker:
    <<: *keynodes
    command: [keynodes, worker]
    environment:
      <<: *environment
      # These are in .env for the API. A worker, which handles users' data, gets none of them.
      KEYNODES_ADMIN_KEY: ""
      KEYNODES_WEBHOOK_HOSTS: ""
      KEYNODES_WEBHOOK_SECRET: ""
    healthcheck:
      test: [CMD, keynodes, worker, --check]
      interval: 60s
      timeout: 20s
      start_period: 30s

  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: keynodes
      POSTGRES_DB: keynodes
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set POSTGRES_PASSWORD in .env}
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      # Over TCP: while the image sets up a new volume, a temporary server answers on the socket.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, keynodes]
      interval: 5s
      timeout: 5s
      retries: 12

  redis:
    image: redis:7
    restart: unless-stopped
    # It holds only wake-ups, which are sent again if lost, so it saves nothing.
    command: [redis-server, --save, "", --appendonly, "no"]
    healthcheck:
      test: [CMD, redis-cli, ping]
      interval: 5s
      timeout: 5s
      retries: 12

volumes:
  postgres:
  kernels:
