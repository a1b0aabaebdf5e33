//! The nested lists of which a module file is made.

/// gfortran's lists are a few dozen deep at most, and the readers recurse.
const MAX_DEPTH: usize = 500;

#[derive(Debug)]
pub enum Node {
    /// A keyword, a number, or a string without its quotes.
    Atom(Box<str>),
    List(Vec<Node>),
}

static NOTHING: Node = Node::List(Vec::new());

impl Node {
    /// Empty for an atom.
    pub fn items(&self) -> &[Node] {
        if let Self::List(items) = self { items } else { &[] }
    }

    /// An empty list where there is no such item.
    pub fn at(&self, index: usize) -> &Node {
        self.items().get(index).unwrap_or(&NOTHING)
    }

    /// Empty for a list.
    pub fn text(&self) -> &str {
        if let Self::Atom(text) = self { text } else { "" }
    }

    pub fn number(&self) -> usize {
        self.text().parse().unwrap_or(0)
    }

    pub fn is_empty(&self) -> bool {
        self.items().is_empty()
    }

    pub fn has(&self, word: &str) -> bool {
        self.items().iter().any(|item| item.text() == word)
    }
}

/// The list of all that `text` holds; `None` if its brackets or quotes do not match.
pub fn parse(mut text: &str) -> Option<Node> {
    let (mut open, mut current) = (Vec::new(), Vec::new());
    loop {
        text = text.trim_ascii_start();
        let length = match text.bytes().next() {
            None => return open.is_empty().then_some(Node::List(current)),
            Some(b'(') if open.len() == MAX_DEPTH => return None,
            Some(b'(') => {
                open.push(std::mem::take(&mut current));
                1
            }
            Some(b')') => {
                let list = std::mem::replace(&mut current, open.pop()?);
                current.push(Node::List(list));
                1
            }
            Some(b'\'') => {
                let mut end = 0;
                while text[end..].starts_with('\'') {
                    end += text[end + 1..].find('\'')? + 2;
                }
                current.push(Node::Atom(text[1..end - 1].replace("''", "'").into()));
                end
            }
            Some(_) => {
                let end = text.bytes().position(|byte| matches!(byte, b'(' | b')') || byte.is_ascii_whitespace());
                let end = end.unwrap_or(text.len());
                current.push(Node::Atom(text[..end].into()));
                end
            }
        };
        text = &text[length..];
    }
}
