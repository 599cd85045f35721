// These let the rest of the library be written once for any number of axes.

#[procedure]
fn shape_of<T>(a: &Array<T>) -> Vector<i32, 1> { [a.dim(0)] }
#[procedure]
fn shape_of<T>(a: &Array2<T>) -> IVec2 { [a.dim(0), a.dim(1)] }
#[procedure]
fn shape_of<T>(a: &Array3<T>) -> IVec3 { [a.dim(0), a.dim(1), a.dim(2)] }

fn rank_of<T>(a: &Array<T>) -> i32 { 1 }
fn rank_of<T>(a: &Array2<T>) -> i32 { 2 }
fn rank_of<T>(a: &Array3<T>) -> i32 { 3 }

fn node<T>(a: &Array<T>) -> [i32; 1] { [tid()] }
fn node<T>(a: &Array2<T>) -> [i32; 2] { let (i, j) = tid2(); [i, j] }
fn node<T>(a: &Array3<T>) -> [i32; 3] { let (i, j, k) = tid3(); [i, j, k] }

fn read<T>(a: &Array<T>, at: [i32; 1]) -> T { a[at[0]] }
fn read<T>(a: &Array2<T>, at: [i32; 2]) -> T { a[[at[0], at[1]]] }
fn read<T>(a: &Array3<T>, at: [i32; 3]) -> T { a[[at[0], at[1], at[2]]] }

fn write<T>(a: &mut Array<T>, at: [i32; 1], value: T) { a[at[0]] = value; }
fn write<T>(a: &mut Array2<T>, at: [i32; 2], value: T) { a[[at[0], at[1]]] = value; }
fn write<T>(a: &mut Array3<T>, at: [i32; 3], value: T) { a[[at[0], at[1], at[2]]] = value; }
