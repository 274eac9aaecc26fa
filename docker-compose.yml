# Set POSTGRES_PASSWORD and VEILSTAT_STEWARD_KEY in .env first: see docs/operations.md.
name: veilstat

x-veilstat: &veilstat
  build: .
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

services:
  service:
    <<: *veilstat
    environment:
      VEILSTAT_DATABASE_URL: postgresql://veilstat@database/veilstat
      PGPASSWORD: ${POSTGRES_PASSWORD:?set POSTGRES_PASSWORD in .env}
      VEILSTAT_STEWARD_KEY: ${VEILSTAT_STEWARD_KEY:?set VEILSTAT_STEWARD_KEY in .env}
      VEILSTAT_DASK_SCHEDULER: ${VEILSTAT_DASK_SCHEDULER:-}
    ports: ["127.0.0.1:8000:8000"]
    volumes: ["tables:/data"]
    networks: [default, ledger, cluster]
    stop_grace_period: 30s
    depends_on:
      database:
        condition: service_healthy

  database:
    image: postgres:15
    restart: unless-stopped
    environment:
      POSTGRES_USER: veilstat
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set POSTGRES_PASSWORD in .env}
    volumes: ["ledger:/var/lib/postgresql/data"]
    networks: [ledger]
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=veilstat]
      interval: 5s
      retries: 20

  # Whoever reaches the scheduler can read the rows, so it has a closed network and no published port.
  scheduler:
    <<: *veilstat
    profiles: [dask]
    command: [dask, scheduler, --port=8786, --no-dashboard]
    networks: [cluster]
    healthcheck:
      test: [CMD, python, -c, "import socket; socket.create_connection(('127.0.0.1', 8786), 5)"]
      interval: 10s

  worker:
    <<: *veilstat
    profiles: [dask]
    command: [dask, worker, "tcp://scheduler:8786", --worker-port=8790, --no-dashboard]
    volumes: ["tables:/data:ro"]
    networks: [cluster]
    deploy:
      replicas: 2
    healthcheck:
      test: [CMD, python, -c, "import socket; socket.create_connection((socket.gethostname(), 8790), 5)"]
      interval: 10s
    depends_on:
      scheduler:
        condition: service_healthy

networks:
  ledger:
    internal: true
  cluster:
    internal: true

volumes:
  tables:
  ledger:
