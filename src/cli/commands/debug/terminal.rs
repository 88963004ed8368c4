//! The debugger on a full screen: keys in, cells out, and the terminal as it was afterwards.

use std::io;
use std::time::{Duration, Instant};

use ratatui::DefaultTerminal;
use ratatui::crossterm::event::{self, Event, KeyCode, KeyEvent, KeyEventKind, KeyModifiers};
use ratatui::crossterm::{cursor, execute, style, terminal};

use crate::base::cleanup;
use crate::base::cleanup::Cleanup;
use crate::tools::debug::screen::Overlay;
use crate::tools::debug::{Debugger, Reply, motion_for, screen};

/// How soon a long run says that it is running.
const TICK: Duration = Duration::from_millis(100);

/// The terminal is ours for as long as this lives.
struct FullScreen {
    _cleanup: Cleanup,
}

impl FullScreen {
    fn open() -> io::Result<(Self, DefaultTerminal)> {
        #[cfg(unix)]
        crate::cli::io::signals::watch_terminal();
        cleanup::uninterrupted(|| {
            let _cleanup = Cleanup::new(|_| {
                let _ = terminal::disable_raw_mode();
                // The main thread must draw nothing more.
                std::mem::forget(io::stdout().lock());
                Self::close();
            });
            // This also restores the terminal ahead of a panic's message.
            Ok((Self { _cleanup }, ratatui::try_init()?))
        })
    }

    fn close() {
        let _ = ratatui::try_restore();
        let _ = execute!(io::stdout(), cursor::Show);
    }
}

impl Drop for FullScreen {
    fn drop(&mut self) {
        Self::close();
    }
}

fn is_interrupt(key: &KeyEvent) -> bool {
    key.code == KeyCode::Char('c') && key.modifiers.contains(KeyModifiers::CONTROL)
}

fn next_key(wait: Duration) -> io::Result<Option<KeyEvent>> {
    Ok(match event::poll(wait)?.then(event::read).transpose()? {
        Some(Event::Key(key)) if key.kind != KeyEventKind::Release => Some(key),
        _ => None,
    })
}

/// Runs until the launch is left. Says whether the whole program is.
pub fn interact(debugger: &mut Debugger) -> io::Result<bool> {
    let (_full_screen, mut screen) = FullScreen::open()?;
    let has_quit = follow_keys(debugger, &mut screen);
    if screen.show_cursor().is_err() {
        // The terminal has gone away, and dropping this would panic on that.
        std::mem::forget(screen);
    }
    has_quit
}

fn follow_keys(debugger: &mut Debugger, screen: &mut DefaultTerminal) -> io::Result<bool> {
    let mut input = Input::default();
    loop {
        screen.draw(|frame| screen::draw(debugger, &input.overlay, frame.buffer_mut()))?;
        let key = match input.typed_ahead.pop_front() {
            Some(key) => key,
            // A resize ends the wait too.
            None if !event::poll(TICK)? => continue,
            None if let Some(key) = next_key(Duration::ZERO)? => key,
            None => continue,
        };
        let Some(command) = input.press(key, debugger) else { continue };
        let start = Instant::now();
        let mut has_spoken = false;
        let mut patience = |round: usize| {
            if start.elapsed() > TICK {
                has_spoken = true;
                let row = terminal::size().map_or(0, |(_, height)| height.saturating_sub(3));
                let text = format!("running, in round {round}; Ctrl-C or Esc interrupts");
                let clear = terminal::Clear(terminal::ClearType::CurrentLine);
                let _ = execute!(io::stdout(), cursor::MoveTo(0, row), clear, style::Print(text));
            }
            while let Ok(Some(key)) = next_key(Duration::ZERO) {
                if is_interrupt(&key) || key.code == KeyCode::Esc {
                    input.typed_ahead.clear();
                    return false;
                }
                input.typed_ahead.push_back(key);
            }
            true
        };
        let reply = debugger
            .execute(&command, &mut patience)
            .and_then(|reply| super::capture(reply, debugger));
        if has_spoken {
            screen.resize(screen.size()?.into())?;
        }
        input.overlay = match reply {
            // The memory pane itself shows that.
            Ok(Reply::Text(_)) if command.starts_with("x ") => Overlay::default(),
            Ok(Reply::Moved(message) | Reply::Text(message)) => {
                Overlay { message, ..Overlay::default() }
            }
            Ok(Reply::NextLaunch) => return Ok(false),
            Ok(_) => return Ok(true),
            Err(message) => Overlay { message, is_error: true, ..Overlay::default() },
        };
    }
}

#[derive(Default)]
struct Input {
    overlay: Overlay,
    /// The commands that were typed, and how far back among them the arrow keys are.
    history: Vec<String>,
    recalled: usize,
    last_motion: Option<String>,
    typed_ahead: std::collections::VecDeque<KeyEvent>,
}

impl Input {
    /// The command that a key completes.
    fn press(&mut self, key: KeyEvent, debugger: &mut Debugger) -> Option<String> {
        if self.overlay.typed.is_some() {
            return self.edit(key);
        }
        let covers_panes = self.overlay.message.contains('\n');
        match key.code {
            KeyCode::Up if covers_panes => {
                self.overlay.scroll = self.overlay.scroll.saturating_sub(1)
            }
            KeyCode::Down if covers_panes => {
                self.overlay.scroll =
                    (self.overlay.scroll + 1).min(self.overlay.message.lines().count() as u16);
            }
            _ => {
                self.overlay = Overlay::default();
                return self.command(key, debugger);
            }
        }
        None
    }

    fn command(&mut self, key: KeyEvent, debugger: &mut Debugger) -> Option<String> {
        let is_control = key.modifiers.contains(KeyModifiers::CONTROL);
        let command = match key.code {
            KeyCode::Char('c' | 'd') if is_control => "quit",
            KeyCode::Char(_) if is_control => return None,
            KeyCode::Char(letter) if let Some(motion) = motion_for(letter) => {
                return Some(self.last_motion.insert(motion).clone());
            }
            KeyCode::Enter => return self.last_motion.clone(),
            KeyCode::Left | KeyCode::Right => {
                return Some(debugger.neighbour_command("lane", key.code == KeyCode::Right));
            }
            KeyCode::Char(letter @ ('w' | 'W')) => {
                return Some(debugger.neighbour_command("warp", letter == 'w'));
            }
            KeyCode::Char(letter @ ('[' | ']')) => {
                return Some(debugger.neighbour_command("block", letter == ']'));
            }
            KeyCode::Char('m') => return debugger.memory_command(None),
            KeyCode::PageUp => return debugger.memory_command(Some(-8)),
            KeyCode::PageDown => return debugger.memory_command(Some(8)),
            KeyCode::Char('b') => "break",
            KeyCode::Char('t') => "type",
            KeyCode::Char('l') => "layout",
            KeyCode::Char('r') => "restart",
            KeyCode::Char('?' | 'h') => "help",
            KeyCode::Char('q') => "quit",
            code => {
                match code {
                    KeyCode::Up => debugger.move_cursor(-1),
                    KeyCode::Down => debugger.move_cursor(1),
                    KeyCode::Char('e') => self.overlay.message = debugger.explanation(),
                    KeyCode::Char(':') => {
                        (self.overlay.typed, self.recalled) = (Some(String::new()), 0)
                    }
                    _ => {}
                }
                return None;
            }
        };
        Some(command.into())
    }

    fn edit(&mut self, key: KeyEvent) -> Option<String> {
        let typed = self.overlay.typed.as_mut()?;
        match key.code {
            _ if is_interrupt(&key) || key.code == KeyCode::Esc => self.overlay.typed = None,
            KeyCode::Char('u') if key.modifiers.contains(KeyModifiers::CONTROL) => typed.clear(),
            KeyCode::Char(letter) => typed.push(letter),
            KeyCode::Backspace => drop(typed.pop()),
            KeyCode::Up | KeyCode::Down => {
                let back = if key.code == KeyCode::Up { 1 } else { -1 };
                self.recalled = self.recalled.saturating_add_signed(back).min(self.history.len());
                *typed = self
                    .history
                    .get(self.history.len() - self.recalled)
                    .cloned()
                    .unwrap_or_default();
            }
            KeyCode::Enter => {
                let command =
                    self.overlay.typed.take().filter(|command| !command.trim().is_empty())?;
                self.history.push(command.clone());
                return Some(command);
            }
            _ => {}
        }
        None
    }
}
