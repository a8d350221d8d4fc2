//! Small SVG plots. A policy has one colour in all of them, by its place.

use super::html::escape;

const WIDTH: f64 = 520.0;
const HEIGHT: f64 = 260.0;
/// Room for labels.
const LEFT: f64 = 64.0;
const NAMES: f64 = 130.0;
const RIGHT: f64 = 40.0;
const TOP: f64 = 12.0;
const BOTTOM: f64 = 28.0;
const BAR: f64 = 26.0;
const MOST_NAME_CHARS: usize = 18;

/// Okabe and Ito's, which readers with any common colour blindness can tell apart.
const COLOURS: [&str; 8] =
    ["#0072b2", "#e69f00", "#009e73", "#cc79a7", "#d55e00", "#56b4e9", "#777777", "#b8a800"];

pub(super) fn colour(place: usize) -> &'static str {
    COLOURS[place % COLOURS.len()]
}

/// It runs from its first tick to its last.
pub(super) struct Axis(pub Vec<(f64, String)>);

impl Axis {
    /// From 0 to at least `most`, in round multiples of `unit`.
    pub fn linear(most: f64, (unit, suffix): (f64, &str)) -> Self {
        let most = if most > 0.0 { most / unit } else { 1.0 };
        let power = 10_f64.powf((most / 5.0).log10().floor());
        let step = [1.0, 2.0, 5.0].map(|it| it * power).into_iter().find(|it| it * 5.0 >= most);
        let step = step.unwrap_or(10.0 * power);
        let decimals = (-step.log10().floor()).max(0.0) as usize;
        let ticks = (0..=(most / step - 1e-9).ceil() as u32).map(|it| f64::from(it) * step);
        Self(ticks.map(|it| (it * unit, format!("{it:.decimals$}{suffix}"))).collect())
    }

    fn place(&self, value: f64, from: f64, to: f64) -> f64 {
        let [low, high] = [self.0.first(), self.0.last()].map(|it| it.map_or(0.0, |tick| tick.0));
        from + (to - from)
            * if high > low { ((value - low) / (high - low)).clamp(0.0, 1.0) } else { 0.0 }
    }
}

fn label(x: f64, y: f64, anchor: &str, text: &str) -> String {
    format!(r#"<text x="{x:.1}" y="{y:.1}" text-anchor="{anchor}">{}</text>"#, escape(text))
}

fn line(class: &str, [x1, y1, x2, y2]: [f64; 4]) -> String {
    format!(r#"<path class="{class}" d="M{x1:.1} {y1:.1}L{x2:.1} {y2:.1}"/>"#)
}

fn figure(title: &str, height: f64, x: &Axis, left: f64, body: &str) -> String {
    let tick = |(value, text): &(f64, String)| {
        let at = x.place(*value, left, WIDTH - RIGHT);
        line("grid", [at, TOP, at, height - BOTTOM]) + &label(at, height - 10.0, "middle", text)
    };
    let (title, ticks) = (escape(title), x.0.iter().map(tick).collect::<String>());
    format!(
        r#"<figure><figcaption>{title}</figcaption><svg role="img" aria-label="{title}" viewBox="0 0 {WIDTH} {height}">{ticks}{body}</svg></figure>"#
    ) + "\n"
}

pub(super) fn lines(title: &str, x: &Axis, y: &Axis, series: &[Vec<(f64, f64)>]) -> String {
    let up = |value| y.place(value, HEIGHT - BOTTOM, TOP);
    let mut body = String::new();
    for (value, text) in &y.0 {
        body += &line("grid", [LEFT, up(*value), WIDTH - RIGHT, up(*value)]);
        body += &label(LEFT - 6.0, up(*value) + 4.0, "end", text);
    }
    for (place, points) in series.iter().enumerate() {
        let point =
            |it: &(f64, f64)| format!("{:.1},{:.1} ", x.place(it.0, LEFT, WIDTH - RIGHT), up(it.1));
        let points: String = points.iter().map(point).collect();
        let dashes = if place < COLOURS.len() { "none" } else { "5 3" };
        body += &format!(
            r#"<polyline stroke="{}" stroke-dasharray="{dashes}" points="{points}"/>"#,
            colour(place)
        );
    }
    figure(title, HEIGHT, x, LEFT, &body)
}

pub(super) struct Bar<'a> {
    pub name: &'a str,
    pub value: f64,
    pub interval: Option<[f64; 2]>,
    /// For whoever points at it.
    pub hint: String,
}

pub(super) fn bars(title: &str, x: &Axis, bars: &[Bar]) -> String {
    let along = |value| x.place(value, NAMES, WIDTH - RIGHT);
    let mut body = String::new();
    for (place, bar) in bars.iter().enumerate() {
        let (middle, width) =
            (TOP + BAR * (place as f64 + 0.5), (along(bar.value) - NAMES).max(1.0));
        let name: String = bar.name.chars().take(MOST_NAME_CHARS).collect();
        body += &label(NAMES - 8.0, middle + 4.0, "end", &name);
        body += &format!(
            r#"<rect x="{NAMES}" y="{:.1}" width="{width:.1}" height="16" fill="{}"><title>{}</title></rect>"#,
            middle - 8.0,
            colour(place),
            escape(&bar.hint)
        );
        if let Some([low, high]) = bar.interval.map(|it| it.map(along)) {
            body += &line("range", [low, middle, high, middle]);
            body.extend([low, high].map(|at| line("range", [at, middle - 4.0, at, middle + 4.0])));
        }
    }
    figure(title, TOP + BOTTOM + BAR * bars.len() as f64, x, NAMES, &body)
}
