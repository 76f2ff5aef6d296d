#!/usr/bin/env bash
# Makes three hosts on a bridge with no way out, and then runs a command beside them, as their user's laptop.
# It must start in new network, mount and PID namespaces, whose end takes everything with it.
# Usage: hosts.sh WORK PYTHON LIBRARIES CHECKOUT COMMAND...
set -euo pipefail
[ $$ = 1 ] || { echo "not in a PID namespace of its own" >&2; exit 1; }
work=$1 python=$2 libraries=$3 checkout=$4
shift 4

mount -t tmpfs run /run
mkdir /run/{sshd,libraries,keys,bin}
mount --bind -o ro "$libraries" /run/libraries
ln -s "$python" /run/bin/python3
ssh-keygen -q -t ed25519 -N '' -f /run/keys/host
ssh-keygen -q -t ed25519 -N '' -f "$work/key"
cp "$work/key.pub" /run/keys/authorized
sed 's|^root:.*|root:x:0:0::/run/home:/bin/bash|' /etc/passwd > /run/passwd

ip link set lo up
ip link add lan type bridge
ip address add 10.77.0.1/24 dev lan
ip link set lan up

host() {
  hostname "$1"
  printf '127.0.0.1 localhost\n127.0.1.1 %s\n' "$1" > "/run/hosts-$1"  # as on Debian and Ubuntu
  mount --bind "/run/hosts-$1" /etc/hosts
  mount --bind /run/passwd /etc/passwd
  mkdir -p /run/home
  for private in "$2" /tmp /dev/shm /run/home; do mount -t tmpfs private "$private"; done
  cd /run/home

  # There is no package index here, so the node's environment borrows the libraries. install.sh adds the project.
  /run/bin/python3 -m venv --without-pip robust-sweep-env
  # The second line shortens every process's imports, as in .ci/run.
  printf '/run/libraries\nimport gc; gc.set_threshold(50_000)\n' > "$(echo robust-sweep-env/lib/*/site-packages)/libraries.pth"
  printf '#!/run/home/robust-sweep-env/bin/python\nfrom ray.scripts.scripts import main\nmain()\n' > robust-sweep-env/bin/ray
  chmod +x robust-sweep-env/bin/ray
  cat > .bashrc <<'RC'
export PATH=/run/bin:$PATH PIP_NO_INDEX=1 PIP_NO_BUILD_ISOLATION=0 PIP_CONFIG_FILE=/dev/null HF_HUB_OFFLINE=1
export AWS_ENDPOINT_URL=http://10.77.0.1:5555 AWS_ACCESS_KEY_ID=test AWS_SECRET_ACCESS_KEY=test
export AWS_DEFAULT_REGION=us-east-1 AWS_EC2_METADATA_DISABLED=true RAY_DEFAULT_OBJECT_STORE_MAX_MEMORY_BYTES=200000000
RC
  # The hosts are alike, so it is enough that pip resolves the dependencies on the head.
  [ "$1" = node10 ] || echo 'export PIP_NO_DEPS=1' >> .bashrc
  /usr/sbin/sshd -D -e -f /dev/null -h /run/keys/host -o AuthorizedKeysFile=/run/keys/authorized -o StrictModes=no \
    -o PidFile=none -o LogLevel=ERROR &
  wait  # as the first process, this shell also reaps orphans
}
export -f host

for n in 10 11 12; do
  ip netns add "node$n"
  ip link add "port$n" type veth peer name eth0 netns "node$n"
  ip link set "port$n" master lan up
  ip -n "node$n" address add "10.77.0.$n/24" dev eth0
  ip -n "node$n" link set lo up
  ip -n "node$n" link set eth0 up
  ip -n "node$n" route add default via 10.77.0.1  # by which Ray finds its own address
  ip netns exec "node$n" unshare --mount --uts --pid --fork --mount-proc \
    bash -ec 'host "$@"' _ "node$n" "$checkout" > "$work/node$n.log" 2>&1 &
done

"$@"
