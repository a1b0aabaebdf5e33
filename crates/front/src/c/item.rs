//! Writes the markers of a construct's operands and variables.

use gangway_abi::data::Action;
use gangway_directives::{Diagnostic, Dialect, Language, Subscript, Variable};

use super::I64;
use super::scope::Extent;
use super::writer::Writer;
use crate::lower::{Part, Value};
use crate::marker;
use crate::table::{Item, Meaning, Role};

/// An item as the markers see it.
struct Section {
    base: String,
    /// The lower bound and the count of each dimension.
    ranges: Vec<(String, Option<String>)>,
    /// Of the last dimension.
    stride: Option<String>,
}

impl Writer<'_> {
    /// The markers of the directive at the token `at` from `OPEN` up to `BEGIN`, which is left out.
    pub fn operands_and_items(&mut self, part: &Part, at: usize) -> Result<String, Diagnostic> {
        let id = part.id;
        let construct = self.builder.table.constructs[id].clone();
        let mut code = format!("{}({id}); ", marker::OPEN);
        let mut guard = String::new();
        for (index, (value, operand)) in part.operands.iter().zip(&construct.operands).enumerate() {
            let value = match value {
                Value::Condition(text) if operand.meaning == Meaning::If => {
                    code += &format!("{I64} __gw_if_{id} = ({text}) ? 1 : 0; ");
                    guard = format!("if (__gw_if_{id}) ");
                    format!("__gw_if_{id}")
                }
                Value::Condition(text) => format!("({text}) ? 1 : 0"),
                Value::Integer(text) => format!("({text})"),
                Value::Constant(i64::MIN) => format!("{}LL - 1", i64::MIN + 1),
                Value::Constant(value) => format!("{value}LL"),
            };
            code += &format!("{}({id}, {index}, {value}); ", marker::OPERAND);
        }
        for (index, (variable, item)) in part.items.iter().zip(&construct.items).enumerate() {
            if item.role == Role::Cache {
                continue;
            }
            let section = self.section(variable, item, construct.dialect, at)?;
            // A false condition often means that the pointers in the clauses lead nowhere.
            let reads_memory =
                variable.text.contains("->") || variable.text.contains("][") || variable.text.contains(['(', '.']);
            let guard = if reads_memory && matches!(item.role, Role::Data(..)) { &guard[..] } else { "" };
            let mut markers = self.item_markers(&section, &format!("{id}, {index}"), &item.text);
            let is_copied = matches!(item.role, Role::Private | Role::FirstPrivate | Role::LastPrivate)
                && section.ranges.is_empty();
            if is_copied && self.source.language == Language::Cxx {
                let copies = item.role == Role::FirstPrivate;
                let life = format!("::__gw_life<__typeof__(*::__gw_class_of(__gw_witness)), {copies}>");
                let [make, destroy] =
                    ["make", "destroy"].map(|step| format!("{life}::must_{step} ? (void *)&{life}::{step} : 0"));
                markers += &format!(" {}({id}, {index}, {make}, {destroy});", marker::OBJECT);
            }
            code += &format!("{guard}{{ {markers} }} ");
        }
        Ok(code)
    }

    fn item_markers(&self, Section { base, ranges, stride }: &Section, place: &str, text: &str) -> String {
        let is_cxx = self.source.language == Language::Cxx;
        let address =
            |object: &str| if is_cxx { format!("__builtin_addressof({object})") } else { format!("&{object}") };
        let mut object = format!("({base})");
        let mut code = String::new();
        // What a call or a cast gives, as in `v.data()[0:n]`, has no address until it is given a name.
        let is_cast = || base.strip_prefix('(').is_some_and(|rest| rest.replace(' ', "").contains("*)"));
        if !ranges.is_empty() && base.ends_with(')') && (!base.starts_with('(') || is_cast()) {
            code = format!("{} __gw_returned = {object}; ", if is_cxx { "auto &&" } else { "__auto_type" });
            object = "(__gw_returned)".to_owned();
        }
        let name = base.rsplit(['.', '>', ':']).next().unwrap_or(base);
        let is_unsized = ranges.first().is_some_and(|(_, count)| count.is_some()) && self.scopes.may_lack_extent(name);
        let bytes = if is_unsized { "0".to_owned() } else { format!("sizeof{object}") };
        code += &format!(
            "__auto_type __gw_witness = {}; {}({place}, &__gw_witness, {bytes});",
            address(&object),
            marker::ITEM
        );
        for (dimension, (lower, count)) in ranges.iter().enumerate() {
            let element = format!("{object}[0]");
            let count = count.clone().unwrap_or_else(|| {
                let is_array = match is_cxx {
                    true => format!("__is_array(__typeof__({object}))"),
                    false => format!("!__builtin_types_compatible_p(__typeof__({object}), __typeof__(&{element}))"),
                };
                let text = text.escape_default();
                code += &format!(
                    " _Static_assert({is_array}, \"`{text}` needs a length, since only an array has an extent\");"
                );
                let rest = format!("sizeof({object}) / sizeof({element}) - ({lower})");
                let stride = stride.as_ref().filter(|_| dimension + 1 == ranges.len());
                stride.map_or(rest.clone(), |stride| format!("({rest} + ({stride}) - 1) / ({stride})"))
            });
            let first = if dimension == 0 { address(&element) } else { "0".to_owned() };
            let range = |first: &str, lower: &str, count: &str, stride: &str| {
                format!(" {}({place}, {first}, ({lower}), ({count}), ({stride}) * sizeof({element}));", marker::RANGE)
            };
            code += &match stride.as_ref().filter(|_| dimension + 1 == ranges.len()) {
                // Where it starts, how it goes on, and how long each element is.
                Some(stride) => {
                    format!(
                        " _Static_assert(__builtin_classify_type({element}) != 5, \"a stride needs elements that are no pointers or arrays\");"
                    ) + &range(&first, lower, "1", "1")
                        + &range("0", "0", &count, stride)
                        + &range("0", "0", "1", "1")
                }
                None => range(&first, lower, &count, "1"),
            };
            object = element;
        }
        code
    }

    fn section(
        &mut self,
        variable: &Variable,
        item: &Item,
        dialect: Dialect,
        at: usize,
    ) -> Result<Section, Diagnostic> {
        if variable.base == "this" {
            return Ok(Section { base: "*this".to_owned(), ranges: Vec::new(), stride: None });
        }
        let as_lengths = dialect == Dialect::OpenAcc && self.subscripts_are_lengths(variable, item, at);
        let mut section = Section { base: variable.base.clone(), ranges: Vec::new(), stride: None };
        for subscript in &variable.subscripts {
            let zero = || "0".to_owned();
            match subscript {
                Subscript::Index(length) if as_lengths => section.ranges.push((zero(), Some(length.clone()))),
                Subscript::Index(index) if section.ranges.is_empty() => section.base += &format!("[{index}]"),
                Subscript::Index(index) => section.ranges.push((index.clone(), Some("1".to_owned()))),
                Subscript::Range { lower, limit, stride } => {
                    section.stride = stride.clone();
                    section.ranges.push((lower.clone().unwrap_or_else(zero), limit.clone()))
                }
            }
        }
        if section.base != variable.root || section.ranges.first().is_some_and(|(_, count)| count.is_some()) {
            return Ok(section);
        }
        match (self.scopes.parameter_extent(&variable.root), section.ranges.first_mut()) {
            (Some(Extent::Given(extent)), Some((lower, count))) => *count = Some(format!("({extent}) - ({lower})")),
            (Some(Extent::Given(extent)), None) if needs_extent(item.role) => {
                section.ranges.push(("0".to_owned(), Some(extent)))
            }
            (Some(Extent::Omitted), None) if needs_extent(item.role) && dialect == Dialect::OpenAcc => {
                let name = &variable.root;
                let error =
                    Diagnostic::error(item.span.clone(), format!("the parameter `{name}` is declared with no extent"));
                return Err(error.with_help(format!("give its length, as in `{name}[0:n]`")));
            }
            _ => {}
        }
        Ok(section)
    }

    /// `copyin(a[n])` names one element in the standard, but real code means `a[0:n]` by it. It stays an element
    /// where a length makes no sense: for 0, for a loop counter, and in clauses that map nothing.
    fn subscripts_are_lengths(&mut self, variable: &Variable, item: &Item, at: usize) -> bool {
        let mut lengths = Vec::new();
        for subscript in &variable.subscripts {
            let Subscript::Index(index) = subscript else { return false };
            let mut words = index.split(|c: char| !c.is_alphanumeric() && c != '_');
            if index == "0" || words.any(|word| self.scopes.is_loop_counter(word, at)) {
                return false;
            }
            lengths.push(format!("[0:{index}]"));
        }
        let is_length = match item.role {
            _ if lengths.is_empty() => false,
            Role::Data(Action::UpdateSelf | Action::UpdateDevice, _) => self.lengths.contains(&variable.text),
            Role::Data(action, _) => {
                !matches!(action, Action::Attach | Action::Detach | Action::DevicePtr | Action::UseDevice)
            }
            _ => false,
        };
        // A program that does this does it throughout.
        if is_length && self.lengths.insert(variable.text.clone()) && self.lengths.len() == 1 {
            let section = format!("{}{}", variable.base, lengths.concat());
            let warning = Diagnostic::warning(
                item.span.clone(),
                format!("`{}` is taken to mean `{section}`, as are later items like it", variable.text),
            );
            self.builder
                .warnings
                .push(warning.with_help("other compilers take it for one element: write `[lower:length]`"));
        }
        is_length
    }
}

/// Whether a bare array parameter stands for its elements. In the other clauses the pointer finds its data.
fn needs_extent(role: Role) -> bool {
    use Action::*;
    !matches!(role, Role::Data(Present | NoCreate | DevicePtr | Attach | Detach | UseDevice | Delete | Translate, _))
}
