//! How close is close enough, and what happens when it is not: `GW_COMPARE`, or nvc's `PCAST_COMPARE`.

use super::Subject;
use super::differences::{Difference, Number};
use crate::device::DeviceId;
use crate::error::{Error, Origin, Result, bail, print_line};
use crate::settings;
use crate::sync::lock;
use gangway_abi::kernel::Kernel;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Mutex, OnceLock};

/// The defaults for `float` and `double`: what a reduction in another order stays within.
const RELATIVE: [f64; 2] = [1e-4, 1e-10];
/// By default a result that has cancelled may be off by this many roundings of the variable's largest result.
const ROUNDINGS: f64 = 64.0;
/// nvc's options for files of results and for mending the device's values.
const WITHOUT_EFFECT: [&str; 9] =
    ["compare", "create", "datafile", "file", "ieee", "outputfile", "patch", "patchall", "verboseautocompare"];

#[derive(Default)]
pub struct Policy {
    absolute: Option<f64>,
    relative: Option<f64>,
    ulps: Option<f64>,
    /// With a number, the program goes on after a difference, and that many are printed.
    reports: Option<u64>,
    skipped: u64,
    stops: bool,
    has_summary: bool,
    is_verbose: bool,
    is_off: bool,
    kernels: AtomicU64,
    differing: AtomicU64,
    not_compared: Mutex<Vec<usize>>,
}

static POLICY: OnceLock<Policy> = OnceLock::new();

impl Policy {
    pub fn get() -> Result<&'static Self> {
        if let Some(policy) = POLICY.get() {
            return Ok(policy);
        }
        let (variable, list) = settings::text(&["GW_COMPARE", "PCAST_COMPARE", "PGI_COMPARE"]).unwrap_or_default();
        let policy = Self::parse(&variable, &list)?;
        Ok(POLICY.get_or_init(|| policy))
    }

    fn parse(variable: &str, list: &str) -> Result<Self> {
        let mut policy = Self::default();
        for item in list.split(',').map(str::trim).filter(|item| !item.is_empty()) {
            let (name, value) = item.split_once('=').unwrap_or((item, ""));
            let malformed = || Error::new(format!("{variable} has `{item}`, which needs a number from 0 up"));
            let count = || value.parse::<u64>().map_err(|_| malformed());
            // A whole number counts decimal digits.
            let bound = || match value.parse::<u16>() {
                Ok(digits) => Ok(Some(10_f64.powi(-i32::from(digits)))),
                Err(_) => value.parse().ok().filter(|&bound: &f64| bound >= 0.0).map(Some).ok_or_else(malformed),
            };
            match name {
                "abs" => policy.absolute = bound()?,
                "rel" => policy.relative = bound()?,
                "ulp" => policy.ulps = Some(count()? as f64),
                "report" => policy.reports = Some(count()?),
                "skip" => policy.skipped = count()?,
                "stop" => policy.stops = true,
                "summary" => policy.has_summary = true,
                "verbose" => policy.is_verbose = true,
                "disable" => policy.is_off = true,
                _ if WITHOUT_EFFECT.contains(&name) => {
                    print_line(format!("gangway: warning: `{item}` in {variable} has no effect"))
                }
                _ => bail!(
                    "{variable} has `{item}`, but takes abs=, rel=, ulp=, report=, skip=, stop, summary, verbose and disable"
                ),
            }
        }
        Ok(policy)
    }

    pub fn is_off(&self) -> bool {
        self.is_off
    }

    /// Notes a kernel that cannot be compared.
    pub fn is_first_skip(&self, kernel: &Kernel) -> bool {
        let (mut known, key) = (lock(&self.not_compared), std::ptr::from_ref(kernel) as usize);
        !known.contains(&key) && {
            known.push(key);
            true
        }
    }

    fn accepts(&self, numbers: [Number; 2], scale: impl FnOnce() -> f64) -> bool {
        let (precision, epsilon) = match numbers[0] {
            Number::Whole(_) => return numbers[0] == numbers[1],
            Number::Single(_) => (0, f64::from(f32::EPSILON)),
            Number::Double(_) => (1, f64::EPSILON),
        };
        let [left, right] = numbers.map(Number::value);
        if !left.is_finite() || !right.is_finite() {
            return left == right || left.is_nan() && right.is_nan();
        }
        let (gap, size) = ((left - right).abs(), left.abs().max(right.abs()));
        let ulp = || size.log2().floor().exp2() * epsilon;
        match [self.absolute, self.relative.map(|bound| bound * size), self.ulps.map(|count| count * ulp())] {
            [None, None, None] => gap <= RELATIVE[precision] * size || gap <= ROUNDINGS * epsilon * scale(),
            bounds => bounds.into_iter().flatten().any(|bound| gap <= bound),
        }
    }

    pub(super) fn compare(&self, origin: Origin, device: DeviceId, subjects: &[Subject]) -> Result {
        self.kernels.fetch_add(1, Relaxed);
        let first = subjects.iter().find_map(|subject| {
            let scale = std::cell::LazyCell::new(|| subject.scale());
            let mut failing =
                subject.differences().filter(|each| !self.accepts([each.on_device, each.on_host], || *scale));
            Some((subject, failing.next()?, failing.count()))
        });
        let Some((subject, Difference { offset, on_device, on_host }, others)) = first else {
            if self.is_verbose {
                print_line(format!("{origin}: the kernel's results on {device} and on the host agree"));
            }
            return Ok(());
        };
        let Some(earlier) = self.differing.fetch_add(1, Relaxed).checked_sub(self.skipped) else { return Ok(()) };
        let element = subject.element(offset);
        let mut message =
            format!("after this kernel `{element}` is {on_device} on {device}, but {on_host} on the host");
        let gap = (on_device.value() - on_host.value()).abs();
        let relative = gap / on_device.value().abs().max(on_host.value().abs());
        message += &format!(
            "\n  they differ by {gap:.1e}, or {relative:.1e} of the larger; later elements that differ: {others}"
        );
        message += &match subjects.iter().find_map(|subject| Some(subject.element(subject.outdated()?))) {
            Some(input) => format!(
                "\n  help: the host had a value of `{input}` that the device lacked; add `update device`, or use `copyin`"
            ),
            None => {
                "\n  help: -fsanitize=acc finds races; if this is rounding, set a tolerance such as GW_COMPARE=rel=6"
                    .to_owned()
            }
        };
        match self.reports.filter(|_| !self.stops) {
            None => return Err(Error::new(message)),
            Some(most) if earlier < most => print_line(format!("{origin}: warning: {message}")),
            Some(_) => {}
        }
        Ok(())
    }
}

/// Called at exit.
pub fn print_summary() {
    let Some(policy) = POLICY.get() else { return };
    let [kernels, differing] = [&policy.kernels, &policy.differing].map(|count| count.load(Relaxed));
    if policy.has_summary || policy.reports.is_some() && differing > 0 {
        print_line(format!("autocompare: {kernels} launches compared, {differing} with differences"));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn accepts(list: &str, left: f64, right: f64) -> bool {
        Policy::parse("GW_COMPARE", list).unwrap().accepts([left, right].map(Number::Double), || 1.0)
    }

    #[test]
    fn tolerances_are_digits_or_bounds_and_any_one_is_enough() {
        assert!(accepts("abs=6", 1.0, 1.000_000_9) && !accepts("abs=6", 1.0, 1.000_002));
        assert!(accepts("rel=0.01", 1000.0, 1009.0) && !accepts("rel=3", 1000.0, 1009.0));
        assert!(accepts("rel=12,abs=1e-3", 0.0, 0.000_9));
        assert!(accepts("ulp=2", 1.5, 1.5 + 2.0 * f64::EPSILON) && !accepts("ulp=2", 1.5, 1.5 + 3.0 * f64::EPSILON));
    }

    #[test]
    fn by_default_only_rounding_passes() {
        assert!(accepts("", 0.1 + 0.2, 0.3) && accepts("", 1e-17, -1e-17) && accepts("", f64::NAN, -f64::NAN));
        assert!(!accepts("", 1.0, 1.000_001) && !accepts("", 1.0, f64::NAN) && !accepts("", 1.0, f64::INFINITY));
    }

    #[test]
    fn mistakes_are_refused() {
        assert!(
            ["abs", "rel=-1", "report=x", "tolerance=3"].iter().all(|list| Policy::parse("GW_COMPARE", list).is_err())
        );
    }
}
