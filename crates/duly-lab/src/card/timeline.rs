//! A job's life on one line.

use duly_core::Time;
use jiff::tz::TimeZone;

use super::Card;
use crate::Stamp;

const WIDTH: usize = 60;

impl Card {
    /// The line, its two ends and its key. There is none unless a start was promised or foreseen.
    pub(super) fn timeline(&self, zone: &TimeZone) -> Option<[String; 3]> {
        let marks = [
            ('P', "promised", self.promised),
            ('F', "predicted", self.prediction().map(|forecast| forecast.p50)),
            ('S', "planned", self.planned.filter(|_| self.slurm_predictions.is_none())),
        ];
        let marks: Vec<_> =
            marks.into_iter().filter_map(|(mark, word, it)| Some((mark, word, it?.0))).collect();
        let (submitted, until) = (self.submitted.0, self.ended.unwrap_or(self.as_of).0);
        let first = marks.iter().map(|it| it.2).min()?.min(submitted);
        let last = marks.iter().map(|it| it.2).max()?.max(until);
        let length = Some(i128::from((last - first).0)).filter(|length| *length > 0)?;
        let column = |time: Time| {
            (i128::from((time.clamp(first, last) - first).0) * (WIDTH as i128 - 1) / length)
                as usize
        };

        let mut line = [' '; WIDTH];
        line[column(submitted)..=column(until.max(submitted))].fill('.');
        for attempt in &self.attempts {
            let (started, ended) = (attempt.started.0, attempt.ended.unwrap_or(self.as_of).0);
            line[column(started)..=column(ended.max(started))].fill('=');
        }
        let mut key = vec![". waits".to_owned()];
        key.extend(self.started.map(|_| "= runs".to_owned()));
        for (mark, word, time) in marks {
            let cell = &mut line[column(time)];
            *cell = if " .=".contains(*cell) { mark } else { '*' };
            key.push(format!("{mark} {word}"));
        }
        key.extend(line.contains(&'*').then(|| "* several".to_owned()));
        let (first, last) = (Stamp(first).local(zone), Stamp(last).local(zone));
        let ends = format!("{first}{last:>0$}", WIDTH + 2 - first.len());
        Some([format!("|{}|", String::from_iter(line)), ends, key.join("  ")])
    }
}
