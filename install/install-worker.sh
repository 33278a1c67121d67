#!/usr/bin/env bash
# Makes this host a worker, as a systemd service. Packages have it on PATH as trimus-install-worker.
set -euo pipefail
umask 022
PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin
here=$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")
me=${0##*/}

usage() {
  cat <<END
Usage: $me [OPTION...] [JOIN LINE | -]
       $me --uninstall [--purge]

Sets up the account and the service, enrols this host, runs doctor and starts the worker. JOIN LINE is what
\`trimus worker invite\` prints; - reads it from stdin, which keeps its secret out of ps and sudo's log.

Run it again to upgrade or to change a setting. What you leave out stays as it is, the enrolment too, and the
worker is restarted, after its running tasks, only if something has changed.

  --name NAME       what to call the worker when it enrols (default: the host's name)
  --tag TAG         a tag, in place of those in worker.toml; may be repeated
  --config FILE     install this as /etc/trimus/worker.toml (default: the present one, else one sized to this host)
  --env NAME=VALUE  a variable for the service; may be repeated. NAME alone takes the value from here, and
                    NAME= removes it. HTTPS_PROXY, HTTP_PROXY and NO_PROXY are taken from here
  --user USER       run as this existing user, with their home and CLI logins (default: trimus-worker)
  --containers      grant the docker group and CAP_NET_ADMIN, which container runs need
  --no-containers   take them back
  --program FILE    the trimus-worker to install (default: the one that came with this script)
  --force           replace this host's enrolment
  --ignore-doctor   start although a row is broken. The worker offers only what holds
  --uninstall       drain the worker and remove the service. Its enrolment and settings stay
  --purge           with --uninstall: delete those too, and the account if this script made it

Example: trimus worker invite | ssh HOST sudo $me --tag region=eu
END
}

service=trimus-worker.service
account=trimus-worker
account_comment='Trimus worker'
state=/var/lib/trimus-worker
config_file=/etc/trimus/worker.toml
variables_file=/etc/trimus/worker.env
drop_ins=/etc/systemd/system/$service.d
applied_file=$drop_ins/applied.sha256
apparmor_profile=/etc/apparmor.d/trimus-worker
copied_program=/usr/local/bin/trimus-worker
copied_unit=/usr/local/lib/systemd/system/$service
copied_gpus_unit=/usr/local/lib/systemd/system/trimus-worker-gpus.service
copy_mark='# Copied here, with /usr/local/bin/trimus-worker, by install-worker.sh.'
setup_service=trimus-worker-setup.service
must_enrol_again=78 # The worker's exit status.

step() { printf '==> %s\n' "$*"; }

fail() {
  printf '%s: %s\n' "$me" "$1" >&2
  if (($# > 1)); then printf '%s\n' "${@:2}" >&2; fi
  exit 1
}

misuse() {
  printf '%s: %s\nSee %s --help.\n' "$me" "$1" "$me" >&2
  exit 2
}

name='' config='' user='' containers='' program=''
force=false ignore_doctor=false uninstall=false purge=false from_stdin=false
join_words=() tags=()
declare -A variables=()

# For one byte that is not UTF-8, systemd refuses a whole file, and logs the value.
is_one_line_of_text() { [[ $1 != *[[:cntrl:]]* ]] && LC_ALL=C.UTF-8 grep -qax '.*' <<<"$1"; }

take_variable() {
  local key=${1%%=*}
  [[ $key =~ ^[A-Za-z_][A-Za-z0-9_]*$ ]] || misuse "--env needs NAME=VALUE, with a name of letters, digits and _"
  [[ $key != TRIMUS_HOME ]] || misuse "the service keeps its state in $state; to move it, mount a disk there"
  if [[ $1 == *=* ]]; then
    variables[$key]=${1#*=}
  else
    variables[$key]=$(printenv "$key") || misuse "$key is not set here; sudo keeps it with --preserve-env=$key"
  fi
  is_one_line_of_text "${variables[$key]}" ||
    misuse "the value of $key has a line break, a control character or a byte that is not UTF-8"
}

take_option() {
  [[ -n $2 ]] || misuse "$1 needs a value"
  case $1 in
    --name) name=$2 ;;
    --tag) tags+=("$2") ;;
    --config) config=$2 ;;
    --env) take_variable "$2" ;;
    --user) user=$2 ;;
    --program) program=$2 ;;
    --fingerprint | --secret) join_words+=("$1" "$2") ;;
    *) misuse "unknown flag $1" ;;
  esac
}

parse_arguments() {
  local key
  for key in HTTPS_PROXY https_proxy HTTP_PROXY http_proxy NO_PROXY no_proxy; do
    if [[ -n ${!key:-} ]]; then take_variable "$key"; fi
  done
  while (($# > 0)); do
    case $1 in
      -h | --help) usage && exit ;;
      --containers) containers=yes ;;
      --no-containers) containers=no ;;
      --force) force=true ;;
      --ignore-doctor) ignore_doctor=true ;;
      --uninstall) uninstall=true ;;
      --purge) purge=true ;;
      --) ;;
      -) from_stdin=true ;;
      --*=*) take_option "${1%%=*}" "${1#*=}" ;;
      --name | --tag | --config | --env | --user | --program | --fingerprint | --secret)
        take_option "$1" "${2:-}"
        shift
        ;;
      -*) misuse "unknown flag $1" ;;
      *) join_words+=("$1") ;;
    esac
    shift
  done
  if ((${#tags[@]} > 0)); then take_variable "TRIMUS_WORKER_TAGS=$(IFS=, && echo "${tags[*]}")"; fi
  is_one_line_of_text "$name" || misuse "--name has a line break, a control character or a byte that is not UTF-8"
  if $purge && ! $uninstall; then misuse "--purge goes with --uninstall"; fi
  if ((${#join_words[@]} > 0)); then
    if $uninstall; then misuse "--uninstall takes no join line"; fi
    [[ ${join_words[*]} == *secret* ]] ||
      misuse "an argument is neither a flag nor a whole join line. Each tag needs a --tag of its own"
    if $from_stdin; then misuse "give the join line as arguments or on stdin, not both"; fi
  fi
}

is_enrolled() { [[ -e $state/worker/identity.json ]]; }
is_running() { systemctl --quiet is-active "$service"; }
property() { systemctl show --value --property "$1" "$service"; }

needs_join_line() { $from_stdin || $force || ! is_enrolled; }

# A worker that was refused is given a new line if there is one, and otherwise tried again.
read_join_line() {
  join_line=${join_words[*]}
  if [[ -n $join_line ]]; then return; fi
  needs_join_line || [[ $(property ExecMainStatus) == "$must_enrol_again" ]] || return 0
  if [[ -t 0 ]]; then
    read -r -p "Paste the line from \`trimus worker invite\`: " join_line || true
  else
    join_line=$(head -c 65536)
  fi
  [[ $join_line == *[![:space:]]* ]] || join_line=''
  if [[ -z $join_line ]] && needs_join_line; then
    fail "there is no join line; get one with \`trimus worker invite\`"
  fi
}

# Beside this script is a checkout, or the share/trimus of an installation or tarball.
find_files() {
  local candidate version
  unit=$here/systemd/$service
  [[ -f $unit ]] || unit=$here/../../lib/systemd/system/$service
  [[ -f $unit ]] || fail "$service is not beside this script; run it from a whole checkout, tarball or package"
  for candidate in "$here"/{../../bin,../build/release/bin}/trimus-worker {/usr,/usr/local}/bin/trimus-worker; do
    if [[ -z $program && -x $candidate ]]; then program=$candidate; fi
  done
  [[ -n $program ]] || fail "cannot find trimus-worker; build it, or name it with --program"
  program=$(readlink -m -- "$program")
  version=$("$program" --version 2>&1) || fail "$program does not run on this host:" "$version"
  [[ $version == "trimus-worker "* ]] || fail "$program is not trimus-worker"
  if [[ -e /usr/bin/trimus-worker && $program != /usr/bin/trimus-worker ]]; then
    fail "a package has installed /usr/bin/trimus-worker; run its trimus-install-worker, or remove it first"
  fi
}

check_request() {
  [[ -z $config || (-r $config && ! -d $config) ]] || fail "cannot read $config"
  if [[ -n $user && $user != "$account" ]]; then
    [[ $user =~ ^[A-Za-z_][A-Za-z0-9_.@-]*$ ]] || fail "--user needs a user's name"
    getent passwd "$user" >/dev/null || fail "there is no user $user"
    (($(id -u "$user") != 0)) || fail "the service does not run as root; leave --user out, or name another"
  fi
  if [[ $containers == yes ]] && ! getent group docker >/dev/null; then
    fail "there is no group docker; install Docker Engine before you ask for --containers"
  fi
}

# put MODE FILE: replaces the file with stdin in one step, so that a running worker keeps its program.
put() {
  install -D -m "$1" /dev/stdin "$2.part"
  mv -f "$2.part" "$2"
}

remove_copies() {
  if grep -qsxF "$copy_mark" "$copied_unit"; then rm -f "$copied_program" "$copied_unit" "$copied_gpus_unit"; fi
}

# The unit looks for its program in /usr/local/bin, then in /usr/bin.
install_program() {
  if [[ $program == /usr/bin/trimus-worker ]]; then
    remove_copies
    [[ ! -e $copied_program ]] || fail "$copied_program would run in place of the package's worker; remove it"
  elif [[ $program != "$copied_program" || ! -e $copied_unit ]]; then
    step "Copying $program to $copied_program"
    put 0755 "$copied_program" <"$program"
    { echo "$copy_mark" && cat "$unit"; } | put 0644 "$copied_unit"
    put 0644 "$copied_gpus_unit" <"${unit%/*}/${copied_gpus_unit##*/}"
  fi
}

install_apparmor_profile() {
  grep -qsx 1 /proc/sys/kernel/apparmor_restrict_unprivileged_userns || return 0
  step "Loading the AppArmor profile that lets the worker make user namespaces"
  put 0644 "$apparmor_profile" <"$here/apparmor/trimus-worker"
  apparmor_parser --replace "$apparmor_profile"
}

quoted() {
  local text=${1//\\/\\\\}
  printf '"%s"' "${text//\"/\\\"}"
}

# In a unit file, % starts a specifier.
unit_word() { quoted "${1//%/%%}"; }

stop_worker() {
  if is_running; then
    step "Stopping the worker, once its running tasks have ended"
    resume_on_failure=true
  fi
  systemctl stop "$service"
}

choose_user() {
  local home
  if [[ $user == "$account" || (-z $user && ! -e $drop_ins/user.conf) ]]; then
    getent passwd "$account" >/dev/null || systemd-sysusers --inline "u $account - \"$account_comment\" $state"
    rm -f "$drop_ins/user.conf"
  elif [[ -n $user ]]; then
    home=$(getent passwd "$user" | cut -d : -f 6)
    printf '[Service]\nUser=%s\nEnvironment=%s\n' "$user" "$(unit_word "PATH=$home/.local/bin:$PATH")" |
      put 0644 "$drop_ins/user.conf"
  fi
}

choose_containers() {
  case $containers in
    yes)
      printf '%s\n' '[Service]' SupplementaryGroups=docker {AmbientCapabilities,CapabilityBoundingSet}=CAP_NET_ADMIN |
        put 0644 "$drop_ins/containers.conf"
      ;;
    no) rm -f "$drop_ins/containers.conf" ;;
  esac
}

# Lines that the host's owner wrote stay, and so does their order.
set_variables() {
  local key line text kept
  [[ -e $variables_file ]] || put 0600 "$variables_file" <<<"# Variables of $service, as NAME=VALUE."
  for key in "${!variables[@]}"; do
    line=
    if [[ -n ${variables[$key]} ]]; then line=$key=$(quoted "${variables[$key]}"); fi
    text=''
    while IFS= read -r kept || [[ -n $kept ]]; do
      if [[ $kept =~ ^[[:space:]]*${key}[[:space:]]*= ]]; then
        text+=${line:+$line$'\n'} line=''
      else
        text+=$kept$'\n'
      fi
    done <"$variables_file"
    printf %s "$text${line:+$line$'\n'}" | put 0600 "$variables_file"
  done
}

# Before the enrolment, which would otherwise write a file of its own in the state directory.
install_config() {
  local file sized
  if [[ -n $config ]]; then
    put 0644 "$config_file" <"$config"
    return
  fi
  for file in "$config_file" "$state/worker.toml"; do
    if [[ -e $file || -L $file ]]; then return; fi
  done
  step "Writing $config_file, with limits sized to this machine"
  sized=$("$program" sized-config) || fail "$program cannot size a worker.toml; give one with --config"
  put 0644 "$config_file" <<<"$sized"
}

# as_service WORD...: runs trimus-worker in a copy of the service, drop-ins and all, with our stdin.
as_service() {
  local word command=trimus-worker status=0
  for word in "$@"; do command+=" $(unit_word "${word//\$/\$\$}")"; done
  cat >"$scratch/in"
  : >"$scratch/out"
  {
    systemctl cat "$service"
    printf '%s\n' '' '[Service]' Type=oneshot Restart=no ExecStart= "ExecStart=$command" \
      "StandardInput=file:$scratch/in" "StandardOutput=append:$scratch/out" StandardError=inherit
  } | put 0644 "/run/systemd/system/$setup_service"
  systemctl daemon-reload
  systemctl start "$setup_service" 2>"$scratch/systemctl" || status=$?
  cat "$scratch/out"
  if ((status != 0)) && [[ ! -s $scratch/out ]]; then cat "$scratch/systemctl" >&2; fi
  return "$status"
}

enrol() {
  local flags=()
  if [[ -z $join_line ]]; then
    step "Keeping this host's enrolment${name:+, and so its name. --name counts only when it enrols}"
    return
  fi
  if [[ -n $name ]]; then flags+=("--name=$name"); fi
  if $force; then flags+=(--force); fi
  step "Enrolling"
  # Its advice is for a worker that is run by hand.
  as_service join - "${flags[@]}" <<<"$join_line" | sed '/^Start it with/d; /another trimus-worker is using/d' && return
  if is_running; then fail "this host is enrolled already. Leave the line out to keep that, or add --force"; fi
  fail "this host was not enrolled with that line"
}

examine() {
  step "Running doctor, as the service"
  if as_service doctor </dev/null || $ignore_doctor; then return; fi
  if is_running && grep -qE "BROKEN.*(owns the network|running worker's start)" "$scratch/out"; then
    step "Doctor needs the egress network, which the running worker holds"
    stop_worker
    if as_service doctor </dev/null; then return; fi
  fi
  fail "doctor found a fault. Mend it and run this again; the host needs no new join line." \
    "Container runs need --containers. To start with only what holds, add --ignore-doctor."
}

# Of all that the worker reads at its start.
settings_digest() {
  {
    systemctl cat "$service"
    cat "$program" "$variables_file"
    if [[ -e $config_file ]]; then cat "$config_file"; fi
  } | sha256sum
}

fail_with_log() {
  journalctl --quiet --no-pager --output cat --lines 10 --unit "$service" >&2 || true
  fail "$1. Its log is in: journalctl -u trimus-worker"
}

await_online() {
  local deadline=$((SECONDS + 60))
  until is_running && [[ $(property StatusText) == @(online|paused|draining)* ]]; do
    if ! is_running || ((SECONDS >= deadline)); then fail_with_log "the worker is not online"; fi
    sleep 0.2
  done
  step "The worker is $(property StatusText)"
}

start_worker() {
  local digest
  digest=$(settings_digest)
  systemctl --quiet enable "$service"
  if is_running && grep -qsxF "$digest" "$applied_file"; then
    step "Nothing has changed, so the worker goes on"
  else
    stop_worker
    step "Starting the worker"
    systemctl start "$service" || fail_with_log "the worker did not start"
    put 0600 "$applied_file" <<<"$digest"
  fi
}

# The settings and the copied program that a worker has started with are put back if the new ones fail.
save_settings() {
  [[ -e $applied_file ]] || return 0
  tar --create --absolute-names --ignore-failed-read --file "$scratch/saving.tar" \
    "$config_file" "$variables_file" "$drop_ins" "$copied_program" "$copied_unit" 2>/dev/null ||
    fail "cannot keep a copy of the present settings; is /run full?"
  mv "$scratch/saving.tar" "$scratch/saved.tar"
}

# It prints last, since the terminal may be what has gone.
clean_up() {
  local restored=false
  systemctl stop "$setup_service" 2>/dev/null || true
  systemctl reset-failed "$setup_service" 2>/dev/null || true
  rm -f "/run/systemd/system/$setup_service"
  if [[ -e $scratch/saved.tar ]]; then
    rm -f "$config_file" "$variables_file" "$drop_ins"/{user,containers}.conf
    tar --extract --absolute-names --file "$scratch/saved.tar"
    restored=true
  fi
  systemctl daemon-reload
  rm -rf "$scratch"
  if $resume_on_failure; then systemctl start --no-block "$service"; fi
  if $restored; then echo "The service's settings are as they were." >&2; fi
}

set_up() {
  find_files
  check_request
  read_join_line
  resume_on_failure=false
  scratch=$(mktemp -d /run/trimus-install-worker.XXXXXX)
  trap clean_up EXIT
  save_settings

  # Neither its key nor the owner of its files may change under a running worker.
  if is_running && { $force || [[ -n $user && $user != "$(property User)" ]]; }; then stop_worker; fi
  install_program
  install_apparmor_profile
  step "Setting up $service"
  choose_user
  choose_containers
  set_variables
  install_config
  systemctl daemon-reload
  enrol
  examine
  start_worker
  rm -f "$scratch/saved.tar"
  resume_on_failure=false
  await_online
}

# What is mounted there may be anybody's files.
check_purge() {
  local mounts
  mounts=$(findmnt --list --noheadings --output TARGET | grep -F "$(readlink -m "$state")/") || return 0
  fail "--purge would empty what is mounted in $state. Unmount it first:" "$mounts"
}

is_our_account() { [[ $(getent passwd "$account" | cut -d : -f 5,6) == "$account_comment:$state" ]]; }

tear_down() {
  if $purge; then check_purge; fi
  if [[ $(property LoadState) == loaded ]]; then
    stop_worker
    systemctl --quiet disable "$service"
    systemctl reset-failed "$service" 2>/dev/null || true
  fi
  remove_copies
  if cmp -s "$here/apparmor/trimus-worker" "$apparmor_profile"; then
    apparmor_parser --remove "$apparmor_profile" || true
    rm -f "$apparmor_profile"
  fi
  if $purge; then
    # The directory may be a disk of its own. Behind a link, only what a worker makes is known to be ours.
    if [[ -L $state ]]; then
      rm -rf "${state:?}"/{worker,agents,host-runs} "$state"
    elif [[ -d $state ]]; then
      find "$state" -mindepth 1 -delete
    fi
    rm -rf "$drop_ins" "$config_file" "$variables_file"
    rmdir "$state" /etc/trimus 2>/dev/null || true
    if is_our_account; then userdel "$account"; fi
    step "Removed the service, its enrolment and its settings. Tell the coordinator with: trimus worker remove NAME"
  else
    step "Removed the service. Its enrolment and settings stay, for the next install; --purge deletes them"
  fi
  systemctl daemon-reload
  if [[ -e /usr/bin/trimus-worker ]]; then step "The program is a package's: apt remove trimus-worker"; fi
}

parse_arguments "$@"
((EUID == 0)) || fail "this needs root; run it with sudo"
[[ -d /run/systemd/system ]] ||
  fail "systemd is not running here. Use \`trimus-worker join\` and \`trimus-worker run\` under your own supervisor"
exec {lock}>/run/trimus-install-worker.lock
flock --nonblock "$lock" || fail "another installation is under way on this host"
if $uninstall; then tear_down; else set_up; fi
