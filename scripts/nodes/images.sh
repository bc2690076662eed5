# shellcheck shell=bash disable=SC2154 # dir and tools are the caller's
# Images made in seconds from this machine's own programs, as archives of one layer on stdout.

# add_program PATH: to /usr/bin of the image, with the libraries that it loads.
add_program() {
    local tree=$dir/image/tree library
    [[ -x $1 ]] || die "$1 is not a program"
    cp --dereference "$1" "$tree/usr/bin/${1##*/}"
    while read -r library; do
        if [[ $library == */ld-linux* ]]; then
            install -D "$library" "$tree$library"
        else
            cp --dereference "$library" "$tree/usr/lib/"
        fi
    done < <(ldd "$1" 2>/dev/null | grep -oE '/[^ ]+' || true)
}

begin_image() {
    local tree=$dir/image/tree
    rm -rf "$dir/image"
    mkdir -p "$tree"/{etc,run,tmp,usr/bin,usr/lib,var}
    chmod 1777 "$tree/tmp"
    ln -s usr/bin usr/lib "$tree"
    ln -s /run "$tree/var/run"
    add_program "$tools/nodes/bin/busybox"
}

# finish_image NAME ENTRYPOINT-JSON. A sanitized build's usual quarantine would pass a pod's limit.
finish_image() (
    cd "$dir/image" || exit
    tar --create --file layer.tar --owner 0 --group 0 --directory tree .
    jq --null-input --argjson entrypoint "$2" --arg architecture "$(dpkg --print-architecture)" \
        --arg layer "sha256:$(openssl dgst -sha256 -r layer.tar | cut -d' ' -f1)" '{
            os: "linux", $architecture, rootfs: {type: "layers", diff_ids: [$layer]},
            config: {Entrypoint: $entrypoint, User: "65532:65532",
                Env: ["PATH=/usr/bin", "ASAN_OPTIONS=quarantine_size_mb=8"]}}' >config.json
    jq --null-input --arg name "$1" \
        '[{Config: "config.json", RepoTags: [$name], Layers: ["layer.tar"]}]' >manifest.json
    tar --create manifest.json config.json layer.tar
    rm -rf "$dir/image"
)

write_pause_image() {
    begin_image
    finish_image localhost/pause:1 '["busybox", "sleep", "infinity"]'
}

# write_bare_image PROGRAM: as a distroless one, with no shell, no C library and no /tmp.
write_bare_image() {
    rm -rf "$dir/image"
    install -D "$1" "$dir/image/tree/${1##*/}"
    finish_image "localhost/${1##*/}:bare" "[\"/${1##*/}\"]"
}

# write_program_image NAME PROGRAM...
write_program_image() {
    local program
    begin_image
    for program in "$tools/nodes/usr/bin/tini" "$(command -v tofu)" "${@:2}"; do
        add_program "$program"
    done
    for program in $("$tools/nodes/bin/busybox" --list); do
        [[ -e $dir/image/tree/usr/bin/$program ]] || ln -s busybox "$dir/image/tree/usr/bin/$program"
    done
    finish_image "$1" '["/usr/bin/tini", "--", "/usr/bin/shardfleet"]'
}
