//! Printing a report as text, JSON or YAML. Colour reaches only a terminal.

use std::{
    fmt::Display,
    io::{ErrorKind, Write},
};

use anstyle::{AnsiColor, Style};
use anyhow::{Context, Result};
use serde::Serialize;
use tabwriter::TabWriter;
use tenure_shared::api::Phase;

use crate::args::Format;

pub const PLAIN: Style = Style::new();
pub const BOLD: Style = Style::new().bold();
pub const GOOD: Style = AnsiColor::Green.on_default();
pub const WARY: Style = AnsiColor::Yellow.on_default();
pub const BAD: Style = AnsiColor::Red.on_default().bold();

/// The exit codes of `kubectl diff`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Exit {
    Clean = 0,
    Found = 1,
    Failed = 2,
}

pub trait Report: Serialize {
    fn write(&self, page: &mut Page);

    fn exit(&self) -> Exit;
}

pub fn show(format: Option<Format>, report: impl Report) -> Result<Exit> {
    print(&match format {
        Some(format) => encode(format, &report)?,
        None => {
            let mut page = Page::default();
            report.write(&mut page);
            let mut aligned = TabWriter::new(Vec::new()).padding(3).ansi(true);
            aligned.write_all(page.0.as_bytes())?;
            aligned.flush()?;
            String::from_utf8(aligned.into_inner()?)?
        }
    })?;
    Ok(report.exit())
}

pub fn encode(format: Format, data: &impl Serialize) -> Result<String> {
    Ok(match format {
        Format::Json => serde_json::to_string_pretty(data)? + "\n",
        Format::Yaml => serde_saphyr::to_string(data)?,
    })
}

/// On standard error, apart from a report that may be data.
pub fn notice(text: impl Display) {
    let _ = writeln!(anstream::stderr(), "note: {}", printable(text));
}

pub fn print(text: &str) -> Result<()> {
    let mut stdout = anstream::stdout();
    match stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()) {
        // The reader, such as `head`, has seen enough.
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        written => written.context("cannot write the output"),
    }
}

/// Text for people. Adjacent rows are aligned as a table.
#[derive(Default)]
pub struct Page(String);

impl Page {
    pub fn line(&mut self, text: impl Display) {
        self.styled("", PLAIN, "", text);
    }

    /// A line whose `head` has a style. Further lines of `tail` hang under it.
    pub fn styled(&mut self, margin: &str, style: Style, head: impl Display, tail: impl Display) {
        let hanging = format!("\n{}", " ".repeat(margin.chars().count() + 2));
        let (head, tail) = (printable(head), printable(tail).replace('\n', &hanging));
        self.0 += &format!("{margin}{style}{head}{style:#}{tail}\n");
    }

    pub fn header<const N: usize>(&mut self, names: [&str; N]) {
        self.row(names.map(|name| (PLAIN, name.into())));
    }

    pub fn row<const N: usize>(&mut self, cells: [(Style, String); N]) {
        let cell = |(style, text): (Style, String)| {
            format!("{style}{}{style:#}", printable(text).replace('\n', " "))
        };
        self.0 += &(cells.map(cell).join("\t") + "\n");
    }

    /// What could not be read, so that a gap is never taken for "nothing there".
    pub fn unknown(&mut self, margin: &str, reasons: &[String]) {
        for reason in reasons {
            self.styled(margin, WARY, "unknown: ", reason);
        }
    }
}

/// What a command could not read.
#[derive(Default, Serialize)]
#[serde(transparent)]
pub struct Gaps {
    told: Vec<String>,
    #[serde(skip)]
    has_failed: bool,
}

impl Gaps {
    pub fn failed(&mut self, error: &anyhow::Error) {
        self.told.push(format!("{error:#}"));
        self.has_failed = true;
    }

    /// What the user's role is not meant to show. It is said, and is no error.
    pub fn expected(&mut self, what: impl Into<String>) {
        self.told.push(what.into());
    }

    pub fn is_empty(&self) -> bool {
        self.told.is_empty()
    }

    pub fn write(&self, page: &mut Page) {
        page.unknown("", &self.told);
    }

    pub fn exit(&self) -> Exit {
        if self.has_failed { Exit::Failed } else { Exit::Clean }
    }
}

/// Tenants write some of what is shown, and must not drive an admin's terminal.
pub fn printable(text: impl Display) -> String {
    text.to_string().replace(|c: char| c.is_control() && c != '\n', " ")
}

pub fn phase_style(phase: Phase) -> Style {
    match phase {
        Phase::Ready => GOOD,
        Phase::Degraded => BAD,
        _ => WARY,
    }
}

pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn foreign_text_cannot_drive_the_terminal() {
        let mut page = Page::default();
        page.line("a\x1b[2Jb\r\u{9b}c");
        assert_eq!(page.0, "a [2Jb  c\n");
    }
}
