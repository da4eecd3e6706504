# shellcheck shell=bash
# The mesh under a real Slurm, with three slurmd in one guest; a real job; FRR's and perftest's own words.

mkdir -p /run/munge /run/slurm/{state,n1,n2,n3} /etc/slurm
head -c 128 /dev/urandom >/run/munge.key && chmod 600 /run/munge.key
munged --force --key-file=/run/munge.key --log-file=/run/munge.log --seed-file=/run/munge.seed 2>/dev/null
echo 'CgroupPlugin=cgroup/v1' >/etc/slurm/cgroup.conf
printf '127.0.0.1 localhost lab1\n' >/etc/hosts
cat >/etc/slurm/slurm.conf <<CONF
ClusterName=lab
SlurmctldHost=lab1(127.0.0.1)
SlurmUser=root
ProctrackType=proctrack/linuxproc
MessageTimeout=100
ReturnToService=2
StateSaveLocation=/run/slurm/state
SlurmdSpoolDir=/run/slurm/%n
SlurmdPidFile=/run/slurm/%n.pid
SlurmdLogFile=/run/slurm/%n.log
SlurmctldLogFile=/run/slurm/controller.log
NodeName=n[1-3] NodeHostname=lab1 NodeAddr=127.0.0.1 Port=[17001-17003]
PartitionName=all Nodes=ALL Default=YES
CONF
slurmctld
for node in n1 n2 n3; do slurmd -N $node; done
is_idle() { same '3 idle' "$(sinfo -h -o '%D %t')" || { tail /run/slurm/*.log; false; }; }
check "Slurm has three idle nodes" eventually is_idle

says() { same "$2" "$(jq -c "$1" /tmp/out.json)" || { cat /tmp/out.json; false; }; }

salloc --quiet --immediate=60 --nodes=3 rdmatune mesh --via srun --json >/tmp/out.json </dev/null
check "the allocation names the hosts" says '[.hosts[].name]' '["n1","n2","n3"]'
check "every pair passes on both rails" says '[.verdict, ([.pairs[] | select(.gbps > 0)] | length)]' '["pass",6]'
check "it says that these hosts are one machine" says '.notes[0] | startswith("n[1-3] are one machine")' true
check "no step is left running" eventually no_process 'serve --stdio'

# As nobody, since root may lock memory whatever its limit.
rdmatune export nccl >/tmp/nccl.env
job() { exec prlimit "--memlock=$1" setpriv --reuid=nobody --regid=nogroup --clear-groups env "${@:2}" sleep 600; }
judge() {
  eventually grep -qx sleep "/proc/$1/comm"
  rdmatune check --pid "$1" --json >/tmp/out.json
  kill "$1"
}
of_job='[.findings[].id | select(startswith("nccl."))] | sort'
# shellcheck disable=SC1091
(. /tmp/nccl.env && job unlimited) &
judge $!
check "a job with the exported environment has no finding" says "$of_job" '[]'
job 65536 NCCL_IB_HCA=rxe0 NCCL_IB_GID_INDEX=9 NCCL_SOCKET_IFNAME=mgmt &
judge $!
check "a job with four slips has those four" says "$of_job" '["nccl.gid-index","nccl.hca","nccl.interface","nccl.memlock"]'

ib_write_bw -d rxe0 -x 1 -F -n 50 -t 8 >/dev/null &
is_listening() { ss -ltn | grep -q :18515; }
eventually is_listening
ib_write_bw -d rxe0 -x 1 -F -n 50 -t 8 127.0.0.1 >/tmp/perftest.txt
rdmatune inspect /tmp/perftest.txt --json >/tmp/out.json
check "perftest's own output is read" says '.runs[0] | [.device, .mtu, .loopback, .best.size, .best.iterations]' '["rxe0",1024,true,65536,50]'

rdmatune --demo export frr >/tmp/frr.conf
check "vtysh accepts the leaf's configuration" vtysh -C -f /tmp/frr.conf
sed -i 's/remote-as external/remote-as outside/' /tmp/frr.conf
check "and refuses a spoiled one" ends 2 'Unknown command' vtysh -C -f /tmp/frr.conf
