#!/usr/bin/env bash
# Runs `kirch submit` on a one-node Slurm of its own, on loopback, and compares the result with a local run's.
# Needs root and Debian's slurm-wlm and munge. Usage: slurm.sh KIRCH
set -euo pipefail
kirch=$(realpath "$1")
work=$(mktemp -d)
chmod 755 "$work"
trap 'kill $(jobs -p) 2>/dev/null; wait; rm -rf "$work"' EXIT
cd "$work"

export SLURM_CONF=$work/slurm.conf
cat > slurm.conf <<CONF
ClusterName=kirch
SlurmctldHost=localhost(127.0.0.1)
SlurmctldPort=16817
SlurmdPort=16818
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
AuthInfo=socket=$work/munge.socket
SlurmUser=root
StateSaveLocation=$work/state
SlurmdSpoolDir=$work/spool
SlurmctldPidFile=$work/slurmctld.pid
SlurmdPidFile=$work/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
ReturnToService=2
NodeName=localhost NodeAddr=127.0.0.1 CPUs=2
PartitionName=main Nodes=ALL Default=YES State=UP
CONF
mungekey --create --keyfile "$work/munge.key"
munged --foreground --force --key-file "$work/munge.key" --socket "$work/munge.socket" \
  --pid-file "$work/munge.pid" --seed-file "$work/munge.seed" > munged.log 2>&1 &

wait_until() {
  for _ in $(seq 600); do eval "$1" && return; sleep 0.2; done
  tail ./*.log
  echo "gave up waiting for: $1" >&2
  exit 1
}
wait_until '[ -S munge.socket ]'
slurmctld -D > slurmctld.log 2>&1 &
slurmd -D -N localhost > slurmd.log 2>&1 &
wait_until 'sinfo --noheader 2>/dev/null | grep -q idle'

# The names must pass through sbatch and a shell unharmed.
script="it's \$HOME 100%.kh"
cat > "$script" <<'KIRCH'
use std.graphs
param label = "none"
let M = mesh(letters, h = 0.05)
prior u on M ~ matern(range = 3, sd = 0.5)
observe o ~ normal(u(vertices(letters)), sd = 0.5)
study runs for trial in 1..12 {
  infer post { given o = simulate().o; using pcn(steps = 200_000, chains = 1) }
  record centre = mean(integral(post.u))
}
print label, runs
KIRCH
options=(--json --seed 3 --set 'label=$(touch pwned); "x"')
"$kirch" run "$script" "${options[@]}" > expected 2>/dev/null
drained='[ -z "$(squeue --noheader)" ]'

"$kirch" submit "$script" "${options[@]}" --tasks 3 --out whole -- --time=5 --comment=mine
squeue --noheader --format=%k | grep -q mine
wait_until "$drained"
cmp expected whole/*.out
[ "$(grep -l '4 combinations done' whole/*.checkpoint/shard-*.log | wc -l)" = 3 ]

array=$("$kirch" submit "$script" "${options[@]}" --tasks 3 --out cancelled | sed -n '1s/job \([0-9]*\):.*/\1/p')
wait_until "squeue --noheader --jobs ${array}_1 --states RUNNING | grep -q ."
sleep 0.5
scancel "${array}_1"
wait_until "$drained"
grep -q CANCELLED cancelled/*.checkpoint/shard-1.log
cmp expected cancelled/*.out

rm cancelled/*.out
"$kirch" submit "$script" "${options[@]}" --tasks 3 --out cancelled
wait_until "$drained"
cmp expected cancelled/*.out
[ ! -e pwned ]
echo "Slurm gives the local run's result, also after a task is cancelled"
