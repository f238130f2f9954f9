#!/bin/sh
# Installs what dist/ holds outside the checkout, and runs a command with each. Needs verbatim-lab.
set -eu
checkout=$(cd "$(dirname "$0")/.." && pwd)
dist=$checkout/dist
mkdir "$VERBATIM_LAB/installs"
cd "$VERBATIM_LAB/installs"
cp ../config .
export CARGO_TARGET_DIR="$checkout/target/installs"
expect() {
    what=$1
    shift
    [ "$("$@")" = 42 ] || { echo "failed: $what" >&2; exit 1; }
    echo "works: $what"
}

mkdir prefix
tar -xzf "$dist"/verbatim-*-"$(uname -s)"-*.tar.gz -C prefix
expect 'the binary' prefix/bin/verbatim run -nF config openssh echo 42
grep -q '^\.TH verbatim-run' prefix/share/man/man1/verbatim-run.1
bash -c '. prefix/share/bash-completion/completions/verbatim && complete -p verbatim' >/dev/null

export PKG_CONFIG_PATH="$PWD/prefix/lib/pkgconfig"
# shellcheck disable=SC2046
cc "$checkout/ffi/examples/run.c" $(pkg-config --cflags --libs verbatim) -o from-c
expect 'the C library, through pkg-config' ./from-c config openssh 'echo 42'

mkdir from-go
tar -xzf "$dist"/verbatim-*-go.tar.gz
cat > from-go/main.go <<'END'
package main

import ("context"; "os"; "verbatim")

func main() {
	client, _ := verbatim.NewClient(verbatim.SSHConfig("../config"))
	record, _ := client.Run(context.Background(), "openssh", "echo 42")
	record.Stdout.WriteTo(os.Stdout)
}
END
printf 'module example\ngo 1.24\nrequire verbatim v0.0.0\nreplace verbatim => %s\n' "$PWD"/verbatim-*-go > from-go/go.mod
expect 'the Go module' go run -C from-go .

python3 -m venv venv
venv/bin/pip install --quiet "$dist"/*.whl
expect 'the wheel' venv/bin/python -c \
    'import verbatim_ssh; print(verbatim_ssh.Client("config").run("openssh", "echo 42").parse())'

cargo install --quiet --debug --locked --root from-git --git "file://$checkout" verbatim-ssh
expect 'cargo install, from git' from-git/bin/verbatim run -nF config openssh echo 42

# The packaged crates stand in for those of a registry.
mkdir crates .cargo
echo '[patch.crates-io]' > .cargo/config.toml
for crate in "$dist"/*.crate; do
    tar -xzf "$crate" -C crates
    name=$(basename "$crate" .crate)
    echo "${name%-*}.path = '$PWD/crates/$name'" >> .cargo/config.toml
done
cargo install --quiet --debug --root from-crates --path crates/verbatim-ssh-*
expect 'cargo install, from the crates' from-crates/bin/verbatim run -nF config openssh echo 42

# A frontend, the crates that a program needs beside it, and the line that makes a record.
depend() {
    cargo new --quiet --vcs none "uses-$1"
    printf 'verbatim-%s = "0"\n%s\n' "$1" "$2" >> "uses-$1/Cargo.toml"
    cat > "uses-$1/src/main.rs" <<END
use verbatim_$1::{Client, Options};

fn main() {
    let client = Client::with_options(Options::new().ssh_config("config"));
    print!("{}", $3.unwrap().stdout.text().unwrap());
}
END
    expect "verbatim-$1, as a dependency" cargo run --quiet --manifest-path "uses-$1/Cargo.toml"
}
depend sync '' 'client.run("openssh", "echo 42")'
depend async 'smol = "2"' 'smol::block_on(client.run("openssh", "echo 42"))'
