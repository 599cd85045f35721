//! Float sums whose result does not depend on the order of the threads.
//!
//! Instead of adding to a scalar, a thread adds to its accumulator: a fixed-point number that is wide enough to hold
//! any sum of such floats exactly. That takes only 32-bit integer atomics, which every adapter has and which commute. A
//! second launch then *settles* each scalar: it adds the accumulator, rounds once, and clears the accumulator.
//!
//! An accumulator is a word of flags for the infinities, and then limbs from the least significant. Each limb is signed,
//! so a carry is needed only when one overflows, and a change of the sum's sign does not ripple through them all.

use std::ops::Range;

use rustc_hash::FxHashSet;

use super::control::name;
use super::options::Accumulators;
use super::scalars::{self, literal, to_bits};
use super::storage::accessed_values;
use super::{Emitter, Options};
use crate::ir::{Access, Appender, Atomic, Block, Inst, Kernel, Message, MessageId, Op, Param, ParamId, Value};
use crate::passes::{Usage, usage, waiting_loops, writes_apart};
use crate::source::{Sources, Span};
use crate::types::{Scalar, Type};

/// The limbs have room for 2³² of the largest floats, and a sign.
const HEADROOM_BITS: u32 = 33;
/// A significand is added in pieces of at most this many bits.
const PIECE_BITS: u32 = 27;

/// What it takes to make a kernel's float sums deterministic.
pub enum ExactSums {
    /// No two threads add floats to one element.
    Needless,
    /// The kernel with a parameter added for each of the accumulators.
    Deferred(Kernel, Vec<Accumulators>),
    /// A thread may read a sum while it is being accumulated, so the additions cannot be deferred to the end of the
    /// launch.
    Observed,
}

impl ExactSums {
    pub fn of(kernel: &Kernel) -> ExactSums {
        if !kernel.body.any(&|op| matches!(op, Op::Accumulate(..) | Op::Atomic(Atomic::Add, ..))) {
            return ExactSums::Needless;
        }
        let is_contended = |(usage, is_apart): (&Usage, bool)| usage.is_shared() && !is_apart;
        let contended: Vec<bool> = usage(kernel).iter().zip(writes_apart(kernel)).map(is_contended).collect();
        let uses = kernel.use_counts();
        let mut kernel = kernel.clone();
        unused_adds_as_sums(&mut kernel.body, &uses);
        let mut accumulators: Vec<Accumulators> = Vec::new();
        for touch in touches(&kernel, &kernel.body.insts) {
            let Some(ty) = touch.sum.filter(|_| contended[touch.array.index()]) else { continue };
            if !accumulators.iter().any(|known| (known.array, known.ty) == (touch.array, ty)) {
                let param = ParamId((kernel.params.len() + accumulators.len()) as u32);
                accumulators.push(Accumulators { array: touch.array, ty, param });
            }
        }
        if accumulators.is_empty() {
            return ExactSums::Needless;
        } else if is_observed(&kernel, &contended) {
            return ExactSums::Observed;
        }
        for Accumulators { array, .. } in &accumulators {
            let name = format!("{} (exact sums)", kernel.params[array.index()].name.trim_start_matches('_'));
            kernel.params.push(list(&name, Scalar::U32));
        }
        ExactSums::Deferred(kernel, accumulators)
    }
}

fn list(name: &str, ty: Scalar) -> Param {
    Param { name: name.to_owned(), element: Type::Scalar(ty), rank: 1, mutable: true, shape: None }
}

/// An `atomic_add` whose result nobody uses is a `+=`.
fn unused_adds_as_sums(block: &mut Block, uses: &[u32]) {
    for inst in &mut block.insts {
        inst.op.blocks_mut().for_each(|inner| unused_adds_as_sums(inner, uses));
        if let Op::Atomic(Atomic::Add, access, amount) = &inst.op
            && uses[inst.results[0].index()] == 0
        {
            inst.op = Op::Accumulate(access.clone(), vec![*amount]);
            inst.results.clear();
        }
    }
}

/// An access to one scalar of some element.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Touch {
    array: ParamId,
    /// Where in the element it may lie.
    bytes: Range<u32>,
    /// Its type, if it is a sum of floats.
    sum: Option<Scalar>,
}

impl Touch {
    fn overlaps(&self, other: &Touch) -> bool {
        self.array == other.array && self.bytes.start < other.bytes.end && other.bytes.start < self.bytes.end
    }
}

/// The distinct accesses of some instructions, including those in nested blocks.
fn touches(kernel: &Kernel, insts: &[Inst]) -> Vec<Touch> {
    let mut touches = Vec::new();
    let mut seen = FxHashSet::default();
    let mut visit = |inst: &Inst| {
        let Some(access) = inst.op.access() else { return };
        let is_sum = matches!(inst.op, Op::Accumulate(..));
        for (&offset, &value) in access.offsets.iter().zip(accessed_values(inst)) {
            let ty = kernel.ty(value);
            let bytes = if access.shift.is_some() { 0..u32::MAX } else { offset..offset + ty.size() as u32 };
            let touch = Touch { array: access.array, bytes, sum: (is_sum && ty.is_float()).then_some(ty) };
            touches.extend(seen.insert(touch.clone()).then_some(touch));
        }
    };
    for inst in insts {
        visit(inst);
        inst.op.blocks().for_each(|block| block.walk(&mut visit));
    }
    touches
}

/// Whether anything but a float sum may access the bytes of such a sum after it.
fn is_observed(kernel: &Kernel, contended: &[bool]) -> bool {
    let mut order = Order { kernel, contended, sums: Vec::new() };
    // Threads that signal to each other may access them in any order.
    let signals = kernel.body.any(&|op| matches!(op, Op::Atomic(..))) || !waiting_loops(kernel).is_empty();
    if signals { order.observes_among(&kernel.body.insts) } else { order.observes(&kernel.body) }
}

struct Order<'a> {
    kernel: &'a Kernel,
    contended: &'a [bool],
    /// The sums that a thread may have made so far.
    sums: Vec<Touch>,
}

impl Order<'_> {
    fn observes(&mut self, block: &Block) -> bool {
        block.insts.iter().any(|inst| match &inst.op {
            Op::If { then, otherwise, .. } => self.observes(then) || self.observes(otherwise),
            _ => self.observes_among(std::slice::from_ref(inst)),
        })
    }

    /// For instructions of which each may follow any other, as those in a loop do.
    fn observes_among(&mut self, insts: &[Inst]) -> bool {
        let reached = touches(self.kernel, insts).into_iter().filter(|touch| self.contended[touch.array.index()]);
        let (mut sums, others): (Vec<_>, Vec<_>) = reached.partition(|touch| touch.sum.is_some());
        sums.retain(|sum| !self.sums.contains(sum));
        self.sums.append(&mut sums);
        others.iter().any(|other| self.sums.iter().any(|sum| sum.overlaps(other)))
    }
}

/// The fields of a float.
struct Format {
    /// With the leading bit, which is not stored.
    significand_bits: u32,
    /// The exponent of infinities and NaN.
    top_exponent: u32,
}

impl Format {
    fn of(ty: Scalar) -> Format {
        let infinity = ty.round(f64::INFINITY);
        let fraction_bits = infinity.trailing_zeros();
        Format { significand_bits: fraction_bits + 1, top_exponent: (infinity >> fraction_bits) as u32 }
    }

    /// The number of limbs. The lowest bit of the first is worth the smallest subnormal number.
    fn limbs(&self) -> u32 {
        (self.top_exponent - 2 + self.significand_bits + HEADROOM_BITS).div_ceil(32)
    }
}

impl Accumulators {
    /// The length of one scalar's accumulator.
    pub fn words(&self) -> usize {
        1 + Format::of(self.ty).limbs() as usize
    }

    /// The second launch, with a thread for each scalar. It takes the array as a flat list of them, and the accumulators.
    pub fn settling(&self) -> (Kernel, Options) {
        let bits = match self.ty {
            Scalar::F16 => Scalar::U16,
            ty => scalars::word(ty),
        };
        let accumulators = Accumulators { array: ParamId(0), ty: self.ty, param: ParamId(1) };
        let span = Span::default();
        let mut kernel = Kernel {
            name: "settle sums".into(),
            params: vec![list("totals", bits), list("exact sums", Scalar::U32)],
            rank: Some(1),
            fast_math: false,
            is_stacked: false,
            values: Vec::new(),
            locals: Vec::new(),
            messages: vec![Message { pieces: Vec::new(), span }],
            body: Block::default(),
            sources: Sources::default(),
        };
        let mut code = Appender { values: &mut kernel.values, insts: &mut kernel.body.insts, span };
        let indices = vec![code.pure(Op::ThreadIndex(0), Scalar::I32)];
        let element = code.pure(Op::Element { array: accumulators.array, indices, message: MessageId(0) }, Scalar::I32);
        let access = Access { array: accumulators.array, element, shift: None, offsets: vec![0] };
        let total = code.pure(Op::Load(access.clone()), bits);
        code.emit(Op::Store(access, vec![total]), &[]);
        (kernel, Options { accumulators: vec![accumulators], settles: true, ..Options::default() })
    }
}

impl Emitter<'_> {
    /// Adds a float to the accumulator of the scalar that starts at a byte of the array.
    pub(super) fn add_exactly(&mut self, accumulators: Accumulators, byte: &str, amount: Value) {
        let first = format!("({byte}) / {}u * {}u", accumulators.ty.size(), accumulators.words());
        let call = self.call_add(accumulators, &first, &to_bits(&name(amount), accumulators.ty));
        self.line(format!("{call};"));
    }

    /// The bits of the scalar at a position, with its accumulator added.
    pub(super) fn settled(&mut self, position: &str, bits: &str) -> String {
        let accumulators = self.options.accumulators[0];
        let first = format!("u32({position}) * {}u", accumulators.words());
        let add = self.call_add(accumulators, "first", "bits");
        let call = self.call("settle", |_| settle(accumulators, &add), &[&first, bits]);
        self.bind("let", call)
    }

    fn call_add(&mut self, accumulators: Accumulators, first: &str, bits: &str) -> String {
        self.has_loops = true;
        self.call(&format!("add_exactly{}", accumulators.param.0), |_| add(accumulators), &[first, bits])
    }
}

fn add(Accumulators { ty, param, .. }: Accumulators) -> String {
    let format = Format::of(ty);
    let Format { significand_bits, top_exponent } = format;
    let word = scalars::word(ty);
    let fraction_bits = significand_bits - 1;
    format!(
        "(first: u32, bits: {word}) {{
    let is_negative = (bits >> {sign_bit}u) != {zero};
    let exponent = u32(bits >> {fraction_bits}u) & {top_exponent}u;
    let fraction = bits & {fraction_mask};
    if exponent == {top_exponent}u {{
        // A NaN counts as both infinities.
        atomicOr(&{array}[first], select(3u, 1u + u32(is_negative), fraction == {zero}));
        return;
    }}
    let significand = fraction | ({word}(min(exponent, 1u)) << {fraction_bits}u);
    {each_piece} {{
        let magnitude = i32(u32(significand >> piece) & {piece_mask}u);
        let amount = select(magnitude, -magnitude, is_negative);
        let position = max(exponent, 1u) - 1u + piece;
        var low = bitcast<u32>(amount) << (position % 32u);
        var high = (amount >> 1u) >> (31u - position % 32u);
        for (var limb = 1u + position / 32u; (limb <= {limbs}u) & ((low | bitcast<u32>(high)) != 0u); limb++) {{
            // With this bias, a signed limb overflows where an unsigned one would.
            let earlier = atomicAdd(&{array}[first + limb], low) ^ 0x80000000u;
            let rest = high + i32(earlier + low < earlier);
            low = bitcast<u32>(rest);
            high = rest >> 31u;
        }}
    }}
}}",
        array = format_args!("array{}", param.0),
        sign_bit = ty.bits() - 1,
        zero = literal(word, 0),
        fraction_mask = literal(word, (1 << fraction_bits) - 1),
        piece_mask = (1 << PIECE_BITS) - 1,
        limbs = format.limbs(),
        each_piece = match significand_bits > PIECE_BITS {
            true => format!("for (var piece = 0u; piece < {significand_bits}u; piece += {PIECE_BITS}u)"),
            false => "let piece = 0u;".into(),
        },
    )
}

/// It rounds with integer arithmetic, so the result does not depend on a driver's handling of subnormal numbers and
/// NaN.
fn settle(Accumulators { ty, param, .. }: Accumulators, add: &str) -> String {
    let format = Format::of(ty);
    let word = scalars::word(ty);
    let infinity = ty.round(f64::INFINITY);
    let sign = 1 << (ty.bits() - 1);
    let (leading, trailing) = match word {
        Scalar::U64 => (scalars::join_halves("aligned.y", "aligned.x"), "aligned.z"),
        _ => ("aligned.x".into(), "aligned.y | aligned.z"),
    };
    format!(
        "(first: u32, bits: {word}) -> {word} {{
    var touched = 0u;
    for (var at = 0u; at <= {limbs}u; at++) {{ touched |= atomicLoad(&{array}[first + at]); }}
    if touched == 0u {{ return bits; }}
    {add};

    // The highest limb that is not zero outweighs all below it.
    var is_negative = false;
    for (var limb = 1u; limb <= {limbs}u; limb++) {{
        let digit = bitcast<i32>(atomicLoad(&{array}[first + limb]));
        if digit != 0 {{ is_negative = digit < 0; }}
    }}
    // The three highest words of the magnitude, and the union of those below them.
    var top = vec4(0u);
    var top_limb = 1u;
    var recent = vec4(0u);
    var borrow = 0u;
    for (var limb = 1u; limb <= {limbs}u; limb++) {{
        let digit = atomicExchange(&{array}[first + limb], 0u);
        recent = vec4(select(digit, 0u - digit, is_negative) - borrow, recent.xy, recent.z | recent.w);
        if digit != 0u {{ borrow = (digit >> 31u) ^ u32(is_negative); }}
        if recent.x != 0u {{ top = recent; top_limb = limb; }}
    }}

    let zeros = countLeadingZeros(top.x | 1u);
    let aligned = (top.xyz << vec3(zeros)) | ((vec3(top.yz, 0u) >> vec3(1u)) >> vec3(31u - zeros));
    let leading = {leading};
    let bit_length = 32u * top_limb - zeros;
    let kept = min(bit_length, {significand_bits}u);
    let significand = leading >> ({word_bits}u - kept);
    // A tie goes to the even neighbour, unless any lower bit is set.
    let dropped = (leading << kept) | (significand & {one}) | {word}(min({trailing} | top.w, 1u));
    let rounded = ({word}(bit_length - kept) << {fraction_bits}u) + significand + {word}(u32(dropped > {half}));
    let finite = min(rounded, {infinity}) | select({zero}, {sign}, is_negative);
    let flags = atomicExchange(&{array}[first], 0u);
    let special = select(select({nan}, {infinity}, flags == 1u), {negative_infinity}, flags == 2u);
    return select(special, finite, flags == 0u);
}}",
        array = format_args!("array{}", param.0),
        limbs = format.limbs(),
        significand_bits = format.significand_bits,
        fraction_bits = format.significand_bits - 1,
        word_bits = word.bits(),
        zero = literal(word, 0),
        one = literal(word, 1),
        half = literal(word, 1 << (word.bits() - 1)),
        nan = literal(word, ty.round(f64::NAN)),
        negative_infinity = literal(word, infinity | sign),
        infinity = literal(word, infinity),
        sign = literal(word, sign),
    )
}
