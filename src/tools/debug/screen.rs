//! The panes, laid out on a grid of cells; and that grid as text or as SVG.

use ratatui::buffer::Buffer;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};
use ratatui::style::{Color, Modifier, Style};
use ratatui::text::{Line, Span};
use ratatui::widgets::{Block, Borders, Clear, Paragraph, Widget, Wrap};

use super::Debugger;
use super::panes::{Pane, Tone, printable};
use crate::base::show::{escape, last_part};
use crate::engine::Thread;
use crate::runner::kernel::title;

const SMALLEST: (u16, u16) = (60, 18);
/// A line's number, a mark and 32 lanes.
const LANES_WIDTH: u16 = 38;
const KEYS: [&[(&str, &str)]; 2] = [
    &[
        ("s", "step"),
        ("n", "next"),
        ("j", "join"),
        ("d", "diverge"),
        ("y", "barrier"),
        ("c", "continue"),
        ("Shift", "backwards"),
    ],
    &[
        ("b", "break"),
        ("←→", "lane"),
        ("w", "warp"),
        ("[]", "block"),
        ("t", "type"),
        (":", "command"),
        ("?", "help"),
        ("q", "quit"),
    ],
];

/// What is on the screen besides the debugger's own state.
#[derive(Default)]
pub struct Overlay {
    /// The latest answer. One of several lines covers the panes, from the line `scroll` on.
    pub message: String,
    pub scroll: u16,
    pub is_error: bool,
    /// The command that is being typed.
    pub typed: Option<String>,
}

/// Each tone differs in more than its colour, or stands beside a mark.
fn style(tone: Tone) -> Style {
    match tone {
        Tone::Plain => Style::new(),
        Tone::Faint => Style::new().add_modifier(Modifier::DIM),
        Tone::Current => Style::new().fg(Color::Green).add_modifier(Modifier::BOLD),
        Tone::Pending => Style::new().fg(Color::Cyan),
        Tone::Changed => Style::new().fg(Color::Yellow).add_modifier(Modifier::BOLD),
        Tone::Alert => Style::new().fg(Color::Red).add_modifier(Modifier::BOLD),
    }
}

pub fn draw(debugger: &Debugger, overlay: &Overlay, buffer: &mut Buffer) {
    let area = buffer.area;
    if area.width < SMALLEST.0 || area.height < SMALLEST.1 {
        let text = format!("The debugger needs {}x{} cells. q quits.", SMALLEST.0, SMALLEST.1);
        return Paragraph::new(text).wrap(Wrap { trim: true }).render(area, buffer);
    }
    let spare = area.height.saturating_sub(24);
    let [header, body, message, keys] =
        Layout::vertical([Length(1), Fill(1), Length(1), Length(2)]).areas(area);
    let (values, rows) = match debugger.shows_variables() {
        true => (Pane::Variables, (9 + spare / 3).min(body.height / 2)),
        false => (Pane::Registers, 6 + spare / 4),
    };
    let [top, middle, bottom] =
        Layout::vertical([Fill(1), Length(rows), Length(4 + spare / 4)]).areas(body);
    let sides =
        Layout::horizontal([Fill(1), Length(LANES_WIDTH + area.width.saturating_sub(110) / 3)])
            .spacing(1);
    let [source, right] = sides.areas(top);
    let [memory, mut last] = sides.areas(bottom);
    let warp_rows = (debugger.launch().warps_per_block() as u16 + 1).min(right.height * 2 / 5);
    let [stack, warps] = Layout::vertical([Fill(1), Length(warp_rows)]).areas(right);

    let mut pane = |pane, area: Rect| {
        let contents =
            debugger.pane(pane, (area.width.into(), area.height.saturating_sub(1).into()));
        let title = Span::styled(
            format!("{} ", contents.title),
            Style::new().add_modifier(Modifier::BOLD).remove_modifier(Modifier::DIM),
        );
        let frame =
            Block::new().borders(Borders::TOP).border_style(style(Tone::Faint)).title(title);
        let line = |line: Vec<(String, Tone)>| {
            line.into_iter()
                .map(|(text, tone)| Span::styled(text, style(tone)))
                .collect::<Line<'_>>()
        };
        Paragraph::new(contents.lines.into_iter().map(line).collect::<Vec<_>>())
            .block(frame)
            .render(area, buffer);
    };
    // Where there is room for one, printed text gives way to an access that was just made.
    let has_output = !debugger.state.output.is_empty();
    if has_output && last.height >= 6 {
        let output;
        [last, output] = Layout::vertical([Fill(1), Fill(1)]).areas(last);
        pane(Pane::Output, output);
        pane(Pane::Access, last);
    } else {
        let has_access = debugger.state.trails[debugger.warp].access.is_some();
        pane(
            if debugger.has_just_accessed() || has_access && !has_output {
                Pane::Access
            } else {
                Pane::Output
            },
            last,
        );
    }
    for (which, area) in [
        (Pane::Source, source),
        (Pane::Stack, stack),
        (Pane::Warps, warps),
        (values, middle),
        (Pane::Memory, memory),
    ] {
        pane(which, area);
    }
    Paragraph::new(heading(debugger))
        .style(Style::new().add_modifier(Modifier::REVERSED))
        .render(header, buffer);
    let key = |&(key, does): &(&'static str, &str)| {
        [
            Span::styled(key, Style::new().add_modifier(Modifier::BOLD)),
            Span::styled(format!(" {does}  "), style(Tone::Faint)),
        ]
    };
    Paragraph::new(KEYS.map(|row| row.iter().flat_map(key).collect::<Line<'_>>()).to_vec())
        .render(keys, buffer);
    draw_overlay(debugger, overlay, (body, message), buffer);
}

fn heading(debugger: &Debugger) -> String {
    let launch = debugger.launch();
    let config = &debugger.launch().config;
    let place = debugger.state.block.as_ref().map_or("the launch has ended".into(), |block| {
        let warp = debugger.warp;
        let lane = debugger.lane;
        format!(
            "{}  (warp {warp}, lane {lane})",
            launch.thread_name(Thread { block: block.index(), warp, lane })
        )
    });
    let name: String = launch.function().display_name().chars().take(24).collect();
    format!(" {}  {place}", printable(&title(&name, config.grid, config.block)))
}

fn draw_overlay(
    debugger: &Debugger,
    overlay: &Overlay,
    (body, row): (Rect, Rect),
    buffer: &mut Buffer,
) {
    let findings = debugger.findings();
    let kernel = debugger.launch();
    let is_long =
        overlay.message.contains('\n') || overlay.message.chars().count() > row.width.into();
    let (text, tone) = match (&overlay.typed, findings.first(), debugger.path()) {
        (Some(typed), ..) => (format!(":{typed}█"), Tone::Plain),
        _ if is_long => ("↑↓ scroll; Esc closes this".into(), Tone::Faint),
        _ if !overlay.message.is_empty() => {
            (overlay.message.clone(), if overlay.is_error { Tone::Alert } else { Tone::Changed })
        }
        (_, Some(finding), _) => {
            (format!("{} (e explains): {}", finding.kind, finding.message), Tone::Alert)
        }
        // The source pane may be too narrow for it.
        (.., Some(_)) if debugger.shows_variables() => {
            (format!("next: {}", debugger.statement(debugger.site().pc)), Tone::Plain)
        }
        (.., Some(path)) => {
            let instruction = kernel.module.sources.compact(kernel.instruction(path.pc).span);
            let origin = kernel.module.origin(kernel.instruction(path.pc)).unwrap_or_default();
            (format!("next: {instruction}   {}", last_part(&origin)), Tone::Plain)
        }
        _ if debugger.is_at_end() => {
            ("c goes on to what follows the launch; C goes back".into(), Tone::Faint)
        }
        _ => (String::new(), Tone::Plain),
    };
    Span::styled(printable(&text), style(tone)).render(row, buffer);
    if is_long {
        let lines: Vec<_> =
            overlay.message.lines().map(|line| Line::from(printable(line))).collect();
        let rows: usize =
            lines.iter().map(|line| line.width().max(1).div_ceil(body.width.into())).sum();
        let height = (rows + 1).min(body.height.into()) as u16;
        let area = Rect { y: body.bottom() - height, height, ..body };
        Clear.render(area, buffer);
        let scroll = usize::from(overlay.scroll).min(rows + 1 - usize::from(height)) as u16;
        Paragraph::new(lines)
            .wrap(Wrap { trim: false })
            .scroll((scroll, 0))
            .block(Block::new().borders(Borders::TOP))
            .render(area, buffer);
    }
}

pub fn capture(debugger: &Debugger, (width, height): (u16, u16)) -> Buffer {
    let mut buffer = Buffer::empty(Rect::new(0, 0, width, height));
    draw(debugger, &Overlay::default(), &mut buffer);
    buffer
}

pub fn to_text(buffer: &Buffer) -> String {
    let rows = buffer.content.chunks(buffer.area.width.max(1).into());
    let row = |cells: &[ratatui::buffer::Cell]| {
        cells.iter().map(|cell| cell.symbol()).collect::<String>().trim_end().to_owned()
    };
    rows.map(row).collect::<Vec<_>>().join("\n")
}

/// A picture for slides, in the colours of a dark terminal.
pub fn to_svg(buffer: &Buffer) -> String {
    const CELL: (usize, usize) = (9, 19);
    const MARGIN: usize = 10;
    const PAPER: &str = "#14181f";
    let columns = usize::from(buffer.area.width.max(1));
    let rows = usize::from(buffer.area.height);
    let width = columns * CELL.0 + 2 * MARGIN;
    let height = rows * CELL.1 + 2 * MARGIN;
    let mut svg = format!(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" viewBox=\"0 0 {width} {height}\" width=\"{width}\" font-family=\"DejaVu Sans Mono, Menlo, Consolas, monospace\" font-size=\"15\">\n<rect width=\"{width}\" height=\"{height}\" rx=\"8\" fill=\"{PAPER}\"/>\n"
    );
    for (row, cells) in buffer.content.chunks(columns).enumerate() {
        let mut column = 0;
        let y = MARGIN + row * CELL.1;
        let is_lane = |cell: &ratatui::buffer::Cell| cell.symbol() == "█";
        for run in cells.chunk_by(|a, b| a.style() == b.style() && is_lane(a) == is_lane(b)) {
            let first = &run[0];
            let xs = (column..column + run.len()).map(|column| MARGIN + column * CELL.0);
            column += run.len();
            let mut ink = match first.fg {
                Color::Green => "#6fdc8c",
                Color::Cyan => "#6cb8e6",
                Color::Yellow => "#f5cf65",
                Color::Red => "#ff8a80",
                _ if first.modifier.contains(Modifier::DIM) => "#7d8794",
                _ => "#d9dee5",
            };
            let mut cover = |x: usize, width: usize, inset: usize| {
                svg += &format!(
                    "<rect x=\"{x}\" y=\"{}\" width=\"{width}\" height=\"{}\" fill=\"{ink}\"/>",
                    y + inset,
                    CELL.1 - 2 * inset
                );
            };
            if is_lane(first) {
                xs.for_each(|x| cover(x, CELL.0 - 1, 2));
                continue;
            } else if first.modifier.contains(Modifier::REVERSED) {
                cover(MARGIN + (column - run.len()) * CELL.0, run.len() * CELL.0, 0);
                ink = PAPER;
            }
            let letters = run.iter().zip(xs).filter(|(cell, _)| cell.symbol() != " ");
            let (text, xs): (String, Vec<_>) =
                letters.map(|(cell, x)| (escape(cell.symbol()), x.to_string())).unzip();
            let weight =
                if first.modifier.contains(Modifier::BOLD) { " font-weight=\"bold\"" } else { "" };
            if !text.is_empty() {
                svg += &format!(
                    "<text x=\"{}\" y=\"{}\" fill=\"{ink}\"{weight}>{text}</text>",
                    xs.join(" "),
                    y + 15
                );
            }
        }
        svg += "\n";
    }
    svg + "</svg>\n"
}
