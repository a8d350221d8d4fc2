//! A comparison as one page, which has no script and loads nothing.

use duly_slurm::report::harmless;

use super::Table;
use super::plot::{self, Axis, Bar};
use crate::Stamp;
use crate::trial::metric::Unit;
use crate::trial::{Comparison, Entry, Metric, Moment};

const STYLE: &str = "
:root { color-scheme: light dark }
body { font: 15px/1.45 system-ui, sans-serif; max-width: 72rem; margin: 2rem auto; padding: 0 1rem }
h2 { font-size: 1.1rem; margin: 2rem 0 .5rem }
.plots { display: grid; grid-template-columns: repeat(auto-fill, minmax(min(26rem, 100%), 1fr)); gap: 1.2rem 2rem }
figure { margin: 0 }
figcaption { font-weight: 600 }
svg text { font-size: 12px; fill: currentColor }
polyline { fill: none; stroke-width: 1.8; stroke-linejoin: round }
.grid { stroke: #8884 }
.range { stroke: currentColor; stroke-width: 1.3 }
.key span { margin-right: 1.2rem; white-space: nowrap }
.key i { display: inline-block; width: .9em; height: .9em; margin-right: .35em }
.wide { overflow-x: auto }
table { border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { padding: .2rem 1.6rem .2rem 0; text-align: left; white-space: nowrap; border-bottom: 1px solid #8884 }
tbody th { font-weight: normal }
";

const WAIT_TICKS: [(f64, &str); 8] = [
    (1.0, "1 s"),
    (60.0, "1 min"),
    (600.0, "10 min"),
    (3600.0, "1 h"),
    (86_400.0, "1 d"),
    (604_800.0, "7 d"),
    (5_184_000.0, "60 d"),
    (86_400_000.0, "1000 d"),
];

/// For text, and for an attribute in double quotes.
pub(super) fn escape(text: &str) -> String {
    harmless(text)
        .replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;")
        .replace('"', "&quot;")
}

impl Comparison {
    pub fn html(&self) -> String {
        let names: Vec<_> = self.policies.iter().map(|it| escape(&it.name)).collect();
        let title = format!("Policies compared: {}", names.join(", "));
        let notes: String =
            self.notes().iter().map(|it| format!("<li>{}</li>", escape(it))).collect();
        let swatch = |(place, name)| {
            format!(r#"<span><i style="background:{}"></i>{name}</span> "#, plot::colour(place))
        };
        let key: String = names.iter().enumerate().map(swatch).collect();
        let plotted = [Metric::MeanWait, Metric::P99Wait, Metric::Slowdown, self.main_use()];
        let bars: String = plotted.into_iter().map(|it| self.bars(it)).collect();
        let (headline, legend) = (escape(&self.headline()), escape(&self.legend()));
        let (curves, tables) = (self.curves(), self.tables().iter().map(table).collect::<String>());
        format!(
            r#"<!doctype html>
<html lang="en"><head><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>{title}</title><style>{STYLE}</style></head><body>
<h1>{title}</h1>
<p>{headline}</p><ul>{notes}</ul>
<div class="plots">{bars}</div>
<p class="key">{key}</p>
<div class="plots">{curves}</div>
{tables}<p>{legend}</p>
</body></html>
"#
        )
    }

    fn main_use(&self) -> Metric {
        if self.workload.gpus > 0 { Metric::GpuUse } else { Metric::CpuUse }
    }

    fn bars(&self, metric: Metric) -> String {
        let bars: Vec<_> = (self.policies.iter())
            .map(|it| {
                let (value, interval) =
                    (metric.of(&it.figures).unwrap_or(0.0), it.intervals.get(&metric).copied());
                Bar { name: &it.name, value, interval, hint: metric.unit().show(value, interval) }
            })
            .collect();
        let most =
            bars.iter().map(|it| it.interval.map_or(it.value, |[_, high]| high.max(it.value)));
        let most = most.fold(0.0, f64::max);
        plot::bars(metric.label(), &Axis::linear(most, metric.unit().scale(most)), &bars)
    }

    fn curves(&self) -> String {
        let log = |seconds: f64| seconds.max(1.0).log10();
        let longest = self.policies.iter().map(|it| it.figures.max_wait_s).fold(60.0, f64::max);
        let count = WAIT_TICKS.partition_point(|(tick, _)| *tick < longest) + 1;
        let waits = Axis(
            WAIT_TICKS.iter().take(count).map(|(at, it)| (log(*at), (*it).to_owned())).collect(),
        );
        let percentiles = |entry: &Entry| {
            (0..)
                .zip(&entry.wait_percentiles_s)
                .map(|(at, it)| (log(*it), f64::from(at) / 100.0))
                .collect()
        };
        let (parts, series) =
            (Axis::linear(1.0, Unit::Part.scale(1.0)), self.policies.iter().map(percentiles));
        let started = plot::lines(
            "jobs that start within a time",
            &waits,
            &parts,
            &series.collect::<Vec<_>>(),
        );

        let moments = &self.policies[0].timeline;
        let at = |stamp: Stamp| stamp.0.0 as f64;
        let is_short = moments
            .first()
            .zip(moments.last())
            .is_some_and(|(a, b)| at(b.since) - at(a.since) < 4e8);
        let tick = |quarter: usize| {
            let since = moments.get(moments.len().saturating_sub(1) * quarter / 4)?.since;
            Some((
                at(since),
                since.timestamp().strftime(if is_short { "%m-%d %H:%M" } else { "%F" }).to_string(),
            ))
        };
        let dates = Axis((0..=4).filter_map(tick).collect());
        let over_time = |of: fn(&Moment) -> f64| -> Vec<Vec<_>> {
            let curve =
                |entry: &Entry| entry.timeline.iter().map(|it| (at(it.since), of(it))).collect();
            self.policies.iter().map(curve).collect()
        };
        let waiting = over_time(|it| it.jobs_waiting);
        let counts =
            Axis::linear(waiting.iter().flatten().map(|it| it.1).fold(1.0, f64::max), (1.0, ""));
        let used = over_time(|it| it.gpu_utilisation.unwrap_or(it.utilisation));
        started
            + &plot::lines("jobs waiting, over time (UTC)", &dates, &counts, &waiting)
            + &plot::lines(
                &format!("{}, over time (UTC)", self.main_use().label()),
                &dates,
                &parts,
                &used,
            )
    }
}

fn table(Table { title, rows }: &Table) -> String {
    let row = |cells: &Vec<String>, tag: &str| {
        let cell = |(column, text): (usize, &String)| {
            let tag = if column == 0 { "th" } else { tag };
            format!("<{tag}>{}</{tag}>", escape(text))
        };
        format!("<tr>{}</tr>\n", cells.iter().enumerate().map(cell).collect::<String>())
    };
    let (head, body) =
        (row(&rows[0], "th"), rows[1..].iter().map(|it| row(it, "td")).collect::<String>());
    let title = escape(title);
    format!(
        "<h2>{title}</h2><div class=\"wide\"><table><thead>{head}</thead><tbody>{body}</tbody></table></div>\n"
    )
}
