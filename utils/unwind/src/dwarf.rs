//! One step of unwinding by all that a table says, for the frames that framehop cannot follow: those
//! that are found through another register, as in the loader's lazy binding and in code from Intel's
//! compilers, and those of signals. Nothing is cached, and nothing here locks or allocates.

#![forbid(unsafe_code)]

use framehop::FrameAddress;
use framehop::x86_64::{Reg, UnwindRegsX86_64};
use gimli::{
    BaseAddresses, CfaRule, EhFrame, EhFrameHdr, Encoding, EndianSlice, Evaluation,
    EvaluationResult, EvaluationStorage, NativeEndian, Piece, Register, RegisterRule,
    UnwindContext, UnwindContextStorage, UnwindExpression, UnwindSection, UnwindTableRow, Value,
    X86_64,
};

use crate::Tables;

/// In the order of DWARF's numbers.
pub(crate) const REGISTERS: [Reg; 16] = [
    Reg::RAX,
    Reg::RDX,
    Reg::RCX,
    Reg::RBX,
    Reg::RSI,
    Reg::RDI,
    Reg::RBP,
    Reg::RSP,
    Reg::R8,
    Reg::R9,
    Reg::R10,
    Reg::R11,
    Reg::R12,
    Reg::R13,
    Reg::R14,
    Reg::R15,
];
/// An expression may loop.
const MAX_OPERATIONS: u32 = 64;

type Bytes<'a> = EndianSlice<'a, NativeEndian>;

/// Room for gimli that does not grow.
struct Fixed;

impl UnwindContextStorage<usize> for Fixed {
    type Rules = [(Register, RegisterRule<usize>); 32];
    type Stack = [UnwindTableRow<usize, Self>; 4];
}

impl<'a> EvaluationStorage<Bytes<'a>> for Fixed {
    type Stack = [Value; 16];
    type ExpressionStack = [(Bytes<'a>, Bytes<'a>); 0];
    type Result = [Piece<Bytes<'a>>; 1];
}

#[derive(Default)]
pub(crate) struct Interpreter(UnwindContext<usize, Fixed>);

/// What the rules of one frame refer to.
struct Callee<'a, R> {
    table: &'a EhFrame<Bytes<'a>>,
    encoding: Encoding,
    registers: UnwindRegsX86_64,
    read: R,
}

impl Interpreter {
    /// Turns the `registers` of the frame at `address` into its caller's, and says where that is.
    /// After a failure they are unchanged.
    #[inline(never)]
    pub(crate) fn step(
        &mut self,
        tables: &Tables,
        address: u64,
        registers: &mut UnwindRegsX86_64,
        read: impl Fn(u64) -> Result<u64, ()>,
    ) -> Option<FrameAddress> {
        let sections = &tables.sections;
        let bases = BaseAddresses::default()
            .set_eh_frame_hdr(sections.eh_frame_hdr_svma.as_ref()?.start)
            .set_eh_frame(sections.eh_frame_svma.as_ref()?.start);
        let index = EhFrameHdr::new(sections.eh_frame_hdr.as_ref()?, NativeEndian);
        let index = index.parse(&bases, 8).ok()?;
        let table = EhFrame::new(sections.eh_frame.as_ref()?, NativeEndian);
        let entry = (index.table()?)
            .fde_for_address(&table, &bases, address, EhFrame::cie_from_offset)
            .ok()?;
        let row = entry.unwind_info_for_address(&table, &bases, &mut self.0, address);
        let callee = Callee {
            table: &table,
            encoding: entry.cie().encoding(),
            registers: *registers,
            read,
        };
        let caller = callee.caller(row.ok()?)?;
        let place = match entry.is_signal_trampoline() {
            true => FrameAddress::from_instruction_pointer(caller.ip()),
            false => FrameAddress::from_return_address(caller.ip())?,
        };
        *registers = caller;
        Some(place)
    }
}

impl<R: Fn(u64) -> Result<u64, ()>> Callee<'_, R> {
    fn caller(&self, row: &UnwindTableRow<usize, Fixed>) -> Option<UnwindRegsX86_64> {
        let frame = match *row.cfa() {
            CfaRule::RegisterAndOffset { register, offset } => {
                self.register(register)?.wrapping_add_signed(offset)
            }
            CfaRule::Expression(expression) => self.evaluate(expression, None)?,
        };
        (frame > self.registers.sp()).then_some(())?;
        let mut caller = self.registers;
        caller.set_sp(frame);
        caller.set_ip(self.restore(&row.register(X86_64::RA)?, frame)?);
        for (Register(number), rule) in row.registers() {
            if let Some(&register) = REGISTERS.get(usize::from(*number))
                && let Some(value) = self.restore(rule, frame)
            {
                caller.set(register, value);
            }
        }
        Some(caller)
    }

    fn register(&self, register: Register) -> Option<u64> {
        match register {
            X86_64::RA => Some(self.registers.ip()),
            Register(number) => Some(self.registers.get(*REGISTERS.get(usize::from(number))?)),
        }
    }

    fn restore(&self, rule: &RegisterRule<usize>, frame: u64) -> Option<u64> {
        let place = match *rule {
            RegisterRule::Offset(offset) => frame.wrapping_add_signed(offset),
            RegisterRule::Expression(expression) => self.evaluate(expression, Some(frame))?,
            RegisterRule::Register(other) => return self.register(other),
            _ => return None,
        };
        (self.read)(place).ok()
    }

    fn evaluate(&self, expression: UnwindExpression<usize>, frame: Option<u64>) -> Option<u64> {
        let code = expression.get(self.table).ok()?.0;
        let mut evaluation = Evaluation::<_, Fixed>::new_in(code, self.encoding);
        evaluation.set_max_iterations(MAX_OPERATIONS);
        frame.inspect(|&frame| evaluation.set_initial_value(frame));
        let mut state = evaluation.evaluate();
        loop {
            state = match state.ok()? {
                EvaluationResult::Complete => break,
                EvaluationResult::RequiresRegister { register, .. } => {
                    evaluation.resume_with_register(Value::Generic(self.register(register)?))
                }
                EvaluationResult::RequiresMemory {
                    address, size: 8, ..
                } => evaluation.resume_with_memory(Value::Generic((self.read)(address).ok()?)),
                _ => return None,
            };
        }
        evaluation.value_result()?.to_u64(u64::MAX).ok()
    }
}
