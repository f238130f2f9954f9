//! Whether a command is allowed, asked about or denied, and by which rule.

mod pattern;
mod programs;
mod runners;
mod script;

use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use pattern::Pattern;
use programs::{Program, Reading};
use script::{Script, Word};

/// What the preset may read, before any `read` of the settings.
const LOGS_AND_FACTS: &str = "/var/log /etc/os-release /etc/hostname /etc/hosts /etc/resolv.conf \
    /etc/fstab /proc/cpuinfo /proc/diskstats /proc/loadavg /proc/mdstat /proc/meminfo /proc/mounts \
    /proc/pressure /proc/swaps /proc/uptime /proc/version /proc/vmstat";

#[derive(Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Approval {
    #[default]
    Ask,
    Allow,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Preset {
    None,
    ReadOnly,
}

/// A `[rules]` table.
#[derive(Clone, Default, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
pub struct Rules {
    #[serde(skip_serializing_if = "Option::is_none")]
    preset: Option<Preset>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    read: Vec<PathBuf>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    allow: Vec<Pattern>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    ask: Vec<Pattern>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    deny: Vec<Pattern>,
}

impl Rules {
    pub fn check(&self) -> Result<(), String> {
        if let Some(pattern) = self.allow.iter().find(|it| it.fits_any_program()) {
            return Err(format!(
                "the pattern {pattern} would allow any program; name one, or set approval = \"allow\""
            ));
        }
        let is_sound =
            |path: &&PathBuf| path.is_absolute() && !path.to_string_lossy().contains(['*', '?']);
        self.read.iter().find(|path| !is_sound(path)).map_or(Ok(()), |path| {
            Err(format!(
                "`read` takes whole paths from /, with no wildcard, and not {}",
                path.display()
            ))
        })
    }

    /// These and a host's `own`. Its preset, if it names one, takes the place of ours.
    pub fn with(&self, own: &Self) -> Self {
        let both = |list: fn(&Self) -> &Vec<Pattern>| {
            [list(own), list(self)].into_iter().flatten().cloned().collect()
        };
        Self {
            preset: own.preset.or(self.preset),
            read: [&self.read[..], &own.read].concat(),
            allow: both(|it| &it.allow),
            ask: both(|it| &it.ask),
            deny: both(|it| &it.deny),
        }
    }

    pub fn has_the_preset(&self) -> bool {
        self.preset == Some(Preset::ReadOnly)
    }

    pub fn is_empty(&self) -> bool {
        !self.allows_any() && !self.guards()
    }

    fn allows_any(&self) -> bool {
        self.has_the_preset() || !self.allow.is_empty()
    }

    fn guards(&self) -> bool {
        !self.ask.is_empty() || !self.deny.is_empty()
    }

    /// The rule that denies one of `commands`, or asks about it.
    fn guard(&self, commands: &[Vec<Word>]) -> Option<Ruling> {
        let find = |list: &'_ [Pattern], test: fn(&Pattern, &[Word]) -> bool| {
            list.iter()
                .find(|pattern| commands.iter().any(|it| test(pattern, it)))
                .map(Pattern::to_string)
        };
        let denied = find(&self.deny, Pattern::catches)
            .map(|it| (Effect::Deny, format!("the deny rule {it}")));
        let (effect, why) = denied
            .or_else(|| {
                Some((
                    Effect::Ask,
                    format!("the ask rule {}", find(&self.ask, Pattern::resembles)?),
                ))
            })
            .or_else(|| {
                Some((
                    Effect::Ask,
                    format!("it resembles the deny rule {}", find(&self.deny, Pattern::resembles)?),
                ))
            })?;
        Some(Ruling::new(effect, why))
    }

    /// The rules that allow each command of `script`, or why there are none.
    fn allowance(&self, script: &Script) -> Result<String, String> {
        if let Some(what) =
            script.unknown.or(script.extra).or(script.commands.is_empty().then_some("no command"))
        {
            return Err(format!("it has {what}"));
        }
        let mut rules = Vec::new();
        for command in &script.commands {
            let rule = self.allower(command)?;
            if !rules.contains(&rule) {
                rules.push(rule);
            }
        }
        Ok(rules.join(" and "))
    }

    fn allower(&self, command: &[Word]) -> Result<String, String> {
        let patterns = self.allow.iter().filter_map(|pattern| {
            Some(pattern.allows(command)?.map(|()| format!("the allow rule {pattern}")))
        });
        let preset =
            Program::of_the_system(&command[0]).filter(|_| self.has_the_preset()).map(|program| {
                let paths = Vec::from_iter(
                    LOGS_AND_FACTS.split(' ').map(PathBuf::from).chain(self.read.clone()),
                );
                program
                    .check(command, Reading::Preset(&paths))
                    .map(|()| "the preset \"read-only\"".into())
            });
        let best = patterns.chain(preset).min_by_key(Result::is_err);
        best.unwrap_or_else(|| Err(format!("nothing allows this use of {}", command[0].text)))
    }
}

/// For an agent, so that it can keep to what needs no card.
pub fn describe_the_preset() -> String {
    format!(
        "Allows pipelines and lists of these programs, with their usual options for looking: {}. They \
         may read files under a host's `read` paths, and under {LOGS_AND_FACTS}. Use whole paths, and \
         no cwd, stdin, variables, $(...) or redirection to a file.",
        Vec::from_iter(Program::names()).join(" ")
    )
}

/// What becomes of a call.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Effect {
    /// It runs, and no one is asked.
    Allow,
    /// A person is shown a card.
    Ask,
    /// It is refused.
    Deny,
}

/// An effect, and the rule behind it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Ruling {
    /// What becomes of the call.
    pub effect: Effect,
    /// By which rule, or why by none.
    pub why: String,
    /// Whether `/bin/sh` must run it, since the login shell might read other words in it than we did.
    pub needs_sh: bool,
}

impl Ruling {
    pub(crate) fn new(effect: Effect, why: impl Into<String>) -> Self {
        Self { effect, why: why.into(), needs_sh: false }
    }
}

impl fmt::Display for Ruling {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", ["allow", "ask", "deny"][self.effect as usize], self.why)
    }
}

/// What a call has besides its command. Each can change what the command does.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Setting {
    Plain,
    /// Input, a directory or a terminal.
    Altered,
    /// It types into the command, which is running.
    Keys,
}

/// All that the settings say about one host.
#[derive(Clone, Serialize)]
pub struct Policy {
    pub approval: Approval,
    /// Exact commands with a rule of their own.
    pub commands: BTreeMap<String, Approval>,
    #[serde(skip_serializing_if = "Rules::is_empty")]
    pub rules: Rules,
}

impl Policy {
    pub fn judge(&self, line: &str, setting: Setting) -> Ruling {
        let script = if self.rules.is_empty() { Script::default() } else { Script::read(line) };
        let (commands, is_opaque) =
            if self.rules.guards() { runners::unwrap(&script) } else { (Vec::new(), false) };
        if let Some(ruling) = self.rules.guard(&commands) {
            return ruling;
        }
        match self.commands.get(line) {
            Some(Approval::Ask) => return Ruling::new(Effect::Ask, "its line under [commands]"),
            Some(Approval::Allow) if setting == Setting::Plain => {
                return Ruling::new(Effect::Allow, "its line under [commands]");
            }
            _ => {}
        }
        let hidden = match setting {
            Setting::Keys => Some("keys for a terminal"),
            _ => script.unknown.or(is_opaque.then_some("a program that runs others")),
        };
        let hidden = hidden.filter(|_| self.rules.guards());
        if self.approval == Approval::Allow && hidden.is_none() {
            return Ruling::new(Effect::Allow, "approval = \"allow\"");
        }
        let allowance = match setting {
            Setting::Plain => self.rules.allowance(&script),
            _ => Err("it has input, a directory or a terminal".into()),
        };
        match (allowance, hidden.filter(|_| self.approval == Approval::Allow)) {
            (Ok(rule), _) => {
                Ruling { effect: Effect::Allow, why: rule, needs_sh: !Script::is_portable(line) }
            }
            (_, Some(what)) => Ruling::new(
                Effect::Ask,
                format!("the ask and deny rules cannot see through {what}"),
            ),
            (Err(why), _) if self.rules.allows_any() => {
                Ruling::new(Effect::Ask, format!("no rule allows it: {why}"))
            }
            _ => Ruling::new(Effect::Ask, Self::BY_DEFAULT),
        }
    }

    /// The reason for a card that needs no explaining.
    pub const BY_DEFAULT: &str = "approval = \"ask\"";
}
