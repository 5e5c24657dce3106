# Every part as a container of its own. See docs/production.md.
name: aiops

x-environment: &environment
  DATABASE_URL: postgresql://aiops:${POSTGRES_PASSWORD:?make one with openssl rand -hex 16}@postgres/aiops
  REDIS_URL: redis://valkey
  AIOPS_SECRET_KEY: ${AIOPS_SECRET_KEY:?make one with openssl rand -hex 32}
  AIOPS_WRITE_PUBLIC_KEY: ${AIOPS_WRITE_PUBLIC_KEY:?make a pair with aiops write-key}
  AIOPS_PUBLIC_URL: ${AIOPS_PUBLIC_URL:-http://127.0.0.1:8000}
  # A proxy on this machine arrives from the gateway of Docker's network.
  AIOPS_TRUSTED_PROXIES: ${AIOPS_TRUSTED_PROXIES:-172.16.0.0/12}
  AIOPS_LLM_BASE_URL: ${AIOPS_LLM_BASE_URL:-}
  AIOPS_LLM_API_KEY: ${AIOPS_LLM_API_KEY:-}
  AIOPS_LLM_MODEL: ${AIOPS_LLM_MODEL:-}

x-part: &part
  image: aiops:0.2.0
  environment: *environment
  restart: unless-stopped
  init: true
  stop_grace_period: 30s
  read_only: true
  tmpfs: [/tmp, "/var/lib/aiops:uid=10001,gid=10001"]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  depends_on:
    migrate: {condition: service_completed_successfully}

services:
  migrate:
    <<: *part
    command: [migrate]
    restart: "no"
    environment:
      <<: *environment
      AIOPS_ADMIN_PASSWORD: ${AIOPS_ADMIN_PASSWORD:-}
    depends_on:
      postgres: {condition: service_healthy}
  web:
    <<: *part
    command: [web, --host=0.0.0.0]
    ports: ["127.0.0.1:8000:8000"]
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/readyz')"]
      interval: 10s
  scheduler:
    <<: *part
    command: [scheduler]
  chat:
    <<: *part
    command: [chat]
  triage:
    <<: *part
    command: [worker, triage]
  investigation:
    <<: *part
    command: [worker, investigation]
  notification:
    <<: *part
    command: [worker, notification]
  remediation:
    <<: *part
    command: [worker, remediation]
    # It finishes the step that is running.
    stop_grace_period: 330s
    environment:
      <<: *environment
      AIOPS_WRITE_PRIVATE_KEY: ${AIOPS_WRITE_PRIVATE_KEY:?make a pair with aiops write-key}

  postgres:
    # The version of `aiops up`, so that its backups can be restored here.
    image: pgvector/pgvector:pg18
    restart: unless-stopped
    shm_size: 256mb
    command: [postgres, -c, max_connections=200, -c, jit=off]
    environment:
      POSTGRES_USER: aiops
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?}
    volumes: ["postgres:/var/lib/postgresql"]
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=aiops]
      interval: 2s
      retries: 30
  valkey:
    image: valkey/valkey:9
    restart: unless-stopped
    # A message is only a wake-up call, so there is nothing to keep on disk.
    command: [valkey-server, --save, ""]

volumes:
  postgres:
