//! A line plot as SVG.

use crate::base::show::escape;

const WIDTH: f64 = 640.0;
const HEIGHT: f64 = 400.0;
const LEFT: f64 = 84.0;
const RIGHT: f64 = WIDTH - 28.0;
const TOP: f64 = 28.0;
const BOTTOM: f64 = HEIGHT - 56.0;

pub struct Plot<'a> {
    pub x_title: &'a str,
    pub y_title: &'a str,
    /// Labels that are all numbers lie on a scale; others are spread evenly.
    pub points: Vec<(String, f64)>,
    /// A dashed line at this x, with its caption.
    pub mark: Option<(f64, String)>,
}

/// Round numbers from 0 to at least `most`.
fn ticks(most: f64) -> Vec<f64> {
    let power = 10_f64.powf((most / 5.0).max(1.0).log10().floor());
    let steps = [1.0, 2.0, 5.0, 10.0].map(|factor| factor * power);
    let step = steps.into_iter().find(|step| step * 6.0 >= most).unwrap_or(most);
    (0..=(most / step).ceil().max(1.0) as u32).map(|count| f64::from(count) * step).collect()
}

impl Plot<'_> {
    pub fn svg(&self) -> String {
        let numbers: Option<Vec<f64>> =
            self.points.iter().map(|(label, _)| label.parse().ok()).collect();
        let places = (0..self.points.len()).map(|place| place as f64 + 0.5);
        let (xs, x_ticks, x_end): (_, Vec<_>, _) = match numbers {
            Some(xs) => {
                let ticks = ticks(xs.iter().copied().fold(0.0, f64::max));
                (
                    xs,
                    ticks.iter().map(|&tick| (tick, tick.to_string())).collect(),
                    ticks[ticks.len() - 1],
                )
            }
            None => {
                let labels = self.points.iter().map(|(label, _)| escape(label));
                (places.clone().collect(), places.zip(labels).collect(), self.points.len() as f64)
            }
        };
        let y_ticks = ticks(self.points.iter().map(|(_, y)| *y).fold(0.0, f64::max));
        let x = |value: f64| LEFT + (RIGHT - LEFT) * value / x_end;
        let y = |value: f64| BOTTOM - (BOTTOM - TOP) * value / y_ticks[y_ticks.len() - 1];

        let mut parts = vec![format!(
            r##"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {HEIGHT}" font-family="sans-serif" font-size="13" text-anchor="middle" fill="#222">
<rect width="{WIDTH}" height="{HEIGHT}" fill="#fff"/>
<text x="{}" y="{}">{}</text>
<text transform="translate(18 {}) rotate(-90)">{}</text>"##,
            (LEFT + RIGHT) / 2.0,
            HEIGHT - 12.0,
            escape(self.x_title),
            (TOP + BOTTOM) / 2.0,
            escape(self.y_title),
        )];
        for &tick in &y_ticks {
            let at = y(tick);
            let before = LEFT - 8.0;
            parts.push(format!(r##"<path d="M{LEFT} {at:.1}H{RIGHT}" stroke="#ddd"/><text x="{before}" y="{at:.1}" dy="4" text-anchor="end">{tick}</text>"##));
        }
        for (tick, label) in x_ticks {
            parts.push(format!(r#"<text x="{:.1}" y="{BOTTOM}" dy="20">{label}</text>"#, x(tick)));
        }
        if let Some((at, caption)) = self.mark.as_ref().filter(|(at, _)| *at <= x_end) {
            let at = x(*at);
            let caption = escape(caption);
            parts.push(format!(r##"<path d="M{at:.1} {TOP}V{BOTTOM}" stroke="#d55e00" stroke-dasharray="5 4"/><text x="{at:.1}" y="{TOP}" dy="-8" fill="#a84a00">{caption}</text>"##));
        }
        let points: Vec<_> =
            xs.iter().zip(&self.points).map(|(&at, (_, value))| (x(at), y(*value))).collect();
        let line: Vec<_> = points.iter().map(|(x, y)| format!("{x:.1},{y:.1}")).collect();
        parts.push(format!(
            r##"<polyline points="{}" fill="none" stroke="#0072b2" stroke-width="2"/>"##,
            line.join(" ")
        ));
        parts.extend(
            points.iter().map(|(x, y)| {
                format!(r##"<circle cx="{x:.1}" cy="{y:.1}" r="3" fill="#0072b2"/>"##)
            }),
        );
        parts.join("\n") + "\n</svg>\n"
    }
}
