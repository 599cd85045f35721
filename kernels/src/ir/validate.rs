pub fn validate(_: &super::Kernel) -> Result<(), String> {
    todo!()
}
