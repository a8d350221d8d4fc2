//! The plan for many nodes or many jobs: bands of nodes, each filled as far as it is taken.

use std::fmt::Write;

use duly_slurm::syntax::fold_hosts;
use maud::{Markup, html};

use super::gather::{Kind, Sheet};
use crate::pages::chart::DRAWN_WIDTH;
use crate::pages::visit::Visit;
use crate::pages::words;

const MOST_BANDS: usize = 25;
/// The present is a third of the way across, and so between two columns.
const COLUMNS: usize = 180;
/// These are in pixels.
const ALL_BANDS: f64 = 540.0;
const BETWEEN_BANDS: f64 = 4.0;

/// What each kind holds in each column.
type Band = [[f64; COLUMNS]; Kind::ALL.len()];

/// With its height.
pub(super) fn draw(visit: &Visit, sheet: &Sheet) -> (Markup, f64) {
    let count = sheet.rows.len();
    let mut sizes = (0..).flat_map(|power| [1, 2, 5].map(|it| it * 10_usize.pow(power)));
    let size = sizes.find(|size| size * MOST_BANDS >= count).unwrap_or(count);
    let bands = fill(sheet, size);
    let height = (ALL_BANDS / bands.len() as f64).floor().min(320.0);
    let whole = (height + BETWEEN_BANDS) * bands.len() as f64;
    let top = |band: usize| band as f64 * (height + BETWEEN_BANDS);
    let rows_of = |band: usize| band * size..count.min((band + 1) * size);
    let markup = html! {
        g { @for band in 0..bands.len() { rect.floor y=(top(band)) width="100%" height=(height) {} } }
        (sheet.axis.draw(&visit.zone, whole, true))
        svg.trace viewBox={ "0 0 " (DRAWN_WIDTH) " " (whole) } preserveAspectRatio="none" {
            @for (band, held) in bands.iter().enumerate() {
                @let capacity: u64 = rows_of(band).map(|row| sheet.capacity(row)).sum();
                @for (kind, outline) in stack(held, capacity as f64, (top(band), height)) {
                    g class=(kind.words().0) { path.work d=(outline) {} }
                }
            }
        }
        g { @for band in 0..bands.len() {
            @let nodes = fold_hosts(rows_of(band).map(|row| &sheet.node(row).name));
            @let label = match words::short(&nodes, 15) {
                label if label == nodes => label,
                _ => format!("{} +{}", words::short(&sheet.node(band * size).name, 10), rows_of(band).len() - 1),
            };
            a href=(visit.address.with("nodes", &nodes).without("page")) {
                title { (nodes) }
                text.side x="-10" y=(top(band) + height / 2.0 + 4.0) text-anchor="end" { (label) }
                rect.spot y=(top(band)) width="100%" height=(height) {}
            }
        } }
    };
    (markup, whole)
}

fn fill(sheet: &Sheet, size: usize) -> Vec<Band> {
    let mut bands = vec![[[0.0; COLUMNS]; Kind::ALL.len()]; sheet.rows.len().div_ceil(size)];
    for block in &sheet.blocks {
        let [from, until] =
            [block.from, block.until].map(|it| sheet.axis.part(it) * COLUMNS as f64);
        for amounts in block.amounts.chunk_by(|a, b| a.0 / size == b.0 / size) {
            let amount = amounts.iter().map(|it| it.1).sum::<u64>() as f64;
            let columns = bands[amounts[0].0 / size][block.kind as usize].iter_mut().enumerate();
            for (column, held) in columns.take(until.ceil() as usize).skip(from as usize) {
                *held += amount * (until.min(column as f64 + 1.0) - from.max(column as f64));
            }
        }
    }
    bands
}

/// The outline of each kind together with those beneath it, the uppermost first.
fn stack(band: &Band, capacity: f64, (top, height): (f64, f64)) -> Vec<(Kind, String)> {
    let (mut levels, mut outlines, floor) = ([0.0; COLUMNS], Vec::new(), top + height);
    for (kind, held) in Kind::ALL.into_iter().zip(band).filter(|it| it.1.iter().any(|it| *it > 0.0))
    {
        let (mut outline, mut last) = (format!("M0 {floor}"), floor);
        for (column, (level, held)) in levels.iter_mut().zip(held).enumerate() {
            *level += held / capacity;
            let y = if *held > 0.0 {
                floor - (f64::min(*level, 1.0) * height * 2.0).round() / 2.0
            } else {
                floor
            };
            if y != last {
                _ = write!(outline, "H{:.1}V{y}", column as f64 * DRAWN_WIDTH / COLUMNS as f64);
                last = y;
            }
        }
        outlines.push((kind, format!("{outline}H{DRAWN_WIDTH}V{floor}Z")));
    }
    outlines.reverse();
    outlines
}
