# One server on SQLite:   docker compose up
# PostgreSQL and Dask:    CLUSTER_PASSWORD=... docker compose --profile cluster up --scale worker=4
# See docs/deployment.md.
name: foldwise

x-foldwise: &foldwise
  build: .
  init: true
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-dask: &dask
  <<: *foldwise
  profiles: [cluster]
  networks: [cluster]
  healthcheck:
    disable: true

services:
  server:
    <<: *foldwise
    ports: ["127.0.0.1:${FOLDWISE_PORT:-8000}:8000"]
    networks: [default, cluster]
    volumes: ["data:/data"]
    # Every FOLDWISE_ setting in .env reaches the server.
    env_file:
      - path: .env
        required: false
    environment:
      # In .env, FOLDWISE_PORT is the published port. Inside, the address is fixed.
      FOLDWISE_HOST: 0.0.0.0
      FOLDWISE_PORT: 8000
      # Left empty, the server makes a key and prints it once.
      FOLDWISE_API_KEY: ${FOLDWISE_API_KEY:-}
      # A profile cannot change a service, so the cluster's password turns these on.
      # Left empty, they mean foldwise.db in the volume, and local workers.
      FOLDWISE_DB: ${FOLDWISE_DB:-${CLUSTER_PASSWORD:+postgresql://foldwise@postgres/foldwise}}
      FOLDWISE_DASK: ${FOLDWISE_DASK:-${CLUSTER_PASSWORD:+tcp://scheduler:8786}}
      PGPASSWORD: ${CLUSTER_PASSWORD:-${PGPASSWORD:-}}
    depends_on:
      postgres:
        condition: service_healthy
        required: false

  postgres:
    image: postgres:17
    profiles: [cluster]
    restart: unless-stopped
    networks: [cluster]
    volumes: ["postgres:/var/lib/postgresql/data"]
    environment:
      POSTGRES_USER: foldwise
      # PostgreSQL refuses to start without one.
      POSTGRES_PASSWORD: ${CLUSTER_PASSWORD:-}
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=foldwise]
      interval: 2s
      retries: 30

  scheduler:
    <<: *dask
    command: [dask, scheduler, --port=8786, --no-dashboard]

  # A Dask worker exits when its scheduler does, and `restart` brings it back.
  worker:
    <<: *dask
    command: [dask, worker, "tcp://scheduler:8786", --nthreads=1, --no-dashboard]
    # The one setting that a worker reads. It gets no keys or passwords.
    environment:
      FOLDWISE_WORKER_MEMORY_MB: ${FOLDWISE_WORKER_MEMORY_MB:-}
    depends_on: [scheduler]
    deploy:
      replicas: 2

networks:
  # Whoever reaches a Dask port can run code there.
  cluster:
    internal: true

volumes:
  data:
  postgres:
