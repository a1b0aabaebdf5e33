//! The names of the library functions that device code may call.

/// The functions of `<math.h>` that libdevice has under the same name, by their `double` spelling.
#[rustfmt::skip]
const REAL: &[&str] = &[
    "acos", "acosh", "asin", "asinh", "atan", "atan2", "atanh", "cbrt", "ceil", "copysign", "cos", "cosh",
    "erf", "erfc", "exp", "exp10", "exp2", "expm1", "fabs", "fdim", "floor", "fma", "fmax", "fmin", "fmod", "hypot",
    "ilogb", "j0", "j1", "jn", "ldexp", "lgamma", "llrint", "llround", "log", "log10", "log1p", "log2", "logb",
    "lrint", "lround", "nearbyint", "nextafter", "pow", "remainder", "rint", "round", "roundeven", "scalbn", "sin",
    "sinh", "sqrt", "tan", "tanh", "tgamma", "trunc", "y0", "y1", "yn",
];

/// Likewise, but they store a second result through a pointer.
const REAL_WITH_OUTPUT: &[&str] = &["frexp", "modf", "remquo", "sincos"];

/// Maths that the device library defines in each precision.
#[rustfmt::skip]
const DERIVED: &[&str] = &[
    "cabs", "cacos", "cacosh", "carg", "casin", "casinh", "catan", "catanh", "ccos", "ccosh", "cexp", "cimag", "clog",
    "conj", "cpow", "cproj", "creal", "csin", "csinh", "csqrt", "ctan", "ctanh", "nan", "scalbln", "finite", "isnan",
    "isinf", "__finite", "__isnan", "__isinf", "__signbit", "__fpclassify",
];

#[rustfmt::skip]
const ARITHMETIC: &[&str] = &[
    "abs", "labs", "llabs", "imaxabs", "div", "ldiv", "lldiv", "ffs", "ffsl", "ffsll", "__mulsc3", "__muldc3",
    "__mulxc3", "__divsc3", "__divdc3", "__divxc3", "__powisf2", "__powidf2",
];

#[rustfmt::skip]
const OTHER_PURE: &[&str] = &[
    "memcmp", "bcmp", "memchr", "strlen", "strcmp", "strncmp", "strchr", "acc_on_device", "acc_on_device_",
    "__pgi_gangidx", "__pgi_workeridx", "__pgi_vectoridx", "__pgi_blockidx", "__pgi_threadidx",
];

/// OpenMP's inquiries. Fortran may add an underscore.
#[rustfmt::skip]
const OPENMP_PURE: &[&str] = &[
    "omp_is_initial_device", "omp_get_team_num", "omp_get_num_teams", "omp_get_thread_num", "omp_get_num_threads",
    "omp_get_max_threads", "omp_get_thread_limit", "omp_get_num_procs", "omp_in_parallel", "omp_get_dynamic",
];

/// Entries of Flang's runtime that only read, without their prefix and the kinds that end their names.
#[rustfmt::skip]
const FORTRAN_PURE: &[&str] = &[
    "ModReal", "ModuloReal", "ModInteger", "ModuloInteger", "Norm", "Exponent", "Fraction", "Spacing", "RRSpacing",
    "Scale", "SetExponent", "Nearest", "ErfcScaled", "MapException", "feraiseexcept", "cpowi", "cpowk", "zpowi",
    "zpowk", "IsContiguous", "Size", "SizeDim", "LboundDim", "PointerIsAssociatedWith", "PointerIsAssociated",
    "IAll", "IAny", "IParity", "Parity", "CharacterCompareScalar", "Index", "Scan", "Verify", "LenTrim",
];

/// The `double` spelling of `name`, if it is one of `family` in any precision.
fn stem_in(family: &[&'static str], name: &str) -> Option<&'static str> {
    let find = |stem: &str| family.iter().copied().find(|known| *known == stem);
    find(name).or_else(|| find(name.strip_suffix(['f', 'l'])?))
}

/// The `double` spelling of a function of `<math.h>` that each target supplies.
pub fn real_function(name: &str) -> Option<&'static str> {
    stem_in(REAL, name).or_else(|| stem_in(REAL_WITH_OUTPUT, name))
}

/// The result and parameters of a [`real_function`], a letter each: `r` for its real type, `i` for `int`, `l` for
/// `long`, `p` for a pointer and `v` for `void`.
pub fn signature(stem: &str) -> &'static str {
    match stem {
        "atan2" | "copysign" | "fdim" | "fmax" | "fmin" | "fmod" | "hypot" | "nextafter" | "pow" | "remainder" => "rrr",
        "fma" => "rrrr",
        "ilogb" => "ir",
        "lrint" | "llrint" | "lround" | "llround" => "lr",
        "jn" | "yn" => "rir",
        "ldexp" | "scalbn" => "rri",
        "frexp" | "modf" => "rrp",
        "remquo" => "rrrp",
        "sincos" => "vrpp",
        _ => "rr",
    }
}

/// Whether `name` is a function of numbers alone, whose only effect is on `errno`.
pub fn is_maths(name: &str) -> bool {
    const FORTRAN: [&str; 4] = ["ModReal", "ModuloReal", "cpow", "zpow"];
    let is_fortran = name.strip_prefix("_FortranA").is_some_and(|entry| FORTRAN.iter().any(|it| entry.starts_with(it)));
    is_fortran
        || stem_in(REAL, name).or(stem_in(DERIVED, name)).is_some_and(|it| it != "nan")
        || ARITHMETIC.contains(&name)
}

/// Whether device code may call `name` and the call has no side effect, so that every lane may make it.
pub fn is_pure_library_function(name: &str) -> bool {
    if let Some(entry) = name.strip_prefix("_FortranA") {
        return FORTRAN_PURE.contains(&entry.trim_end_matches(|c: char| c.is_ascii_digit() || c == '_'));
    }
    stem_in(REAL, name).is_some()
        || stem_in(DERIVED, name).is_some()
        || ARITHMETIC.contains(&name)
        || OTHER_PURE.contains(&name)
        || OPENMP_PURE.contains(&name.trim_end_matches('_'))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn maths_is_pure_in_every_precision_unless_it_stores() {
        for name in ["erf", "erff", "ceil", "ceill", "cpowf", "_FortranANorm2_8", "omp_get_team_num_"] {
            assert!(is_pure_library_function(name), "{name}");
        }
        for name in ["modf", "sincosf", "printf", "malloc", "_FortranAAssign", "_FortranANorm2Dim"] {
            assert!(!is_pure_library_function(name), "{name}");
        }
    }
}
