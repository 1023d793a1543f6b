//! An object of any kind with its body left undecoded.

use std::borrow::Cow;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use kube::core::{ApiResource, DynamicResourceScope, Resource};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::value::RawValue;

/// One object that does not decode stalls a typed watch for all of them. The API server vouches only for `metadata`,
/// so watches carry this, and each object is decoded on its own afterwards.
#[derive(Clone, Debug, Deserialize)]
pub struct RawObject {
    pub metadata: ObjectMeta,
    pub spec: Option<Box<RawValue>>,
    pub status: Option<Box<RawValue>>,
}

/// Decodes `spec` or `status`; a missing one reads as `{}`.
pub fn decode<T: DeserializeOwned>(part: &Option<Box<RawValue>>) -> serde_json::Result<T> {
    serde_json::from_str(text(part))
}

pub fn text(part: &Option<Box<RawValue>>) -> &str {
    part.as_deref().map_or("{}", RawValue::get)
}

impl Resource for RawObject {
    type DynamicType = ApiResource;
    type Scope = DynamicResourceScope;

    fn kind(resource: &ApiResource) -> Cow<'_, str> {
        resource.kind.as_str().into()
    }

    fn group(resource: &ApiResource) -> Cow<'_, str> {
        resource.group.as_str().into()
    }

    fn version(resource: &ApiResource) -> Cow<'_, str> {
        resource.version.as_str().into()
    }

    fn plural(resource: &ApiResource) -> Cow<'_, str> {
        resource.plural.as_str().into()
    }

    fn meta(&self) -> &ObjectMeta {
        &self.metadata
    }

    fn meta_mut(&mut self) -> &mut ObjectMeta {
        &mut self.metadata
    }
}
