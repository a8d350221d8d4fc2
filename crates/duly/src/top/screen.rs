//! Following a cluster on the whole screen. Keys, signals and answers each have a thread, so a slow
//! controller holds up no key, and every way out passes the one place that gives the terminal back.

use std::io::{self, Write, stdout};
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread;
use std::time::{Duration, Instant};

use crossterm::cursor::{Hide, MoveTo, Show};
use crossterm::event::{self, Event, KeyCode, KeyEvent, KeyModifiers};
use crossterm::style::Print;
use crossterm::terminal::{
    Clear, ClearType, DisableLineWrap, EnableLineWrap, EnterAlternateScreen, LeaveAlternateScreen,
    disable_raw_mode, enable_raw_mode,
};
use crossterm::{execute, queue};
use duly_lab::top::{Top, TopQuery};
use duly_lab::{Desk, Inquiry};
use duly_wire::Layout;
use rustix::process::{Signal, getpid, kill_process};
use tokio::signal::unix::{SignalKind, signal};

use super::frame;
use super::view::View;
use crate::desk;

enum News {
    Key(KeyEvent),
    Resized,
    Answer(Result<Box<Top>, String>),
    Pause,
    End,
}

/// The terminal is as it was once this is dropped, in a panic too.
struct Screen {
    /// What is on it.
    lines: Vec<String>,
}

/// Columns and rows, if standard output is a terminal that knows them.
pub fn size() -> Option<(usize, usize)> {
    let size = rustix::termios::tcgetwinsize(stdout()).ok()?;
    (size.ws_col > 0 && size.ws_row > 0).then_some((size.ws_col.into(), size.ws_row.into()))
}

pub fn follow(layout: Layout, mut view: View, interval: Duration) -> io::Result<()> {
    let (post, news) = mpsc::channel();
    hear_signals(post.clone())?;
    let mut screen = Screen::enter()?;
    hear_keys(post.clone())?;
    let questions = ask_in_turn(layout, post)?;
    let (mut asked, mut due, mut is_asking) = (view.query(), Instant::now() + interval, false);
    loop {
        screen.show(&view)?;
        // The past does not change.
        let is_due = Instant::now() >= due && (view.at.is_none() || view.problem.is_some());
        if !is_asking && (is_due || view.query() != asked) {
            (asked, is_asking) = (view.query(), true);
            _ = questions.send(asked.clone());
        }
        let wait = due.checked_duration_since(Instant::now()).unwrap_or(interval);
        match news.recv_timeout(wait) {
            Ok(News::Key(KeyEvent { code, modifiers, .. })) => {
                match (code, modifiers.contains(KeyModifiers::CONTROL)) {
                    (KeyCode::Char('q') | KeyCode::Esc, _) | (KeyCode::Char('c' | 'd'), true) => {
                        return Ok(());
                    }
                    (KeyCode::Char('z'), true) => screen = pause(screen, &mut view)?,
                    (KeyCode::Char('l'), true) => screen.lines.clear(),
                    _ => view.press(code),
                }
            }
            Ok(News::Resized) => {
                view.size = size().unwrap_or(view.size);
                screen.lines.clear();
            }
            Ok(News::Answer(answer)) => {
                (due, is_asking) = (Instant::now() + interval, false);
                match answer {
                    Ok(top) if asked.at == view.at => view.take(*top),
                    Ok(_) => {}
                    Err(problem) => view.problem = Some(problem),
                }
            }
            Ok(News::Pause) => screen = pause(screen, &mut view)?,
            Ok(News::End) | Err(RecvTimeoutError::Disconnected) => return Ok(()),
            Err(RecvTimeoutError::Timeout) => {}
        }
    }
}

/// Stops, as for Ctrl-Z, until the shell lets it go on.
fn pause(screen: Screen, view: &mut View) -> io::Result<Screen> {
    drop(screen);
    kill_process(getpid(), Signal::STOP)?;
    view.size = size().unwrap_or(view.size);
    Screen::enter()
}

impl Screen {
    fn enter() -> io::Result<Self> {
        enable_raw_mode()?;
        let screen = Self { lines: Vec::new() };
        execute!(stdout(), EnterAlternateScreen, DisableLineWrap, Hide)?;
        Ok(screen)
    }

    /// Writes the lines that have changed.
    fn show(&mut self, view: &View) -> io::Result<()> {
        let lines: Vec<_> = frame::draw(view, true).iter().map(|line| line.styled()).collect();
        let mut out = Vec::new();
        for (row, line) in lines.iter().enumerate() {
            if self.lines.get(row) != Some(line) {
                queue!(out, MoveTo(0, row as u16), Clear(ClearType::CurrentLine), Print(line))?;
            }
        }
        self.lines = lines;
        stdout().write_all(&out).and_then(|()| stdout().flush())
    }
}

impl Drop for Screen {
    fn drop(&mut self) {
        _ = execute!(stdout(), Show, EnableLineWrap, LeaveAlternateScreen);
        _ = disable_raw_mode();
    }
}

fn hear_keys(post: Sender<News>) -> io::Result<()> {
    let hear = move || {
        loop {
            _ = match event::read() {
                Ok(Event::Key(key)) => post.send(News::Key(key)),
                Ok(_) => Ok(()),
                Err(_) => return drop(post.send(News::End)),
            };
        }
    };
    thread::Builder::new().name("keys".into()).spawn(hear).map(drop)
}

fn hear_signals(post: Sender<News>) -> io::Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_io().build()?;
    for number in
        [libc::SIGTERM, libc::SIGINT, libc::SIGQUIT, libc::SIGHUP, libc::SIGTSTP, libc::SIGWINCH]
    {
        let _inside = runtime.enter();
        let (mut arrivals, post) = (signal(SignalKind::from_raw(number))?, post.clone());
        runtime.spawn(async move {
            while arrivals.recv().await.is_some() {
                _ = post.send(match number {
                    libc::SIGTSTP => News::Pause,
                    libc::SIGWINCH => News::Resized,
                    _ => News::End,
                });
            }
        });
    }
    let hear = move || runtime.block_on(std::future::pending::<()>());
    thread::Builder::new().name("signals".into()).spawn(hear).map(drop)
}

fn ask_in_turn(layout: Layout, post: Sender<News>) -> io::Result<Sender<TopQuery>> {
    let (questions, asked) = mpsc::channel();
    thread::Builder::new().name("questions".into()).spawn(move || {
        let desk: &mut dyn Desk = &mut desk::open(layout);
        for query in asked {
            let answer = desk.ask(&Inquiry::Top(query)).map_err(|it| it.causes.join("; "));
            _ = post.send(News::Answer(answer));
        }
    })?;
    Ok(questions)
}
