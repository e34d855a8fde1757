#!/usr/bin/env bash
# Usage: one_node_slurm.sh STATE_FOLDER COMMAND...
# Runs COMMAND beside a one-node SLURM. Start it as root under `unshare --net --mount --pid --fork`:
# the cluster then sees loopback alone, changes no file of the system, and ends with this script.
set -euo pipefail
state=$1
shift
[ $$ = 1 ] || { echo "Run this in namespaces of its own; see its header." >&2; exit 2; }

ip link set lo up
ip addr add 127.0.0.2/8 dev lo  # with one address only, 127.0.0.1 does not resolve
mkdir -p "$state"/{etc,controller,spool}
mount --bind "$state/etc" /etc/slurm  # the executor drops SLURM_CONF inside jobs
mount -t tmpfs -o mode=755 tmpfs /run
mkdir /run/munge

cat > /etc/slurm/slurm.conf <<CONF
ClusterName=test
SlurmctldHost=$(hostname -s)(127.0.0.1)
SlurmUser=root
StateSaveLocation=$state/controller
SlurmdSpoolDir=$state/spool
SlurmctldLogFile=$state/slurmctld.log
SlurmdLogFile=$state/slurmd.log
JobCompType=jobcomp/filetxt
JobCompLoc=$state/jobs.txt
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_Core_Memory
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmdParameters=config_overrides
MinJobAge=43200
NodeName=$(hostname -s) NodeAddr=127.0.0.1 CPUs=2 RealMemory=8000
PartitionName=main Nodes=ALL Default=YES State=UP
CONF

mungekey --create --keyfile /run/munge/key
munged --force --key-file /run/munge/key --log-file "$state/munged.log" --seed-file /run/munge/seed
slurmctld
slurmd
for _ in $(seq 60); do
    [ "$(sinfo --noheader --format %t)" = idle ] && break
    sleep 1
done
"$@"
