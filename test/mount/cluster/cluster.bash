# Runs MooseFS as docs/cluster.md describes it: a master, three hosts that each store chunks on a volume,
# and client mounts. Each test has a network namespace with only a loopback interface, so the usual
# ports are free and nothing else can be reached.
# shellcheck disable=SC2034 # MNT, LOG and supervisor are read by the functions of helpers.bash

# A chunkserver needs an address outside 127.0.0.0/8, so the loopback interface gets these as well.
SUBNET=192.0.2
MASTER=$SUBNET.100

# MooseFS puts no new chunk on a host with 64 MiB or less to spare.
HOST_MIB=112
LEAVE_MIB=16

# The client then asks the master for every name and attribute.
UNCACHED=mfsattrcacheto=0,mfsentrycacheto=0,mfsdirentrycacheto=0,mfsnegentrycacheto=0
UNCACHED+=,mfsxattrcacheto=0,mfssymlinkcacheto=0

# The supervisors of what is running, by name. Each ends its program at the deadline.
declare -gA volumes=() servers=() clients=()

# on VOLUME COMMAND...: runs a function of helpers.bash for the volume at $WORK/VOLUME.
on() {
  local MNT=$WORK/$1 LOG=$WORK/$1.log supervisor=${volumes[$1]:-}
  "${@:2}"
}

# add_volume NAME SIZE [OPTION...]
add_volume() {
  local MNT=$WORK/$1 LOG=$WORK/$1.log supervisor
  mkdir -p "$MNT"
  start_daemon "$MNT" "$2" --foreground "${MOUNT_OPTIONS[@]}" "${@:3}"
  volumes[$1]=$supervisor
  cd "$WORK" || return 1
}

networked() {
  nsenter --net="$WORK/network" "$@"
}

# launch NAME COMMAND...: starts it in the namespace, and leaves its supervisor in $!.
launch() {
  nsenter --net="$WORK/network" timeout --foreground -s KILL "$DEADLINE" "${@:2}" \
    >"$WORK/$1.moosefs.log" 2>&1 3>&- &
}

# crash SUPERVISOR...: kills their programs with SIGKILL.
crash() {
  local pid
  for pid; do
    pkill -KILL -P "$pid" || true
  done
  (($# == 0)) || wait "$@" || true
} 2>/dev/null

# start_server NAME PROGRAM SETTING...: by default it would raise its priority above the other tests'.
start_server() {
  install -d -o mfs -g mfs "$WORK/$1.state"
  printf '%s\n' "DATA_PATH = $WORK/$1.state" 'NICE_LEVEL = 0' 'DISABLE_OOM_KILLER = 0' "${@:3}" \
    >"$WORK/$1.cfg"
  launch "$1" "$2" -f -n -c "$WORK/$1.cfg" start
  servers[$1]=$!
}

master_listens() {
  [[ $(networked ss -Hltn 'sport = 9421') ]]
}

# It restores lost copies without its usual minute's delay, and moves no chunk to even out the hosts.
start_master() {
  install -D -m 644 /var/lib/mfs/metadata.mfs.empty "$WORK/master.state/metadata.mfs"
  echo "$SUBNET.0/24 / rw,alldirs,admin,maproot=0:0" >"$WORK/exports.cfg"
  networked ip address add "$MASTER/32" dev lo
  start_server master mfsmaster "EXPORTS_FILENAME = $WORK/exports.cfg" 'REPLICATIONS_DELAY_INIT = 0' \
    'ACCEPTABLE_PERCENTAGE_DIFFERENCE = 10'
  eventually master_listens
}

# start_host NUMBER: the volume hostNUMBER, and a chunkserver that stores on it.
start_host() {
  local name=host$1 address=$SUBNET.$1
  add_volume "$name" "${HOST_MIB}M"
  install -d -o mfs -g mfs "$WORK/$name/chunks"
  echo "$WORK/$name/chunks" >"$WORK/$name.disks"
  networked ip address replace "$address/32" dev lo
  start_server "$name" mfschunkserver "MASTER_HOST = $MASTER" "BIND_HOST = $address" \
    "CSSERV_LISTEN_HOST = $address" "HDD_CONF_FILENAME = $WORK/$name.disks" \
    "HDD_LEAVE_SPACE_DEFAULT = ${LEAVE_MIB}MiB"
}

# lose_host NUMBER: neither its daemon nor its chunkserver has time to tell anyone.
lose_host() {
  local name=host$1
  crash "${volumes[$name]}" "${servers[$name]}"
  unset "volumes[$name]" "servers[$name]"
  exits 1 stat -f "$WORK/$name"
  matches "$said" 'Transport endpoint is not connected'
  on "$name" unmount
}

# mount_client NAME: mounts the pool at $WORK/NAME.
mount_client() {
  mkdir "$WORK/$1"
  launch "$1" mfsmount -f -H "$MASTER" -o "$UNCACHED,mfsnice=0,mfsallowoomkiller" "$WORK/$1"
  clients[$1]=$!
  eventually on "$1" is_mounted
}

# pool_has_hosts CLIENT COUNT: its size is that of so many volumes, less what each leaves unused.
pool_has_hosts() {
  between $(($(stat -f -c '%b * %S' "$WORK/$1"))) $(($2 * (HOST_MIB - LEAVE_MIB) * MIB)) \
    $(($2 * HOST_MIB * MIB))
}

# start_cluster CLIENT: also mounts the pool at $WORK/CLIENT, with two copies of every file.
start_cluster() {
  local host
  needs_root
  touch "$WORK/network"
  unshare --net="$WORK/network" ip link set lo up
  other_mounts+=("$WORK/network")
  start_master
  for host in 1 2 3; do
    start_host "$host"
  done
  mount_client "$1"
  eventually pool_has_hosts "$1" 3
  networked mfssetgoal 2 "$WORK/$1"
  networked mfssettrashtime 0 "$WORK/$1"
}

# Each layer goes before the one that it stands on. Every volume that is left must pass the usual checks.
stop_cluster() {
  local status=0 name
  cd "$WORK" || return 1
  for name in "${!volumes[@]}"; do
    [[ $name == host* ]] || on "$name" unmount_volume || status=1
  done
  crash "${clients[@]}" "${servers[@]}"
  for name in "${!clients[@]}"; do
    on "$name" unmount -l || status=1
  done
  for name in "${!volumes[@]}"; do
    [[ $name != host* ]] || on "$name" unmount_volume || status=1
  done
  for name in "${!volumes[@]}"; do
    on "$name" remove_leftovers || status=1
  done
  return "$status"
}

teardown() {
  local status=0
  if [[ -e $WORK/network ]]; then
    stop_cluster || status=1
    tail -n 8 "$WORK"/*.moosefs.log # bats shows this only if the test has failed
  fi
  teardown_volume || status=1
  return "$status"
}
