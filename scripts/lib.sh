# shellcheck shell=bash
# What the scripts share. Sourcing it puts the tools that scripts/setup installed on the PATH.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
tools=$(realpath -m "$root/.tools")
PATH=${KUBEBUILDER_ASSETS:+$KUBEBUILDER_ASSETS:}$PATH:$tools/bin

say() {
    if [[ -t 2 && -z ${NO_COLOR:-} ]]; then
        printf '\033[1m==> %s\033[0m\n' "$*" >&2
    else
        printf '==> %s\n' "$*" >&2
    fi
}

die() {
    echo "${0##*/}: $*" >&2
    exit 1
}

# Prints the comment at the top of the running script.
usage() {
    sed -n '2,/^[^#]/s/^# \?//p' "$0"
}

usage_error() {
    echo "${0##*/}: $*; see --help" >&2
    exit 2
}

have() {
    command -v "$1" >/dev/null
}

need() {
    local tool
    for tool; do
        have "$tool" || die "$tool is not installed; run scripts/setup"
    done
}

# retry SECONDS COMMAND...: until it succeeds. Shows its output only if it never does.
retry() {
    local deadline=$((SECONDS + $1)) output
    shift
    until output=$("$@" 2>&1); do
        if ((SECONDS > deadline)); then
            echo "$output" >&2
            return 1
        fi
        sleep 0.2
    done
}

# Prints N distinct TCP ports that nothing uses. They lie below the kernel's ephemeral range, so
# no outgoing connection takes one while its server starts or restarts.
free_ports() {
    local -A chosen=()
    local port
    while ((${#chosen[@]} < $1)); do
        port=$((10000 + RANDOM % 10000))
        grep -qs ":$(printf %04X "$port") " /proc/net/tcp /proc/net/tcp6 || chosen[$port]=1
    done
    printf '%s\n' "${!chosen[@]}"
}

# Configures one of CMakePresets.json into build-NAME/. WERROR=ON makes warnings errors.
configure_preset() {
    cmake -S "$root" --preset "$1" -DSHARDFLEET_WERROR="${WERROR:-OFF}" >/dev/null
}

build_preset() {
    say "Building in build-$1/"
    configure_preset "$1"
    (cd "$root" && cmake --build --preset "$1" -- --quiet)
}

build_shardfleet() {
    say "Building build/shardfleet"
    cmake -S "$root" -B "$root/build" >/dev/null
    cmake --build "$root/build" --target shardfleet --parallel "$(nproc)" >/dev/null
}

# --- Background processes. Each keeps NAME.log and NAME.pid in $dir, which the script sets.
dir=

# launch NAME COMMAND...: in a session of its own, so that Ctrl-C reaches only the script, which
# can then stop things in order. COMMAND must mention $dir.
launch() {
    local name=$1
    shift
    setsid "$@" </dev/null >>"$dir/$name.log" 2>&1 &
    echo $! >"$dir/$name.pid"
    disown
}

# $dir on its command line tells the process from one that has reused its id.
running() {
    local pid
    pid=$(cat "$dir/$1.pid" 2>/dev/null) && grep -qzF -- "$dir" "/proc/$pid/cmdline" 2>/dev/null
}

# launch_watchdog PID SCRIPT: runs `SCRIPT stop $dir` once that process has ended.
launch_watchdog() {
    # shellcheck disable=SC2016 # the inner shell expands these
    launch watchdog bash -c 'tail --pid="$1" -f /dev/null; rm "$3/watchdog.pid"; "$2" stop "$3"' \
        watchdog "$1" "$2" "$dir"
}

# It leads a process group, with its `tail`.
halt_watchdog() {
    if running watchdog; then kill -KILL -- "-$(<"$dir/watchdog.pid")" 2>/dev/null || true; fi
    rm -f "$dir/watchdog.pid"
}

# halt NAME [SIGNAL]: and wait until it is gone. The default is KILL.
halt() {
    if running "$1"; then kill "-${2:-KILL}" "$(<"$dir/$1.pid")" 2>/dev/null || true; fi
    while running "$1"; do sleep 0.02; done
    rm -f "$dir/$1.pid"
}
