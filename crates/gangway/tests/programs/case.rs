//! What a test's header comment asks for.

use anyhow::{Context, Result, bail, ensure};
use std::path::{Path, PathBuf};

pub const DEVICES: [&str; 4] = ["emu", "multicore", "host", "nvidia"];
/// The compiler reads it too.
pub const WARP_VARIABLE: &str = "GW_EMU_WARP";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Stage {
    Compile,
    Warning,
    Run,
    /// A run under `-fsanitize=acc`.
    Check,
    /// A compile error, a warning or a stop, any of which will do in place of a right answer.
    Refusal,
}

pub struct Message {
    stage: Stage,
    /// Any line of the file, if there is none.
    line: Option<u32>,
    word: String,
}

#[derive(Default)]
pub struct Case {
    pub source: PathBuf,
    pub flags: Vec<String>,
    /// Sources that are compiled first, and linked as objects, as an archive or as a shared library.
    pub objects: Vec<String>,
    pub archive: Vec<String>,
    pub shared: Vec<String>,
    pub devices: Vec<String>,
    pub environment: Vec<(String, String)>,
    pub arguments: Vec<String>,
    /// The program is built by MPI's wrapper, and run on this many ranks.
    pub ranks: Option<u32>,
    messages: Vec<Message>,
    /// How many `GW_NOTIFY` lines start with each word.
    pub counts: Vec<(String, usize)>,
    pub in_feedback: Vec<String>,
    pub not_in_feedback: Vec<String>,
    pub in_output: Vec<String>,
    pub snapshots: Vec<String>,
    /// The header gives a reason not to run it under the checker too.
    is_unchecked: bool,
}

impl Case {
    pub fn read(source: &Path) -> Result<Self> {
        let mut case = Self { source: source.into(), ..Self::default() };
        let text = String::from_utf8_lossy(&std::fs::read(source)?).into_owned();
        let fixed_form = source.extension().is_some_and(|suffix| suffix.eq_ignore_ascii_case("f"));
        let leader = |line: &'_ str| {
            ["//", "!", "C "].into_iter().take(2 + usize::from(fixed_form)).find(|it| line.starts_with(it))
        };
        for line in text.trim_start_matches('\u{feff}').lines() {
            let Some(leader) = leader(line) else { break };
            // Prose starts with a capital or has a space before its colon, so a misspelt key is caught.
            if let Some((key, value)) = line[leader.len()..].trim().split_once(": ")
                && key.chars().all(|c| c.is_ascii_lowercase() || c == '-')
            {
                case.set(key, value.trim()).with_context(|| format!("in the header line `{line}`"))?;
            }
        }
        // Schedules are stated for NVIDIA's warps.
        if case.has_wide_warps() {
            (case.snapshots, case.in_feedback, case.not_in_feedback) = Default::default();
            case.counts.retain(|(event, _)| event != "launch");
        }
        Ok(case)
    }

    pub fn has_wide_warps(&self) -> bool {
        let own = self.environment.iter().find(|(name, _)| name == WARP_VARIABLE).map(|(_, lanes)| lanes.clone());
        own.or(std::env::var(WARP_VARIABLE).ok()).is_some_and(|lanes| lanes == "64")
    }

    fn set(&mut self, key: &str, value: &str) -> Result<()> {
        let words = value.split_whitespace().map(String::from);
        match key {
            "flags" => self.flags.extend(words),
            "with" => self.objects.extend(words),
            "archive" => self.archive.extend(words),
            "shared" => self.shared.extend(words),
            "args" => self.arguments.extend(words),
            "snapshot" => self.snapshots.extend(words),
            "info" => self.in_feedback.push(value.into()),
            "no-info" => self.not_in_feedback.push(value.into()),
            "output" => self.in_output.push(value.into()),
            "expect" => self.messages.push(Message::parse(value)?),
            "or" => self.messages.push(Message::parse_refusal(value)?),
            "unchecked" => self.is_unchecked = true,
            "ranks" => self.ranks = Some(value.parse()?),
            "env" => self.environment.extend(pairs(value)?),
            "devices" => {
                self.devices.extend(words);
                ensure!(self.devices.iter().all(|device| DEVICES.contains(&device.as_str())), "unknown device");
            }
            "count" => {
                for (event, count) in pairs(value)? {
                    ensure!(["launch", "upload", "download"].contains(&event.as_str()), "unknown event");
                    self.counts.push((event, count.parse()?));
                }
            }
            _ => bail!("unknown key"),
        }
        Ok(())
    }

    /// The same program under `-fsanitize=acc`, if it is a valid one that `emu` runs. A report then shows a race or a
    /// stray access in the compiler's code, or a false alarm.
    pub fn under_checker(self) -> Option<Self> {
        let is_valid = self.messages.iter().all(|message| message.stage == Stage::Warning);
        let has_a_checker = self.flags.iter().any(|flag| flag.contains("sanitize=acc") || flag.contains("compare"));
        let runs_on_emu = self.devices.is_empty() || self.devices.iter().any(|device| device == "emu");
        (is_valid && runs_on_emu && !has_a_checker && !self.is_unchecked).then(|| Self {
            flags: [self.flags, vec!["-fsanitize=acc".into()]].concat(),
            devices: vec!["emu".into()],
            messages: Vec::new(),
            counts: Vec::new(),
            in_feedback: Vec::new(),
            not_in_feedback: Vec::new(),
            snapshots: Vec::new(),
            ..self
        })
    }

    pub fn is_checked(&self) -> bool {
        self.expected(Stage::Check).next().is_some() || self.flags.iter().any(|flag| flag == "-fsanitize=acc")
    }

    pub fn file_name(&self) -> String {
        self.source.file_name().unwrap_or_default().display().to_string()
    }

    pub fn expected(&self, stage: Stage) -> impl Iterator<Item = &Message> {
        self.messages.iter().filter(move |message| message.stage == stage)
    }

    /// Whether the header has `or: refused`, and the text has such a message with this severity.
    pub fn accepts_refusal(&self, severity: &str, text: &str) -> bool {
        let is_about_a_line = |line: &str| {
            let rest = line.split_once(&format!("{}:", self.file_name())).map_or("", |(_, rest)| rest);
            rest.starts_with(|c: char| c.is_ascii_digit()) && rest.contains(&format!(": {severity}: "))
        };
        self.expected(Stage::Refusal).next().is_some()
            && text.lines().any(is_about_a_line)
            && self.check_messages(Stage::Refusal, text).is_ok()
    }

    pub fn check_messages(&self, stage: Stage, text: &str) -> Result<()> {
        for Message { line, word, .. } in self.expected(stage) {
            let place = format!("{}:{}", self.file_name(), line.map(|line| format!("{line}:")).unwrap_or_default());
            let mut lines = text.lines().skip_while(|line| !line.contains(&place)).peekable();
            ensure!(lines.peek().is_some(), "no message is about {place}\n{text}");
            // The quoted source line would have the word whatever the message said.
            let is_quotation =
                |line: &str| line.trim_start_matches(|c: char| c == ' ' || c.is_ascii_digit()).starts_with('|');
            let mut said = lines.filter(|line| !is_quotation(line)).map(|line| line.replace(&self.file_name(), ""));
            ensure!(said.any(|line| line.contains(word)), "the message about {place} lacks `{word}`\n{text}");
        }
        Ok(())
    }
}

impl Message {
    /// `compile line=11 word=reducton`. The word is the rest of the line.
    fn parse(text: &str) -> Result<Self> {
        let (stage, place) = text.split_once(' ').context("no `line=`")?;
        let stage = match stage {
            "compile" => Stage::Compile,
            "warning" => Stage::Warning,
            "run" => Stage::Run,
            "check" => Stage::Check,
            _ => bail!("unknown stage"),
        };
        Self::at(stage, place)
    }

    /// `refused`, or `refused line=11 word=deallocate`.
    fn parse_refusal(text: &str) -> Result<Self> {
        match text.strip_prefix("refused").context("not `refused`")?.trim_start() {
            "" => Ok(Self { stage: Stage::Refusal, line: None, word: String::new() }),
            place => Self::at(Stage::Refusal, place),
        }
    }

    fn at(stage: Stage, place: &str) -> Result<Self> {
        let rest = place.strip_prefix("line=").context("no `line=`")?;
        let (line, word) = rest.split_once(" word=").context("no `word=`")?;
        Ok(Self { stage, line: Some(line.parse()?), word: word.into() })
    }
}

fn pairs(text: &str) -> Result<Vec<(String, String)>> {
    let pair = |word: &str| word.split_once('=').map(|(name, value)| (name.into(), value.into())).context("no `=`");
    text.split_whitespace().map(pair).collect()
}
