//! The loops in which an elemental procedure is called.

pub struct Nest {
    prefix: String,
    values: usize,
    ahead: String,
    /// Each loop's index, which starts at 0, and its first line. The innermost is the first.
    loops: Vec<(String, String)>,
    body: String,
}

impl Nest {
    pub fn new(serial: usize) -> Self {
        Self {
            prefix: format!("%each{serial}_"),
            values: 0,
            ahead: String::new(),
            loops: Vec::new(),
            body: String::new(),
        }
    }

    fn name(&mut self) -> String {
        self.values += 1;
        format!("{}{}", self.prefix, self.values)
    }

    fn invariant(&mut self, operation: &str) -> String {
        let name = self.name();
        self.ahead += &format!("{name} = {operation}\n");
        name
    }

    fn constant(&mut self, number: &str) -> String {
        self.invariant(&format!("arith.constant {number} : index"))
    }

    /// An array's element in the current iteration. The first array that is asked about gives the loops their extents.
    pub fn element(&mut self, array: &str, ty: &str, element: &str) -> Option<String> {
        let (wrappers, shape) = ty.split_once("!fir.array<").filter(|(before, _)| !before.contains("!fir.type<"))?;
        // A string would need its length too.
        (ty.starts_with("!fir.")
            && element.starts_with("!fir.")
            && !element.starts_with("!fir.boxchar")
            && !element.starts_with("!fir.ref<!fir.char"))
        .then_some(())?;
        let extents = shape.split('x').take_while(|extent| *extent == "?" || extent.parse::<u64>().is_ok());
        let (is_described, mut subscripts) =
            (wrappers.contains("!fir.box<") || wrappers.contains("!fir.class<"), Vec::new());
        for (dimension, extent) in extents.enumerate() {
            let [zero, one, which] = ["0", "1", &dimension.to_string()].map(|number| self.constant(number));
            let [lower, extent] = if is_described {
                let name = self.name();
                self.ahead +=
                    &format!("{name}:3 = fir.box_dims {array}, {which} : ({ty}, index) -> (index, index, index)\n");
                [format!("{name}#0"), format!("{name}#1")]
            } else {
                [one.clone(), self.constant(Some(extent).filter(|&it| it != "?")?)]
            };
            if dimension == self.loops.len() {
                let (last, index) = (self.invariant(&format!("arith.subi {extent}, {one} : index")), self.name());
                self.loops.push((index.clone(), format!("fir.do_loop {index} = {zero} to {last} step {one} {{\n")));
            }
            let subscript = self.name();
            self.body += &format!("{subscript} = arith.addi {lower}, {} : index\n", self.loops[dimension].0);
            subscripts.push(subscript);
        }
        let (name, types) = (self.name(), ", index".repeat(subscripts.len()));
        self.body +=
            &format!("{name} = hlfir.designate {array} ({}) : ({ty}{types}) -> {element}\n", subscripts.join(", "));
        Some(name)
    }

    pub fn around(self, call: &str) -> String {
        let starts: String = self.loops.iter().rev().map(|(_, start)| start.as_str()).collect();
        self.ahead + &starts + &self.body + call + &"}\n".repeat(self.loops.len())
    }
}
