//! The inference table: types that may still have unknown parts, and their unification.

use std::rc::Rc;

use crate::resolve::Constructor;
use crate::types::Scalar;

/// A handle into a `Table`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Ty(u32);

/// The types that an unknown may turn out to be: a bit for each scalar, one for arrays, and one for all the rest.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Allowed(u16);

impl Allowed {
    pub const ANY: Allowed = Allowed(0x3fff);
    pub const INTEGER: Allowed = Allowed(0x1fe);
    pub const UNSIGNED: Allowed = Allowed(0x1e0);
    pub const FLOAT: Allowed = Allowed(0xe00);
    pub const SIGNED: Allowed = Allowed(0xe1e);
    pub const NUMBER: Allowed = Allowed(0xffe);
    pub const BITS: Allowed = Allowed(0x1ff);
    pub const SCALAR: Allowed = Allowed(0xfff);
    pub const ARRAY: Allowed = Allowed(0x1000);
    const OTHER: Allowed = Allowed(0x2000);

    pub fn only(scalar: Scalar) -> Allowed {
        Allowed(1 << scalar as u16)
    }

    pub fn and(self, other: Allowed) -> Allowed {
        Allowed(self.0 & other.0)
    }

    pub fn is_within(self, other: Allowed) -> bool {
        self.and(other) == self
    }

    /// How many of the kinds of type it rules out.
    pub fn excluded(self) -> usize {
        (Allowed::ANY.0 ^ self.0).count_ones() as usize
    }

    pub fn overlaps(self, other: Allowed) -> bool {
        self.0 & other.0 != 0
    }
}

#[derive(Clone, Debug)]
pub(super) enum Node {
    Unknown(Allowed),
    Same(Ty),
    Scalar(Scalar),
    Const(i64),
    Apply(Constructor, Rc<[Ty]>),
}

/// More parts than any real type has. Types that double with each `let` are cut off here.
pub(super) const MOST_PARTS: usize = 20_000;

#[derive(Default)]
pub(super) struct Table {
    nodes: Vec<Node>,
    /// An undo log, so that a trial can be rolled back.
    trail: Vec<(Ty, Node)>,
}

#[derive(Clone, Copy)]
pub(super) struct Mark {
    nodes: usize,
    trail: usize,
}

impl Table {
    pub fn add(&mut self, node: Node) -> Ty {
        self.nodes.push(node);
        Ty(self.nodes.len() as u32 - 1)
    }

    pub fn unknown(&mut self, allowed: Allowed) -> Ty {
        self.add(Node::Unknown(allowed))
    }

    pub fn scalar(&mut self, scalar: Scalar) -> Ty {
        self.add(Node::Scalar(scalar))
    }

    pub fn constant(&mut self, value: impl Into<i64>) -> Ty {
        self.add(Node::Const(value.into()))
    }

    pub fn apply(&mut self, constructor: Constructor, arguments: &[Ty]) -> Ty {
        self.add(Node::Apply(constructor, arguments.into()))
    }

    pub fn unit(&mut self) -> Ty {
        self.apply(Constructor::Tuple, &[])
    }

    pub fn root(&self, mut ty: Ty) -> Ty {
        while let Node::Same(next) = self.nodes[ty.0 as usize] {
            ty = next;
        }
        ty
    }

    /// Never `Node::Same`.
    pub fn node(&self, ty: Ty) -> Node {
        self.nodes[self.root(ty).0 as usize].clone()
    }

    pub fn allowed(&self, ty: Ty) -> Allowed {
        match &self.nodes[self.root(ty).0 as usize] {
            Node::Unknown(allowed) => *allowed,
            Node::Scalar(scalar) => Allowed::only(*scalar),
            Node::Apply(Constructor::Array(_), _) => Allowed::ARRAY,
            _ => Allowed::OTHER,
        }
    }

    /// Whether it is known to be a scalar, if not yet which.
    pub fn is_scalar(&self, ty: Ty) -> bool {
        self.allowed(ty).is_within(Allowed::SCALAR)
    }

    /// Whether not even the kind of type is known.
    pub fn is_blank(&self, ty: Ty) -> bool {
        matches!(self.node(ty), Node::Unknown(_)) && !self.is_scalar(ty)
    }

    pub fn value(&self, ty: Ty) -> Option<i64> {
        if let Node::Const(value) = self.node(ty) { Some(value) } else { None }
    }

    /// What a `&mut` refers to.
    pub fn target(&self, ty: Ty) -> Option<Ty> {
        if let Node::Apply(Constructor::Mut, target) = self.node(ty) { Some(target[0]) } else { None }
    }

    /// The unknowns in a type, or `None` if it is absurdly large.
    pub fn unknowns(&self, ty: Ty) -> Option<Vec<Ty>> {
        let mut open = vec![ty];
        let mut found = Vec::new();
        for _ in 0..MOST_PARTS {
            let Some(ty) = open.pop() else { return Some(found) };
            let ty = self.root(ty);
            match &self.nodes[ty.0 as usize] {
                Node::Unknown(_) => found.push(ty),
                Node::Apply(_, arguments) => open.extend(arguments.iter()),
                _ => {}
            }
        }
        None
    }

    pub fn is_settled(&self, ty: Ty) -> bool {
        self.unknowns(ty).is_none_or(|unknowns| unknowns.is_empty())
    }

    fn set(&mut self, ty: Ty, node: Node) {
        let earlier = std::mem::replace(&mut self.nodes[ty.0 as usize], node);
        self.trail.push((ty, earlier));
    }

    pub fn restrict(&mut self, ty: Ty, allowed: Allowed) -> bool {
        let left = self.allowed(ty).and(allowed);
        if left.0 != 0 && matches!(self.node(ty), Node::Unknown(earlier) if earlier != left) {
            self.set(self.root(ty), Node::Unknown(left));
        }
        left.0 != 0
    }

    /// Makes two types the same, or changes nothing.
    pub fn unify(&mut self, a: Ty, b: Ty) -> bool {
        let mark = self.mark();
        let unified = self.merge(a, b);
        if !unified {
            self.undo(mark);
        }
        unified
    }

    fn merge(&mut self, a: Ty, b: Ty) -> bool {
        // The newer node points to the older, which keeps chains short.
        let (a, b) = (self.root(a), self.root(b));
        let (new, old) = if a.0 > b.0 { (a, b) } else { (b, a) };
        match (self.node(new), self.node(old)) {
            _ if new == old => true,
            (Node::Unknown(allowed), _) => self.bind(new, allowed, old),
            (_, Node::Unknown(allowed)) => self.bind(old, allowed, new),
            (Node::Scalar(a), Node::Scalar(b)) => a == b,
            (Node::Const(a), Node::Const(b)) => a == b,
            (Node::Apply(f, a), Node::Apply(g, b)) => {
                let same = f == g && a.len() == b.len() && a.iter().zip(&*b).all(|(&a, &b)| self.merge(a, b));
                if same {
                    self.set(new, Node::Same(old));
                }
                same
            }
            _ => false,
        }
    }

    fn bind(&mut self, unknown: Ty, allowed: Allowed, ty: Ty) -> bool {
        let is_finite = !matches!(self.node(ty), Node::Apply(..))
            || self.unknowns(ty).is_some_and(|inside| !inside.contains(&unknown));
        let fits = is_finite && self.restrict(ty, allowed);
        if fits {
            self.set(unknown, Node::Same(ty));
        }
        fits
    }

    pub fn mark(&self) -> Mark {
        Mark { nodes: self.nodes.len(), trail: self.trail.len() }
    }

    pub fn undo(&mut self, mark: Mark) {
        for (ty, node) in self.trail.drain(mark.trail..).rev() {
            self.nodes[ty.0 as usize] = node;
        }
        self.nodes.truncate(mark.nodes);
    }
}
