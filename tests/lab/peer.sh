# shellcheck shell=bash
# For suites in which guest 1 drives guest 2 through a real sshd. Guest 2 ends here.

if ((guest == 2)); then
  mkdir -p /run/sshd
  ssh-keygen -q -t ed25519 -N '' -f /run/host_key
  meet key
  install -m 600 "$OUT/key.pub" /run/keys
  # Without a HOME of its own, a login reads the host's start-up files.
  /usr/sbin/sshd -f /dev/null -h /run/host_key -o AuthorizedKeysFile=/run/keys -o 'SetEnv=HOME=/tmp PATH=/run/bin:/usr/sbin:/usr/bin'
  meet sshd
  meet over
  finish
fi

ssh-keygen -q -t ed25519 -N '' -f /run/key
cp /run/key.pub "$OUT/key.pub"
# Logins go through eth1, so that eth0 can be taken down.
cat >/etc/ssh/ssh_config <<END
Host lab2 control
  HostName 198.18.1.2
Host control
  ControlMaster auto
  ControlPath /run/control
  ControlPersist 10m
Host *
  IdentityFile /run/key
  KexAlgorithms curve25519-sha256
  StrictHostKeyChecking no
  UserKnownHostsFile /dev/null
  LogLevel ERROR
END
meet key
meet sshd
trap 'meet over' EXIT
there() { ssh control "$@"; }
there true </dev/null >/dev/null 2>&1

export RDMATUNE_TOKEN=sesame
listener=198.18.1.2:18515
start_listener() {
  there "RDMATUNE_TOKEN=sesame setsid rdmatune serve --listen $listener >/tmp/log 2>&1 </dev/null & echo \$! >/tmp/pid"
  eventually there grep -q Listening /tmp/log
}
# gives FILTER COMMAND...: it succeeds, and its JSON passes the filter. An emulated guest on a
# busy machine can stand still for longer than a queue pair's usual half second.
gives() {
  local json
  json=$(rdmatune "${@:2}" --qp-timeout 18 --json) && jq -e "$1" <<<"$json" >/dev/null || { echo "$json"; false; }
}
