//! Environment variables.

use crate::error::{Result, bail};

/// NVIDIA's compilers read each of their variables under all of these prefixes.
const NVIDIA_PREFIXES: [&str; 3] = ["NV_", "NVCOMPILER_", "PGI_"];

/// The first of these variables that is set and not blank, with its name. `NV_` stands for any of NVIDIA's prefixes.
pub fn text(names: &[&str]) -> Option<(String, String)> {
    let spellings = |name: &&str| match name.strip_prefix(NVIDIA_PREFIXES[0]) {
        Some(rest) => NVIDIA_PREFIXES.map(|prefix| format!("{prefix}{rest}")).into(),
        None => vec![name.to_string()],
    };
    names.iter().flat_map(spellings).find_map(|name| {
        let value = std::env::var_os(&name)?.to_string_lossy().trim().to_owned();
        (!value.is_empty()).then_some((name, value))
    })
}

/// Likewise for a whole number no less than `least`.
pub fn number(names: &[&str], least: usize) -> Result<Option<usize>> {
    let Some((name, value)) = text(names) else { return Ok(None) };
    match value.parse() {
        Ok(number) if number >= least => Ok(Some(number)),
        _ => bail!("{name} is `{value}`, but must be a whole number from {least} up"),
    }
}

/// Likewise for a size, such as `4096`, `64K` or `2GB`.
pub fn bytes(names: &[&str]) -> Result<Option<usize>> {
    let Some((name, value)) = text(names) else { return Ok(None) };
    let (digits, unit) = value.split_at(value.find(|c: char| !c.is_ascii_digit()).unwrap_or(value.len()));
    let unit = unit.trim().to_ascii_uppercase();
    let power = ["", "K", "M", "G"].iter().position(|&known| known == unit.trim_end_matches('B'));
    match digits.parse::<usize>().ok().zip(power).and_then(|(number, power)| number.checked_mul(1 << (10 * power))) {
        Some(bytes) => Ok(Some(bytes)),
        None => bail!("{name} is `{value}`, but must be a number of bytes, such as 4096, 64K, 512M or 2G"),
    }
}
