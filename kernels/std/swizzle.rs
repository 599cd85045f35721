//! Replacing several components

impl<T, const N: usize> Vector<T, N> {
    pub fn with_xy(self, rhs: Vector<T, 2>) -> Self { self.with_x(rhs.x).with_y(rhs.y) }
    pub fn with_xz(self, rhs: Vector<T, 2>) -> Self { self.with_x(rhs.x).with_z(rhs.y) }
    pub fn with_xw(self, rhs: Vector<T, 2>) -> Self { self.with_x(rhs.x).with_w(rhs.y) }
    pub fn with_yx(self, rhs: Vector<T, 2>) -> Self { self.with_y(rhs.x).with_x(rhs.y) }
    pub fn with_yz(self, rhs: Vector<T, 2>) -> Self { self.with_y(rhs.x).with_z(rhs.y) }
    pub fn with_yw(self, rhs: Vector<T, 2>) -> Self { self.with_y(rhs.x).with_w(rhs.y) }
    pub fn with_zx(self, rhs: Vector<T, 2>) -> Self { self.with_z(rhs.x).with_x(rhs.y) }
    pub fn with_zy(self, rhs: Vector<T, 2>) -> Self { self.with_z(rhs.x).with_y(rhs.y) }
    pub fn with_zw(self, rhs: Vector<T, 2>) -> Self { self.with_z(rhs.x).with_w(rhs.y) }
    pub fn with_wx(self, rhs: Vector<T, 2>) -> Self { self.with_w(rhs.x).with_x(rhs.y) }
    pub fn with_wy(self, rhs: Vector<T, 2>) -> Self { self.with_w(rhs.x).with_y(rhs.y) }
    pub fn with_wz(self, rhs: Vector<T, 2>) -> Self { self.with_w(rhs.x).with_z(rhs.y) }
}

impl<T> Vector<T, 4> {
    pub fn with_xyz(self, rhs: Vector<T, 3>) -> Self { self.with_xy(rhs.xy()).with_z(rhs.z) }
    pub fn with_xyw(self, rhs: Vector<T, 3>) -> Self { self.with_xy(rhs.xy()).with_w(rhs.z) }
    pub fn with_xzy(self, rhs: Vector<T, 3>) -> Self { self.with_xz(rhs.xy()).with_y(rhs.z) }
    pub fn with_xzw(self, rhs: Vector<T, 3>) -> Self { self.with_xz(rhs.xy()).with_w(rhs.z) }
    pub fn with_xwy(self, rhs: Vector<T, 3>) -> Self { self.with_xw(rhs.xy()).with_y(rhs.z) }
    pub fn with_xwz(self, rhs: Vector<T, 3>) -> Self { self.with_xw(rhs.xy()).with_z(rhs.z) }
    pub fn with_yxz(self, rhs: Vector<T, 3>) -> Self { self.with_yx(rhs.xy()).with_z(rhs.z) }
    pub fn with_yxw(self, rhs: Vector<T, 3>) -> Self { self.with_yx(rhs.xy()).with_w(rhs.z) }
    pub fn with_yzx(self, rhs: Vector<T, 3>) -> Self { self.with_yz(rhs.xy()).with_x(rhs.z) }
    pub fn with_yzw(self, rhs: Vector<T, 3>) -> Self { self.with_yz(rhs.xy()).with_w(rhs.z) }
    pub fn with_ywx(self, rhs: Vector<T, 3>) -> Self { self.with_yw(rhs.xy()).with_x(rhs.z) }
    pub fn with_ywz(self, rhs: Vector<T, 3>) -> Self { self.with_yw(rhs.xy()).with_z(rhs.z) }
    pub fn with_zxy(self, rhs: Vector<T, 3>) -> Self { self.with_zx(rhs.xy()).with_y(rhs.z) }
    pub fn with_zxw(self, rhs: Vector<T, 3>) -> Self { self.with_zx(rhs.xy()).with_w(rhs.z) }
    pub fn with_zyx(self, rhs: Vector<T, 3>) -> Self { self.with_zy(rhs.xy()).with_x(rhs.z) }
    pub fn with_zyw(self, rhs: Vector<T, 3>) -> Self { self.with_zy(rhs.xy()).with_w(rhs.z) }
    pub fn with_zwx(self, rhs: Vector<T, 3>) -> Self { self.with_zw(rhs.xy()).with_x(rhs.z) }
    pub fn with_zwy(self, rhs: Vector<T, 3>) -> Self { self.with_zw(rhs.xy()).with_y(rhs.z) }
    pub fn with_wxy(self, rhs: Vector<T, 3>) -> Self { self.with_wx(rhs.xy()).with_y(rhs.z) }
    pub fn with_wxz(self, rhs: Vector<T, 3>) -> Self { self.with_wx(rhs.xy()).with_z(rhs.z) }
    pub fn with_wyx(self, rhs: Vector<T, 3>) -> Self { self.with_wy(rhs.xy()).with_x(rhs.z) }
    pub fn with_wyz(self, rhs: Vector<T, 3>) -> Self { self.with_wy(rhs.xy()).with_z(rhs.z) }
    pub fn with_wzx(self, rhs: Vector<T, 3>) -> Self { self.with_wz(rhs.xy()).with_x(rhs.z) }
    pub fn with_wzy(self, rhs: Vector<T, 3>) -> Self { self.with_wz(rhs.xy()).with_y(rhs.z) }
}
