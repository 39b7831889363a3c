# scenefold on Airflow with Celery workers. `make secrets WORKSPACE=DIR` writes the .env that this
# file needs. See docs/operations.md.
name: scenefold

x-airflow: &airflow
  build: .
  user: ${WORKSPACE_OWNER:?run make secrets}
  init: true
  restart: unless-stopped
  # Passes on AIRFLOW_CONN_* and any other variable that Compose could not list by name.
  env_file:
    - { path: .env, required: false }
  environment: &environment
    ADMIN_PASSWORD: "" # Only the API server receives it.
    AIRFLOW__API__SECRET_KEY: ${API_SECRET:?run make secrets}
    AIRFLOW__API_AUTH__JWT_SECRET: ${JWT_SECRET:?run make secrets}
    AIRFLOW__CELERY__BROKER_URL: redis://:${REDIS_PASSWORD:?run make secrets}@redis:6379/0
    AIRFLOW__CELERY__EXTRA_CELERY_CONFIG: '{"imports": ["scenefold.orchestration.preload"]}'
    AIRFLOW__CELERY__WORKER_CONCURRENCY: ${TASKS_PER_WORKER:-2}
    AIRFLOW__CORE__DAGS_ARE_PAUSED_AT_CREATION: "false"
    AIRFLOW__CORE__DAGS_FOLDER: /opt/scenefold/dags
    AIRFLOW__CORE__EXECUTION_API_SERVER_URL: http://api-server:8080/execution/
    AIRFLOW__CORE__EXECUTOR: CeleryExecutor
    AIRFLOW__CORE__FERNET_KEY: ${FERNET_KEY:?run make secrets}
    AIRFLOW__CORE__LOAD_EXAMPLES: "false"
    AIRFLOW__CORE__MAX_ACTIVE_TASKS_PER_DAG: ${TASKS_AT_ONCE:-4}
    AIRFLOW__CORE__PARALLELISM: ${TASKS_AT_ONCE:-4}
    AIRFLOW__CORE__PLUGINS_FOLDER: /opt/scenefold/plugins
    AIRFLOW__CORE__SIMPLE_AUTH_MANAGER_PASSWORDS_FILE: /opt/airflow/passwords.json
    AIRFLOW__DATABASE__SQL_ALCHEMY_CONN: postgresql+psycopg://airflow:${POSTGRES_PASSWORD:?run make secrets}@postgres:5432/airflow
    # The default would add a one-second delay between consecutive tasks.
    AIRFLOW__SCHEDULER__SCHEDULER_IDLE_SLEEP_TIME: "0.2"
    AIRFLOW__WORKERS__MIN_HEARTBEAT_INTERVAL: "1"
    AIRFLOW_HOME: /opt/airflow
    # Variables without a value are passed through from .env or the shell, if they are set there.
    AIRFLOW_CONN_HUGGINGFACE_DEFAULT:
    AIRFLOW_CONN_LABEL_STUDIO_DEFAULT:
    AIRFLOW_CONN_SMTP_DEFAULT:
    AWS_ACCESS_KEY_ID:
    AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE:
    AWS_CONTAINER_CREDENTIALS_FULL_URI:
    AWS_CONTAINER_CREDENTIALS_RELATIVE_URI:
    AWS_DEFAULT_REGION:
    AWS_ENDPOINT_URL:
    AWS_METADATA_ENDPOINT:
    AWS_REGION:
    AWS_ROLE_ARN:
    AWS_ROLE_SESSION_NAME:
    AWS_SECRET_ACCESS_KEY:
    AWS_SESSION_TOKEN:
    AWS_WEB_IDENTITY_TOKEN_FILE:
    HF_ENDPOINT:
    HF_TOKEN:
    LABEL_STUDIO_API_KEY:
    SCENEFOLD_APPROVAL:
    SCENEFOLD_APPROVAL_CHECK_SECONDS:
    SCENEFOLD_NOTIFIER:
    SCENEFOLD_SCHEDULE:
    SCENEFOLD_SHARD_ROWS:
    SCENEFOLD_WORKSPACE: /workspace
  volumes:
    - ${WORKSPACE:?run make secrets}:/workspace
    - logs:/opt/airflow/logs
  depends_on:
    migrate: { condition: service_completed_successfully }
    redis: { condition: service_healthy }

x-healthcheck-timing: &healthcheck-timing
  interval: 30s
  timeout: 30s
  retries: 5
  start_period: 60s

services:
  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: airflow
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?run make secrets}
    volumes:
      - database:/var/lib/postgresql/data
    healthcheck:
      # Use TCP: during initialisation, the image's server listens only on its Unix socket.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, airflow]
      interval: 5s
      retries: 20

  redis:
    image: redis:7.2
    restart: unless-stopped
    command: [redis-server, --requirepass, "${REDIS_PASSWORD:?run make secrets}"]
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:?run make secrets}
    healthcheck:
      test: [CMD-SHELL, redis-cli ping | grep PONG]
      interval: 5s
      retries: 20

  migrate:
    <<: *airflow
    command: [airflow, db, migrate]
    restart: "no"
    depends_on:
      postgres: { condition: service_healthy }

  api-server:
    <<: *airflow
    command:
      - sh
      - -c
      - >-
        (umask 077; printf '{"admin": "%s"}' "$$ADMIN_PASSWORD" > /opt/airflow/passwords.json)
        && exec airflow api-server
    environment:
      <<: *environment
      ADMIN_PASSWORD: ${ADMIN_PASSWORD:?run make secrets}
    ports:
      - 127.0.0.1:${PORT:-8080}:8080
    healthcheck:
      <<: *healthcheck-timing
      test: [CMD, python, -c, "import httpx; httpx.get('http://localhost:8080/api/v2/monitor/health', trust_env=False).raise_for_status()"]

  scheduler:
    <<: *airflow
    command: [airflow, scheduler, --skip-serve-logs]
    healthcheck:
      <<: *healthcheck-timing
      test: [CMD, airflow, jobs, check, --job-type, SchedulerJob, --local]

  dag-processor:
    <<: *airflow
    command: [airflow, dag-processor]
    healthcheck:
      <<: *healthcheck-timing
      test: [CMD, airflow, jobs, check, --job-type, DagProcessorJob, --local]

  triggerer:
    <<: *airflow
    command: [airflow, triggerer, --skip-serve-logs]
    healthcheck:
      <<: *healthcheck-timing
      test: [CMD, airflow, jobs, check, --job-type, TriggererJob, --local]

  worker:
    <<: *airflow
    # The API server reads the tasks' logs from the shared volume.
    command: [sh, -c, 'exec airflow celery worker --skip-serve-logs --celery-hostname "celery@$$HOSTNAME"']
    deploy:
      replicas: ${WORKERS:-2}
    stop_grace_period: 5m
    depends_on:
      api-server: { condition: service_healthy }
    healthcheck:
      <<: *healthcheck-timing
      test:
        - CMD-SHELL
        - >-
          celery --app airflow.providers.celery.executors.celery_executor.app
          inspect ping --timeout 20 --destination "celery@$$HOSTNAME"

volumes:
  database:
  logs:
