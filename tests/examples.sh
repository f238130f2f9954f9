#!/bin/sh
# Runs the examples against the lab, under verbatim-lab: examples.sh BUILD_DIR
set -eu
lab=$VERBATIM_LAB
port() { ssh -GT -F "$lab/config" "$1" | sed -n 's/^port //p'; }
expect() {
    wanted=$1
    shift
    "$@" | jq -ne "input | $wanted" >/dev/null || { echo "failed: $*" >&2; exit 1; }
}
echo "127.0.0.1 $(cat "$lab/host.pub")" > "$lab/plain_hosts"
for host in openssh scripted; do
    echo "[127.0.0.1]:$(port $host) $(cat "$lab/host.pub")" >> "$lab/plain_hosts"
done

for example in adopt adopt_async; do
    expect '.stdout.data == "aGkK" and .termination.exit_status == 3' \
        "$1/examples/$example" 127.0.0.1 "$(port openssh)" lab "$lab/id" "$lab/plain_hosts" 'echo hi; exit 3'
done
xcrypto() { go run -C bindings/go/examples ./xcrypto "127.0.0.1:$(port "$1")" lab "$lab/id" "$lab/plain_hosts" "$2"; }
expect '.stdout.data == "aGkK" and .termination.exit_status == 3' xcrypto openssh 'echo hi; exit 3'
expect '.termination.core_dumped and .termination.signal_message == "it crashed"' xcrypto scripted 'signal SEGV; close'

# shellcheck disable=SC2046
cc -Wall -Wextra -Werror ffi/examples/run.c $(pkg-config --cflags --libs verbatim) -o "$lab/shared"
# shellcheck disable=SC2046
cc ffi/examples/run.c $(pkg-config --cflags --libs --static verbatim | sed 's/-lverbatim/-l:libverbatim.a/') -o "$lab/static"
for program in shared static; do
    expect '. == 42' "$lab/$program" "$lab/config" openssh 'echo 42'
done
echo "examples: 6 passed, 0 failed"
