//! The profile file: a header, then records to the end of the file or to a zero tag.
//!
//! A record is a tag byte and its fields: numbers in LEB128, and text as a length and UTF-8. A writer that fills
//! zeroed space and stores each tag last leaves a readable file wherever it is stopped.

use crate::chip::Chip;
use crate::codec::{Decoder, Encoder, Stored, stored};
use std::fmt;

pub const VERSION: u32 = 3;
/// Users keep profiles, so every release reads all versions since this one whole.
const OLDEST_VERSION: u32 = 2;
const MAGIC: &[u8] = b"Gangway profile\n";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Construct,
    Kernel,
    Upload,
    Download,
    Wait,
    /// One of the program's own NVTX ranges.
    Range,
    Mpi,
}

impl Kind {
    const ALL: [Self; 7] =
        [Self::Construct, Self::Kernel, Self::Upload, Self::Download, Self::Wait, Self::Range, Self::Mpi];

    pub fn name(self) -> &'static str {
        ["construct", "kernel", "upload", "download", "wait", "range", "mpi"][self as usize]
    }

    pub fn is_transfer(self) -> bool {
        matches!(self, Self::Upload | Self::Download)
    }

    /// Whether it is work for a device, as opposed to a stretch of a host thread's time.
    pub fn is_queued(self) -> bool {
        self == Self::Kernel || self.is_transfer()
    }
}

/// The first record of a file.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Process {
    pub id: u64,
    pub rank: Option<u64>,
    /// When the file's times count from, in nanoseconds of the Unix epoch.
    pub epoch: u64,
    pub program: String,
    pub folder: String,
}

/// A compiled file, with its [`gangway_abi::message`]s, or in format 2 its `-Minfo=accel` text.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Unit {
    pub file: String,
    pub feedback: String,
}

/// The most that a process's GPU can move, in bytes a second; 0 where that is not known.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Peaks {
    pub model: String,
    pub memory: u64,
    /// To or from the host.
    pub link: u64,
}

/// A directive, or an API routine, which has no file.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Region {
    pub file: String,
    pub line: u64,
    pub function: String,
    /// `parallel loop`, `update`, `acc_copyin`
    pub name: String,
    /// `nvidia`, `multicore`, `emu` or `host`
    pub device: String,
}

impl Region {
    /// Whether it ran on a GPU, real or emulated.
    pub fn is_on_gpu(&self) -> bool {
        matches!(&*self.device, "nvidia" | "emu")
    }
}

/// Something that may happen many times. A file's subjects are numbered in order from 0.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Subject {
    pub region: Region,
    pub kind: Kind,
    /// A kernel's own line; otherwise the region's.
    pub line: u64,
    /// The kernel, the variable, the buffer or the range; otherwise empty.
    pub name: String,
}

impl Subject {
    pub fn place(&self) -> String {
        match self.region.file.as_str() {
            "" if self.kind == Kind::Mpi => String::new(),
            "" => self.region.name.clone(),
            file => format!("{file}:{}", self.line),
        }
    }

    pub fn title(&self) -> String {
        match self.kind {
            Kind::Construct | Kind::Mpi => format!("{} {}", self.region.name, self.name).trim().into(),
            Kind::Kernel | Kind::Range => self.name.clone(),
            Kind::Upload | Kind::Download | Kind::Wait => format!("{} {}", self.kind.name(), self.name).trim().into(),
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Interval {
    pub start: u64,
    pub duration: u64,
}

impl Interval {
    pub fn end(self) -> u64 {
        self.start.saturating_add(self.duration)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Size {
    None,
    Launch {
        gangs: u64,
        threads_per_gang: u64,
        /// What it moves, or 0 if that is left to its workload.
        bytes: u64,
        /// A file's workloads are numbered in order from 0.
        workload: Option<usize>,
    },
    Data {
        address: u64,
        bytes: u64,
    },
}

impl Size {
    pub fn bytes(self) -> u64 {
        if let Self::Data { bytes, .. } | Self::Launch { bytes, .. } = self { bytes } else { 0 }
    }
}

/// What one or more launches of a kernel were given.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Workload {
    /// A file's descriptions are numbered in order from 0.
    pub description: Option<usize>,
    /// Those that the description says are given.
    pub values: Vec<Option<i64>>,
    /// The mapped data that each of the first values leads into, which are the arrays' addresses.
    pub extents: Vec<Option<Extent>>,
    /// On `emu`, the shape is the one that the GPU which it stands for would get.
    pub gangs: u64,
    pub workers: u64,
    pub lanes: u64,
    pub resources: Resources,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Extent {
    pub start: u64,
    pub bytes: u64,
}

/// What a kernel takes of a GPU.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Resources {
    /// For each thread; 0 if they are not known.
    pub registers: u64,
    pub local_bytes: u64,
    /// The bytes of its stores of spilled registers, if the compiler assembled the kernel itself.
    pub spilled_bytes: Option<u64>,
    /// How many of its gangs a multiprocessor holds.
    pub resident_gangs: u64,
}

stored!(Workload { description, values, extents, gangs, workers, lanes, resources });
stored!(Extent { start, bytes });
stored!(Resources { registers, local_bytes, spilled_bytes, resident_gangs });

/// One occurrence of a subject, as a host thread saw it. A file's activities are numbered in order from 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Activity {
    pub subject: usize,
    pub thread: u64,
    pub device_number: u64,
    /// None for synchronous work.
    pub queue: Option<u64>,
    pub on_host: Interval,
    pub size: Size,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Record {
    Process(Process),
    Unit(Unit),
    Peaks(Peaks),
    Chip(Chip),
    /// An encoded [`crate::description::Description`].
    Description(Vec<u8>),
    Workload(Workload),
    Subject(Subject),
    Activity(Activity),
    /// When the device did an earlier activity, which is known only once it has.
    Timing {
        activity: usize,
        on_device: Interval,
    },
    /// The process reached `exit`.
    Exit,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Error {
    NotAProfile,
    Version(u32),
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::NotAProfile => formatter.write_str("it is not a Gangway profile"),
            Self::Version(found) => {
                write!(
                    formatter,
                    "it has format version {found}, but this Gangway reads versions {OLDEST_VERSION} to {VERSION}"
                )
            }
        }
    }
}

impl std::error::Error for Error {}

pub fn header() -> Vec<u8> {
    [MAGIC, &VERSION.to_le_bytes()].concat()
}

/// The records of a file, up to the first that is cut short or damaged.
pub fn read(file: &[u8]) -> Result<impl Iterator<Item = Record>, Error> {
    let (version, rest) = file.strip_prefix(MAGIC).and_then(<[u8]>::split_first_chunk).ok_or(Error::NotAProfile)?;
    let mut decoder = Decoder(rest);
    match u32::from_le_bytes(*version) {
        OLDEST_VERSION..=VERSION => Ok(std::iter::from_fn(move || decoder.record())),
        other => Err(Error::Version(other)),
    }
}

mod tag {
    pub const PROCESS: u64 = 1;
    pub const UNIT: u64 = 2;
    pub const SUBJECT: u64 = 3;
    pub const ACTIVITY: u64 = 4;
    pub const TIMING: u64 = 5;
    pub const EXIT: u64 = 6;
    pub const PEAKS: u64 = 7;
    pub const CHIP: u64 = 8;
    pub const DESCRIPTION: u64 = 9;
    pub const WORKLOAD: u64 = 10;
}

impl Record {
    /// Appends the record to `bytes`.
    pub fn encode(&self, bytes: &mut Vec<u8>) {
        let mut out = Encoder(bytes);
        match self {
            Self::Process(Process { id, rank, epoch, program, folder }) => {
                out.numbers([tag::PROCESS, *id]).optional(*rank).numbers([*epoch]).texts([program, folder])
            }
            Self::Unit(Unit { file, feedback }) => out.numbers([tag::UNIT]).texts([file, feedback]),
            Self::Peaks(Peaks { model, memory, link }) => out.numbers([tag::PEAKS, *memory, *link]).texts([model]),
            Self::Chip(chip) => chip.write(out.numbers([tag::CHIP])),
            Self::Description(encoded) => out.numbers([tag::DESCRIPTION]).bytes(encoded),
            Self::Workload(workload) => workload.write(out.numbers([tag::WORKLOAD])),
            Self::Subject(Subject { region, kind, line, name }) => out
                .numbers([tag::SUBJECT, *kind as u64, *line, region.line])
                .texts([name, &region.file, &region.function, &region.name, &region.device]),
            Self::Activity(Activity { subject, thread, device_number, queue, on_host, size }) => {
                out.numbers([tag::ACTIVITY, *subject as u64, *thread, *device_number]).optional(*queue);
                out.numbers([on_host.start, on_host.duration]);
                match *size {
                    Size::None => out.numbers([0]),
                    Size::Launch { gangs, threads_per_gang, bytes, workload } => {
                        out.numbers([4, gangs, threads_per_gang, bytes]).optional(workload.map(|it| it as u64))
                    }
                    Size::Data { address, bytes } => out.numbers([2, address, bytes]),
                }
            }
            Self::Timing { activity, on_device } => {
                out.numbers([tag::TIMING, *activity as u64, on_device.start, on_device.duration])
            }
            Self::Exit => out.numbers([tag::EXIT]),
        };
    }
}

impl Decoder<'_> {
    fn record(&mut self) -> Option<Record> {
        Some(match self.number()? {
            tag::PROCESS => Record::Process(Process {
                id: self.number()?,
                rank: self.number()?.checked_sub(1),
                epoch: self.number()?,
                program: self.text()?,
                folder: self.text()?,
            }),
            tag::UNIT => Record::Unit(Unit { file: self.text()?, feedback: self.text()? }),
            tag::PEAKS => Record::Peaks(Peaks { memory: self.number()?, link: self.number()?, model: self.text()? }),
            tag::CHIP => Record::Chip(Chip::read(self)?),
            tag::DESCRIPTION => Record::Description(self.bytes()?.to_vec()),
            tag::WORKLOAD => Record::Workload(Workload::read(self)?),
            tag::SUBJECT => Record::Subject(self.subject()?),
            tag::ACTIVITY => Record::Activity(Activity {
                subject: self.number()? as usize,
                thread: self.number()?,
                device_number: self.number()?,
                queue: self.number()?.checked_sub(1),
                on_host: self.interval()?,
                size: self.size()?,
            }),
            tag::TIMING => Record::Timing { activity: self.number()? as usize, on_device: self.interval()? },
            tag::EXIT => Record::Exit,
            _ => return None,
        })
    }

    fn subject(&mut self) -> Option<Subject> {
        let kind = *Kind::ALL.get(self.number()? as usize)?;
        let (line, region_line, name) = (self.number()?, self.number()?, self.text()?);
        let (file, function) = (self.text()?, self.text()?);
        let region = Region { file, line: region_line, function, name: self.text()?, device: self.text()? };
        Some(Subject { region, kind, line, name })
    }

    fn interval(&mut self) -> Option<Interval> {
        Some(Interval { start: self.number()?, duration: self.number()? })
    }

    fn size(&mut self) -> Option<Size> {
        match self.number()? {
            0 => Some(Size::None),
            2 => Some(Size::Data { address: self.number()?, bytes: self.number()? }),
            form @ (3 | 4) => Some(Size::Launch {
                gangs: self.number()?,
                threads_per_gang: self.number()?,
                bytes: self.number()?,
                workload: if form == 3 { None } else { self.number()?.checked_sub(1).map(|it| it as usize) },
            }),
            _ => None,
        }
    }
}
