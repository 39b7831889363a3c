# The image of every Airflow service in docker-compose.yml.
FROM python:3.11-slim-bookworm

RUN apt-get update \
    && apt-get install --yes --no-install-recommends ffmpeg \
    && rm -rf /var/lib/apt/lists/*

WORKDIR /opt/scenefold
COPY pyproject.toml requirements.txt ./
# requirements.txt is used only as a constraint, so that test dependencies are not installed.
RUN pip install --no-cache-dir uv \
    && uv pip install --system --no-cache --compile-bytecode \
        --constraint requirements.txt --requirement pyproject.toml --extra celery

COPY README.md ./
COPY dags dags
COPY expectations expectations
COPY plugins plugins
COPY schemas schemas
COPY src src
RUN uv pip install --system --no-cache --compile-bytecode --no-deps . && chmod -R a+rX .

# The services run as the workspace's owner, who has no account in the image.
ENV AIRFLOW_HOME=/opt/airflow HOME=/opt/airflow USER=airflow
RUN install --directory --mode 1777 /opt/airflow /opt/airflow/logs
WORKDIR /opt/airflow
USER 50000
