# AWS: a CPU head, and spot GPU workers from zero. Run `ray up cluster.yaml` in this folder; see docs/clusters.md.
# This file passes Ray's schema check, but has never been launched.
cluster_name: robust-sweep
auth_mode: token
max_workers: 8
idle_timeout_minutes: 10

# The security group that Ray makes lets in SSH alone. The dashboard and MLflow listen on loopback.
provider:
  type: aws
  region: us-west-2
  cache_stopped_nodes: false   # `ray down` terminates, and leaves no disk to pay for
auth:
  ssh_user: ubuntu

head_node_type: head
available_node_types:
  head:
    max_workers: 0
    resources: {CPU: 4}        # of 8: the rest are for the driver and Ray Train's controllers
    node_config: &machine
      InstanceType: m6i.2xlarge
      # AWS's latest Ubuntu with NVIDIA's driver. Ray's default image is too old for torch.
      ImageId: resolve:ssm:/aws/service/deeplearning/ami/x86_64/base-oss-nvidia-driver-gpu-ubuntu-24.04/latest/ami-id
      IamInstanceProfile: {Name: robust-sweep}   # from deploy/aws_role.yaml
      MetadataOptions: {HttpTokens: required}
      BlockDeviceMappings:
        - {DeviceName: /dev/sda1, Ebs: {VolumeSize: 150, VolumeType: gp3}}
  gpu:
    min_workers: 0
    max_workers: 8
    resources: {CPU: 4, GPU: 1}
    node_config:
      <<: *machine
      InstanceType: g5.xlarge
      InstanceMarketOptions: {MarketType: spot}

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
  - bash ~/robust-sweep/deploy/apt_install.sh python3-venv
  - bash ~/robust-sweep/deploy/install.sh
  # The S3 client may use this machine's role.
  - grep -q AWS_EC2_METADATA_DISABLED ~/.bashrc || echo 'export AWS_EC2_METADATA_DISABLED=false' >> ~/.bashrc
head_setup_commands: []
worker_setup_commands: []

head_start_ray_commands:
  - ray stop
  # The first autoscaler is the one that is tested, with deploy/own_machines.yaml.
  - >-
    ulimit -n 65536; RAY_enable_autoscaler_v2=0 ray start --head --port=6379 --dashboard-host=127.0.0.1
    --disable-usage-stats --autoscaling-config=~/ray_bootstrap_config.yaml
worker_start_ray_commands:
  - ray stop
  - ulimit -n 65536; ray start --address=$RAY_HEAD_IP:6379
