//! Constants in modules

pub mod f32 {
    pub const MIN: f32 = <f32>::MIN;
    pub const MAX: f32 = <f32>::MAX;
    pub const MIN_POSITIVE: f32 = <f32>::MIN_POSITIVE;
    pub const EPSILON: f32 = <f32>::EPSILON;
    pub const INFINITY: f32 = <f32>::INFINITY;
    pub const NEG_INFINITY: f32 = <f32>::NEG_INFINITY;
    pub const NAN: f32 = <f32>::NAN;

    pub mod consts {
        pub const PI: f32 = 3.141592654;
        pub const TAU: f32 = 6.283185307;
        pub const FRAC_PI_2: f32 = 1.570796327;
        pub const FRAC_PI_3: f32 = 1.047197551;
        pub const FRAC_PI_4: f32 = 0.7853981634;
        pub const FRAC_PI_6: f32 = 0.5235987756;
        pub const FRAC_PI_8: f32 = 0.3926990817;
        pub const FRAC_1_PI: f32 = 0.3183098862;
        pub const FRAC_2_PI: f32 = 0.6366197724;
        pub const FRAC_2_SQRT_PI: f32 = 1.128379167;
        pub const SQRT_2: f32 = 1.414213562;
        pub const FRAC_1_SQRT_2: f32 = 0.7071067812;
        pub const E: f32 = 2.718281828;
        pub const LN_2: f32 = 0.6931471806;
        pub const LN_10: f32 = 2.302585093;
        pub const LOG2_E: f32 = 1.442695041;
        pub const LOG2_10: f32 = 3.321928095;
        pub const LOG10_E: f32 = 0.4342944819;
        pub const LOG10_2: f32 = 0.3010299957;
        pub const GOLDEN_RATIO: f32 = 1.618033989;
        pub const EULER_GAMMA: f32 = 0.5772156649;
    }
}

pub mod f64 {
    pub const MIN: f64 = <f64>::MIN;
    pub const MAX: f64 = <f64>::MAX;
    pub const MIN_POSITIVE: f64 = <f64>::MIN_POSITIVE;
    pub const EPSILON: f64 = <f64>::EPSILON;
    pub const INFINITY: f64 = <f64>::INFINITY;
    pub const NEG_INFINITY: f64 = <f64>::NEG_INFINITY;
    pub const NAN: f64 = <f64>::NAN;

    pub mod consts {
        pub const PI: f64 = 3.14159265358979323846;
        pub const TAU: f64 = 6.28318530717958647693;
        pub const FRAC_PI_2: f64 = 1.57079632679489661923;
        pub const FRAC_PI_3: f64 = 1.04719755119659774615;
        pub const FRAC_PI_4: f64 = 0.785398163397448309616;
        pub const FRAC_PI_6: f64 = 0.523598775598298873077;
        pub const FRAC_PI_8: f64 = 0.392699081698724154808;
        pub const FRAC_1_PI: f64 = 0.318309886183790671538;
        pub const FRAC_2_PI: f64 = 0.636619772367581343076;
        pub const FRAC_2_SQRT_PI: f64 = 1.1283791670955125739;
        pub const SQRT_2: f64 = 1.4142135623730950488;
        pub const FRAC_1_SQRT_2: f64 = 0.707106781186547524401;
        pub const E: f64 = 2.71828182845904523536;
        pub const LN_2: f64 = 0.693147180559945309417;
        pub const LN_10: f64 = 2.30258509299404568402;
        pub const LOG2_E: f64 = 1.44269504088896340736;
        pub const LOG2_10: f64 = 3.32192809488736234787;
        pub const LOG10_E: f64 = 0.434294481903251827651;
        pub const LOG10_2: f64 = 0.301029995663981195214;
        pub const GOLDEN_RATIO: f64 = 1.6180339887498948482;
        pub const EULER_GAMMA: f64 = 0.577215664901532860607;
    }
}

pub mod i8 {
    pub const MIN: i8 = <i8>::MIN;
    pub const MAX: i8 = <i8>::MAX;
}

pub mod i16 {
    pub const MIN: i16 = <i16>::MIN;
    pub const MAX: i16 = <i16>::MAX;
}

pub mod i32 {
    pub const MIN: i32 = <i32>::MIN;
    pub const MAX: i32 = <i32>::MAX;
}

pub mod i64 {
    pub const MIN: i64 = <i64>::MIN;
    pub const MAX: i64 = <i64>::MAX;
}

pub mod u8 {
    pub const MIN: u8 = <u8>::MIN;
    pub const MAX: u8 = <u8>::MAX;
}

pub mod u16 {
    pub const MIN: u16 = <u16>::MIN;
    pub const MAX: u16 = <u16>::MAX;
}

pub mod u32 {
    pub const MIN: u32 = <u32>::MIN;
    pub const MAX: u32 = <u32>::MAX;
}

pub mod u64 {
    pub const MIN: u64 = <u64>::MIN;
    pub const MAX: u64 = <u64>::MAX;
}
