//! The values of constants, and the bounds and lengths in declarations.

use crate::Obstacle;
use crate::index::Declared;
use crate::translation::Translator;
use crate::tree::Node;

const UNREADABLE: &str = "a value, bound or length that Gangway cannot translate";

impl<'a> Translator<'a> {
    /// An expression is its sort, its type, its rank, and then what its sort needs.
    pub fn expression(&mut self, expression: &'a Node) -> Result<String, Obstacle> {
        let (ty, first, second) = (expression.at(1), expression.at(3), expression.at(4));
        match expression.at(0).text() {
            "CONSTANT" => constant(ty, first.text(), second.text()).ok_or_else(|| UNREADABLE.into()),
            "ARRAY" => {
                let elements = self.list(first.items().iter().map(|element| element.at(0)))?;
                let element_type = match ty.at(0).text() {
                    "DERIVED" => String::new(),
                    "CHARACTER" if !first.is_empty() => String::new(),
                    _ => format!("{} :: ", self.type_name(ty)?),
                };
                let extents: Vec<&str> = second.items().iter().map(Node::text).collect();
                Ok(format!("reshape([{element_type}{elements}], [{}])", extents.join(", ")))
            }
            "STRUCTURE" => self.structure(ty, first),
            "VARIABLE" if second.items().iter().all(|part| part.at(1).at(0).text() == "FULL") => {
                let variable = self.symbol(first.number())?;
                if variable.object.is("DUMMY") { Ok(variable.name.into()) } else { self.local_name(variable) }
            }
            "OP" => {
                let sign = match first.text() {
                    "PARENTHESES" | "UPLUS" => return self.expression(second),
                    "UMINUS" => return Ok(format!("(-{})", self.expression(second)?)),
                    "PLUS" => "+",
                    "MINUS" => "-",
                    "TIMES" => "*",
                    "DIVIDE" => "/",
                    "POWER" => "**",
                    _ => return Err(UNREADABLE.into()),
                };
                Ok(format!("({} {sign} {})", self.expression(second)?, self.expression(expression.at(5))?))
            }
            "FUNCTION" => {
                let given = second.items().iter().map(|argument| argument.at(1)).take_while(|each| !each.is_empty());
                let arguments = self.list(given)?;
                match expression.at(7).text() {
                    name @ ("size" | "len" | "len_trim" | "max" | "min" | "abs") => Ok(format!("{name}({arguments})")),
                    name if name.starts_with("__convert_i") => Ok(format!("int({arguments}, {})", ty.at(1).text())),
                    _ => Err(UNREADABLE.into()),
                }
            }
            _ => Err(UNREADABLE.into()),
        }
    }

    fn list(&mut self, expressions: impl Iterator<Item = &'a Node>) -> Result<String, Obstacle> {
        Ok(expressions.map(|each| self.expression(each)).collect::<Result<Vec<_>, _>>()?.join(", "))
    }

    fn structure(&mut self, ty: &Node, values: &'a Node) -> Result<String, Obstacle> {
        let derived = self.symbol(ty.at(1).number())?;
        if derived.intrinsic_module() == Some("iso_c_binding") {
            let name = derived.name.replace("C_", "c_null_");
            return Ok(self.import(&Declared { module: "iso_c_binding".into(), name }));
        }
        Ok(format!("{}({})", self.derived_name(ty)?, self.component_values(ty, values)?.join(", ")))
    }

    /// With those of the parent type in place of the parent.
    fn component_values(&mut self, ty: &Node, values: &'a Node) -> Result<Vec<String>, Obstacle> {
        let (derived, mut given) = (self.symbol(ty.at(1).number())?, Vec::new());
        for (position, (component, value)) in derived.components().zip(values.items()).enumerate() {
            let value = value.at(0);
            if value.at(0).text() == "NULL" {
                given.push(format!("{}_pointer_ = 0", component.name));
            } else if position == 0 && derived.is_extension() {
                given.extend(self.component_values(component.object.ty, value.at(3))?);
            } else {
                given.push(format!("{} = {}", component.name, self.expression(value)?));
            }
        }
        Ok(given)
    }
}

fn constant(ty: &Node, first: &str, second: &str) -> Option<String> {
    let kind = ty.at(1).number();
    Some(match ty.at(0).text() {
        "INTEGER" => match first.parse::<i128>().ok()? {
            // The most negative number has no literal.
            value @ ..0 => format!("({}_{kind} - 1_{kind})", value + 1),
            value => format!("{value}_{kind}"),
        },
        "LOGICAL" => format!(".{}._{kind}", first != "0"),
        "REAL" => format!("({})", real(first, kind)?),
        "COMPLEX" => format!("({}, {})", real(first, kind)?, real(second, kind)?),
        "CHARACTER" => string(second, kind)?,
        _ => return None,
    })
}

/// `-0.18@1` is minus 0x0.18 times 16 to the power of 1.
fn real(written: &str, kind: usize) -> Option<String> {
    let (sign, magnitude) = written.strip_prefix('-').map_or(("", written), |magnitude| ("-", magnitude));
    let (digits, exponent) = magnitude.strip_prefix("0.")?.split_once('@')?;
    let exponent = exponent.parse::<i32>().ok()?.checked_sub(digits.len().try_into().ok()?)?;
    // In two steps, since the whole power may be out of range.
    let value = u64::from_str_radix(digits, 16).ok()? as f64 * 4_f64.powi(exponent) * 4_f64.powi(exponent);
    match kind {
        4 => Some(format!("{sign}{:e}_4", value as f32)),
        8 => Some(format!("{sign}{value:e}_8")),
        _ => None,
    }
}

/// A backslash is written twice, and what cannot be printed as `\U` and eight hexadecimal digits.
fn string(written: &str, kind: usize) -> Option<String> {
    let (mut parts, mut rest) = (Vec::new(), written);
    let literal = |text: &str| format!("{kind}_'{}'", text.replace('\'', "''"));
    while let Some((plain, escape)) = rest.split_once('\\') {
        let (code, after) = match escape.strip_prefix('U') {
            Some(digits) => (u32::from_str_radix(digits.get(..8)?, 16).ok()?, &digits[8..]),
            None => ('\\'.into(), escape.get(1..)?),
        };
        parts.extend([literal(plain), format!("char({code}, {kind})")]);
        rest = after;
    }
    parts.push(literal(rest));
    Some(parts.join(" // "))
}
