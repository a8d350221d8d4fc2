//! The thread that renews a leader's lease. It has its own connection, so no commit delays it.

use std::io;
use std::path::PathBuf;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use duly_store::{Lease, Standing};
use duly_wire::SocketFile;
use tokio::sync::watch;

use super::LEASE;
use super::termination::Termination;
use crate::runtime::Options;
use crate::runtime::tenure::{Hold, Rivals, Tenure};

const BETWEEN_RENEWALS: Duration = Duration::from_millis(500);
const BETWEEN_ROLL_CALLS: Duration = Duration::from_secs(2);

pub struct Keeper {
    socket: PathBuf,
    tenure: Tenure,
    /// Takes the socket once it is open. Dropping it ends the thread.
    sockets: mpsc::Sender<SocketFile>,
    thread: JoinHandle<Lease>,
}

impl Keeper {
    pub fn start(
        mut lease: Lease,
        epoch: u64,
        options: &Options,
        termination: Termination,
    ) -> io::Result<Self> {
        let ((hold, holds), (sockets, opened)) = (watch::channel(Hold::Sure), mpsc::channel());
        let (rivals, known_rivals) = watch::channel(Rivals::default());
        let own_addresses = options.listening.as_ref().map(|it| it.advertised.clone());
        let keep = move || {
            let (mut renewed, mut next_roll_call) = (Instant::now(), Instant::now());
            let mut own_socket = None;
            loop {
                if let Some(own) = &own_addresses
                    && *hold.borrow() == Hold::Sure
                    && Instant::now() >= next_roll_call
                    && let Ok(members) = lease.members()
                {
                    rivals.send_replace(rivals_among(&members, own));
                    next_roll_call = Instant::now() + BETWEEN_ROLL_CALLS;
                }
                match opened.recv_timeout(BETWEEN_RENEWALS) {
                    Ok(socket) => own_socket = Some(socket),
                    Err(RecvTimeoutError::Timeout) => {}
                    Err(RecvTimeoutError::Disconnected) => break,
                }
                // A leader that was paused as it began may wake, and put its socket in this one's place.
                let is_displaced = own_socket.as_ref().is_some_and(SocketFile::is_replaced);
                let asked = Instant::now();
                let standing = match lease.renew(epoch, LEASE) {
                    _ if is_displaced || termination.is_asked() => Hold::Lost,
                    Ok(true) => {
                        renewed = asked;
                        Hold::Sure
                    }
                    Ok(false) => Hold::Lost,
                    Err(_) if renewed.elapsed() < LEASE => continue,
                    Err(error) => {
                        if *hold.borrow() == Hold::Sure {
                            tracing::warn!("the lease cannot be renewed: {error}");
                        }
                        Hold::Lapsed
                    }
                };
                hold.send_if_modified(|it| {
                    *it != Hold::Lost && std::mem::replace(it, standing) != standing
                });
            }
            // If this fails, the lease runs out by itself.
            _ = lease.release(epoch);
            lease
        };
        let thread = thread::Builder::new().name("lease".into()).spawn(keep)?;
        let tenure = Tenure::leased(holds, known_rivals);
        Ok(Self { socket: options.layout.socket(), tenure, sockets, thread })
    }

    pub fn tenure(&self) -> Tenure {
        self.tenure.clone()
    }

    /// To be called once the socket is open.
    pub fn mind_socket(&self) {
        _ = self.sockets.send(SocketFile::at(&self.socket));
    }

    /// Lets a standby take over at once.
    pub fn resign(self) -> io::Result<Lease> {
        drop(self.sockets);
        self.thread.join().map_err(|_| io::Error::other("the lease's thread panicked"))
    }
}

/// Hosts are told of the standbys, so that they know where to look for the next leader.
fn rivals_among(members: &[Standing], own: &[String]) -> Rivals {
    let mut rivals = Rivals::default();
    for Standing { member, seen_ago, .. } in members {
        let addresses = member.address.iter().flat_map(|list| list.split(','));
        for address in addresses.filter(|it| own.iter().all(|own| own != it)) {
            rivals.addresses.push(address.into());
            rivals.has_standby_elsewhere |= *seen_ago < LEASE;
        }
    }
    rivals
}
