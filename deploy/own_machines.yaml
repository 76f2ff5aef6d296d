# Machines of your own, each with sshd, rsync, and Python 3.11 or newer with venv. Fill in the addresses and the
# login, and in the checkout's top folder run:
#   ray up deploy/own_machines.yaml
# Starting and stopping ends any other Ray on these machines.
cluster_name: robust-sweep
auth_mode: token

provider:
  type: local
  head_ip: 192.0.2.10
  worker_ips: [192.0.2.11, 192.0.2.12]
auth:
  ssh_user: ubuntu
  ssh_private_key: ~/.ssh/robust_sweep   # it is copied to the head, so make one for this purpose

file_mounts:
  ~/robust-sweep/orchestrator: orchestrator
  ~/robust-sweep/trainers: trainers
  ~/robust-sweep/detection: detection
  ~/robust-sweep/sweeps: sweeps
  ~/robust-sweep/deploy: deploy
  ~/robust-sweep/pyproject.toml: pyproject.toml
  ~/robust-sweep/constraints.txt: constraints.txt
  ~/robust-sweep/README.md: README.md
rsync_exclude: ["**/__pycache__"]

setup_commands:
  - bash ~/robust-sweep/deploy/install.sh

head_start_ray_commands:
  - ray stop
  # The second autoscaler, which is Ray's default, starts one worker too few.
  - >-
    RAY_enable_autoscaler_v2=0 ray start --head --port=6379 --dashboard-host=127.0.0.1 --disable-usage-stats
    --autoscaling-config=~/ray_bootstrap_config.yaml
worker_start_ray_commands:
  - ray stop
  - ray start --address=$RAY_HEAD_IP:6379
