// What one thread does in the launches that build grids and trees on a GPU. engine/src/spatial/gpu puts them in order.

mod bounds;
mod boxes;
mod boundary;
mod caps;
mod forest;
mod grid;
mod hulls;
mod layout;
mod loops;
mod tree;
mod weld;
