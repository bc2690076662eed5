# shellcheck shell=bash disable=SC2034
# What scripts/cluster agrees on with the two scripts that run inside its namespaces.
#
# The hub has the control plane and a bridge. Node N is a nested set of namespaces on that bridge,
# at 10.99.0.1N, with the pods 10.244.N.0/24. The hub has no route to anywhere else.

nodes=(1 2)
hub_address=10.99.0.1
services=10.96.0.0/16
controllers=(cpu cpuacct cpuset memory devices freezer blkio pids systemd)

view=/mnt # inside, this has bin/, debian/, scripts/ and state/
inner_path=$view/bin:$view/debian/usr/bin:$view/debian/usr/sbin:/usr/sbin:/usr/bin:/sbin:/bin

child_of() {
    local children
    children=$(<"/proc/$1/task/$1/children")
    echo "${children%% *}"
}

# has_own_namespace PID KIND
has_own_namespace() {
    [[ $(readlink "/proc/$1/ns/$2") != "$(readlink "/proc/self/ns/$2")" ]]
}

wait_until() {
    until "$@" &>/dev/null; do sleep 0.2; done
}

# Shows this namespace's own network devices and cgroups, each hierarchy as the machine has it.
mount_system() {
    local controller options
    mount -t tmpfs tmpfs /run
    mount -t sysfs sysfs /sys
    mount -t tmpfs tmpfs /sys/fs/cgroup
    for controller in "${controllers[@]}"; do
        options=$(cut -d: -f2 /proc/self/cgroup | grep -w "$controller")
        mkdir "/sys/fs/cgroup/$controller"
        mount -t cgroup -o "${options/name=/none,name=}" cgroup "/sys/fs/cgroup/$controller"
    done
}
