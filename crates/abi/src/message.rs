//! What `-Minfo=accel` says, as [`crate::Unit::feedback`] holds it for profiles: a row of fields for each message.

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Topic {
    #[default]
    Directive,
    GpuSchedule,
    CpuSchedule,
    /// The part of a GPU's schedule which says that a loop's lanes stride through memory.
    Strides,
    /// Why some data cannot stay on the device.
    Copies,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Message {
    pub line: u64,
    /// The line of the directive or kernel.
    pub outer_line: u64,
    pub topic: Topic,
    pub text: String,
}

const TOPICS: [Topic; 5] = [Topic::Directive, Topic::GpuSchedule, Topic::CpuSchedule, Topic::Strides, Topic::Copies];

pub fn encode(messages: &[Message]) -> String {
    let row = |Message { line, outer_line, topic, text }: &Message| {
        format!("{line}\t{outer_line}\t{}\t{text}\n", *topic as usize)
    };
    messages.iter().map(row).collect()
}

/// `None` for any other text.
pub fn decode(rows: &str) -> Option<Vec<Message>> {
    let message = |row: &str| {
        let mut fields = row.splitn(4, '\t');
        let mut number = || fields.next()?.parse::<u64>().ok();
        let (line, outer_line, topic) = (number()?, number()?, *TOPICS.get(number()? as usize)?);
        Some(Message { line, outer_line, topic, text: fields.next()?.into() })
    };
    rows.lines().map(message).collect()
}
