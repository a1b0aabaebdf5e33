//! The library functions that are known to touch no memory of the program but what they are given.
//!
//! Clocks are left out on purpose: a program that times a construct expects the time of its copies too.

use gangway_llvm::Value;

/// With the suffixes `f` and `l` too.
const MATHS: &str = "acos acosh asin asinh atan atan2 atanh cabs cbrt ceil copysign cos cosh erf erfc exp exp10 exp2 \
    expm1 fabs fdim floor fma fmax fmin fmod hypot ldexp llround log log10 log1p log2 lrint lround nearbyint pow \
    remainder rint round sin sinh sqrt tan tanh tgamma trunc";
const WITHOUT_DATA: &str = "abs labs llabs rand random drand48 lrand48 putchar malloc calloc \
    aligned_alloc __muldc3 __mulsc3 __divdc3 __divsc3 _FortranAioEndIoStatement _FortranAioEnableHandlers \
    _FortranAioBeginFlush";
/// `<<` of `std::ostream` for numbers, `std::endl` and its kin, `setw` and `setprecision`, and `flush`.
const STREAM_OUTPUT: [&str; 3] =
    ["_ZNSolsE", "_ZStlsIcSt11char_traitsIcEERSt13basic_ostreamIT_T0_ES6_St", "_ZNSo5flushEv"];
const STREAM_STRING: &str = "_ZStlsISt11char_traitsIcEERSt13basic_ostreamIcT_ES5_";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Use {
    Reads,
    Frees,
    /// Reads the data of a Fortran descriptor.
    ReadsDescribed,
    /// Writes to a `FILE`, which may be a buffer in memory.
    Prints,
}

/// What a call does with the objects that its arguments point into; `None` if the function is unknown.
pub fn uses(call: Value) -> Option<Vec<(Value, Use)>> {
    let callee = call.callee()?;
    let (name, arguments) = (callee.name(), call.arguments());
    let reads = |arguments: &[Value]| {
        let pointers = arguments.iter().filter(|argument| argument.ty().is_pointer());
        Some(pointers.map(|&pointer| (pointer, Use::Reads)).collect())
    };
    // Code that this file defines is the user's, whatever its name. The library's inline functions have other linkage.
    if !callee.is_declaration() && !name.starts_with("_Z") && !is_inline_copy(callee.value()) {
        return None;
    }
    let is_in = |names: &str, name: &str| names.split_whitespace().any(|known| known == name);
    let is_maths = is_in(MATHS, &name) || name.strip_suffix(['f', 'l']).is_some_and(|stem| is_in(MATHS, stem));
    match &name[..] {
        _ if is_maths || is_in(WITHOUT_DATA, &name) => Some(Vec::new()),
        "free" => Some(vec![(*arguments.first()?, Use::Frees)]),
        "printf" | "fprintf" | "__printf_chk" | "__fprintf_chk" => {
            let rest = arguments.get(usize::from(name.contains("fprintf")) + usize::from(name.ends_with("chk"))..)?;
            let uses = is_output_format(*rest.first()?).then(|| reads(rest))??;
            Some(if name.contains("fprintf") { with_stream(uses, arguments[0]) } else { uses })
        }
        "puts" => reads(arguments.get(..1)?),
        "fputs" | "fwrite" => Some(with_stream(reads(arguments.get(..1)?)?, *arguments.last()?)),
        "putc" | "fputc" | "fflush" => Some(with_stream(Vec::new(), *arguments.last()?)),
        "_FortranAioOutputDescriptor" => {
            Some(vec![(*arguments.get(1)?, Use::Reads), (arguments[1], Use::ReadsDescribed)])
        }
        "_FortranAioOutputDerivedType" | "_FortranAioOutputNamelist" => None,
        // A format may be an array with a descriptor.
        "_FortranAioBeginExternalFormattedOutput" => arguments.get(2)?.is_zero().then(|| reads(&arguments))?,
        "_FortranAioBeginExternalListOutput" | "_FortranAioBeginUnformattedOutput" => reads(&arguments),
        _ if name.starts_with("_FortranAioOutput") || name == "_FortranAioSetAdvance" => reads(arguments.get(1..)?),
        _ if name.starts_with(STREAM_STRING) || STREAM_OUTPUT.iter().any(|start| name.starts_with(start)) => {
            let rest = arguments.get(1..)?;
            let is_plain = |argument: &Value| argument.as_function().is_none_or(|code| code.name().starts_with("_ZSt"));
            let is_user_code = name.contains("PF") && !rest.iter().all(|each| each.is_constant() && is_plain(each));
            (is_standard_stream(arguments[0]) && !is_user_code && !name.contains("streambuf")).then(|| reads(rest))?
        }
        _ => None,
    }
}

fn with_stream(mut uses: Vec<(Value, Use)>, stream: Value) -> Vec<(Value, Use)> {
    let is_standard = stream.is_load()
        && stream.operand(0).is_global_variable()
        && ["stdout", "stderr"].contains(&&stream.operand(0).name()[..]);
    uses.extend((!is_standard).then_some((stream, Use::Prints)));
    uses
}

fn is_inline_copy(function: Value) -> bool {
    function.linkage() == gangway_llvm::Linkage::LLVMAvailableExternallyLinkage
}

/// Whether a `printf` format is a constant without `%n`.
fn is_output_format(format: Value) -> bool {
    let text = (format.is_global_variable() && format.is_known_constant()).then(|| format.initialiser()?.as_bytes());
    let conversion =
        |rest: &[u8]| rest.iter().copied().find(|byte| byte.is_ascii_alphabetic() && !b"hljztLq".contains(byte));
    text.flatten()
        .is_some_and(|text| text.split(|&byte| byte == b'%').skip(1).all(|rest| conversion(rest) != Some(b'n')))
}

/// Other streams may be of the user's own classes.
fn is_standard_stream(stream: Value) -> bool {
    match stream.is_call() {
        true => ["_ZNSo", "_ZStls"].iter().any(|start| stream.calls(start)) && is_standard_stream(stream.operand(0)),
        false => stream.is_global_variable() && ["_ZSt4cout", "_ZSt4cerr", "_ZSt4clog"].contains(&&stream.name()[..]),
    }
}
