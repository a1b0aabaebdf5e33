//! How an object file carries a device module to the link step.
//!
//! A record is the magic word, a version, and two counted pieces: lines of text, then bitcode. Records need no
//! alignment, so a relocatable link may simply join their sections.

use crate::Settings;
use gangway_llvm::{Linkage, Module, Value};

pub const SECTION: &str = ".gangway.device";
const MAGIC: &[u8] = b"GANGWAY\0";
const VERSION: u32 = 2;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Record {
    pub unit_key: String,
    /// The tools are not recorded: they are the linking machine's.
    pub settings: Settings,
    /// Its kernels wait for routines of other files.
    pub lacks_image: bool,
    pub routines: Vec<String>,
    pub bitcode: Vec<u8>,
}

impl Record {
    /// One whose contents only the middle end can read.
    pub fn of(contents: Vec<u8>, unit_key: &str, settings: &Settings) -> Self {
        let (unit_key, settings) = (unit_key.into(), settings.clone());
        Self { unit_key, settings, lacks_image: false, routines: Vec::new(), bitcode: contents }
    }

    /// Puts it in a host module that is yet to be optimised.
    pub fn attach(&self, module: &Module, symbol: &str, section: &str) {
        let carried = module.add_constant(symbol, Value::bytes(&self.encode())).aligned(1);
        carried.set_section(section);
        carried.exclude_from_programs();
        // Nothing refers to it, so the optimiser would drop it otherwise.
        carried.set_linkage(Linkage::LLVMWeakAnyLinkage);
        carried.hide();
    }

    pub fn encode(&self) -> Vec<u8> {
        let Settings { nvidia, emu, architectures, fast_math, flushes, fma, line_info, max_registers, .. } =
            &self.settings;
        let switches = [
            ("nvidia", nvidia),
            ("emu", emu),
            ("fast_math", fast_math),
            ("flushes", flushes),
            ("fma", fma),
            ("line_info", line_info),
            ("lacks_image", &self.lacks_image),
        ];
        let mut lines = vec![format!("key {}", self.unit_key)];
        lines.extend(switches.iter().map(|(name, value)| format!("{name} {value}")));
        lines.extend(architectures.iter().map(|architecture| format!("architecture {architecture}")));
        lines.extend(max_registers.iter().map(|registers| format!("max_registers {registers}")));
        lines.extend(self.routines.iter().map(|routine| format!("routine {routine}")));
        let mut bytes = [MAGIC, &VERSION.to_le_bytes()].concat();
        for piece in [lines.join("\n").as_bytes(), &self.bitcode] {
            bytes.extend((piece.len() as u64).to_le_bytes());
            bytes.extend(piece);
        }
        bytes
    }

    /// Every record of a section, or what is wrong with it.
    pub fn decode_all(mut section: &[u8]) -> Result<Vec<Self>, String> {
        let mut records = Vec::new();
        while !section.is_empty() {
            let damaged = || "its device code is damaged".to_string();
            let (version, rest) =
                section.strip_prefix(MAGIC).and_then(<[u8]>::split_first_chunk).ok_or_else(damaged)?;
            let version = u32::from_le_bytes(*version);
            if version != VERSION {
                return Err(format!("its device code has format {version}, and this Gangway reads format {VERSION}"));
            }
            section = rest;
            records.push(Self::decode(&mut section).ok_or_else(damaged)?);
        }
        Ok(records)
    }

    fn decode(bytes: &mut &[u8]) -> Option<Self> {
        let text = str::from_utf8(take_counted(bytes)?).ok()?;
        let mut record = Self {
            unit_key: String::new(),
            settings: Settings::default(),
            lacks_image: false,
            routines: Vec::new(),
            bitcode: take_counted(bytes)?.to_vec(),
        };
        for line in text.lines() {
            let (settings, (name, value)) = (&mut record.settings, line.split_once(' ')?);
            match name {
                "key" => record.unit_key = value.into(),
                "nvidia" => settings.nvidia = value.parse().ok()?,
                "emu" => settings.emu = value.parse().ok()?,
                "fast_math" => settings.fast_math = value.parse().ok()?,
                "flushes" => settings.flushes = value.parse().ok()?,
                "fma" => settings.fma = value.parse().ok()?,
                "line_info" => settings.line_info = value.parse().ok()?,
                "architecture" => settings.architectures.push(value.parse().ok()?),
                "max_registers" => settings.max_registers = Some(value.parse().ok()?),
                "lacks_image" => record.lacks_image = value.parse().ok()?,
                "routine" => record.routines.push(value.into()),
                _ => return None,
            }
        }
        Some(record)
    }
}

/// Takes a piece that follows its length.
pub fn take_counted<'a>(bytes: &mut &'a [u8]) -> Option<&'a [u8]> {
    let (length, rest) = bytes.split_first_chunk()?;
    let (piece, rest) = rest.split_at_checked(usize::try_from(u64::from_le_bytes(*length)).ok()?)?;
    *bytes = rest;
    Some(piece)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sample() -> Record {
        let settings =
            Settings { architectures: vec![80, 90], fma: false, max_registers: Some(64), ..Settings::default() };
        Record { unit_key: "k".into(), settings, lacks_image: true, routines: vec!["f".into()], bitcode: vec![1, 0, 2] }
    }

    #[test]
    fn joined_records_are_read_back() {
        assert_eq!(Record::decode_all(&sample().encode().repeat(2)), Ok(vec![sample(), sample()]));
    }

    #[test]
    fn a_truncated_record_or_another_version_is_refused() {
        let mut bytes = sample().encode();
        assert!((1..bytes.len()).all(|length| Record::decode_all(&bytes[..length]).is_err()));
        bytes[MAGIC.len()] = 9;
        assert!(Record::decode_all(&bytes).is_err_and(|why| why.contains("format 9")));
    }
}
