//! Printing a report as text, JSON or YAML. Colour reaches only a terminal.

use std::{
    fmt::Display,
    io::{ErrorKind, Write},
};

use anstyle::{AnsiColor, Style};
use anyhow::{Context, Result, bail};
use serde::Serialize;
use tabwriter::TabWriter;
use tenure_shared::api::Phase;

use crate::args::Format;

pub const PLAIN: Style = Style::new();
pub const BOLD: Style = Style::new().bold();
pub const GOOD: Style = AnsiColor::Green.on_default();
pub const WARY: Style = AnsiColor::Yellow.on_default();
pub const BAD: Style = AnsiColor::Red.on_default().bold();

pub const NO_CSV: &str = "only usage prints CSV; use -o json or -o yaml";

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
        Format::Csv => bail!(NO_CSV),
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

    /// One line, whose `head` has a style.
    pub fn styled(&mut self, margin: &str, style: Style, head: impl Display, tail: impl Display) {
        self.0 += &format!("{margin}{style}{}{style:#}{}\n", escaped(head), escaped(tail));
    }

    /// As [`Page::styled`], for a message that may have several lines. They hang under the first.
    pub fn message(&mut self, margin: &str, style: Style, head: impl Display, text: impl Display) {
        let text = hanging(text, margin.chars().count());
        self.0 += &format!("{margin}{style}{}{style:#}{text}\n", escaped(head));
    }

    pub fn header<const N: usize>(&mut self, names: [&str; N]) {
        self.row(names.map(|name| (PLAIN, name.into())));
    }

    pub fn row<const N: usize>(&mut self, cells: [(Style, String); N]) {
        self.cells(cells);
    }

    /// A row of a table whose columns vary.
    pub fn cells(&mut self, cells: impl IntoIterator<Item = (Style, String)>) {
        let cell = |(style, text): (Style, String)| format!("{style}{}{style:#}", escaped(text));
        self.0 += &(Vec::from_iter(cells.into_iter().map(cell)).join("\t") + "\n");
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

    pub fn into_told(self) -> Vec<String> {
        self.told
    }

    pub fn is_empty(&self) -> bool {
        self.told.is_empty()
    }

    pub fn write(&self, page: &mut Page) {
        page.unknown("", &self.told);
    }

    /// On standard error, for a format that has no place for them.
    pub fn notify(&self) {
        self.told.iter().for_each(|gap| notice(format_args!("unknown: {gap}")));
    }

    pub fn exit(&self) -> Exit {
        if self.has_failed { Exit::Failed } else { Exit::Clean }
    }
}

/// A message for standard error.
pub fn printable(text: impl Display) -> String {
    hanging(text, 0)
}

/// Each further line starts in one column, so that it cannot choose to look like a report's own.
fn hanging(text: impl Display, margin: usize) -> String {
    let text = text.to_string();
    let lines: Vec<_> = text.lines().map(|line| escaped(line.trim_start())).collect();
    lines.join(&format!("\n{}", " ".repeat(margin + 2)))
}

/// Tenants write some of what is shown, and must not drive an admin's terminal.
fn escaped(text: impl Display) -> String {
    let mut shown = String::new();
    for c in text.to_string().chars() {
        match deceives(c) {
            true => shown.extend(c.escape_default()),
            false => shown.push(c),
        }
    }
    shown
}

/// For a format that quotes tabs and line breaks, and cannot escape anything else.
pub fn escaped_in_data(text: &str) -> String {
    let shown = |c: char| if matches!(c, '\t' | '\n' | '\r') { c.into() } else { escaped(c) };
    text.chars().map(shown).collect()
}

/// Whether it breaks a line, reorders one, or hides a difference between two names. The joiners
/// and variation selectors stay, because emoji and several scripts need them.
fn deceives(c: char) -> bool {
    let breaks = matches!(c, '\u{2028}' | '\u{2029}');
    let reorders = matches!(c, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{206f}');
    let is_invisible = matches!(c, '\u{ad}' | '\u{200b}' | '\u{2060}'..='\u{2064}' | '\u{feff}');
    c.is_control() || breaks || reorders || is_invisible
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
        assert_eq!(page.0, "a\\u{1b}[2Jb\\r\\u{9b}c\n");
    }

    #[test]
    fn a_name_cannot_forge_or_reorder_a_line_and_other_scripts_stay_readable() {
        let printed = |name: &str| {
            let mut page = Page::default();
            page.styled("", PLAIN, name, name);
            page.row([(PLAIN, name.into())]);
            page.0
        };
        let shown = r"a\n\t\u{202e}\u{2067}\u{2028}\u{200b}";
        assert_eq!(
            printed("a\n\t\u{202e}\u{2067}\u{2028}\u{200b}"),
            format!("{shown}{shown}\n{shown}\n")
        );
        for name in ["Zoe\u{308} 山田", "می\u{200c}رود", "👩\u{200d}💻 ❤\u{fe0f}", r"CORP\o'neil"]
        {
            assert_eq!(printed(name), format!("{name}{name}\n{name}\n"));
        }
    }

    #[test]
    fn the_lines_of_a_message_hang_in_one_column() {
        let mut page = Page::default();
        page.message("  ", PLAIN, "error: ", "2 problems:\r\n- a\n   - b\u{202e}");
        assert_eq!(page.0, "  error: 2 problems:\n    - a\n    - b\\u{202e}\n");
        assert_eq!(printable("a\nerror: b"), "a\n  error: b");
    }
}
