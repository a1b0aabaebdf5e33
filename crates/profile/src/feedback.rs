//! Reads the compiler's `-Minfo=accel` text.

use crate::Profile;

const GPU_SCHEDULE: &str = "Generating NVIDIA GPU code";
const CPU_SCHEDULE: &str = "Generating Multicore code";
const STRIDES: &str = "Warning: neighbouring lanes stride";
const COPIES_STAY: [&str; 2] = ["Copies of ", " stay in the loop: "];
/// Where the text of a directive's own messages starts. That of a schedule's is further in.
const OUTER_COLUMN: usize = 9;

#[derive(Clone, Copy, Default)]
pub struct Message<'a> {
    pub line: u64,
    /// The line of the directive or kernel.
    outer_line: u64,
    /// Whether it is part of a GPU's schedule or of a CPU's, if of either.
    pub is_for_gpu: Option<bool>,
    pub text: &'a str,
}

impl Profile {
    /// A message starts with its line and a comma, or has the line of the one before at its depth.
    pub(crate) fn messages(&self, file: &str) -> impl Iterator<Item = Message<'_>> {
        let feedback = self.feedback.get(file).map_or("", String::as_str);
        // The other lines name functions.
        feedback.lines().filter(|whole| whole.starts_with(' ')).scan(Message::default(), |last, whole| {
            let numbered = whole.split_once(',').and_then(|(number, rest)| Some((number.trim().parse().ok()?, rest)));
            let (number, text) =
                (numbered.map(|(line, _)| line), numbered.map_or(whole, |(_, rest)| rest).trim_start());
            *last = if whole.len() - text.len() > OUTER_COLUMN {
                Message { line: number.unwrap_or(last.line), text, ..*last }
            } else {
                let line = number.unwrap_or(last.outer_line);
                let is_for_gpu = [GPU_SCHEDULE, CPU_SCHEDULE].contains(&text).then_some(text == GPU_SCHEDULE);
                Message { line, outer_line: line, is_for_gpu, text }
            };
            Some(*last)
        })
    }

    /// Why the compiler could not keep that construct's data on the device: the variables, and the host's line.
    pub(crate) fn causes_of_copies(&self, file: &str, line: u64) -> impl Iterator<Item = (&str, &str)> {
        let own = self.messages(file).filter(move |each| each.outer_line == line);
        own.filter_map(|each| each.text.strip_prefix(COPIES_STAY[0])?.split_once(COPIES_STAY[1]))
    }

    /// The line of a loop of that kernel whose lanes stride through memory.
    pub(crate) fn strided_loop(&self, file: &str, kernel_line: u64) -> Option<u64> {
        let found = self.messages(file).find(|each| each.outer_line == kernel_line && each.text.starts_with(STRIDES));
        found.map(|message| message.line)
    }
}
