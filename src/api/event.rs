//! What the operator has to tell about an object.

/// Something for the object's events and the operator's log. It holds no text from a pod, a kubelet or a webhook, any of
/// which may quote an env value.
#[derive(Clone, Debug, PartialEq)]
pub struct Notice {
    pub warning: bool,
    pub reason: String,
    pub message: String,
}
