//! Programs that run other programs.

use super::script::{Script, Word};

/// After their own options, the next word is a program and the rest are its arguments.
const WRAPPERS: &str = "sudo doas pkexec run0 env nice ionice nohup setsid stdbuf time timeout \
    command builtin exec busybox toybox strace ltrace chrt unshare nsenter systemd-run sshpass \
    setpriv prlimit numactl fakeroot proxychains";

/// Their words are code for a shell, or a command whose place or arguments we cannot tell.
const SHELLS: &str = "sh bash dash ash ksh mksh zsh fish csh tcsh eval . source su runuser sg ssh \
    watch script trap alias xargs parallel flock chroot taskset at tmux screen";

/// Their words can be code in another language.
const INTERPRETERS: &str = "python perl ruby node php lua tclsh expect gawk mawk make gdb psql \
    mysql mariadb sqlite redis-cli mongosh vi vim view ex ed less more man";

/// With one of the verbs that follow, they run a command in a container or the like.
const HOSTERS: &str =
    "docker docker-compose podman nerdctl crictl ctr kubectl oc lxc incus pct ip machinectl";
const HOSTING_VERBS: [&str; 4] = ["exec", "run", "debug", "shell"];

/// Verbs of systemctl that do what the programs of their names do.
const POWER: &str = "reboot poweroff halt";

/// How deep code for a shell is read, in words of code for a shell.
const DEPTH: usize = 2;

fn is_among(list: &str, word: &Word) -> bool {
    let name = word.name();
    let unversioned = name.trim_end_matches(|it: char| it.is_ascii_digit() || it == '.');
    list.split(' ').any(|listed| listed == name || listed == unversioned)
}

pub fn runs_its_words(command: &[Word]) -> bool {
    holds_commands(command) || is_among(INTERPRETERS, &command[0])
}

fn holds_commands(command: &[Word]) -> bool {
    let has = |is_it: fn(&str) -> bool| command.iter().any(|word| is_it(&word.text));
    is_among(SHELLS, &command[0])
        || is_among(HOSTERS, &command[0]) && has(|word| HOSTING_VERBS.contains(&word))
        || command[0].name() == "find"
            && has(|word| word.starts_with("-exec") || word.starts_with("-ok"))
}

/// Whether a path as its first word is a script, which gets the other words.
pub fn takes_a_script(program: &Word) -> bool {
    is_among("sh bash dash ksh zsh python perl ruby node php", program)
}

fn is_a_wrapper(program: &Word) -> bool {
    is_among(WRAPPERS, program)
}

/// The words that may be a program, in order. One that follows an option may be its value instead.
/// The `bool` is true for a program that surely is the last.
pub fn programs(words: &[Word]) -> Vec<(usize, bool)> {
    let mut found = Vec::new();
    for (index, word) in words.iter().enumerate() {
        let is_a_setting = word.is_option() || word.is_amount() || word.text.contains('=');
        if index == 0 || !is_a_setting {
            let follows_an_option =
                index > 0 && words[index - 1].is_option() && words[index - 1].text != "--";
            let is_last = !is_a_wrapper(word) && !follows_an_option;
            found.push((index, is_last));
            if is_last {
                break;
            }
        }
    }
    found
}

/// Every command that a script can be seen to run, and whether it may run others too.
pub fn unwrap(script: &Script) -> (Vec<Vec<Word>>, bool) {
    let mut commands = Vec::new();
    let is_opaque = collect(script, DEPTH, &mut commands);
    (commands, is_opaque)
}

fn collect(script: &Script, depth: usize, commands: &mut Vec<Vec<Word>>) -> bool {
    /// Enough for any command that a person writes, and it keeps the work linear.
    const MOST: usize = 32;
    let mut is_opaque = false;
    for words in &script.commands {
        let programs = programs(words);
        is_opaque |= programs.len() > MOST;
        for command in programs.into_iter().take(MOST).map(|(index, _)| &words[index..]) {
            commands.push(command.to_vec());
            if command[0].name() == "systemctl" {
                let verb = command.iter().skip(1).find(|word| !word.is_option());
                commands.extend(
                    verb.filter(|verb| is_among(POWER, verb)).map(|verb| vec![verb.clone()]),
                );
            }
            // `env -S` splits a word into a command.
            let splits =
                command[0].name() == "env" && command.iter().any(|it| it.text.contains(' '));
            is_opaque |= splits || runs_its_words(command) || command[0].is_glob;
            if holds_commands(command) && depth > 0 && commands.len() < MOST * MOST {
                for start in 1..command.len().min(MOST) {
                    commands.push(command[start..].to_vec());
                    if command[start].text.contains([' ', ';', '\n']) {
                        collect(&Script::read(&command[start].text), depth - 1, commands);
                    }
                }
            }
        }
    }
    is_opaque
}
