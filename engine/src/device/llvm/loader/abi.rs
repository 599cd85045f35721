//! The calling convention of generated code.

/// Gives functions, or types of pointers to them, the calling convention of Linux. On x86-64, Windows has another. On AArch64,
/// the systems agree as long as all arguments fit in registers.
macro_rules! kernel_abi {
    ($(type $name:ident = fn $parameters:tt $(-> $result:ty)?;)+) => {$(
        #[cfg(target_arch = "x86_64")]
        type $name = unsafe extern "sysv64" fn $parameters $(-> $result)?;
        #[cfg(not(target_arch = "x86_64"))]
        type $name = unsafe extern "C" fn $parameters $(-> $result)?;
    )+};
    ($(fn $name:ident $parameters:tt $(-> $result:ty)? $body:block)+) => {$(
        #[cfg(target_arch = "x86_64")]
        unsafe extern "sysv64" fn $name $parameters $(-> $result)? $body
        #[cfg(not(target_arch = "x86_64"))]
        unsafe extern "C" fn $name $parameters $(-> $result)? $body
    )+};
}
pub(in crate::device::llvm) use kernel_abi;
