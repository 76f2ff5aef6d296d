#!/usr/bin/env bash
# Makes a Slurm cluster of three nodes with no way out, and then runs a command on its login node.
# It must start in new network, mount, UTS and PID namespaces, whose end takes everything with it.
# The nodes share all folders but /run/scratch and /dev/shm. Each claims 4 CPUs, 2 GPUs and 16 GB.
# Usage: slurm_nodes.sh LOGS COMMAND...
set -euo pipefail
[ $$ = 1 ] || { echo "not in a PID namespace of its own" >&2; exit 1; }
logs=$1
shift

mount -t tmpfs run /run
mkdir -p /run/{munge,scratch} /run/slurm/node{1,2,3}
export SLURM_CONF=/run/slurm/slurm.conf TMPDIR=/run/scratch PATH=$PATH:/usr/sbin
mungekey --create --keyfile /run/slurm/munge.key
mknod /run/slurm/gpu0 c 1 3
mknod /run/slurm/gpu1 c 1 5
echo 'Name=gpu File=/run/slurm/gpu[0-1]' > /run/slurm/gres.conf
echo 'CgroupPlugin=cgroup/v1' > /run/slurm/cgroup.conf  # it makes no cgroups, but would look for them
cat > "$SLURM_CONF" <<'CONF'
ClusterName=test
SlurmctldHost=login(10.78.0.1)
SlurmUser=root
StateSaveLocation=/run/slurm/state
SlurmdSpoolDir=/run/slurm/%n
SlurmdPidFile=/run/slurm/%n.pid
SlurmdParameters=config_overrides
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU_Memory
GresTypes=gpu
ReturnToService=2
# A slow machine must not be what ends a job.
MessageTimeout=60
BatchStartTimeout=300
KillWait=300
MinJobAge=0
OverTimeLimit=60
SchedulerParameters=sched_interval=2,batch_sched_delay=0
NodeName=node[1-3] NodeAddr=10.78.0.[11-13] CPUs=4 RealMemory=16000 Gres=gpu:2
PartitionName=all Nodes=ALL Default=YES
CONF

# Runs on each machine, in its namespaces.
boot() {
  hostname "$1"
  printf '127.0.0.1 localhost\n127.0.1.1 %s\n' "$1" > "/run/slurm/hosts-$1"  # as on Debian and Ubuntu
  mount --bind "/run/slurm/hosts-$1" /etc/hosts
  for private in /run/munge /run/scratch /dev/shm; do mount -t tmpfs -o mode=755 private "$private"; done
  munged --force --key-file /run/slurm/munge.key --{log-file=/run/munge/log,seed-file=/run/munge/seed}
}
export -f boot

echo 0 > /proc/sys/net/ipv4/ip_forward
ip link set lo up
ip link add lan type bridge
ip address add 10.78.0.1/24 dev lan
ip link set lan up
for n in 1 2 3; do
  ip netns add "node$n"
  ip link add "port$n" type veth peer name eth0 netns "node$n"
  ip link set "port$n" master lan up
  ip -n "node$n" address add "10.78.0.1$n/24" dev eth0
  ip -n "node$n" link set lo up
  ip -n "node$n" link set eth0 up
  [ $n != 1 ] || ip -n node1 route add default via 10.78.0.1  # which drops what it gets. The others have no such route.
  # As the first process, the shell also reaps orphans.
  ip netns exec "node$n" unshare --mount --uts --pid --fork --mount-proc \
    bash -ec 'boot "$1"; slurmd -D & wait' _ "node$n" > "$logs/node$n.log" 2>&1 &
done
boot login
slurmctld -D > "$logs/slurmctld.log" 2>&1 &

"$@"
