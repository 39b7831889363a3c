# Airflow on this machine, and the secrets of docker-compose.yml. See docs/operations.md.
WORKSPACE ?= demo-campaign
PORT ?= 8080
ENV_FILE ?= .env
AIRFLOW_DIRECTORY ?= .airflow
LOCAL_AIRFLOW = "$(BIN)/python" -m scenefold.orchestration.local_airflow --workspace "$(WORKSPACE)"

.PHONY: demo airflow secrets

demo: $(INSTALLED)
	@"$(BIN)/scenefold" demo --no-build "$(WORKSPACE)"
	@$(LOCAL_AIRFLOW) --home "$(AIRFLOW_DIRECTORY)/demo" demo

airflow: $(INSTALLED) $(filter demo-campaign,$(WORKSPACE))
	@exec $(LOCAL_AIRFLOW) --home "$(AIRFLOW_DIRECTORY)/server" serve --port $(PORT)

demo-campaign: | $(INSTALLED)
	@"$(BIN)/scenefold" demo --no-build $@

secrets:
	@$(PYTHON) src/scenefold/orchestration/env_file.py "$(WORKSPACE)" "$(ENV_FILE)"
