//! The compiler's messages in a profile.

use crate::Profile;
use gangway_abi::message::{self, Message, Topic};

pub fn read(feedback: &str) -> Vec<Message> {
    message::decode(feedback).unwrap_or_else(|| read_format_2(feedback))
}

/// That has the text of `-Minfo=accel`. A message starts with its line and a comma, or has the line of the one before
/// at its depth.
fn read_format_2(feedback: &str) -> Vec<Message> {
    /// Where the text of a directive's own messages starts. That of a schedule's is further in.
    const OUTER_COLUMN: usize = 9;
    let (mut line, mut outer_line, mut outer_topic) = Default::default();
    let message = |whole: &str| {
        let numbered = whole.split_once(',').and_then(|(number, rest)| Some((number.trim().parse().ok()?, rest)));
        let (number, text) = (numbered.map(|(line, _)| line), numbered.map_or(whole, |(_, rest)| rest).trim_start());
        if whole.len() - text.len() <= OUTER_COLUMN {
            outer_line = number.unwrap_or(outer_line);
            line = outer_line;
            outer_topic = match text {
                "Generating NVIDIA GPU code" => Topic::GpuSchedule,
                "Generating Multicore code" => Topic::CpuSchedule,
                _ if text.starts_with("Copies of ") => Topic::Copies,
                _ => Topic::Directive,
            };
        }
        line = number.unwrap_or(line);
        let topic = if text.starts_with("Warning: neighbouring lanes stride") { Topic::Strides } else { outer_topic };
        Message { line, outer_line, topic, text: text.into() }
    };
    // The other lines name functions.
    feedback.lines().filter(|whole| whole.starts_with(' ')).map(message).collect()
}

impl Profile {
    /// Leaves out the schedules for the other kind of device.
    pub(crate) fn messages(&self, file: &str, is_on_gpu: bool) -> impl Iterator<Item = &Message> {
        self.feedback.get(file).into_iter().flatten().filter(move |each| match each.topic {
            Topic::GpuSchedule | Topic::Strides => is_on_gpu,
            Topic::CpuSchedule => !is_on_gpu,
            Topic::Directive | Topic::Copies => true,
        })
    }

    /// Those of the directive or kernel at a line.
    pub(crate) fn messages_on(&self, topic: Topic, file: &str, line: u64) -> impl Iterator<Item = &Message> {
        self.messages(file, true).filter(move |each| (each.topic, each.outer_line) == (topic, line))
    }
}
