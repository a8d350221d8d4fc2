//! One term as the leader: the engine on a thread of its own, and a server in front of it.

use std::sync::{Arc, mpsc};
use std::{fs, io, thread};

use duly_core::{Change, Edit, Uid};
use duly_store::{Store, StoreError};
use duly_wire::Layout;
use duly_wire::host::Roll;
use tokio::signal::unix::{SignalKind, signal};

use super::auditor::{Auditor, Docket};
use super::collector::Collector;
use super::notifier::Notifier;
use super::ombudsman::Ombudsman;
use super::papers::Papers;
use super::service::Front;
use super::stepper::Stepper;
use super::surveyor::Surveyor;
use super::tenure::Tenure;
use super::tokens::Tokens;
use super::treasurer::Treasurer;
use super::warden::Warden;
use super::web::Web;
use super::{
    ControllerError, Options, Setup, forecaster, now, owner, reads, restoration, solitude,
};
use crate::{Answer, Call, Engine, EngineError, Input, Output};

/// Long reads run on these, and wait their turn beyond that.
const READING_THREADS: usize = 64;

#[derive(PartialEq, Eq)]
pub(super) enum End {
    Stopped,
    /// Another controller leads now.
    Replaced,
    /// No node reaches this one, and a standby is to try.
    Alone,
}

/// Gives the cluster the configuration and the accounts that the controller was started with.
pub(super) fn set_up(
    engine: &mut Engine<impl Store>,
    options: &Options,
) -> Result<(), ControllerError> {
    let Setup { cluster, policy, accounts } = options.setup.clone();
    let (is_new, changes) = (engine.state().policy_version() == 0, engine.changes());
    if is_new || !options.keep_stored_setup {
        let text = policy.text.clone();
        engine.configure(now(), &owner(), cluster, policy)?;
        let kept = engine.state().policy();
        if kept.text != text {
            tracing::warn!("the applied policy {:?} stays, in the place of the file's", kept.name);
        }
    }
    if !is_new && engine.changes() > changes {
        tracing::warn!(
            "the configuration that was given differs from the stored one, and replaces it"
        );
    }
    if let Some(time) = restoration::time_of_backup(&options.store)? {
        engine.note_restore(time);
    }
    if options.halted {
        engine.halt();
    }
    seed_accounts(engine, accounts)
}

pub(super) fn serve(
    engine: Engine<impl Store + Send + 'static>,
    options: Options,
    tenure: Tenure,
    web: Option<&Web>,
    on_ready: impl FnOnce(),
) -> Result<End, ControllerError> {
    let Options { layout, store, listening, retention, .. } = options;
    let caller = owner();
    let uid = caller.uid;
    let history = Arc::new(reads::Histories::new(store.clone()));
    write_pid(&layout)?;
    // A deposed leader that is only paused still holds the socket.
    let listen = if tenure.has_rivals() { duly_wire::listen_instead } else { duly_wire::listen };
    let listener = listen(&layout, if uid == Uid(0) { 0o666 } else { 0o600 })?;
    let (changed, changes) = mpsc::sync_channel(1);
    let (docket, (noted, news)) = (Docket::default(), mpsc::sync_channel(1));
    let (staged, stages) = mpsc::sync_channel(1);
    let (stepper, mailbox, published) =
        Stepper::new(engine, changed, (docket.clone(), noted), staged);
    let readings = Collector::start(&store, &layout, published.clone(), mailbox.clone())?;
    let warden = Warden {
        news: stages,
        published: published.clone(),
        store: store.clone(),
        mailbox: mailbox.clone(),
    };
    thread::Builder::new().name("warden".into()).spawn(|| warden.run())?;
    let (_keeping, term) = mpsc::channel();
    if let Some(retention) = retention {
        let store = store.clone();
        thread::Builder::new()
            .name("pruner".into())
            .spawn(move || super::pruner::run(term, store, retention))?;
    }
    let (_serving, term) = mpsc::channel();
    let surveyor = Surveyor {
        term,
        published: published.clone(),
        store: store.clone(),
        mailbox: mailbox.clone(),
    };
    thread::Builder::new().name("surveyor".into()).spawn(|| surveyor.run())?;
    let (states, engine_mailbox) = (published.clone(), mailbox.clone());
    let forecast = move || forecaster::run(changes, states, engine_mailbox, owner());
    thread::Builder::new().name("forecaster".into()).spawn(forecast)?;
    let auditor = Auditor {
        docket,
        news,
        published: published.clone(),
        store: store.clone(),
        mailbox: mailbox.clone(),
        caller: caller.clone(),
    };
    thread::Builder::new().name("auditor".into()).spawn(|| auditor.run())?;
    let papers = Papers { history: Arc::clone(&history), mailbox: mailbox.clone(), caller };
    let (_in_term, term) = mpsc::channel();
    let ombudsman = Ombudsman { term, published: published.clone(), store, papers: papers.clone() };
    thread::Builder::new().name("ombudsman".into()).spawn(|| ombudsman.run())?;
    let (_in_office, term) = mpsc::channel();
    let treasurer = Treasurer { term, published: published.clone(), papers: papers.clone() };
    thread::Builder::new().name("treasurer".into()).spawn(|| treasurer.run())?;
    let notifier = Notifier::start(&papers, &published)?;
    let tokens = Tokens::open(papers.clone())?;
    let front = Arc::new(Front::new(
        uid,
        mailbox.clone(),
        published.clone(),
        history,
        tenure.clone(),
        readings,
    ));
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .max_blocking_threads(READING_THREADS)
        .enable_all()
        .build()?;
    let stepper = thread::Builder::new().name("engine".into()).spawn(|| stepper.run(notifier))?;

    let mut end = End::Stopped;
    let end_of_turn = solitude::await_end_of_turn(&tenure, published, papers.clone());
    let served = runtime.block_on(async {
        let mut terminate = signal(SignalKind::terminate())?;
        let mut interrupt = signal(SignalKind::interrupt())?;
        let stop = async {
            tokio::select! {
                _ = terminate.recv() => {}
                _ = interrupt.recv() => {}
                () = front.engine_gone() => {}
                () = tenure.watch_over(&mailbox) => end = End::Replaced,
                () = end_of_turn => end = End::Alone,
                // With the socket gone, waiting clients know not to expect another controller.
                () = front.stopped() => return drop(fs::remove_file(layout.socket())),
            }
            front.hand_over();
        };
        let mut hosts = None;
        if let Some(listening) = listening {
            let (gate, roll) = front.listen(listening, papers).await?;
            hosts = Some((gate, roll as Arc<dyn Roll>));
        }
        let mut lead = web.map(Web::lead);
        let portal = front.portal(tokens, lead.as_ref().and_then(|it| it.url.clone()), &layout);
        if let Some(lead) = &mut lead {
            lead.serve(portal);
        }
        tracing::info!("serving the cluster in {}", layout.dir().display());
        on_ready();
        Ok::<_, ControllerError>(
            duly_wire::serve_with(listener, hosts, Arc::clone(&front), stop).await?,
        )
    });
    // While the store is still held, so that it cannot be the next controller's.
    if tenure.is_sure() {
        _ = fs::remove_file(layout.controller_pid());
    }
    mailbox.close();
    runtime.shutdown_background();
    match stepper.join().map_err(|_| io::Error::other("the engine's thread panicked"))? {
        Err(EngineError::Store(StoreError::Deposed)) => end = End::Replaced,
        outcome => outcome?,
    }
    served.map(|()| end)
}

fn seed_accounts(engine: &mut Engine<impl Store>, edits: Vec<Edit>) -> Result<(), ControllerError> {
    if edits.is_empty() || engine.state().registry().version > 0 {
        return Ok(());
    }
    let call = Call::Change(Change::Registry { version: 0, edits });
    for output in engine.step(now(), vec![Input::Call { ticket: (), caller: owner(), call }])? {
        if let Output::Answer((), answer) = output
            && let Answer::Changed(Err(refusal)) = answer?
        {
            return Err(ControllerError::Accounts(refusal.to_string()));
        }
    }
    Ok(())
}

/// A reader finds the old pid or the new, never half of one.
fn write_pid(layout: &Layout) -> io::Result<()> {
    let path = layout.controller_pid();
    let draft = path.with_extension("pid.new");
    fs::write(&draft, format!("{}\n", std::process::id()))
        .and_then(|()| fs::rename(&draft, &path))
        .map_err(|cause| {
            io::Error::new(cause.kind(), format!("cannot write {}: {cause}", path.display()))
        })
}
