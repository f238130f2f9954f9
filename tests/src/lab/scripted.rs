//! An SSH server whose commands are scripts, for what sshd will not do on demand.
//!
//! A script is steps separated by `;`: `out TEXT`, `err TEXT`, `extended TEXT` (of an undefined
//! kind), `alternate COUNT`, `status NUMBER`, `signal NAME`, `signal-without-core NAME`, `eof`,
//! `close`, `disconnect TEXT`, `disconnect-soon`. The whole script `refuse` declines the request,
//! and `stall` never answers it.
//!
//! Any key logs in, except as `password`, `challenge` or `two-factor`, whose secret is `sesame`.

use std::borrow::Cow;
use std::sync::Arc;

use russh::keys::PrivateKey;
use russh::server::{
    Auth, ChannelOpenHandle, Config, Handler, Msg, Response, Session, VerifiedPublicKey,
};
use russh::{Channel, ChannelId, Disconnect, MethodKind, MethodSet, Sig};

pub(super) fn start(host_key: &str) -> u16 {
    let (listener, port) = super::listen();
    listener.set_nonblocking(true).unwrap();
    let mut config = Config::default();
    config.keys = vec![PrivateKey::from_openssh(host_key).unwrap()];
    config.auth_rejection_time = std::time::Duration::ZERO;
    let config = Arc::new(config);
    let serve = async move {
        let listener = tokio::net::TcpListener::from_std(listener).unwrap();
        while let Ok((stream, _)) = listener.accept().await {
            tokio::spawn(russh::server::run_stream(config.clone(), stream, Player::default()));
        }
    };
    std::thread::spawn(|| {
        tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(serve)
    });
    port
}

#[derive(Default)]
struct Player {
    has_shown_a_key: bool,
}

fn go_on_with(method: MethodKind, partial_success: bool) -> Auth {
    Auth::Reject { proceed_with_methods: Some(MethodSet::from(&[method][..])), partial_success }
}

impl Player {
    fn next_method(&self, user: &str) -> MethodKind {
        match user {
            "password" => MethodKind::Password,
            "challenge" => MethodKind::KeyboardInteractive,
            "two-factor" if self.has_shown_a_key => MethodKind::KeyboardInteractive,
            _ => MethodKind::PublicKey,
        }
    }

    fn judge(&self, user: &str, method: MethodKind, is_right: bool) -> Auth {
        if is_right && self.next_method(user) == method {
            Auth::Accept
        } else {
            go_on_with(self.next_method(user), false)
        }
    }
}

impl Handler for Player {
    type Error = russh::Error;

    async fn auth_none(&mut self, user: &str) -> Result<Auth, Self::Error> {
        Ok(go_on_with(self.next_method(user), false))
    }

    async fn auth_publickey(
        &mut self,
        user: &str,
        _: VerifiedPublicKey<'_>,
    ) -> Result<Auth, Self::Error> {
        self.has_shown_a_key = true;
        Ok(self.judge(user, MethodKind::PublicKey, true))
    }

    async fn auth_password(&mut self, user: &str, password: &str) -> Result<Auth, Self::Error> {
        Ok(self.judge(user, MethodKind::Password, password == "sesame"))
    }

    async fn auth_keyboard_interactive<'a>(
        &'a mut self,
        user: &str,
        _: &str,
        response: Option<Response<'a>>,
    ) -> Result<Auth, Self::Error> {
        Ok(match response {
            Some(mut answers) => self.judge(
                user,
                MethodKind::KeyboardInteractive,
                answers.next().is_some_and(|it| it == "sesame"),
            ),
            None => Auth::Partial {
                name: "".into(),
                instructions: "".into(),
                prompts: Cow::Owned(vec![("\x1b[2JCode: ".into(), false)]),
            },
        })
    }

    async fn channel_open_session(
        &mut self,
        _: Channel<Msg>,
        reply: ChannelOpenHandle,
        _: &mut Session,
    ) -> Result<(), Self::Error> {
        reply.accept().await;
        Ok(())
    }

    async fn exec_request(
        &mut self,
        id: ChannelId,
        script: &[u8],
        session: &mut Session,
    ) -> Result<(), Self::Error> {
        match script {
            b"refuse" => return session.channel_failure(id),
            b"stall" => return Ok(()),
            _ => session.channel_success(id)?,
        }
        for step in String::from_utf8_lossy(script).split(';') {
            let (verb, text) = step.trim().split_once(' ').unwrap_or((step.trim(), ""));
            match verb {
                "out" => session.data(id, text.to_owned())?,
                "err" => session.extended_data(id, 1, text.to_owned())?,
                "extended" => session.extended_data(id, 7, text.to_owned())?,
                "alternate" => {
                    for _ in 0..text.parse().unwrap() {
                        session.data(id, "o")?;
                        session.extended_data(id, 1, "e")?;
                    }
                }
                "status" => session.exit_status_request(id, text.parse().unwrap())?,
                "signal" | "signal-without-core" => session.exit_signal_request(
                    id,
                    Sig::Custom(text.into()),
                    verb == "signal",
                    "it crashed",
                    "en",
                )?,
                "eof" => session.eof(id)?,
                "close" => session.close(id)?,
                "disconnect" => session.disconnect(Disconnect::ByApplication, text, "en")?,
                "disconnect-soon" => {
                    let handle = session.handle();
                    tokio::spawn(async move {
                        tokio::time::sleep(std::time::Duration::from_millis(300)).await;
                        handle
                            .disconnect(Disconnect::ByApplication, "bye".into(), "en".into())
                            .await
                    });
                }
                _ => panic!("the script has an unknown step: {step}"),
            }
        }
        Ok(())
    }
}
