# The local Galaxy of `make galaxy` and `make test-galaxy`. scripts/server.sh adds the paths and secrets.
galaxy:
  brand: hapweave
  single_user: user@example.org
  log_level: INFO
  conda_auto_init: false
  involucro_auto_init: false
  dependency_resolvers: []
  container_resolvers:
    - type: explicit
  # Without a worker that stays running, each upload and job spends seconds importing Galaxy.
  enable_celery_tasks: true
  metadata_strategy: directory_celery
