//! What commands print, and their exit status.

use std::{
    io::{self, BufRead, IsTerminal, Write},
    process::ExitCode,
};

use anyhow::ensure;
use serde_json::{Value, json};

use crate::model::{ascii, text::printable};

const SCHEMA: u32 = 1;
const BAD_ANSWER: u8 = 1;
const REFUSED: u8 = 2;

/// A command's answer, in both forms.
pub struct Report {
    pub text: String,
    /// An object.
    pub json: Value,
    /// It ran, and the answer is bad.
    pub bad: bool,
    /// The text is a file's content, which says for itself whether it is simulated.
    verbatim: bool,
}

impl Report {
    pub fn new(text: String, json: Value) -> Self {
        Self { text, json, bad: false, verbatim: false }
    }

    pub fn verbatim(self) -> Self {
        Self { verbatim: true, ..self }
    }

    pub fn bad_if(self, bad: bool) -> Self {
        Self { bad, ..self }
    }
}

pub struct Output {
    pub json: bool,
    pub ascii: bool,
    pub simulated: bool,
}

impl Output {
    pub fn finish(&self, report: Report) -> ExitCode {
        if self.json {
            self.print_json(report.json);
        } else {
            let banner = if self.simulated && !report.verbatim { "(simulated node)\n" } else { "" };
            self.write(io::stdout(), &format!("{banner}{}", report.text));
        }
        ExitCode::from(if report.bad { BAD_ANSWER } else { 0 })
    }

    pub fn refuse(&self, error: &anyhow::Error) -> ExitCode {
        let message = format!("{error:#}");
        self.write(io::stderr(), &format!("rdmatune: {message}"));
        if self.json {
            self.print_json(json!({ "error": message }));
        }
        ExitCode::from(REFUSED)
    }

    /// Text that must be seen before the command ends. It stays out of the way of JSON.
    pub fn say(&self, text: &str) {
        if self.json { self.write(io::stderr(), text) } else { self.write(io::stdout(), text) }
    }

    pub fn warn(&self, text: &str) {
        self.write(io::stderr(), &format!("rdmatune: warning: {text}"));
    }

    /// Goes on only if the user types `word`.
    pub fn require_consent(question: &str, word: &str) -> anyhow::Result<()> {
        let stdin = io::stdin();
        ensure!(
            stdin.is_terminal(),
            "there is no terminal to ask on, so nothing was changed. Add --yes to go ahead."
        );
        // What was pasted or typed before the question is no answer to it.
        rustix::termios::tcflush(&stdin, rustix::termios::QueueSelector::IFlush)?;
        write!(io::stderr(), "{} Type {word} to go ahead: ", printable(question))?;
        let answer = stdin.lock().lines().next().transpose()?.unwrap_or_default();
        ensure!(
            answer.trim().eq_ignore_ascii_case(word),
            "the answer was not `{word}`, so nothing was changed."
        );
        Ok(())
    }

    fn print_json(&self, body: Value) {
        let mut object = json!({ "schema": SCHEMA, "simulated": self.simulated });
        if let (Some(object), Value::Object(body)) = (object.as_object_mut(), body) {
            object.extend(body);
        }
        writeln!(io::stdout(), "{}", printable(&format!("{object:#}"))).ok();
    }

    /// A reader that has gone, as `head` does, is no error.
    fn write(&self, mut stream: impl Write, text: &str) {
        let text = printable(text.trim_end());
        writeln!(stream, "{}", if self.ascii { text.chars().map(ascii::stand_in).collect() } else { text })
            .ok();
    }
}

/// Help and the version are "errors" too, with status 0.
pub fn usage_error(error: &clap::Error) -> ExitCode {
    error.print().ok();
    if !error.use_stderr() {
        return ExitCode::SUCCESS;
    }
    if std::env::args_os().any(|argument| argument == "--json") {
        let output = Output { json: true, ascii: false, simulated: false };
        output.print_json(
            json!({ "error": error.render().to_string().trim_start_matches("error: ").trim_end() }),
        );
    }
    ExitCode::from(REFUSED)
}
