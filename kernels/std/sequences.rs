// What one thread does in the launches with which a GPU sorts, scans, filters and moves arrays. The engine's
// `device/routines` makes those launches.
//
// An array may be longer than the part that is in use, so lengths are arguments.

mod lengths;
mod moves;
mod scan;
mod sort;
