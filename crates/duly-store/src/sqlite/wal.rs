//! Finds the damage that SQLite passes over in silence: a write-ahead log broken before its end,
//! and a database that has lost its tail. The layout is that of SQLite's file format document.

use std::collections::HashSet;
use std::fs::File;
use std::io::{BufReader, Read};

use rusqlite::Connection;

use super::files::{Files, size};
use super::schema::number;
use crate::error::{Fallible, Fault};

const HEADER_BYTES: usize = 32;
const FRAME_HEADER_BYTES: usize = 24;
/// With its lowest bit set if checksums read words as big-endian.
const MAGIC: u32 = 0x377f_0682;
/// SQLite never writes the page that holds this offset.
const LOCK_BYTE: u64 = 1 << 30;

/// The numbers of the pages in the log's committed transactions. Nobody may be writing it.
pub(super) fn logged_pages(files: &Files) -> Fallible<HashSet<u64>> {
    let mut pages = HashSet::new();
    let length = size(&files.wal)?.unwrap_or(0);
    if length <= HEADER_BYTES as u64 {
        return Ok(pages);
    }
    let mut log = BufReader::with_capacity(1 << 16, File::open(&files.wal)?);
    let mut header = [0; HEADER_BYTES];
    log.read_exact(&mut header)?;
    let [magic, _, page_bytes, _, salt @ .., sum_0, sum_1] = words::<8>(&header);
    let read_word = if magic & 1 == 1 { u32::from_be_bytes } else { u32::from_le_bytes };
    let mut sum = [sum_0, sum_1];
    if magic & !1 != MAGIC
        || page_bytes > 1 << 16
        || checksum([0, 0], &header[..24], read_word) != sum
    {
        return Err(Fault::damaged("its header is wrong"));
    }

    let mut frame = vec![0; FRAME_HEADER_BYTES + page_bytes as usize];
    let mut uncommitted = Vec::new();
    let mut first_broken = None;
    let mut follows_commit = false;
    for position in 1..=(length - HEADER_BYTES as u64) / frame.len() as u64 {
        log.read_exact(&mut frame)?;
        let [page, commit, frame_salt @ .., sum_0, sum_1] = words::<6>(&frame);
        let expected = checksum(sum, &frame[..8], read_word);
        sum = [sum_0, sum_1];
        let is_sound = frame_salt == salt
            && checksum(expected, &frame[FRAME_HEADER_BYTES..], read_word) == sum;
        match first_broken {
            // A crash tears only the last transaction, and no other is ever chained to a torn one.
            Some(broken) if is_sound && follows_commit => {
                return Err(Fault::Damaged(format!(
                    "frame {broken} fails its checksum, and later commits depend on it"
                )));
            }
            Some(_) => {}
            None if is_sound => {
                uncommitted.push(u64::from(page));
                if commit != 0 {
                    pages.extend(uncommitted.drain(..));
                }
            }
            None => first_broken = Some(position),
        }
        follows_commit = commit != 0;
    }
    Ok(pages)
}

/// Every page must be in the database's file or in its log.
pub(super) fn check_length(db: &Connection, files: &Files, logged: &HashSet<u64>) -> Fallible<()> {
    let page_bytes = number(db, "page_size")?.unsigned_abs();
    let pages = number(db, "page_count")?.unsigned_abs();
    let in_file = size(&files.database)?.unwrap_or(0) / page_bytes;
    let is_lost = |page: &u64| !logged.contains(page) && *page != LOCK_BYTE / page_bytes + 1;
    match (in_file + 1..=pages).find(is_lost) {
        Some(page) => Err(Fault::Damaged(format!("it is cut short, at page {page} of {pages}"))),
        None => Ok(()),
    }
}

fn words<const COUNT: usize>(bytes: &[u8]) -> [u32; COUNT] {
    let (chunks, _) = bytes.as_chunks();
    std::array::from_fn(|index| u32::from_be_bytes(chunks[index]))
}

fn checksum(mut sum: [u32; 2], bytes: &[u8], read_word: fn([u8; 4]) -> u32) -> [u32; 2] {
    for [first, second] in bytes.as_chunks().0.as_chunks().0 {
        sum[0] = sum[0].wrapping_add(read_word(*first)).wrapping_add(sum[1]);
        sum[1] = sum[1].wrapping_add(read_word(*second)).wrapping_add(sum[0]);
    }
    sum
}
