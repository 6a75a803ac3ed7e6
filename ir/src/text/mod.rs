use crate::*;
/// x
#[derive(Debug)]
pub struct ParseError;
impl Types {
    /// x
    pub fn display(&self, ty: Type) -> String {
        format!("{ty:?}")
    }
}
impl Module {
    /// x
    pub fn error_at(&self, _: Inst, e: Error) -> Error {
        e
    }
}
