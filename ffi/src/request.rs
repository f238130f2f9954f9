//! The settings of a call.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use verbatim_sync::{Command, Destination, Lag, Limit, Pty, StreamName};

use crate::memory::copy_large;
use crate::settings::Setting;
use crate::status::{Outcome, Stop};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Use {
    Call,
    Terminal,
    Many,
}

pub struct CallSettings {
    pub destinations: Vec<Destination>,
    pub command: Command,
    pub pty: Pty,
    pub events: bool,
}

impl CallSettings {
    pub fn new(settings: &[Setting<'_>], purpose: Use) -> Outcome<Self> {
        let named =
            |name: &'static str| settings.iter().filter(move |setting| setting.name == name);
        let pipes = named("pipe_stdin").filter(|it| it.bytes != b"0");
        for (what, count) in
            [("command", named("command").count()), ("input", named("input").chain(pipes).count())]
        {
            if count > 1 {
                return Err(Stop::invalid(format_args!("the {what} is given more than once")));
            }
        }
        let command = match (named("command").next(), named("arg").next()) {
            (Some(line), None) => Command::shell(line.os()),
            (None, None) if purpose == Use::Terminal => Command::login_shell(),
            (None, _) => Command::argv(named("arg").map(Setting::os)),
            (Some(_), Some(_)) => {
                return Err(Stop::invalid("give either command or arg, not both"));
            }
        };
        let destinations = named("destination")
            .map(|it| it.text().map(Destination::new))
            .collect::<Outcome<_>>()?;
        let mut request = Self { destinations, command, pty: Pty::default(), events: true };
        if purpose != Use::Many && request.destinations.len() > 1 {
            return Err(Stop::invalid("a call has one destination"));
        }
        let mut limits = StreamName::BOTH.map(Limit::default_for);
        for setting in settings {
            let (command, pty) = (&mut request.command, &mut request.pty);
            let size = |limit: &mut Limit, part: fn(&mut Limit) -> &mut u64| {
                (*part(limit), limit.chosen) = (setting.number()?, true);
                Outcome::Ok(())
            };
            match (setting.name, purpose) {
                ("command" | "arg" | "destination", _) => {}
                ("cwd", _) => _ = command.current_dir(setting.os()),
                ("env", _) => {
                    let at = setting.bytes.iter().position(|&byte| byte == b'=');
                    let (name, value) = setting
                        .bytes
                        .split_at(at.ok_or_else(|| Stop::invalid("env must be NAME=VALUE"))?);
                    command.env(String::from_utf8_lossy(name), OsStr::from_bytes(&value[1..]));
                }
                ("input", _) => _ = command.input(copy_large(setting.bytes)),
                ("pipe_stdin", Use::Call) => _ = setting.flag()?.then(|| command.pipe_stdin()),
                ("timeout", _) => _ = command.timeout(setting.seconds()?),
                ("grace", _) => _ = command.grace(setting.seconds()?),
                ("linger", _) => _ = command.linger(setting.seconds()?),
                ("stdout_head", _) => size(&mut limits[0], |limit| &mut limit.head)?,
                // The default head is meant to hold all of stdout, so this alone chooses no cut.
                ("stdout_tail", _) => limits[0].tail = setting.number()?,
                ("stderr_head", _) => size(&mut limits[1], |limit| &mut limit.head)?,
                ("stderr_tail", _) => size(&mut limits[1], |limit| &mut limit.tail)?,
                ("stop_at_limit", _) => {
                    (limits[0].stop, limits[1].stop) = (setting.flag()?, setting.flag()?)
                }
                ("max_events", _) => _ = command.max_events(setting.number()?),
                ("digest", _) => _ = command.digest(setting.flag()?),
                ("spool_dir", _) => _ = command.spool_dir(setting.os()),
                ("cleanup", _) => _ = command.cleanup(setting.flag()?),
                ("kill_group", _) => _ = command.kill_group(setting.flag()?),
                ("events", Use::Call) => request.events = setting.flag()?,
                ("skip_when_lagging", Use::Call) => {
                    _ = command.lag(if setting.flag()? { Lag::Skip } else { Lag::Wait })
                }
                ("parallel" | "max_failures" | "live" | "record" | "retry", Use::Many) => {}
                ("term", Use::Terminal) => pty.kind = setting.text()?.into(),
                ("columns", Use::Terminal) => pty.dimensions.columns = setting.number()?,
                ("rows", Use::Terminal) => pty.dimensions.rows = setting.number()?,
                ("max_input", Use::Terminal) => pty.max_input = setting.number()?,
                _ if request.destinations.is_empty() && purpose != Use::Many => {
                    return Err(setting.unknown());
                }
                _ => {
                    let refined = request.destinations.drain(..).map(|it| refine(it, setting));
                    request.destinations = refined.collect::<Outcome<_>>()?;
                }
            }
        }
        for stream in StreamName::BOTH {
            request.command.limit(stream, limits[stream]);
        }
        Ok(request)
    }
}

fn refine(destination: Destination, setting: &Setting<'_>) -> Outcome<Destination> {
    Ok(match setting.name {
        "user" => destination.user(setting.text()?),
        "port" => destination.port(setting.number()?),
        "identity" => destination.identity(setting.os()),
        "jump" => destination.jump(setting.text()?),
        "option" => destination.option(setting.text()?),
        _ => return Err(setting.unknown()),
    })
}
