//! The operators between two values.

macro_rules! operators {
    ($($name:ident $text:literal $precedence:literal,)*) => {
        /// An operator between two values.
        #[derive(Clone, Copy, PartialEq, Eq)]
        pub(super) enum Operator { $($name),* }

        impl Operator {
            /// The operator that `text` starts with. The table lists longer spellings first.
            pub(super) fn starting(text: &[u8]) -> Option<Self> {
                $(if text.starts_with($text.as_bytes()) { return Some(Self::$name); })*
                None
            }

            pub(super) fn text(self) -> &'static str {
                match self { $(Self::$name => $text),* }
            }

            /// Higher binds tighter.
            pub(super) fn precedence(self) -> u8 {
                match self { $(Self::$name => $precedence),* }
            }
        }
    };
}

operators! {
    Add "+" 10,
    Subtract "-" 10,
    Power "**" 12,
    Multiply "*" 11,
    Divide "/" 11,
    Remainder "%" 11,
    LogicalShiftLeft "<<<" 9,
    LogicalShiftRight ">>>" 9,
    RotateLeft "><<" 9,
    RotateRight ">><" 9,
    ShiftLeft "<<" 9,
    ShiftRight ">>" 9,
    Compare "<=>" 8,
    LessOrEqual "<=" 8,
    GreaterOrEqual ">=" 8,
    Less "<" 8,
    Greater ">" 8,
    Identical "===" 7,
    NotIdentical "!==" 7,
    Equal "==" 7,
    NotEqual "!=" 7,
    LogicalAnd "&&" 3,
    LogicalXnor "!^^" 2,
    LogicalXor "^^" 2,
    LogicalOr "||" 1,
    And "&" 6,
    Xnor "!^" 5,
    Xor "^" 5,
    Or "|" 4,
}
