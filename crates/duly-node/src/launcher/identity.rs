//! Becoming a job's owner.

use std::ffi::CString;
use std::io;

use duly_core::User;
use nix::unistd::{self, Gid, Uid};

/// The owner's supplementary groups. This asks the name service, which may hang.
pub fn groups_of(owner: &User) -> io::Result<Vec<Gid>> {
    let gid = Gid::from_raw(owner.gid);
    if is_already(owner) {
        return Ok(vec![gid]);
    }
    match unistd::User::from_uid(Uid::from_raw(owner.uid.0)) {
        Ok(Some(entry)) => Ok(unistd::getgrouplist(&CString::new(entry.name)?, gid)?),
        // Name services differ in how they say that there is no such entry.
        Ok(None) | Err(nix::Error::ENOENT | nix::Error::ESRCH) => Ok(vec![gid]),
        Err(error) => Err(error.into()),
    }
}

/// An unprivileged agent has no choice of groups, so the uid is all that counts there.
fn is_already(owner: &User) -> bool {
    let uid = Uid::effective();
    uid.as_raw() == owner.uid.0 && (!uid.is_root() || Gid::effective().as_raw() == owner.gid)
}

/// Gives up every privilege that the owner lacks, for good, and checks that this has worked.
pub fn assume(owner: &User, groups: &[Gid]) -> io::Result<()> {
    if is_already(owner) {
        return Ok(());
    }
    let (uid, gid) = (Uid::from_raw(owner.uid.0), Gid::from_raw(owner.gid));
    unistd::setgroups(groups)?;
    unistd::setresgid(gid, gid, gid)?;
    unistd::setresuid(uid, uid, uid)?;
    let (uids, gids) = (unistd::getresuid()?, unistd::getresgid()?);
    let has_worked = [uids.real, uids.effective, uids.saved] == [uid; 3]
        && [gids.real, gids.effective, gids.saved] == [gid; 3]
        && unistd::getgroups()?.iter().all(|group| groups.contains(group))
        && (uid.is_root() || rustix::thread::capabilities(None)?.permitted.is_empty());
    if has_worked { Ok(()) } else { Err(io::Error::other("privileges remain")) }
}
