//! What a loop's clauses ask of one kind of device, in any directive set.

#[derive(Clone, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct LoopClauses {
    pub mode: Option<LoopMode>,
    /// The dimension of a `gang` clause: 1 unless it says otherwise.
    pub gang: Option<u8>,
    /// `gang(static:)`: the chunk size, or 0 for `*` and for a size that is not a constant.
    pub gang_chunk: Option<u64>,
    pub worker: bool,
    pub vector: bool,
    /// How many loops `collapse` or `tile` joins; 1 without them.
    pub depth: usize,
    /// `collapse(force:)`
    pub force: bool,
    /// Tile sizes, innermost loop first; `None` for `*` and for a size that is not a constant.
    pub tile: Vec<Option<u64>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum LoopMode {
    Seq,
    Independent,
    Auto,
}
