//! Runs `conformance.json` through any interface, and judges the records in one place.

mod judge;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Mutex;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use verbatim_sync::{Command, Limit, Link, Options, Record, StreamName};

use crate::frontend::{Frontend, LOCAL, bash, link};
use crate::lab::{Lab, SHELLS};

/// Most cases spend their time waiting.
const AT_ONCE: usize = 8;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Case {
    name: String,
    /// Hosts of [`Lab::standard`], or `local`. By default the two real servers and `local`.
    on: Option<Vec<String>>,
    run: Call,
    /// Part of the record, with the additions that [`judge`] makes.
    expect: Value,
    /// What stands in for that over the OpenSSH link, where `ssh` deals with the server.
    expect_on_openssh: Option<Value>,
    /// A line of shell that must succeed afterwards, given `$STDOUT`.
    then: Option<String>,
    /// Whether it is about what bash does as the login shell.
    #[serde(default)]
    needs_bash: bool,
}

impl Case {
    fn hosts(&self) -> Vec<&str> {
        let named = self.on.as_ref().map(|hosts| hosts.iter().map(String::as_str).collect());
        named.unwrap_or(vec!["openssh", "dropbear", LOCAL])
    }
}

/// One call, in terms that every interface has.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[allow(missing_docs)]
pub struct Call {
    pub ssh_config: PathBuf,
    /// `None` for a local helper.
    pub host: Option<String>,
    pub command: Option<String>,
    pub argv: Option<Vec<String>>,
    pub cwd: Option<String>,
    pub env: BTreeMap<String, String>,
    pub timeout_ms: Option<u64>,
    pub grace_ms: Option<u64>,
    pub linger_ms: Option<u64>,
    pub kill_group: bool,
    /// The head and the tail.
    pub stdout_limit: Option<[u64; 2]>,
    pub stderr_limit: Option<[u64; 2]>,
    pub spool_dir: Option<String>,
    /// How many bytes of noise a case wants on stdin, and the file that holds them.
    pub input_size: usize,
    pub input_file: Option<PathBuf>,
}

impl Call {
    /// The call for the Rust frontends.
    pub fn command(&self) -> Command {
        let mut command = self
            .command
            .as_ref()
            .map_or_else(|| Command::argv(self.argv.iter().flatten()), Command::shell);
        self.cwd.iter().fold(&mut command, Command::current_dir);
        self.spool_dir.iter().fold(&mut command, Command::spool_dir);
        self.env.iter().fold(&mut command, |command, (name, value)| command.env(name, value));
        self.timeout_ms.map(Duration::from_millis).into_iter().fold(&mut command, Command::timeout);
        self.grace_ms.map(Duration::from_millis).into_iter().fold(&mut command, Command::grace);
        self.linger_ms.map(Duration::from_millis).into_iter().fold(&mut command, Command::linger);
        command.kill_group(self.kill_group);
        self.input_file
            .iter()
            .fold(&mut command, |command, path| command.input(std::fs::read(path).unwrap()));
        for (stream, limit) in
            StreamName::BOTH.into_iter().zip([self.stdout_limit, self.stderr_limit])
        {
            limit.into_iter().fold(&mut command, |command, [head, tail]| {
                command.limit(stream, Limit::new(head, tail))
            });
        }
        command
    }
}

/// Makes each call through a new client of a Rust frontend.
pub fn through(frontend: Frontend) -> impl Fn(&Call) -> Record + Sync {
    move |call| {
        let client = frontend.client(Options::new().ssh_config(&call.ssh_config));
        client.run(call.host.as_deref().unwrap_or(LOCAL), call.command())
    }
}

/// Runs every case on every host that it names, and panics with all the failures. `run` must make a
/// new client for each call. Returns each record's repeatable facts, to compare interfaces by.
pub fn check(lab: &Lab, run: impl Fn(&Call) -> Record + Sync) -> BTreeMap<String, Value> {
    let cases = cases();
    let runs = cases.iter().flat_map(|case| case.hosts().into_iter().map(move |host| (case, host)));
    check_runs(lab, runs, |_| {}, run)
}

/// Runs the cases of the host `openssh` under each login shell, in a directory and with a variable,
/// so that every one of them goes through that shell's set-up.
pub fn check_under_each_shell(lab: &Lab, run: impl Fn(&Call) -> Record + Sync) {
    let mut cases = cases();
    cases.retain(|case| case.hosts().contains(&"openssh") && !case.needs_bash);
    let runs = cases.iter().flat_map(|case| SHELLS.map(|shell| (case, shell)));
    let adapt = |call: &mut Call| {
        if let Some(line) = &mut call.command {
            *line = format!("exec {}", bash(line));
        }
        call.cwd.get_or_insert("/".into());
        call.env.insert("SHELL_CASE".into(), "1".into());
    };
    check_runs(lab, runs, adapt, run);
}

fn cases() -> Vec<Case> {
    let mut cases: Vec<Case> =
        serde_json::from_str(include_str!("../../conformance.json")).unwrap();
    for case in cases.iter_mut().filter(|_| link() == Link::OpenSsh) {
        case.expect = case.expect_on_openssh.take().unwrap_or(case.expect.take());
    }
    cases
}

fn check_runs<'a>(
    lab: &Lab,
    runs: impl Iterator<Item = (&'a Case, &'a str)> + Send,
    adapt: impl Fn(&mut Call) + Sync,
    run: impl Fn(&Call) -> Record + Sync,
) -> BTreeMap<String, Value> {
    let (runs, failures, facts) =
        (Mutex::new(runs), Mutex::new(Vec::new()), Mutex::new(BTreeMap::new()));
    let work = || {
        while let Some((case, host)) = { runs.lock().unwrap().next() } {
            let scratch = tempfile::tempdir_in(lab.path("work")).unwrap();
            let mut call = prepare(case, host, lab, scratch.path());
            adapt(&mut call);
            let (record, name) = (run(&call), format!("{} [{host}]", case.name));
            let faults = judge::faults(case, &call, &record, scratch.path());
            if !faults.is_empty() {
                failures
                    .lock()
                    .unwrap()
                    .push(format!("{name}: the command {record}\n  {}", faults.join("\n  ")));
            }
            // A master may or may not pass on what came just before a disconnect.
            let is_a_race =
                link() == Link::OpenSsh && case.expect["transport_error"]["code"] == "disconnected";
            let repeatable =
                if is_a_race { Value::Null } else { judge::repeatable(case, &call, &record) };
            facts.lock().unwrap().insert(name, repeatable);
        }
    };
    std::thread::scope(|scope| (0..AT_ONCE).for_each(|_| drop(scope.spawn(work))));
    let failures = failures.into_inner().unwrap();
    assert!(failures.is_empty(), "{}", failures.join("\n"));
    facts.into_inner().unwrap()
}

/// In a case, `$SCRATCH` stands for an empty directory that the command may write to.
fn prepare(case: &Case, host: &str, lab: &Lab, scratch: &std::path::Path) -> Call {
    lab.shell(&format!("chmod 777 {}", scratch.display()));
    let json =
        serde_json::to_string(&case.run).unwrap().replace("$SCRATCH", scratch.to_str().unwrap());
    let mut call = Call { ssh_config: lab.path("config"), ..serde_json::from_str(&json).unwrap() };
    if host != LOCAL {
        call.host = Some(host.into());
    } else if let Some(line) = call.command.take() {
        call.argv = Some(vec!["bash".into(), "-c".into(), line]);
    }
    if call.input_size > 0 {
        let path = call.input_file.insert(scratch.join("input"));
        std::fs::write(path, crate::noise(call.input_size)).unwrap();
    }
    call
}
