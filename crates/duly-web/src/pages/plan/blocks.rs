//! The plan with a row for each node, and a block for each job.

use std::ops::Range;

use duly_core::Span;
use maud::{Markup, html};

use super::gather::{Block, Holder, Sheet};
use super::pack::pack;
use crate::pages::chart::Unit;
use crate::pages::parts::node_address;
use crate::pages::visit::Visit;
use crate::pages::words;

const MOST_ROWS: usize = 64;
const MOST_PIECES: usize = 4000;
/// These are in pixels.
const ALL_ROWS: f64 = 540.0;
const LEAST_ROW: f64 = 20.0;
const MOST_FOR_ONE_CPU: f64 = 28.0;
const BETWEEN_ROWS: f64 = 4.0;
const LEAST_FOR_A_TAG: f64 = 13.0;
/// On a laptop's screen. A block with room for fewer than the least has only its id.
const LETTERS_ACROSS: f64 = 160.0;
const LEAST_LETTERS: usize = 8;
/// Further off than this, an end is that of a job with no limit.
const FORESEEABLE: Span = Span::days(3660);

/// A top and a height.
type Strip = (f64, f64);

pub(super) fn can_draw(sheet: &Sheet) -> bool {
    let pieces: usize = sheet.blocks.iter().map(|it| it.amounts.len()).sum();
    sheet.rows.len() <= MOST_ROWS && pieces <= MOST_PIECES
}

/// With its height.
pub(super) fn draw(visit: &Visit, sheet: &Sheet) -> (Markup, f64) {
    let (mut rows, mut next) = (Vec::new(), 0.0);
    for row in 0..sheet.rows.len() {
        let height = (ALL_ROWS / sheet.rows.len() as f64).floor();
        let height = height.min(sheet.capacity(row) as f64 * MOST_FOR_ONE_CPU).max(LEAST_ROW);
        rows.push((next, height));
        next += height + BETWEEN_ROWS;
    }
    let markup = html! {
        g { @for (row, (top, height)) in rows.iter().enumerate() {
            rect.floor y=(top) width="100%" height=(height) {}
            (side(sheet, row, (*top, *height)))
        } }
        (sheet.axis.draw(&visit.zone, next, true))
        g { @for (block, strips) in sheet.blocks.iter().zip(lay_out(sheet, &rows)) { (draw_block(visit, sheet, block, &strips)) } }
    };
    (markup, next)
}

/// A lone node has a scale.
fn side(sheet: &Sheet, row: usize, (top, height): Strip) -> Markup {
    let (name, capacity) = (&sheet.node(row).name, sheet.capacity(row) as f64);
    let is_alone = sheet.rows.len() == 1;
    html! {
        a href=(node_address(name)) tabindex="-1" {
            text.side x="-10" y=(if is_alone { -11.0 } else { top + height / 2.0 + 4.0 }) text-anchor="end" {
                (words::short(name, 12))
            }
        }
        @if is_alone {
            @for amount in Unit::Count.rules(capacity).into_iter().filter(|it| *it < capacity * 0.95) {
                text.side x="-10" y=((height * (1.0 - amount / capacity)).round()) text-anchor="end" { (words::count(amount as u64)) }
            }
            text.side x="-10" y="10" text-anchor="end" { (words::counted(capacity as u64, sheet.measure.noun())) }
        }
    }
}

/// Each block's strips. Rows fill from their floors.
fn lay_out(sheet: &Sheet, rows: &[Strip]) -> Vec<Vec<Strip>> {
    let mut strips = vec![Vec::new(); sheet.blocks.len()];
    let mut by_row = vec![(Vec::new(), Vec::new()); rows.len()];
    for (position, block) in sheet.blocks.iter().enumerate() {
        for &(row, amount) in &block.amounts {
            if block.kind.takes_whole_nodes() {
                strips[position].push(rows[row]);
            } else {
                by_row[row].0.push(position);
                by_row[row].1.push((block.from, block.until, amount));
            }
        }
    }
    for (row, (positions, wants)) in by_row.into_iter().enumerate() {
        let ((top, height), capacity) = (rows[row], sheet.capacity(row));
        let y = |amount: u64| top + height * (1.0 - amount as f64 / capacity as f64);
        let tenths = |pixels: f64| (pixels * 10.0).round() / 10.0;
        let strip = |it: Range<u64>| (tenths(y(it.end)), tenths(y(it.start) - y(it.end)));
        for (position, ranges) in positions.into_iter().zip(pack(capacity, &wants)) {
            strips[position].extend(ranges.into_iter().map(strip));
        }
    }
    strips
}

fn draw_block(visit: &Visit, sheet: &Sheet, block: &Block, strips: &[Strip]) -> Markup {
    let (axis, now, (class, kind)) = (sheet.axis, sheet.state.now(), block.kind.words());
    let (x, width) = (axis.x(block.from), axis.width(block.from, block.until));
    let is_ahead = block.from <= now && now < block.until && !block.kind.takes_whole_nodes();
    let (tag, owner) = match &block.holder {
        Holder::Job(id, spec) => {
            let tag = format!("{id} {}", words::telling_name(&spec.name));
            (tag.trim_end().to_owned(), format!(" ({})", spec.owner.name))
        }
        Holder::Other(words) => (words.clone(), String::new()),
    };
    let until = match block.until - now < FORESEEABLE {
        true => format!("to {}", visit.clock(block.until)),
        false => "on".to_owned(),
    };
    let amount = words::counted(block.amounts.iter().map(|it| it.1).sum(), sheet.measure.noun());
    let room = (width.0 * LETTERS_ACROSS) as usize;
    let label = match &block.holder {
        _ if room >= LEAST_LETTERS => Some(words::short(&tag, room)),
        Holder::Job(id, _) if id.len() < room => Some(id.clone()),
        _ => None,
    };
    let body = html! {
        title { (words::short(&tag, 80)) (words::short(&owner, 80)) "\n" (kind) ", " (amount) "\n" (visit.clock(block.from)) " " (until) }
        @for (top, height) in strips {
            rect.work x=(x) width=(width) y=(top) height=(height) rx="2" {}
            @if is_ahead {
                rect.work.ahead x=(axis.x(now)) width=(axis.width(now, block.until)) y=(top) height=(height) {}
            }
        }
        @if let Some(label) = &label {
            @for (top, height) in strips.iter().filter(|it| it.1 >= LEAST_FOR_A_TAG) {
                svg.tag.minor[width.0 < 0.25] x=(x) width=(width) y=(top) height=(height) {
                    text x="5" y=((height / 2.0 + 4.0).min(15.0)) { (label) }
                }
            }
        }
    };
    html! {
        @match &block.holder {
            // The table under the plan leads to the same jobs, and is quicker by keyboard.
            Holder::Job(id, _) => a class=(class) href={ "/jobs/" (id) } tabindex="-1" { (body) },
            Holder::Other(_) => g class=(class) { (body) },
        }
    }
}
