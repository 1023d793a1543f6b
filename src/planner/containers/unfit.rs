//! Why a pod cannot be given a job's containers.

#[derive(Debug)]
pub struct Unfit {
    pub reason: &'static str,
    pub message: String,
}
