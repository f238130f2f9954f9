//! What an agent is told of the hosts, and of its calls.

use std::fmt::{self, Display};
use std::sync::Arc;

use serde::Serialize;
use serde_json::json;

use crate::calls::Tracked;
use crate::config::Config;
use crate::report::{clipped, state_name};
use crate::rules::{Policy, describe_the_preset};

#[derive(Serialize)]
pub struct Hosts<'a> {
    /// For the agent to pass on to a person.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    warnings: Vec<String>,
    hosts: Vec<Host<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    preset: Option<String>,
    default_timeout_seconds: f64,
    /// The file in which a person adds hosts.
    config: String,
}

#[derive(Serialize)]
struct Host<'a> {
    name: &'a str,
    #[serde(flatten)]
    policy: &'a Policy,
}

impl<'a> Hosts<'a> {
    pub fn of(config: &'a Config, warnings: Vec<String>) -> anyhow::Result<Self> {
        let host = |name: &'a String| Ok(Host { name, policy: config.policy(name)? });
        let hosts = config.hosts().iter().map(host).collect::<anyhow::Result<Vec<_>>>()?;
        Ok(Self {
            warnings,
            preset: hosts
                .iter()
                .any(|it| it.policy.rules.has_the_preset())
                .then(describe_the_preset),
            hosts,
            default_timeout_seconds: config.timeout(None)?.as_secs_f64(),
            config: config.path().display().to_string(),
        })
    }
}

impl Display for Hosts<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        json!(self).fmt(f)
    }
}

#[derive(Serialize)]
pub struct CallList {
    calls: Vec<Listed>,
}

#[derive(Serialize)]
struct Listed {
    call_id: String,
    state: String,
    success: Option<bool>,
    /// Neither is known of a call that an earlier server left.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    hosts: Vec<String>,
    #[serde(skip_serializing_if = "String::is_empty")]
    command: String,
}

impl CallList {
    pub fn of(calls: &[Arc<Tracked>]) -> Self {
        let listed = |call: &Arc<Tracked>| {
            let status = call.status.borrow();
            Listed {
                call_id: call.id.clone(),
                state: state_name(&status),
                success: status
                    .is_final()
                    .then(|| status.hosts.iter().all(|it| it.has_succeeded())),
                hosts: status
                    .hosts
                    .iter()
                    .map(|host| clipped(&host.name, 64))
                    .filter(|it| !it.is_empty())
                    .collect(),
                command: clipped(&call.title, 100),
            }
        };
        Self { calls: calls.iter().map(listed).collect() }
    }
}

impl Display for CallList {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.calls.is_empty() {
            return f.write_str("[no calls]");
        }
        self.calls.iter().try_for_each(|Listed { call_id, state, success, hosts, command }| {
            let result = success.map_or("", |it| if it { ", success" } else { ", no success" });
            match hosts.is_empty() {
                true => writeln!(f, "{call_id} {state}{result}, left by an earlier server"),
                false => writeln!(f, "{call_id} {state}{result} on {}: {command}", hosts.join(",")),
            }
        })
    }
}
