//! Scripts and environments, stored once under their hash.

use duly_core::BlobId;
use rusqlite::{Connection, OptionalExtension};

use crate::error::{Fallible, Fault};
use crate::{StoreError, blob_id};

pub(super) fn insert(db: &Connection, blobs: &[(BlobId, Vec<u8>)]) -> Fallible<()> {
    let mut insert =
        db.prepare_cached("INSERT OR IGNORE INTO blobs (hash, content) VALUES (?1, ?2)")?;
    for (id, content) in blobs {
        let is_new = insert.execute((&id.0, content))? == 1;
        if is_new && blob_id(content) != *id {
            return Err(Fault::refused(mismatch(*id)));
        }
    }
    Ok(())
}

pub(super) fn read(db: &Connection, id: BlobId) -> Fallible<Vec<u8>> {
    let mut select = db.prepare_cached("SELECT content FROM blobs WHERE hash = ?1")?;
    let content: Option<Vec<u8>> = select.query_row([&id.0], |row| row.get(0)).optional()?;
    let content = content.ok_or(StoreError::NoSuchBlob(id))?;
    if blob_id(&content) == id { Ok(content) } else { Err(Fault::Damaged(mismatch(id))) }
}

fn mismatch(id: BlobId) -> String {
    format!("the content of blob {} does not have that hash", blake3::Hash::from(id.0))
}
