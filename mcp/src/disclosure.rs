//! Entering output in the journal before an agent is given it.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use anyhow::anyhow;
use tokio::time::{Instant, timeout_at};
use verbatim_async::view::Budgets;
use verbatim_audit::journal::Run;

use crate::calls::Tracked;
use crate::report::Report;
use crate::server::Server;

/// A report on `call`. Output that the journal does not take `by` that time is withheld.
pub async fn report(server: &Arc<Server>, call: &Tracked, shown: Budgets, by: Instant) -> Report {
    let mut report = Report::of(call, &server.masker, shown);
    let outcome_has_it = shown.stdout.max(shown.stderr) <= Run::LONGEST_EXCERPT;
    for result in report.results().iter_mut().filter(|it| !(it.state.is_final() && outcome_has_it))
    {
        if let Err(error) = enter(server, call, result.indices[0], result.output(), by).await {
            result.withhold_output(&error.to_string());
        }
    }
    report
}

/// Enters `text` as shown for the host at `index`, unless it is what was shown last.
pub async fn enter(
    server: &Arc<Server>,
    call: &Tracked,
    index: usize,
    text: String,
    by: Instant,
) -> anyhow::Result<()> {
    let mut hasher = DefaultHasher::new();
    text.hash(&mut hasher);
    let (hash, host) = (Some(hasher.finish()), call.status.borrow().hosts[index].clone());
    if text.is_empty() || host.shown == hash {
        return Ok(());
    }
    let (server, id) = (server.clone(), host.id);
    // A task of its own keeps its turn at the journal if we give up on it.
    let write =
        tokio::spawn(async move { server.journalling(move |it| it.shown(&id, &text)).await });
    let written =
        timeout_at(by, write).await.map_err(|_| anyhow!("the journal is busy; try again"))?;
    written?.map_err(|error| anyhow!("cannot write the journal: {error}"))?;
    call.status.send_modify(|status| status.hosts[index].shown = hash);
    Ok(())
}
