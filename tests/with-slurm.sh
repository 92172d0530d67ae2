#!/usr/bin/env bash
# Runs a command with a one-node Slurm cluster on loopback, whose state is in a temporary directory.
# It needs root, and Debian's packages: apt-get install slurm-wlm munge
set -euo pipefail
PATH=$PATH:/usr/sbin
for program in munged slurmctld slurmd sbatch; do
  command -v $program >/dev/null || { echo "$program not found: install slurm-wlm and munge" >&2; exit 2; }
done
[ "$(id -u)" = 0 ] || { echo "slurmd needs root" >&2; exit 2; }

cluster_directory=$(mktemp -d)
chmod 755 "$cluster_directory"
daemon_pids=()
stop_cluster() {
  scancel --user=root 2>/dev/null || true
  kill "${daemon_pids[@]}" 2>/dev/null || true
  wait
  rm -rf "$cluster_directory"
}
export SLURM_CONF=$cluster_directory/slurm.conf
trap stop_cluster EXIT

host=$(hostname -s)
mkdir "$cluster_directory/state" "$cluster_directory/spool"
cat >"$SLURM_CONF" <<CONF
ClusterName=gfsbench
SlurmctldHost=$host(127.0.0.1)
SlurmctldPort=16817
SlurmdPort=16818
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser=root
AuthType=auth/munge
# A requeued job waits for its credential to expire, by default for two minutes.
AuthInfo=socket=$cluster_directory/munge.socket,cred_expire=5
StateSaveLocation=$cluster_directory/state
SlurmdSpoolDir=$cluster_directory/spool
SlurmctldPidFile=$cluster_directory/slurmctld.pid
SlurmdPidFile=$cluster_directory/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=sched_interval=1,batch_sched_delay=0
SlurmdParameters=config_overrides
MaxArraySize=3
NodeName=$host NodeAddr=127.0.0.1 CPUs=2
PartitionName=main Nodes=$host Default=YES MaxTime=INFINITE State=UP
PartitionName=hidden Nodes=$host Hidden=YES MaxTime=INFINITE State=UP
CONF

(umask 077 && head -c 1024 /dev/urandom >"$cluster_directory/munge.key")
munged --foreground --key-file "$cluster_directory/munge.key" --socket "$cluster_directory/munge.socket" \
  --pid-file "$cluster_directory/munged.pid" --seed-file "$cluster_directory/munge.seed" >"$cluster_directory/munged.log" 2>&1 &
daemon_pids+=($!)
sleep 1
slurmctld -D >"$cluster_directory/slurmctld.log" 2>&1 &
daemon_pids+=($!)
slurmd -D -N "$host" >"$cluster_directory/slurmd.log" 2>&1 &
daemon_pids+=($!)

for _ in $(seq 30); do
  if [ "$(sinfo --noheader --format=%T 2>/dev/null)" = idle ]; then
    "$@"
    exit
  fi
  sleep 1
done
tail "$cluster_directory"/*.log >&2
echo "Slurm did not start within 30 s" >&2
exit 1
