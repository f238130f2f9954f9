use std::sync::Arc;

use crate::config::key_file::Unlocked;
use crate::request::Prompter;
use crate::runtime::Executor;

/// What a login needs of its client.
#[derive(Clone, Copy)]
pub(crate) struct Context<'a> {
    pub executor: &'a Executor,
    pub prompter: Option<&'a Prompter>,
    pub unlocked: &'a Arc<Unlocked>,
}
